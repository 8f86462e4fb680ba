"""Whole logistic and softmax fits to the optimum, held to the same rules as regression."""

from functools import partial

import numpy as np
import pytest
from sklearn import linear_model

import datasets
from gdcore import LogisticRegression
from race import Race, ours, parameters


def as_c(settings, n):
    return 1 / (n * (settings.get("l1") or 2 * settings["l2"]))


def scikit_learn(solver, **extra):
    def contender(X, y, settings):
        model = linear_model.LogisticRegression(
            C=as_c(settings, len(y)),
            l1_ratio=float("l1" in settings),
            solver=solver,
            max_iter=5000,
            **extra,
        )
        return lambda tol: parameters(model.set_params(tol=tol).fit(X, y))

    return contender


def intelex(X, y, settings):
    estimator = pytest.importorskip("sklearnex.linear_model").LogisticRegression
    return lambda tol: parameters(
        estimator(C=as_c(settings, len(y)), tol=tol, max_iter=5000).fit(X, y)
    )


def glum(X, y, settings):
    estimator = pytest.importorskip("glum").GeneralizedLinearRegressor
    model = estimator(
        family="binomial",
        alpha=1 / (len(y) * as_c(settings, len(y))),
        l1_ratio=float("l1" in settings),
    )
    return lambda tol: parameters(model.set_params(gradient_tol=tol).fit(X, y))


def cyanure(X, y, settings):
    estimator = pytest.importorskip("cyanure.estimators").Classifier
    penalty = "l1" if "l1" in settings else "l2"
    strength = 1 / (len(y) * as_c(settings, len(y)))

    def run(tol):
        model = estimator(
            loss="logistic", penalty=penalty, lambda_1=strength, tol=tol, verbose=False
        )
        coef, intercept = parameters(model.fit(X, y))
        return np.ravel(coef), intercept

    return run


def default_l2(_, y):
    return {"l2": 0.5 / len(y)}


def l1_at(share):
    """That share of the least penalty that leaves no column."""
    return lambda X, y: {"l1": share * abs((y - y.mean()) @ X).max() / len(y)}


NEWTON = {name: scikit_learn(name) for name in ("newton-cholesky", "newton-cg", "lbfgs")}
DENSE_L2 = NEWTON | {"scikit-learn-intelex": intelex, "glum": glum}
# A large intercept_scaling all but lifts liblinear's penalty on the intercept.
L1 = {
    "Cyanure": cyanure,
    "glum": glum,
    "liblinear": scikit_learn("liblinear", intercept_scaling=100),
}
SPARSE_L2 = {"newton-cg": NEWTON["newton-cg"], "lbfgs": NEWTON["lbfgs"], "Cyanure": cyanure}


def race(name, table, settings, rivals, target=None, **labels):
    contenders = {"gdcore": ours(LogisticRegression)} | rivals
    data = partial(datasets.classes, table, **labels)
    return Race(
        "Classification", name, data, settings, contenders, target, estimator=LogisticRegression
    )


TALL = partial(datasets.mixed, 300_000, 60)
TEXT = partial(datasets.text, 120_000, 50_000, 70)
RACES = [
    race("L2, 300k×60", TALL, default_l2, DENSE_L2, 8),
    race("L2, 300k×60, 0.1% positive", TALL, default_l2, NEWTON, positives=0.001),
    race("L2, 300k×60, sorted", TALL, default_l2, NEWTON, ordered=True),
    race(
        "L2, flights",
        datasets.flights,
        default_l2,
        {"newton-cholesky": NEWTON["newton-cholesky"], "glum": glum},
        8,
    ),
    race("L2, 1k×20", partial(datasets.mixed, 1000, 20), default_l2, DENSE_L2),
    race("L1, 60k×200", partial(datasets.mixed, 60_000, 200), l1_at(0.01), L1, 4),
    race("L2, text 120k×50k", TEXT, default_l2, SPARSE_L2, 3),
    race(
        "L1, text 120k×50k", TEXT, l1_at(0.02), {"Cyanure": cyanure, "liblinear": L1["liblinear"]}
    ),
    race(
        "Softmax, 70k×40, 7 classes",
        partial(datasets.mixed, 70_000, 40),
        default_l2,
        NEWTON | {"scikit-learn-intelex": intelex},
        4,
        count=7,
    ),
]
