"""Gradient descent for linear models, in plain NumPy.

This is gdcore's test oracle, the baseline of its benchmarks, and the place to read how the three
loops work. They are one loop: SGD takes a step for each row, mini-batch descent for every few
rows, and batch descent for all rows at once. Each minimizes

    mean of weight · loss(x·w + b, y)  +  l1 · Σ|w|  +  l2 · Σ w²
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Loss:
    """A row's loss, and its derivative in the prediction. Both take (prediction, y)."""

    value: Callable[[Array, Array], Array]
    derivative: Callable[[Array, Array], Array]
    outputs: tuple[int, ...] = ()  # the shape of one row's prediction


def mse() -> Loss:
    """Squared error, whose optimum is the mean."""
    return Loss(lambda p, y: (p - y) ** 2, lambda p, y: 2 * (p - y))


def mae() -> Loss:
    """Absolute error, whose optimum is the median."""
    return Loss(lambda p, y: abs(p - y), lambda p, y: np.sign(p - y))


def huber(delta: float) -> Loss:
    """Squared up to `delta` and linear beyond, so outliers pull with limited force."""
    return Loss(
        lambda p, y: np.where(
            abs(p - y) <= delta, (p - y) ** 2 / 2, delta * (abs(p - y) - delta / 2)
        ),
        lambda p, y: np.clip(p - y, -delta, delta),
    )


def quantile(level: float) -> Loss:
    """Charges `level` per unit too low and 1 - `level` per unit too high."""
    return Loss(
        lambda p, y: np.maximum(level * (y - p), (1 - level) * (p - y)),
        lambda p, y: (1 - level) * (p > y) - level * (p < y),
    )


def logistic() -> Loss:
    """Log-loss for y of 0 or 1, where the prediction is the log-odds of 1."""
    return Loss(lambda p, y: np.logaddexp(0, p) - y * p, lambda p, y: special.expit(p) - y)


def softmax(n_classes: int) -> Loss:
    """Log-loss for y of 0, 1, 2 and so on, where the prediction is a score for each class."""
    one_hot = np.eye(n_classes)
    return Loss(
        lambda p, y: special.logsumexp(p, axis=1) - (one_hot[y] * p).sum(axis=1),
        lambda p, y: special.softmax(p, axis=1) - one_hot[y],
        (n_classes,),
    )


@dataclass(frozen=True)
class Fit:
    """A model in the units of X, and the loss of each batch just before its step."""

    coef: Array
    intercept: Any
    losses: list[float]


def soft_threshold(w: Array, threshold: float) -> Array:
    """The step for the L1 penalty: move toward zero, and stop there."""
    return np.asarray(w - np.clip(w, -threshold, threshold))


def scaling(X: Any, scale: str | None, weights: Array | None = None) -> tuple[Array, Array]:
    """Return what `scale` subtracts from each column, and what it then divides by."""
    if scale is None:
        return np.zeros(X.shape[1], X.dtype), np.ones(X.shape[1], X.dtype)
    X = X.toarray() if sparse.issparse(X) else X
    counted = X if weights is None else X[weights > 0]
    low, high = counted.min(axis=0), counted.max(axis=0)
    if scale == "minmax":
        return low, np.where(high > low, high - low, 1)
    mean = np.average(X, axis=0, weights=weights)
    variance = np.average((X - mean) ** 2, axis=0, weights=weights)
    if scale == "auto":
        # Without this, a column that is rarely non-zero would be blown up.
        share = np.average(X != 0, axis=0, weights=weights)
        two_valued = ((counted == low) | (counted == high)).all(axis=0)
        rarer = np.minimum(*(np.average(end == X, axis=0, weights=weights) for end in (low, high)))
        variance /= np.where(high > low, np.where(two_valued, rarer, share), 1)
    return np.where(high > low, mean, low), np.where(high > low, np.sqrt(variance), 1)


def batches(n: int, size: int, rng: np.random.Generator | None) -> Iterator[Array | slice]:
    """Yield the rows of each step in an epoch, shuffled if there is a generator."""
    order = rng.permutation(n) if rng is not None and size < n else None
    for first in range(0, n, size):
        yield slice(first, first + size) if order is None else order[first : first + size]


def minibatch(
    X: Any,
    y: Array,
    loss: Loss,
    *,
    learning_rate: float,
    epochs: int,
    batch_size: int = 32,
    l1: float = 0.0,
    l2: float = 0.0,
    sample_weight: Array | None = None,
    scale: str | None = None,
    fit_intercept: bool = True,
    momentum: float = 0.0,
    schedule: str = "constant",
    shuffle: bool = False,
    seed: int = 0,
) -> Fit:
    """Descend from zero, with a step for every `batch_size` rows of a dense or CSR matrix."""
    n, p = X.shape
    weights = None if sample_weight is None else sample_weight / sample_weight.mean()
    center, spread = scaling(X, scale, weights)
    # The scaled matrix is Z - shift. Keeping the two apart keeps a sparse Z sparse.
    Z = X if scale is None else X @ sparse.diags_array(1 / spread)
    shift = center / spread * fit_intercept

    w, b = np.zeros((*loss.outputs, p), X.dtype), np.zeros(loss.outputs, X.dtype)
    last_w, last_b = w, b
    rng = np.random.default_rng(seed) if shuffle else None
    rate, last_objective = learning_rate, np.inf
    losses = []
    for epoch in range(1, epochs + 1):
        total_loss = 0.0
        for rows in batches(n, batch_size, rng):
            Z_rows = Z if batch_size >= n else Z[rows]
            y_rows = y[rows]

            # Forward: predict, and measure the loss. Backward: the chain rule, row by row.
            prediction = Z_rows @ w.T + (b - w @ shift)
            row_losses = loss.value(prediction, y_rows)
            pull = loss.derivative(prediction, y_rows).T / len(y_rows)
            if weights is not None:
                row_losses, pull = weights[rows] * row_losses, weights[rows] * pull
            b_gradient = pull.sum(axis=-1)
            w_gradient = pull @ Z_rows - b_gradient[..., None] * shift + 2 * l2 * w

            next_w = w - rate * w_gradient
            next_b = b - rate * b_gradient * fit_intercept
            if momentum:
                next_w, next_b = next_w + momentum * (w - last_w), next_b + momentum * (b - last_b)
            last_w, last_b = w, b
            w, b = soft_threshold(next_w, rate * l1) if l1 else next_w, next_b

            losses.append(float(row_losses.sum()) / len(y_rows))
            total_loss += losses[-1] * len(y_rows)

        objective = total_loss / n + l1 * abs(w).sum() + l2 * (w**2).sum()
        if schedule == "invscaling":
            rate = learning_rate / (epoch + 1) ** 0.5
        elif schedule == "adaptive" and objective >= last_objective:
            rate /= 2
        last_objective = objective

    return Fit(w / spread, b - w @ shift, losses)


def sgd(X: Any, y: Array, loss: Loss, **options: Any) -> Fit:
    """A step for each row: cheap and noisy. Takes the options of `minibatch`."""
    return minibatch(X, y, loss, batch_size=1, **options)


def batch(X: Any, y: Array, loss: Loss, **options: Any) -> Fit:
    """One step an epoch, along the exact gradient. Takes the options of `minibatch`."""
    return minibatch(X, y, loss, batch_size=X.shape[0], **options)
