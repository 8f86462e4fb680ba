"""The functions and searches of `gdcore.model_selection`, against scikit-learn's."""

import pickle

import numpy as np
import optuna
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model, metrics
from sklearn import model_selection as theirs
from sklearn.base import clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from gdcore import LinearRegression, LogisticRegression, _config
from gdcore import model_selection as ours
from gdcore.model_selection import _progress
from support import each, make_classes, make_table, make_weights

GRID = {"l2": [1e-3, 0.03, 1.0]}
CASES = {
    "regression": (LinearRegression(), GRID, ["r2", "neg_max_error"]),
    "classification": (LogisticRegression(), GRID, ["f1", "roc_auc", "neg_brier_score"]),
    "foreign": (
        linear_model.RidgeClassifier(),
        {"alpha": [1, 100]},
        ["recall", "average_precision"],
    ),
}


def assert_same_results(actual, expected):
    assert list(actual) == list(expected)
    for key, values in expected.items():
        if "test" in key or "train" in key:
            assert_allclose(actual[key], values, rtol=1e-7, atol=1e-9, err_msg=key)
        elif "param" in key:
            assert list(actual[key]) == list(values)


@each("case", CASES)
def test_functions(case):
    (model, grid, scoring), (X, y) = case, make_classes()
    ((name, values),) = grid.items()
    options = {"scoring": scoring, "return_train_score": True}
    assert_same_results(
        ours.cross_validate(model, X, y, **options), theirs.cross_validate(model, X, y, **options)
    )
    for function, options in {
        "cross_val_score": {"cv": 3},
        "cross_val_predict": {"cv": ours.KFold(4, shuffle=True, random_state=1)},
        "validation_curve": {"param_name": name, "param_range": values, "scoring": scoring[0]},
    }.items():
        assert_allclose(
            getattr(ours, function)(model, X, y, **options),
            getattr(theirs, function)(model, X, y, **options),
            atol=1e-8,
        )
    options = {"train_sizes": [0.4, 1.0], "shuffle": True, "random_state": 3}
    for a, b in zip(
        ours.learning_curve(model, X, y, **options),
        theirs.learning_curve(model, X, y, **options),
        strict=True,
    ):
        assert_allclose(a, b, atol=1e-8)


@each("case", CASES)
@each("name", ["GridSearchCV", "RandomizedSearchCV"])
@each("several", [False, True])
def test_searches(case, name, several):
    (model, grid, scoring), (X, y) = case, make_classes()
    frame = pd.DataFrame(X).add_prefix("x")
    options = {"scoring": scoring, "refit": scoring[0]} if several else {"return_train_score": True}
    options |= {"n_iter": 2, "random_state": 4} if "Random" in name else {}
    search, peer = (
        getattr(module, name)(model, grid, **options).fit(frame, y) for module in (ours, theirs)
    )
    search = pickle.loads(pickle.dumps(search))
    assert_same_results(search.cv_results_, peer.cv_results_)
    for attribute in ["best_params_", "best_index_", "n_splits_", "multimetric_", "n_features_in_"]:
        assert getattr(search, attribute) == getattr(peer, attribute)
    assert search.best_score_ == pytest.approx(peer.best_score_)
    assert search.score(frame, y) == pytest.approx(peer.score(frame, y))
    assert (search.predict(frame) == peer.predict(frame)).all()
    assert list(search.feature_names_in_) == list(frame)
    assert is_classifier(search) == is_classifier(model)
    assert hasattr(search, "predict_proba") == hasattr(model, "predict_proba")
    assert not hasattr(clone(search), "best_estimator_")


def test_unsupervised_and_precomputed():
    X, y = make_classes()
    for model, data in [
        (KMeans(2, random_state=0), (X,)),
        (SVC(kernel="precomputed"), (X @ X.T, y)),
    ]:
        assert_allclose(ours.cross_val_score(model, *data), theirs.cross_val_score(model, *data))


