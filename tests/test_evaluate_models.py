"""What `evaluate` does with a user's model: its columns, its positive class, its probabilities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from gdcore import LogisticRegression, evaluate, load
from gdcore.evaluation import TableEncoder
from gdcore.evaluation._columns import read_table
from support import each
from test_evaluate_leaks import no_intervals  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_intervals")


def customers():
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"plan": rng.choice(["free", "paid"], 300), "age": rng.normal(size=300)})
    return X, rng.logistic(size=300) < 2 * X["age"] - 2 * (X["plan"] == "paid")


def take_plan(frame):
    frame["paid"] = frame.pop("plan") == "paid"  # in place
    return frame


def raw_case(name):
    X, y = customers()
    by_name = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    texts = X["plan"] + np.where(X["age"] > 0, " old", " young")
    return y, *{
        "series": (texts, [TfidfVectorizer()]),
        "list": (list(texts), [TfidfVectorizer()]),
        "dicts": (X.to_dict("records"), [DictVectorizer()]),
        "function": (X, [FunctionTransformer(take_plan)]),
        "levels": (X.assign(age=X["age"] > 0), [OneHotEncoder()]),
        "smotenc": (X, [SMOTENC(["plan"], random_state=0), by_name]),
        "sampler first": (X, [RandomUnderSampler(random_state=0), by_name]),
        "imputer": (X[["age"]].mask(X["age"] > 1), [SimpleImputer(strategy="constant")]),
    }[name]


@each(
    "name",
    ["series", "list", "dicts", "function", "levels", "smotenc", "sampler first", "imputer"],
)
def test_steps_that_read_raw_columns_get_them(name):
    y, X, steps = raw_case(name)
    model = make_pipeline(*steps, LogisticRegression())
    result = evaluate(model, X, y, param_grid={"logisticregression__l2": [0.01]}, cv=2)
    train, test = (
        [X[k] for k in rows] if isinstance(X, list) else X.iloc[rows].copy()
        for rows in (result.rows["train"], result.rows["test"])
    )
    alone = clone(model).set_params(**result.best_params).fit(train, y[result.rows["train"]])
    assert result.test_scores["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(y[result.rows["test"]], alone.decision_function(test))
    )
    assert set(result.columns.values()) == {"passed to the model as it is"}


@each("step", [StandardScaler(), SMOTE(random_state=0), FunctionTransformer(np.tanh)])
def test_steps_that_need_numbers_get_them(step):
    X, y = customers()
    X.loc[::17, "age"] = np.nan
    model = make_pipeline(step, LogisticRegression())
    result = evaluate(model, X, y)
    train, test = result.rows["train"], result.rows["test"]
    encoder = TableEncoder().fit(X.iloc[train])
    model.fit(encoder.transform(X.iloc[train]), y[train])
    assert result.test_scores["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(y[test], model.decision_function(encoder.transform(X.iloc[test])))
    )


def test_a_fault_in_the_users_step_is_raised_as_it_is():
    model = make_pipeline(FunctionTransformer(lambda X: X[["aeg"]]), LogisticRegression())
    with pytest.raises(KeyError, match="aeg"):
        evaluate(model, *customers())


@each("case", [(SMOTE(), 8, None), (ADASYN(), 8, None), (SMOTE(), 11, {})])
def test_a_class_too_small_for_its_neighbours_is_named(case):
    sampler, count, grid = case
    y = np.where(np.arange(300) < count, "ill", "well")
    with pytest.raises(ValueError, match=r"class 'ill' has only \d training rows"):
        evaluate(make_pipeline(sampler, LogisticRegression()), customers()[0], y, param_grid=grid)


@each("last", [LogisticRegression(), linear_model.LogisticRegression(), DecisionTreeClassifier()])
def test_weights_cannot_follow_resampled_rows(last):
    model, y = make_pipeline(SMOTE(), last), np.arange(300) < 60
    with pytest.raises(ValueError, match="cannot follow the rows that SMOTE adds"):
        evaluate(model, customers()[0], y, sample_weight=np.arange(1, 301))


def risks(n_classes):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(4000, 2))
    truth = softmax(np.c_[X - [3, 2], np.zeros(4000)][:, -n_classes:], axis=1)
    y = (truth.cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    return X, np.array(["a", "b", "c"])[y], truth


@each("n_classes", [2, 3])
@each(
    "case",
    [
        (LogisticRegression(class_weight="balanced"), None),
        (LogisticRegression(), {"class_weight": [{"a": 9}]}),
        (linear_model.LogisticRegression(class_weight="balanced"), {"C": [1, 9]}),
        (make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression()), None),
    ],
)
def test_rebalanced_models_give_the_true_risks(case, n_classes):
    (model, grid), (X, y, truth) = case, risks(n_classes)
    result = evaluate(model, X, y, param_grid=grid, cv=2, scoring="log_loss")
    model, (train, _, test) = pickle.loads(pickle.dumps(result.model)), result.rows.values()
    said = model.predict_proba(X)
    assert abs(said - truth).mean() < 0.025
    assert_allclose(clone(model).fit(X[train], y[train]).predict_proba(X), said, atol=1e-6)
    assert result.test_scores["log_loss"] == pytest.approx(metrics.log_loss(y[test], said[test]))
    chosen = said.argmax(axis=1) if n_classes == 3 else 1 * (said[:, 0] < result.threshold)
    assert_array_equal(model.predict(X), model.classes_[chosen])
    assert result.test_scores["accuracy"] == pytest.approx(model.score(X[test], y[test]))
    if grid:
        assert -result.search.best_score_ == pytest.approx(metrics.log_loss(y, truth), rel=0.1)
    if result.coefficients and n_classes == 2:
        log_odds = np.c_[np.ones(4000), X] @ result.coefficients["coef"]
        assert_allclose(log_odds, np.log(said[:, 0] / said[:, 1]), atol=1e-9)


@each("n_classes", [2, 3])
def test_a_corrected_model_keeps_its_parameters_and_attributes(n_classes, tmp_path):
    X, y, _ = risks(n_classes)
    model = LogisticRegression(class_weight="balanced")
    result = evaluate(model, X, y, param_grid={"l2": [0.01]}, cv=2, scoring="log_loss")
    assert "param_l2" in result.search.cv_results_
    steps = getattr(result.model, "estimator_", result.model)
    assert clone(steps).set_params(model__l2=3)[-1].estimator.l2 == 3
    assert steps[-1].l2 == 0.01
    steps[-1].save(tmp_path / "model.json")
    saved = load(tmp_path / "model.json")
    assert_array_equal(saved.coef_, steps[-1].coef_)
    assert_allclose(saved.predict_proba(X), result.model.predict_proba(X))


def test_no_method_of_a_model_goes_round_its_correction():
    X, y, _ = risks(3)
    model = LogisticRegression(class_weight="balanced", fit_intercept=False)
    corrected = evaluate(model, X, y).model[-1]
    assert corrected.coef_.shape == (3, 2)
    assert not hasattr(corrected, "save")
    model = make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression())
    assert evaluate(model, X, y).model[-1]["logisticregression"].converged_


@each("dtype", [bool, float])
def test_a_sparse_frame_stays_sparse(dtype):
    X, y = customers()
    X = X.join(pd.get_dummies(np.arange(300) % 9, "shop", sparse=True, dtype=dtype))
    X.loc[::11, "age"] = np.nan
    assert read_table(X).columns[-1].values.nbytes < 2 * 300
    dense = pd.DataFrame({name: np.asarray(X[name]) for name in X})
    result, expected = (evaluate(LogisticRegression(), frame, y) for frame in (X, dense))
    assert sparse.issparse(result.model.estimator_[0].transform(X))
    assert result.columns == expected.columns
    for frame in (X, dense):
        assert_allclose(
            result.model.predict_proba(frame), expected.model.predict_proba(dense), atol=1e-6
        )


def test_a_table_without_rows():
    X, y = customers()
    with pytest.raises(ValueError, match="X has no rows"):
        evaluate(LogisticRegression(), X[:0], y[:0])


def test_true_shares_follow_the_sample_weights():
    X, y, _ = risks(2)
    weights = np.where(y == "a", 0.5, 1.0)
    result = evaluate(LogisticRegression(class_weight="balanced"), X, y, sample_weight=weights)
    rows = result.rows["train"]
    excess = result.model.predict_proba(X[rows])[:, 0] - (y[rows] == "a")
    assert abs(np.average(excess, weights=weights[rows])) < 1e-6


@each(
    "model",
    [
        RandomForestClassifier(8, class_weight="balanced", random_state=0),
        make_pipeline(RandomUnderSampler(random_state=0), DecisionTreeClassifier(random_state=0)),
    ],
)
def test_models_that_learn_rows_by_heart_give_the_true_rate_on_new_rows(model):
    X, y, _ = risks(2)
    said = evaluate(model, X[:2000], y[:2000]).model.predict_proba(X[2000:])
    assert said[:, 0].mean() == pytest.approx(np.mean(y == "a"), rel=0.25)


@each(
    "case",
    [
        (("churned", "stayed"), "churned"),
        (("spam", "ham"), "spam"),
        (("no", "YES"), "YES"),
        (("False", "True"), "True"),
        ((0, 1), 1),
    ],
)
def test_the_default_positive_class(case):
    (rarer, commoner), positive = case
    X, y = customers()
    assert 0.3 < y.mean() < 0.45
    result = evaluate(LogisticRegression(l2=0), X, np.where(y, rarer, commoner))
    assert result.pos_label == positive
    assert (result.coefficients["ci_low"][1] > 0) == (positive == rarer)


def test_every_part_of_the_report_names_the_positive_class(monkeypatch):
    monkeypatch.undo()
    X, y = customers()
    result = evaluate(LogisticRegression(), X, np.where(y, "gone", "here"), param_grid={}, cv=2)
    assert "Scores, with 'gone' as the positive class" in str(result)
    assert "'gone'. No standard errors: they do not hold after tuning" in result.coefficients.note
    page = result.to_html().replace("&#39;", "'")
    assert page.count(", for 'gone'</figcaption>") == 3
    assert "with 'gone' as the positive class</h2>" in page
