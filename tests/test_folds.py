"""The fold engine's shortcuts against an explicit loop of separate fits."""

import tracemalloc

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from numpy.testing import assert_allclose
from sklearn import metrics, preprocessing
from sklearn import model_selection as theirs
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from gdcore import LinearRegression, LogisticRegression
from gdcore.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from gdcore.preprocessing import MinMaxScaler, StandardScaler
from support import KINDS, MAIN_KINDS, each, make_classes, make_table, make_weights

STRENGTHS = [1e-4, 1.0, 0.0, 1e-2, 1e-1]
SHUFFLED = KFold(3, shuffle=True, random_state=0)
SPLITTERS = {
    "in order": KFold(3),
    "shuffled": SHUFFLED,
    "time": theirs.TimeSeriesSplit(3, gap=5),
    "unsorted": theirs.ShuffleSplit(20, train_size=0.5, test_size=0.1, random_state=0),
    "repeated rows": [(np.arange(300) % 100, np.array([120, 110, 110, -1]))],
    "masks": [(np.arange(150) % 3 > 0, np.arange(150) % 3 == 0)],
}


def looped(estimator, grid, X, y, cv, scoring, weights=None, weighted=("sample_weight",)):
    scorer, table = metrics.get_scorer(scoring), []
    for params in theirs.ParameterGrid(grid):
        table.append([])
        for train, test in theirs.check_cv(cv).split(X, y):
            fit_weights = {} if weights is None else dict.fromkeys(weighted, weights[train])
            model = clone(estimator).set_params(**params).fit(X[train], y[train], **fit_weights)
            test_weights = None if weights is None else weights[test]
            table[-1].append(scorer(model, X[test], y[test], sample_weight=test_weights))
    return np.array(table)


def searched(estimator, grid, X, y, cv, scoring, **params):
    search = GridSearchCV(estimator, grid, cv=cv, scoring=scoring, refit=False).fit(X, y, **params)
    return np.array([search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)]).T


def assert_equals_loop(
    estimator, grid, X, y, cv=SHUFFLED, weights=None, rtol=1e-4, kind=np.asarray
):
    scoring = "neg_log_loss" if hasattr(estimator, "predict_proba") else "neg_mean_squared_error"
    assert_allclose(
        searched(estimator, grid, kind(X), y, cv, scoring, sample_weight=weights),
        looped(estimator, grid, X, y, cv, scoring, weights),
        rtol=rtol,
    )


@each("kind", KINDS | {"frame": pd.DataFrame})
@each("cv", SPLITTERS)
@each("weights", [None, make_weights(150)])
def test_ridge(kind, cv, weights):
    grid = {"l2": STRENGTHS, "scale": ["auto", "minmax"], "fit_intercept": [True, False]}
    assert_equals_loop(LinearRegression(), grid, *make_table(), cv, weights, 1e-8, kind)


@each("kind", MAIN_KINDS)
@each("shape", [(300, 11), (24_000, 12), (90, 260)])
@each(
    "case",
    {
        "ridge": ({}, {"l2": STRENGTHS}),
        "elastic net": ({}, {"l1": [0.3, 0.01, 0.05], "l2": [0, 0.1]}),
        "huber": ({"loss": "huber"}, {"delta": ["auto", 0.5], "l2": [0.1, 1e-3, 1e-2]}),
        "quantile": ({"loss": "quantile", "quantile": 0.7}, {"l2": [0.1, 1e-2]}),
    },
)
def test_regression(kind, shape, case):
    model = LinearRegression(tol=1e-12, **case[0])
    assert_equals_loop(model, case[1], *make_table(*shape), kind=kind)


@each("kind", MAIN_KINDS)
@each("shape", [(300, 11, 2), (300, 11, 3), (24_000, 12, 2), (90, 260, 2)])
@each(
    "grid",
    [
        {"l2": [1e-4, 1.0, "auto", 1e-2]},
        {"l1": [0.01, 0.003, 1], "class_weight": [None, "balanced"]},
    ],
)
def test_classification(kind, shape, grid):
    X, y = make_classes(*shape)
    weights = make_weights(len(y)) if shape[2] == 3 else None
    assert_equals_loop(LogisticRegression(tol=1e-12), grid, X, y, weights=weights, kind=kind)


@each("model", [LogisticRegression(), LinearRegression("huber", delta=0.2)])
def test_a_path_meets_the_default_tolerance(model):
    X, y = make_classes(30_000, 12)
    assert_equals_loop(model, {"l2": np.logspace(-7, 0, 12)}, X, y, rtol=1e-3)


@each("cv", SPLITTERS)
@each("solver", ["sgd", "minibatch", "batch"])
def test_descent_sees_the_rows_in_the_same_order(cv, solver):
    model = LinearRegression(solver=solver, learning_rate=0.01, max_epochs=3, tol=None)
    grid = {"l2": [0, 0.1], "early_stopping": [False, True]}
    assert_equals_loop(model, grid, *make_table(), cv, rtol=1e-9)


