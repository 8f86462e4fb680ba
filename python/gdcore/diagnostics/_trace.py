"""One descent step on one row, node by node."""

from typing import Any, NamedTuple

import numpy as np

from gdcore import reference
from gdcore._checks import check_non_negative, check_positive, check_share
from gdcore._numbers import as_array, as_finite
from gdcore._pairing import require_same_order
from gdcore._regression import check_loss
from gdcore._text import aligned

# Each node's symbol, its formula, and the nodes that feed it.
GRAPH = {
    "x": ("x", "", ()),
    "w": ("w", "", ()),
    "t": ("t", "w·x", ("x", "w")),
    "b": ("b", "", ()),
    "y_hat": ("ŷ", "t + b", ("t", "b")),
    "y": ("y", "", ()),
    "r": ("r", "ŷ - y", ("y_hat", "y")),
    "loss": ("L", "loss(r)", ("r",)),
}


class Trace(NamedTuple):
    """`forward` and `gradients` have the keys "x", "w", "t", "b", "y_hat", "y", "r" and "loss"."""

    forward: dict[str, Any]
    gradients: dict[str, Any]  # of the loss, with respect to each node
    updated: dict[str, Any]  # "w" and "b" after the step
    loss: str

    def heading(self, node: str) -> str:
        """A node's symbol and formula."""
        symbol, formula, _ = GRAPH[node]
        return f"{symbol} = {formula.replace('loss', self.loss)}" if formula else symbol

    def __repr__(self) -> str:
        rows = [
            [self.heading(node), *(shown(part.get(node)) for part in self[:3])] for node in GRAPH
        ]
        return aligned([["node", "value", "∂L/∂node", "after the step"], *rows])


def shown(value: Any) -> str:
    """Enough digits to check by hand."""
    return "" if value is None else ", ".join(f"{entry:.7g}" for entry in np.ravel(value))


def trace_step(
    x: Any,
    y: float,
    w: Any,
    b: float,
    *,
    learning_rate: float = 0.01,
    loss: str = "mse",
    delta: float = 1.0,
    quantile: float = 0.5,
    l1: float = 0.0,
    l2: float = 0.0,
) -> Trace:
    """Follow one row forward to its loss, and the gradient back to the update.

    This is the step that `LinearRegression(solver="sgd", scale=None)` takes with these parameters.
    x and w are numbers, or vectors of one length. The penalties enter only the update.
    """
    check_loss(loss, quantile)
    require_same_order(x=x, w=w)
    argument = {
        "huber": [check_positive("delta", delta)],
        "quantile": [check_share("quantile", quantile)],
    }
    formula = getattr(reference, loss)(*argument.get(loss, []))
    rate = check_positive("learning_rate", learning_rate)
    row, coef, target, intercept = (
        as_finite(as_array(value), name).squeeze()
        for name, value in {"x": x, "w": w, "y": y, "b": b}.items()
    )
    if row.shape != coef.shape or row.ndim > 1 or target.ndim or intercept.ndim:
        raise ValueError(
            f"x and w must be vectors of one length, and y and b numbers; got the shapes "
            f"{row.shape}, {coef.shape}, {target.shape} and {intercept.shape}."
        )
    product = (coef * row).sum()
    prediction = product + intercept
    slope = formula.derivative(prediction, target)
    forward = (
        row,
        coef,
        product,
        intercept,
        prediction,
        target,
        prediction - target,
        formula.value(prediction, target),
    )
    gradients = (slope * coef, slope * row, slope, slope, slope, -slope, slope, 1)
    stepped = coef - rate * (slope * row + 2 * check_non_negative("l2", l2) * coef)
    updated = (
        reference.soft_threshold(stepped, rate * check_non_negative("l1", l1)),
        intercept - rate * slope,
    )

    def named(names: Any, values: Any) -> dict[str, Any]:
        return {
            n: np.array(v) if np.ndim(v) else float(v) for n, v in zip(names, values, strict=True)
        }

    return Trace(named(GRAPH, forward), named(GRAPH, gradients), named("wb", updated), loss)