@each("model", [LogisticRegression(), linear_model.LogisticRegression()])
@each(
    "scoring",
    ["f1", "precision", "recall", "specificity", "average_precision", "roc_auc", "neg_log_loss"],
)
def test_text_labels_score_the_later_class(model, scoring):
    X, y = make_classes()
    named = pd.Series(np.where(y, "Yes", "No"), index=np.arange(150)[::-1])
    assert_allclose(
        *(ours.cross_val_score(model, X, labels, scoring=scoring) for labels in (named, y))
    )


@each("model", [LinearRegression(), linear_model.Ridge()])
def test_weights_go_to_the_fit_and_to_the_score(model):
    (X, y), weights = make_table(), make_weights(150)
    expected = [
        clone(model).fit(X[a], y[a], weights[a]).score(X[b], y[b], weights[b])
        for a, b in ours.KFold().split(X)
    ]
    assert_allclose(ours.cross_val_score(model, X, y, params={"sample_weight": weights}), expected)
    search = ours.GridSearchCV(model, {}).fit(X, y, sample_weight=list(weights))
    assert search.best_score_ == pytest.approx(np.mean(expected))


def largest_error(y, predicted):
    return np.abs(y - predicted).max()


@each(
    "scoring",
    {
        "name": "neg_max_error",
        "make_scorer": metrics.make_scorer(largest_error, greater_is_better=False),
        "function": lambda model, X, y: -largest_error(y, model.predict(X)),
    },
)
def test_a_scorer_that_takes_no_weights_scores_the_weighted_fit(scoring):
    (X, y), weights = make_table(), make_weights(150)
    peer = linear_model.LinearRegression()
    expected = [
        -largest_error(y[b], peer.fit(X[a], y[a], weights[a]).predict(X[b]))
        for a, b in ours.KFold().split(X)
    ]
    with pytest.warns(UserWarning, match="unweighted"):
        scores = ours.cross_val_score(
            LinearRegression(), X, y, scoring=scoring, params={"sample_weight": weights}
        )
    assert_allclose(scores, expected)


@each("case", [(LinearRegression(), "l2"), (linear_model.Ridge(), "alpha")])
def test_a_failing_candidate_raises_unless_asked_not_to(case):
    model, name = case
    search = ours.GridSearchCV(model, {name: [0.1, -1.0]})
    with pytest.raises(ValueError, match=name):
        search.fit(*make_table())
    assert not hasattr(search, "cv_results_")
    with pytest.warns(FitFailedWarning, match="5 fits failed"):
        search.set_params(error_score=np.nan).fit(*make_table())
    assert search.cv_results_["rank_test_score"].tolist() == [1, 2]
    assert np.isnan(search.cv_results_["mean_test_score"][1])


def raises_on_50_rows(model, X, y):
    return 1 / (len(y) - 50)


@each(
    "scoring",
    {
        "raises": {"bad": raises_on_50_rows, "r2": "r2"},
        "NaN": lambda m, X, y: {"bad": np.nan if len(y) == 50 else 0.02, "r2": m.score(X, y)},
    },
)
@each("rows", [(50, 100), (100, 50), (50, 50)])
def test_an_undefined_score_leaves_the_others(scoring, rows):
    X, y = make_table()
    options = {"cv": [(np.arange(rows[0]), np.arange(150 - rows[1], 150))]}
    options |= {"return_train_score": True}
    with pytest.warns(FitFailedWarning, match="lack a score"):
        results = ours.cross_validate(
            LinearRegression(), X, y, scoring=scoring, error_score=-7, **options
        )
    expected = theirs.cross_validate(linear_model.LinearRegression(), X, y, **options)
    for side, count in zip(("train", "test"), rows, strict=True):
        assert_allclose(results[f"{side}_r2"], expected[f"{side}_score"])
        assert_allclose(results[f"{side}_bad"], -7 if count == 50 else 0.02)


def test_subclasses_keep_their_own_methods():
    class Logged(LinearRegression):
        def fit(self, X, y):
            return super().fit(X, np.log(y))

        def predict(self, X):
            return np.exp(super().predict(X))

    class Halved(ours.GridSearchCV):
        def fit(self, X, y):
            return super().fit(X, y / 2)

    X, y = make_table()
    for model in (Logged(), make_pipeline(Logged()), Halved(LinearRegression(), GRID, cv=2)):
        assert_allclose(
            *(m.cross_val_score(model, X, y**2 + 1, cv=2, scoring="r2") for m in (ours, theirs))
        )


