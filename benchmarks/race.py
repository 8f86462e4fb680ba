"""What a race is, and how its contenders are held to the same accuracy."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import gdcore
from gdcore import reference

GAP = 1e-6
TOLERANCES = [10.0**-k for k in range(1, 13)]


@dataclass(frozen=True)
class Race:
    """A job, and the ways to do it.

    A contender takes (X, y, settings) and returns a function of a tolerance, which does the timed
    work and returns (coefficients, intercept).
    """

    table: str
    name: str
    data: Callable
    settings: Callable | dict
    contenders: dict[str, Callable]
    target: float | None = None
    # Whether contenders must reach the optimum. If not, they all take the same steps.
    exact: bool = True
    estimator: type = gdcore.LinearRegression
    # If set, contenders return a number instead, which must be this close to gdcore's.
    agreement: float | None = None
    beside: tuple[str, ...] = field(default=())  # shown in the table, but not raced against

    def objective(self, X, y, settings, coef, intercept):
        coef = np.asarray(coef, float).squeeze()
        if self.estimator is gdcore.LogisticRegression:
            loss = reference.logistic() if coef.ndim == 1 else reference.softmax(len(coef))
        else:
            name = settings.get("loss", "mse")
            argument = {"huber": "delta", "quantile": "quantile"}.get(name)
            loss = getattr(reference, name)(*[settings[argument]] if argument else [])
        penalty = settings.get("l1", 0) * abs(coef).sum() + settings.get("l2", 0) * (coef**2).sum()
        return loss.value(X @ coef.T + intercept, y).mean() + penalty


def parameters(model):
    return model.coef_, model.intercept_


def ours(estimator=gdcore.LinearRegression, convert=lambda X: X, **extra):
    """Gdcore at its default tolerance."""

    def contender(X, y, settings):
        X = convert(X)
        model = estimator(**{"scale": None} | settings | extra)
        return lambda _: parameters(model.fit(X, y))

    return contender