@each(
    "step",
    [
        StandardScaler(),
        MinMaxScaler(),
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.MinMaxScaler(),
        preprocessing.MinMaxScaler((-1, 1)),
        PCA(5),
        "passthrough",
    ],
)
@each("scale", ["auto", None, "standard"])
@each("weighted", [None, "model__sample_weight", "sample_weight"])
@each("model", [LinearRegression(), LogisticRegression(class_weight="balanced")])
def test_pipelines(step, scale, weighted, model):
    X, y = make_classes()
    X[:, 3] = np.arange(150) % 5  # in each training set, a fifth of the rows equal the mean
    pipeline = Pipeline([("step", step), ("model", clone(model).set_params(scale=scale))])
    weights = weighted and np.arange(150) // 5 % 3 + 1.0
    names = ["model__sample_weight"]
    names += ["step__sample_weight"] * (weighted == "sample_weight" and "Standard" in repr(step))
    arguments = (pipeline, {"model__l2": [0.3, 1e-2]}, X, y, KFold(3))
    scoring = "neg_log_loss" if hasattr(model, "predict_proba") else "r2"
    assert_allclose(
        searched(*arguments, scoring, **({weighted: weights} if weighted else {})),
        looped(*arguments, scoring, weights, names),
        rtol=1e-8,
    )


def test_searching_a_pipelines_steps():
    pipeline = Pipeline([("step", StandardScaler()), ("model", LinearRegression(scale=None))])
    grid = [
        {
            "step": [MinMaxScaler(), PCA(3)],
            "model__l2": [0.1, 1],
            "model__fit_intercept": [True, False],
        },
        {"step__with_std": [True, False], "model": [LinearRegression("huber")], "model__l1": [0.1]},
    ]
    assert_equals_loop(pipeline, grid, *make_table(), rtol=1e-8)


def test_resampling_stays_inside_each_fold():
    pipeline = make_resampling_pipeline(SMOTE(random_state=0), LogisticRegression())
    assert_equals_loop(
        pipeline, {"logisticregression__l2": [0.1, 1e-3]}, *make_classes(), rtol=1e-12
    )


@each("kind", MAIN_KINDS)
@each(
    "model",
    [
        LinearRegression(l2=0.1),
        LinearRegression("huber", l2=0.1),
        LogisticRegression(class_weight="balanced"),
    ],
)
@each("cv", [KFold(3), SHUFFLED])
def test_an_extreme_row_has_no_effect_on_the_split_that_holds_it_out(kind, model, cv):
    X, y = make_classes()
    row = next(cv.split(X))[1][0]
    wild_X, wild_y = X.copy(), y.copy()
    wild_X[row] *= 1e11
    wild_y[row] = 1 - y[row] if hasattr(model, "predict_proba") else 10**15
    # Other splits train on the row, but only least squares can be sure to converge with it.
    splits = list(cv.split(X))[: 3 if getattr(model, "loss", "") == "mse" else 1]
    first, second = (
        cross_validate(model, kind(a), b, cv=splits, return_estimator=True)["estimator"][0]
        for a, b in [(X, y), (wild_X, wild_y)]
    )
    assert (first.coef_ == second.coef_).all()
    assert np.all(first.intercept_ == second.intercept_)


@each("model", [LinearRegression(), LogisticRegression()])
def test_nested_cross_validation(model):
    X, y = make_classes(400)
    weights, grid = make_weights(400), {"l2": STRENGTHS[:2] + STRENGTHS[3:]}
    search = GridSearchCV(model, grid, cv=SHUFFLED)
    outer = theirs.ShuffleSplit(3, random_state=0)
    expected = []
    for train, test in outer.split(X):
        fitted = clone(search).fit(X[train], y[train], sample_weight=weights[train])
        expected.append(fitted.best_estimator_.score(X[test], y[test], weights[test]))
    scores = cross_val_score(search, X, y, cv=outer, params={"sample_weight": weights})
    assert_allclose(scores, expected, rtol=1e-8)


@each("kind", [np.ascontiguousarray, np.asfortranarray, pd.DataFrame])
def test_folds_are_not_copied(kind):
    X, y = make_table(20_000, 100)
    given = kind(X)
    search = GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("model", LinearRegression())]),
        {"model__l2": STRENGTHS},
        cv=SHUFFLED,
        refit=False,
    )
    tracemalloc.start()
    search.fit(given, y)
    cross_val_score(LinearRegression("huber"), given, y, cv=SHUFFLED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@each("scaler", [StandardScaler(), MinMaxScaler(), StandardScaler(with_mean=False)])
def test_a_scaler_before_flags_gives_the_pipelines_own_scores(scaler):
    X, y = make_table(p=3)
    X = np.c_[X, y > np.quantile(y, 0.1), y > np.quantile(y, 0.85)]
    pipeline = Pipeline([("scaler", scaler), ("model", LinearRegression(l2=0.3))])
    assert_allclose(cross_val_score(pipeline, X, y), theirs.cross_val_score(pipeline, X, y))