def test_pandas_rows_out_of_step_are_refused():
    X, y = make_classes()
    X, y, model = pd.DataFrame(X), pd.Series(y), LogisticRegression()
    backwards, search = y[::-1], ours.GridSearchCV(model, GRID, cv=2).fit(X, y)
    for call, name in [
        (lambda: ours.cross_val_score(model, X, backwards), "y"),
        (lambda: ours.cross_val_predict(model, X, y, groups=backwards), "groups"),
        (lambda: ours.learning_curve(model, X, backwards), "y"),
        (lambda: search.fit(X.to_numpy(), y, sample_weight=backwards + 1), "sample_weight"),
        (lambda: search.score(X, backwards), "y"),
        (lambda: ours.train_test_split(X, backwards), "y"),
        (lambda: ours.train_test_split(X, y, y, backwards), r"arrays\[3\]"),
        (lambda: ours.train_test_split(X, y, stratify=backwards), "stratify"),
        (lambda: ours.train_val_test_split(X, y, stratify=backwards), "stratify"),
    ]:
        with pytest.raises(ValueError, match=f"and {name} have the same index labels"):
            call()
    options = {"test_size": 30, "train_size": 0.5, "random_state": 2, "stratify": y}
    parts = (module.train_test_split(X, y, **options) for module in (ours, theirs))
    assert all(a.equals(b) for a, b in zip(*parts, strict=True))


def test_a_learning_curve_of_rows_sorted_by_class():
    y = np.repeat(["c", "a", "b"], [120, 60, 30])
    X = np.random.default_rng(0).normal(size=(210, 3)) + 9 * (y[:, None] == ["a", "b", "c"])
    assert (ours.learning_curve(LogisticRegression(), X, y, cv=3)[2] == 1).all()
    with pytest.raises(ValueError, match="shuffle=True"):
        ours.learning_curve(LogisticRegression(), np.r_[X, X], np.r_[y, y], cv=3)


