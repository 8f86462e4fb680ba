"""gdcore's models and scorers inside scikit-learn's meta-estimators."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

from gdcore import LinearRegression, LogisticRegression
from gdcore.metrics import get_scorer
from gdcore.preprocessing import StandardScaler
from support import each, make_classes


@each("labels", [[0, 1], ["no", "yes"]])
@each("name", ["f1", "balanced_accuracy", "f1_macro", "specificity"])
def test_tuned_thresholds(name, labels):
    X, y = make_classes(p=3)
    peer = make_scorer(recall_score, pos_label=0) if name == "specificity" else name
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2, thresholds=7)
        for scoring in (pickle.loads(pickle.dumps(get_scorer(name))), peer)
    )
    ours, theirs = clone(ours).fit(X, np.array(labels)[y]), theirs.fit(X, y)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    if name != "specificity":  # whose peer cuts the other class's probability
        assert_array_equal(ours.predict(X), np.array(labels)[theirs.predict(X)])


@each("classes", [2, 3, 4])
def test_bagging_with_a_class_of_one_row(classes):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = np.digitize(X[:, 1], [0, 0.7][: classes - 2])
    X[0, 0], y[0] = 6, classes - 1
    bag = BaggingClassifier(LogisticRegression(), 20, oob_score=True, random_state=0).fit(X, y)
    drew_it = np.mean([0 in rows for rows in bag.estimators_samples_])
    assert 0 < drew_it < 1
    rare = bag.predict_proba(X)[:, -1]
    assert rare.argmax() == 0
    assert drew_it / 2 < rare[0] < drew_it
    assert bag.decision_function(X).reshape(60, -1)[:, -1].argmax() == 0
    assert bag.oob_decision_function_[0, -1] < 1e-17
    assert 0.8 < bag.oob_score_ < 1


@each("settings", [{}, {"l1": 0.01}, {"solver": "sgd"}, {"early_stopping": True}])
@each("case", [(2, 0), (2, 1), (3, 1)])
def test_the_only_class_with_weight_is_certain(case, settings):
    classes, sole = case
    X, y = make_classes(classes=classes)
    model = LogisticRegression(**settings).fit(X, y, y == sole)
    assert_allclose(model.predict_proba(X), np.eye(classes)[np.full(len(y), sole)], atol=1e-15)
    X[y == sole, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, y, y == sole)


@each("model", [LinearRegression(l1=0.05), LogisticRegression(l1=0.03, l2=1e-3)])
def test_selection_keeps_what_an_l1_penalty_does(model):
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = X[:, 0] + X[:, 1] > 0
    X[:, 1] *= 100
    assert SelectFromModel(model).fit(X, y).get_support(indices=True).tolist() == [0, 1]
    dense = clone(model).set_params(l1=0)
    assert SelectFromModel(dense).fit(X, y).get_support(indices=True).tolist() == [0]


def test_elimination_by_standardized_coefficients():
    X = np.random.default_rng(0).normal(size=(50, 3))
    scaled = make_pipeline(StandardScaler(), LinearRegression())
    selector = RFE(scaled, n_features_to_select=1, importance_getter=lambda fit: fit[-1].coef_)
    assert selector.fit(X * [1e6, 1, 1e-6], X @ [3, 2, 1]).ranking_.tolist() == [1, 2, 3]
