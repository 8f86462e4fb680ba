"""Jobs on which a peer is faster. None does quite the same work, so only the time is compared."""

from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.base import clone

import datasets
from gdcore import LinearRegression, LogisticRegression
from gdcore.model_selection import GridSearchCV
from race import Race

STRENGTHS = np.logspace(-5, 0, 20)


def fitting(model):
    def contender(X, y, _):
        def run(_):
            model.fit(X, y)

        return run

    return contender


def streaming(model, rows, **options):
    """A whole stream, and then a look at the model, which may only then be solved."""

    def contender(X, y, _):
        chunks = [(X[k : k + rows], y[k : k + rows]) for k in range(0, len(y), rows)]

        def run(_):
            fresh = clone(model)
            for chunk in chunks:
                fresh.partial_fit(*chunk, **options)
            fresh.predict(chunks[0][0])

        return run

    return contender


def by_target(n, p):
    X, y = datasets.mixed(n, p)
    return X[y.argsort()], np.sort(y)


def race(name, data, own, peer, theirs):
    return Race("Races lost", name, data, {}, {"gdcore": own, peer: theirs}, exact=False)


RACES = [
    *(
        race(
            f"Ridge search, {n}×{p:,}",
            partial(datasets.mixed, n, p),
            fitting(GridSearchCV(LinearRegression(), {"l2": STRENGTHS})),
            "RidgeCV",
            fitting(linear_model.RidgeCV(n * STRENGTHS)),
        )
        for n, p in [(300, 7), (500, 5000)]
    ),
    *(
        race(
            f"`partial_fit`, {name}, chunks of {rows:,}",
            data,
            streaming(LinearRegression(loss), rows),
            "SGDRegressor",
            streaming(linear_model.SGDRegressor(theirs), rows),
        )
        for name, data, rows, loss, theirs in [
            ("MSE, 20k×1,000", partial(datasets.mixed, 20_000, 1000), 100, "mse", "squared_error"),
            ("Huber, 50k×300", partial(datasets.mixed, 50_000, 300), 500, "huber", "huber"),
            ("Huber, 200k×50 sorted by y", partial(by_target, 200_000, 50), 1000, "huber", "huber"),
        ]
    ),
    race(
        "`partial_fit`, 40k rows of hashed text, chunks of 2,000",
        partial(datasets.classes, partial(datasets.text, 40_000, 2**20, 70)),
        streaming(LogisticRegression(), 2000),
        "SGDClassifier",
        streaming(linear_model.SGDClassifier("log_loss"), 2000, classes=[0, 1]),
    ),
]
