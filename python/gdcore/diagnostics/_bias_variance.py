"""Where a regression's squared error comes from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import train_test_split

from gdcore._checks import check_integer
from gdcore._numbers import as_finite, as_vector
from gdcore._pairing import require_same_order
from gdcore._settings import seed_of
from gdcore._text import aligned, number
from gdcore.model_selection._routes import fit_on
from gdcore.model_selection._sample import Sample


class BiasVariance(NamedTuple):
    """`error` is the sum of the others. Where `noise` is None, `bias_squared` includes it."""

    error: float
    bias_squared: float
    variance: float
    noise: float | None

    def __repr__(self) -> str:
        separated = self.noise is not None
        parts = {
            "bias²" if separated else "bias² + noise": self.bias_squared,
            "variance": self.variance,
            "noise": self.noise,
            "expected squared error": self.error,
        }
        table = aligned(
            [[name, number(value)] for name, value in parts.items() if value is not None]
        )
        caveat = "\nNoise cannot be told from bias without the true function."
        return table if separated else table + caveat


def bias_variance(
    model: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    true_function: Callable[[Any], Any] | None = None,
    n_rounds: int = 200,
    random_state: Any = 0,
) -> BiasVariance:
    """Split the expected squared error on test rows, by refitting on bootstrap samples of X.

    Parameters
    ----------
    model : any regressor
    X, y : the training rows
    X_test, y_test : optional
        The default holds out a quarter of X.
    true_function : callable, optional
        Gives the noiseless y for some rows of X. Only with it can noise be told from bias.
    n_rounds : int
    random_state : int, NumPy generator or None
    """
    if is_classifier(model):
        raise TypeError("bias_variance splits squared error, so it needs a regressor.")
    if (X_test is None) != (y_test is None):
        raise ValueError("X_test and y_test must be given together.")
    require_same_order(X=X, y=y)
    require_same_order(X_test=X_test, y_test=y_test)
    rounds, seed = check_integer("n_rounds", n_rounds, least=2), seed_of(random_state)
    if X_test is None:
        X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    training, observed = Sample(X, y, None, None), Sample(X_test, y_test, None, None).quantities
    generator = np.random.default_rng(seed)
    mean, squares = np.zeros(len(observed)), np.zeros(len(observed))
    for count in range(1, rounds + 1):
        fitted = clone(model)
        fit_on(fitted, training.subset(generator.integers(training.n_rows, size=training.n_rows)))
        move = np.ravel(fitted.predict(X_test)) - mean
        mean += move / count
        squares += move**2 * (1 - 1 / count)

    truth, noise = observed, None
    if true_function is not None:
        name = "What true_function returns"
        truth = as_finite(as_vector(np.ravel(true_function(X_test)), name, len(observed)), name)
        noise = float(np.mean((observed - truth) ** 2))
    bias_squared, variance = float(np.mean((mean - truth) ** 2)), float(squares.mean() / rounds)
    return BiasVariance(bias_squared + variance + (noise or 0), bias_squared, variance, noise)
