"""Every feature through every kind of input, beside scikit-learn at its defaults.

A quick look for slow corners, all in one process. The races hold peers to stricter rules.
Arguments keep only the features whose name contains one.
"""

import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn import model_selection, preprocessing

import datasets
import gdcore
from gdcore import LinearRegression, LogisticRegression

SHAPES = [(300, 7), (40_000, 37)]
STRENGTHS = np.logspace(-4, 0, 10)


def memmap(X):
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, X.dtype, "w+", shape=X.shape)
    mapped[:] = X
    return mapped


KINDS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x").astype({"x1": bool}),
    "polars": pl.DataFrame,
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_array,
    "memmap": memmap,
}


def fits(*models):
    return [lambda X, y, model=model: lambda: model.fit(X, y) for model in models]


def after(first, method, *models, takes_y=False):
    """Time a method of models that have been through another."""

    def prepare(model, X, y):
        call = getattr(getattr(model.__sklearn_clone__(), first)(X, y), method)
        return lambda: call(X, y) if takes_y else call(X)

    return [lambda X, y, model=model: prepare(model, X, y) for model in models]


def validated(name, own, peer, own_options=None, peer_options=None):
    return [
        lambda X, y: lambda: getattr(gdcore.model_selection, name)(own, X, y, **own_options or {}),
        lambda X, y: lambda: getattr(model_selection, name)(peer, X, y, **peer_options or {}),
    ]


class StreamingClassifier(theirs.SGDClassifier):
    def partial_fit(self, X, y):
        return super().partial_fit(X, y, [0, 1])


def epochs(solver, model=LinearRegression, **options):
    return model(solver=solver, max_epochs=5, tol=None, **options)


def sgd(loss="squared_error"):
    return theirs.SGDRegressor(loss, max_iter=5, tol=None)


def grid(model, name):
    return gdcore.model_selection.GridSearchCV(model, {name: STRENGTHS})


NEWTON = theirs.LogisticRegression(solver="newton-cholesky")
# For each feature: the number of classes in y, gdcore's way, and the peers'.
FEATURES = {
    "ridge": (0, fits(LinearRegression(l2=0.01), theirs.Ridge())),
    "lasso": (
        0,
        fits(LinearRegression(l1=0.02), theirs.Lasso(0.01), theirs.Lasso(0.01, precompute=True)),
    ),
    "Huber": (0, fits(LinearRegression("huber"), theirs.HuberRegressor(max_iter=20))),
    "logistic": (2, fits(LogisticRegression(), NEWTON, theirs.LogisticRegression())),
    "softmax": (5, fits(LogisticRegression(), NEWTON, theirs.LogisticRegression())),
    **{
        f"5 epochs of {solver}": (0, fits(epochs(solver), sgd()))
        for solver in ("sgd", "minibatch", "batch")
    },
    "5 epochs of sgd, Huber": (0, fits(epochs("sgd", loss="huber"), sgd("huber"))),
    "5 epochs of sgd, MAE": (0, fits(epochs("sgd", loss="mae"), sgd("epsilon_insensitive"))),
    "5 epochs of sgd, logistic": (
        2,
        fits(
            epochs("sgd", LogisticRegression),
            theirs.SGDClassifier("log_loss", max_iter=5, tol=None),
        ),
    ),
    **{
        f"partial_fit, {name}": (0, after("partial_fit", "partial_fit", model, sgd(), takes_y=True))
        for name, model in {
            "MSE": LinearRegression(),
            "Huber": LinearRegression("huber"),
            "sgd": LinearRegression(solver="sgd"),
        }.items()
    },
    "partial_fit, logistic": (
        2,
        after(
            "partial_fit",
            "partial_fit",
            LogisticRegression(),
            StreamingClassifier("log_loss"),
            takes_y=True,
        ),
    ),
    "predict": (0, after("fit", "predict", LinearRegression(), theirs.Ridge())),
    "score": (0, after("fit", "score", LinearRegression(), theirs.Ridge(), takes_y=True)),
    "predict labels": (5, after("fit", "predict", LogisticRegression(), NEWTON)),
    "predict_proba": (2, after("fit", "predict_proba", LogisticRegression(), NEWTON)),
    "predict_proba, softmax": (5, after("fit", "predict_proba", LogisticRegression(), NEWTON)),
    "cross_val_score": (0, validated("cross_val_score", LinearRegression(), theirs.Ridge())),
    "cross_val_predict": (2, validated("cross_val_predict", LogisticRegression(), NEWTON)),
    "learning_curve": (0, validated("learning_curve", LinearRegression(), theirs.Ridge())),
    "ridge search": (0, fits(grid(LinearRegression(), "l2"), theirs.RidgeCV(STRENGTHS))),
    "lasso search": (0, fits(grid(LinearRegression(), "l1"), theirs.LassoCV(alphas=STRENGTHS / 2))),
    "evaluate, beside a search alone": (
        0,
        [
            lambda X, y: (
                lambda: gdcore.evaluate(LinearRegression(), X, y, param_grid={"l2": STRENGTHS})
            ),
            *fits(model_selection.GridSearchCV(theirs.Ridge(), {"alpha": STRENGTHS})),
        ],
    ),
    "scaler fit": (
        0,
        fits(*(m.StandardScaler(with_mean=False) for m in (gdcore.preprocessing, preprocessing))),
    ),
    "scaler transform": (
        0,
        after(
            "fit",
            "transform",
            *(m.StandardScaler(with_mean=False) for m in (gdcore.preprocessing, preprocessing)),
        ),
    ),
}


def seconds(run):
    best, deadline = np.inf, time.perf_counter() + 0.03
    while best == np.inf or time.perf_counter() < deadline:
        started = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - started)
    return best


def table(shape, classes):
    X, y = datasets.mixed(*shape)
    X[:, 2:] *= np.random.default_rng(1).random((shape[0], shape[1] - 2)) < 0.3
    return datasets.classes(lambda: (X, y), classes) if classes else (X, y)


def ratios(shape, classes, ways):
    X, y = table(shape, classes)
    inputs = [kind(X) for kind in KINDS.values()]
    time.sleep(0.15)  # until the threads of the peers' BLAS stop spinning
    own = [seconds(ways[0](given, y)) for given in inputs]
    peers = [min(seconds(way(given, y)) for way in ways[1:]) for given in inputs]
    return np.divide(peers, own)


def main(words):
    warnings.simplefilter("ignore")
    for shape in SHAPES:
        print(f"\n### Times faster, {shape[0]:,}×{shape[1]}\n\n| Feature | {' | '.join(KINDS)} |")
        print("|---" * (1 + len(KINDS)) + "|")
        for name, feature in FEATURES.items():
            if not words or any(word in name for word in words):
                print(
                    f"| {name} | "
                    + " | ".join(f"{ratio:.1f}" for ratio in ratios(shape, *feature))
                    + " |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
