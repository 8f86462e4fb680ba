"""Searches, metrics and scalers. Each contender returns a number that must agree with gdcore's."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import linear_model, metrics, model_selection, preprocessing
from sklearn.pipeline import make_pipeline

import datasets
import gdcore
from gdcore import LinearRegression, LogisticRegression
from gdcore.model_selection import GridSearchCV, KFold, cross_val_score
from race import Race

STRENGTHS = np.logspace(-6, 0, 20)
SHUFFLED = KFold(shuffle=True, random_state=0)
MSE = "neg_mean_squared_error"


def training_error(search, convert=lambda X: X):
    """Time the search, and judge it by what its final model makes of a few rows."""

    def contender(X, y, _):
        given, model = convert(X), search(len(y))
        head, target = convert(X[:2000]), y[:2000]

        def run(_):
            model.fit(given, y)
            if hasattr(model, "predict_proba"):
                return -np.log(model.predict_proba(head)[np.arange(len(target)), target]).mean()
            return np.mean((model.predict(head) - target) ** 2)

        return run

    return contender


def own_search(name, strengths=STRENGTHS, model=LinearRegression, scoring=MSE, cv=5):
    return lambda _: GridSearchCV(model(scale=None), {name: strengths}, scoring=scoring, cv=cv)


def ridge_cv(strengths=STRENGTHS):
    return lambda n: linear_model.RidgeCV(n * strengths)


def lasso_cv(strengths=STRENGTHS):
    return lambda _: linear_model.LassoCV(alphas=strengths / 2, cv=5)


def logistic_cv(solver, strengths=STRENGTHS):
    return lambda n: linear_model.LogisticRegressionCV(
        Cs=np.sort(1 / (2 * n * strengths)),
        l1_ratios=(0,),
        solver=solver,
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    )


def scaled_grid(n):
    pipeline = make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge())
    return model_selection.GridSearchCV(
        pipeline, {"ridge__alpha": 0.8 * n * STRENGTHS}, scoring=MSE
    )


def own_scaled_grid(_):
    pipeline = make_pipeline(gdcore.preprocessing.StandardScaler(), LinearRegression())
    return GridSearchCV(pipeline, {"linearregression__l2": STRENGTHS}, scoring=MSE)


def search_race(name, data, own, peers, target=None, **variants):
    beside = {f"gdcore, {label}": contender for label, contender in variants.items()}
    contenders = {
        label: training_error(search) for label, search in ({"gdcore": own} | peers).items()
    }
    return Race(
        "Searches",
        name,
        data,
        {},
        contenders | beside,
        target,
        exact=False,
        agreement=0.01,
        beside=tuple(beside),
    )


def nested(score, search):
    return lambda X, y, _: lambda _: score(search(0.8 * len(y)), X, y, scoring=MSE).mean()


def evaluation(model, scoring):
    """All of `evaluate` against the search alone."""

    def own(X, y, _):
        def run(_):
            gdcore.evaluate(model, X, y, param_grid={"l2": STRENGTHS})

        return run

    def peer(X, y, _):
        if scoring == MSE:
            estimator, grid = linear_model.Ridge(), {"alpha": len(y) * STRENGTHS}
        else:
            estimator = linear_model.LogisticRegression(solver="newton-cholesky")
            grid = {"C": 1 / (2 * len(y) * STRENGTHS)}

        def run(_):
            model_selection.GridSearchCV(estimator, grid, scoring=scoring).fit(X, y)

        return run

    return {"gdcore": own, "GridSearchCV alone": peer}


def predictions(n=2_000_000):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.3).astype(int)
    return expit(rng.normal(size=n) + 1.5 * y - 1.5), y


def metric_race(title, name, target=None, answer=lambda p: p, weighted=False):
    def contender(module):
        def prepare(proba, y, _):
            given, weights = answer(proba), np.arange(len(y)) % 3 + 0.5 if weighted else None
            return lambda _: getattr(module, name)(y, given, sample_weight=weights)

        return prepare

    contenders = {"gdcore": contender(gdcore.metrics), "scikit-learn": contender(metrics)}
    return Race(
        "Metrics and scalers",
        f"{title}, 2M rows",
        predictions,
        {},
        contenders,
        target,
        exact=False,
        agreement=1e-10,
    )


def scaler_race(name, target=None):
    def contender(module):
        return lambda X, *_: lambda _: getattr(module, name)().fit_transform(X)[-1, -1]

    contenders = {
        "gdcore": contender(gdcore.preprocessing),
        "scikit-learn": contender(preprocessing),
    }
    return Race(
        "Metrics and scalers",
        f"{name}, 100k×50",
        TABLE,
        {},
        contenders,
        target,
        exact=False,
        agreement=1e-10,
    )


TABLE = partial(datasets.mixed, 100_000, 50)
WIDE = partial(datasets.mixed, 500, 5000)
WIDE_STRENGTHS = np.logspace(-1.7, 0, 20)
own_logistic = partial(own_search, "l2", model=LogisticRegression, scoring="neg_log_loss")
RACES = [
    search_race(
        "Ridge, 100k×50",
        TABLE,
        own_search("l2"),
        {"RidgeCV": ridge_cv(), "GridSearchCV with a scaler": scaled_grid},
        10,
        DataFrame=training_error(own_search("l2"), pd.DataFrame),
        shuffled=training_error(own_search("l2", cv=SHUFFLED)),
        pipeline=training_error(own_scaled_grid),
    ),
    search_race(
        "Ridge, flights", datasets.flights, own_search("l2", cv=SHUFFLED), {"RidgeCV": ridge_cv()}
    ),
    search_race(
        "Ridge, 10k×500",
        partial(datasets.mixed, 10_000, 500),
        own_search("l2"),
        {"RidgeCV": ridge_cv()},
    ),
    search_race("Lasso, 100k×50", TABLE, own_search("l1"), {"LassoCV": lasso_cv()}, 8),
    search_race(
        "Lasso, 500×5k",
        WIDE,
        own_search("l1", WIDE_STRENGTHS),
        {"LassoCV": lasso_cv(WIDE_STRENGTHS)},
    ),
    search_race(
        "Logistic, 100k×50",
        partial(datasets.classes, TABLE),
        own_logistic(),
        {
            f"LogisticRegressionCV {solver}": logistic_cv(solver)
            for solver in ("newton-cholesky", "lbfgs")
        },
        8,
    ),
    search_race(
        "Logistic, text 20k×20k",
        partial(datasets.classes, partial(datasets.text, 20_000, 20_000, 70)),
        own_logistic(),
        {f"LogisticRegressionCV {solver}": logistic_cv(solver) for solver in ("newton-cg",)},
    ),
    Race(
        "Searches",
        "Nested 5×5 ridge, 100k×50",
        TABLE,
        {},
        {
            "gdcore": nested(cross_val_score, own_search("l2")),
            "RidgeCV": nested(model_selection.cross_val_score, ridge_cv()),
        },
        10,
        exact=False,
        agreement=1e-3,
    ),
    Race(
        "Searches",
        "`evaluate`, ridge, 100k×50",
        TABLE,
        {},
        evaluation(LinearRegression(), MSE),
        5,
        exact=False,
    ),
    Race(
        "Searches",
        "`evaluate`, logistic, 100k×50",
        partial(datasets.classes, TABLE),
        {},
        evaluation(LogisticRegression(), "neg_log_loss"),
        5,
        exact=False,
    ),
    metric_race("ROC AUC", "roc_auc_score", 5),
    metric_race("ROC AUC, weighted", "roc_auc_score", weighted=True),
    metric_race("Average precision", "average_precision_score", 5),
    metric_race("Log-loss", "log_loss", 5),
    metric_race("F1", "f1_score", 5, lambda proba: (proba > 0.5).astype(int)),
    metric_race("R²", "r2_score"),
    scaler_race("StandardScaler", 2),
    scaler_race("MinMaxScaler", 2),
]