def test_errors_name_the_cause():
    X, y = make_table()
    frame = pd.DataFrame(X).add_prefix("x")
    frame.loc[149, "x3"] = np.nan
    model = LinearRegression()
    for call, message in [
        (lambda: ours.cross_val_score(model, frame, y), "'x3' of X contains NaN"),
        (lambda: ours.cross_val_score(model, frame, y, cv=ours.TimeSeriesSplit()), "'x3' of X"),
        (lambda: ours.cross_val_score(model, X, y[1:]), "inconsistent numbers"),
        (lambda: ours.cross_val_score(model, X, y, scoring="rmse"), "neg_root_mean_squared"),
        (lambda: ours.cross_val_score(model, X, y, scoring=["r2"]), "cross_validate takes"),
        (lambda: ours.cross_val_score(model, X, y, cv=[]), "no splits"),
        (lambda: ours.cross_val_predict(model, X, y, cv=ours.TimeSeriesSplit()), "partitions"),
        (lambda: ours.GridSearchCV(model, {"alpha": [1]}).fit(X, y), "l2 = alpha / n"),
        (lambda: ours.GridSearchCV(model, {"l3": [1]}).fit(X, y), "Invalid parameter 'l3'"),
        (lambda: ours.GridSearchCV(model, GRID, scoring=["r2"]).fit(X, y), "refit must be"),
        (lambda: ours.GridSearchCV(model, {"scale": [None]}, refit="one_se").fit(X, y), "l1, l2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.warns(match="R\\^2"), pytest.raises(ValueError, match="R² needs two rows"):
        ours.cross_val_score(model, X, y, cv=theirs.LeaveOneOut())


def test_a_class_that_one_split_never_sees():
    X, y = make_classes(classes=3)
    y[0] = -1
    proba = ours.cross_val_predict(
        LogisticRegression(), X, y, cv=ours.KFold(3), method="predict_proba"
    )
    assert proba.shape == (150, 4)
    assert (proba[:50, 0] == 0).all()
    assert_allclose(proba[:50, 1:], LogisticRegression().fit(X[50:], y[50:]).predict_proba(X[:50]))


class ThreeGroupFolds:
    def get_n_splits(self, X, y, groups):
        return 3

    def split(self, X, y, groups):
        return ours.GroupKFold(3).split(X, y, groups)


@each("cv", [3, ThreeGroupFolds()])
def test_groups_stay_together_in_both_loops(cv):
    (X, y), groups = make_table(), np.arange(150) % 15
    search = ours.GridSearchCV(LinearRegression(), GRID, cv=cv)
    results = ours.cross_validate(
        search, X, y, groups=groups, return_indices=True, return_estimator=True
    )
    train, test = (results["indices"][side][0] for side in ("train", "test"))
    assert not set(groups[train]) & set(groups[test])
    peer = theirs.GridSearchCV(LinearRegression(), GRID, cv=ours.GroupKFold(3))
    peer.fit(X[train], y[train], groups=groups[train])
    assert_same_results(results["estimator"][0].cv_results_, peer.cv_results_)


@each(
    "case",
    [
        (LinearRegression(), "l1", max),
        (linear_model.Lasso(), "alpha", max),
        (linear_model.LogisticRegression(), "C", min),
    ],
)
def test_one_standard_error(case):
    model, name, strongest = case
    values = np.random.default_rng(0).permutation(np.logspace(-3, 0, 16))
    search = ours.GridSearchCV(model, {name: values}, refit="one_se").fit(*make_classes())
    table = np.array([search.cv_results_[f"split{k}_test_score"] for k in range(5)]).T
    best = table.mean(axis=1).argmax()
    close = table.mean(axis=1) >= table[best].mean() - stats.sem(table[best])
    assert getattr(search.best_estimator_, name) == strongest(values[close]) != values[best]


@each(
    "space",
    [
        (1e-5, 100.0),
        (1e-5, 100.0, "log-uniform"),
        stats.loguniform(1e-5, 100),
        optuna.distributions.FloatDistribution(1e-5, 100, log=True),
    ],
)
def test_bayesian_search_finds_the_best_penalty(space, capfd):
    X, y = make_table(60, 30)
    best = ours.GridSearchCV(LinearRegression(), {"l2": np.logspace(-5, 2, 200)}).fit(X, y)
    search = ours.BayesSearchCV(LinearRegression(), {"l2": space, "scale": ["auto"]}).fit(X, y)
    assert search.best_score_ == pytest.approx(best.best_score_, abs=1e-3)
    assert search.best_score_ == pytest.approx(
        ours.cross_val_score(search.best_estimator_, X, y).mean()
    )
    assert len(search.cv_results_["params"]) == 30
    assert clone(search).fit(X, y).best_params_ == search.best_params_
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@each(
    "backend",
    [{}]
    + [
        pytest.param({"backend": name}, marks=pytest.mark.whole_process)
        for name in ("loky", "multiprocessing")
    ],
)
@each("case", CASES)
def test_jobs_give_the_same_results(backend, case):
    search = ours.GridSearchCV(*case[:2], cv=3)
    expected = search.fit(*make_classes()).cv_results_
    with parallel_config(**backend):
        assert_same_results(search.set_params(n_jobs=2).fit(*make_classes()).cv_results_, expected)


def test_jobs_share_the_threads():
    arguments = (LinearRegression(), *make_table())
    threads = ours.cross_val_score(*arguments, n_jobs=2, scoring=lambda *_: _config.thread_count())
    assert (threads == max(_config.thread_count() // 2, 1)).all()


def test_only_long_searches_show_progress(capsys, monkeypatch):
    search = ours.GridSearchCV(LinearRegression(), GRID)
    search.fit(*make_table())
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_progress, "PATIENCE", 0)
    search.fit(*make_table())
    assert "15/15" in capsys.readouterr().err
    ours.cross_val_score(search, *make_table(), cv=2)
    assert "/15" not in capsys.readouterr().err
