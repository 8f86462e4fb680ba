"""Jobs on which a peer is faster. None does quite the same work, so only the time is compared."""

from functools import partial

import numpy as np
from sklearn import linear_model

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
    def contender(X, y, _):
        model.partial_fit(X, y, **options)
        chunk = X[:rows], y[:rows]

        def run(_):
            model.partial_fit(*chunk)

        return run

    return contender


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
            f"`partial_fit`, MSE, 100×{p:,}",
            partial(datasets.mixed, 3000, p),
            streaming(LinearRegression(), 100),
            "SGDRegressor",
            streaming(linear_model.SGDRegressor(), 100),
        )
        for p in (200, 1000)
    ),
    race(
        "`partial_fit`, 2,000 rows of hashed text",
        partial(datasets.classes, partial(datasets.text, 20_000, 2**20, 70)),
        streaming(LogisticRegression(), 2000),
        "SGDClassifier",
        streaming(linear_model.SGDClassifier("log_loss"), 2000, classes=[0, 1]),
    ),
]
