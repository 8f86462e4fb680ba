"""Ten shuffled epochs of each loop. All contenders take the same textbook steps."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import SGDClassifier, SGDRegressor

import datasets
from gdcore import LogisticRegression, reference
from race import Race, ours, parameters

EPOCHS = 10
SHAPES = {
    f"{n:,}×{p:,} {dtype.__name__}": partial(datasets.gaussian, n, p, dtype)
    for n, p in [(1_000_000, 8), (1_000_000, 30), (500_000, 100), (50_000, 1000)]
    for dtype in (np.float64, np.float32)
} | {"120,000×50,000 text": partial(datasets.text, 120_000, 50_000, 70)}


def textbook(solver, **extra):
    def settings(X, _):
        rate = 0.05 if solver == "batch" or sparse.issparse(X) else 0.01 / X.shape[1]
        return {"solver": solver, "learning_rate": rate, "max_epochs": EPOCHS, "tol": None} | extra

    return settings


def scikit_learn_sgd(X, y, settings):
    # Its squared loss is half of ours.
    rate = 2 * settings["learning_rate"]
    model = SGDRegressor(
        penalty=None, learning_rate="constant", eta0=rate, max_iter=EPOCHS, tol=None
    )
    return lambda _: parameters(model.fit(X, y))


def scikit_learn_log_loss(X, y, settings):
    rate = settings["learning_rate"]
    model = SGDClassifier(
        "log_loss", penalty=None, learning_rate="constant", eta0=rate, max_iter=EPOCHS, tol=None
    )
    return lambda _: parameters(model.fit(X, y))


def numpy_loop(X, y, settings):
    loop = getattr(reference, settings["solver"])

    def run(_):
        fit = loop(
            X,
            y,
            reference.mse(),
            learning_rate=settings["learning_rate"],
            epochs=EPOCHS,
            shuffle=True,
        )
        return fit.coef, fit.intercept

    return run


def reading(X, *_):
    """The limit: BLAS reads X once per epoch, as rows of 1,000, which it does fastest."""
    parts = [X.data, X.indices.view(np.float32) * 0] if sparse.issparse(X) else [X.ravel()]
    blocks = [part[: len(part) // 1000 * 1000].reshape(-1, 1000) for part in parts]

    def run(_):
        for block in EPOCHS * blocks:
            block @ np.ones(1000, block.dtype)

    return run


AUTOMATIC = "gdcore, automatic rate and scaling"
RIVALS = {
    "sgd": ("SGD", {"SGDRegressor": scikit_learn_sgd}, 2),
    "minibatch": ("Mini-batch of 32", {"NumPy": numpy_loop}, 1.5),
    "batch": ("Batch", {"NumPy": numpy_loop, "reading X": reading}, 1.5),
}
RACES = [
    Race(
        table,
        shape,
        data,
        textbook(solver),
        {"gdcore": ours(), AUTOMATIC: ours(learning_rate="auto", scale="auto"), **rivals},
        target,
        exact=False,
        beside=(AUTOMATIC, "reading X"),
    )
    for solver, (table, rivals, target) in RIVALS.items()
    for shape, data in SHAPES.items()
]
RACES += [
    Race(
        "Logistic SGD",
        shape,
        partial(datasets.classes, data),
        textbook("sgd", l2=0),
        {
            "gdcore": ours(LogisticRegression),
            AUTOMATIC: ours(LogisticRegression, learning_rate="auto", scale="auto"),
            "SGDClassifier": scikit_learn_log_loss,
        },
        exact=False,
        estimator=LogisticRegression,
        beside=(AUTOMATIC,),
    )
    for shape, data in SHAPES.items()
]
