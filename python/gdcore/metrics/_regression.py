"""Metrics of predicted quantities. With several columns, `multioutput` says how to average."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gdcore import _core
from gdcore._checks import check_choice, check_non_negative, reject
from gdcore._config import thread_count
from gdcore._dask.alignment import paired
from gdcore._labels import Labels
from gdcore._numbers import Floats, as_array, as_finite, as_floats
from gdcore.metrics._inputs import as_column, row_weights, total, warn_undefined

# In the order of the core's enumeration.
_ABSOLUTE, _SQUARED, _RELATIVE = range(3)

_Formula = Callable[[Floats, Floats, Floats | None], float]


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of |y_pred - y_true|."""
    return _apply(partial(_mean_error, _ABSOLUTE), y_true, y_pred, sample_weight, multioutput)


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of (y_pred - y_true)²."""
    return _apply(partial(_mean_error, _SQUARED), y_true, y_pred, sample_weight, multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of the mean squared error, in the units of y."""
    return _apply(_root_mean_square, y_true, y_pred, sample_weight, multioutput)


def mean_absolute_percentage_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of |y_pred - y_true| / |y_true|, as a fraction. A target of zero is an error."""
    return _apply(partial(_mean_error, _RELATIVE), y_true, y_pred, sample_weight, multioutput)


def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of max(alpha·d, (alpha - 1)·d) for d = y_true - y_pred: the loss of a quantile."""
    level = check_non_negative("alpha", alpha)
    if level > 1:
        reject("alpha", alpha, "between 0 and 1")
    return _apply(partial(_pinball, level), y_true, y_pred, sample_weight, multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the variance of y_true that is explained: 1 at best, and 0 for its mean.

    For a constant y_true it is 1 if the predictions are exact and 0 otherwise, or without
    `force_finite` NaN and -inf.
    """
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        y_true, y_pred, sample_weight = paired(
            y_true=y_true, y_pred=y_pred, sample_weight=sample_weight
        )
        columns = _columns(y_true, "y_true")
        weights = row_weights(sample_weight, len(columns[0]))
        spreads = [_core.sum_deviations(column, weights, thread_count()) for column in columns]
        multioutput = spreads if any(spreads) else "uniform_average"
    return _apply(partial(_r2, force_finite), y_true, y_pred, sample_weight, multioutput)


def _apply(
    formula: _Formula, y_true: Any, y_pred: Any, sample_weight: Any, multioutput: Any
) -> Any:
    y_true, y_pred, sample_weight = paired(
        y_true=y_true, y_pred=y_pred, sample_weight=sample_weight
    )
    targets = _columns(y_true, "y_true")
    predictions = _columns(y_pred, "y_pred", len(targets[0]))
    if len(targets) != len(predictions):
        raise ValueError(f"y_true has {len(targets)} columns, but y_pred has {len(predictions)}.")
    weights = row_weights(sample_weight, len(targets[0]))
    values = [formula(*pair, weights) for pair in zip(targets, predictions, strict=True)]
    if not isinstance(multioutput, str):
        return float(np.average(values, weights=multioutput))
    if check_choice("multioutput", multioutput, ("uniform_average", "raw_values")) == "raw_values":
        return np.array(values)
    return sum(values) / len(values)


def _columns(values: Any, name: str, n_rows: int | None = None) -> list[Floats]:
    plain = type(values) is np.ndarray and values.dtype == float and values.flags.carray
    if plain and values.size and values.shape == (n_rows or values.size,):
        return [values]  # a search scores hundreds of short vectors
    if type(values) is Labels:  # a classifier of grades, scored by how far off it is
        values = values.classes.take(values.positions)
    array = as_floats(as_array(values), name)
    columns = array.T if array.ndim == 2 and array.size else [array]
    return [np.ascontiguousarray(as_column(c, name, n_rows), np.float64) for c in columns]


def _mean_error(kind: int, target: Floats, prediction: Floats, weights: Floats | None) -> float:
    error = _core.sum_errors(kind, target, prediction, weights, thread_count())
    if not math.isfinite(error):
        as_finite(target, "y_true")
        as_finite(prediction, "y_pred")
        zeros = np.flatnonzero((target == 0) & (True if weights is None else weights > 0))
        if kind == _RELATIVE and len(zeros):
            raise ValueError(
                f"MAPE is undefined for a target of zero, and y_true is zero in row {zeros[0]}. "
                "Use mean_absolute_error, or leave such rows out."
            )
    return error / total(weights, len(target))


def _root_mean_square(target: Floats, prediction: Floats, weights: Floats | None) -> float:
    return math.sqrt(_mean_error(_SQUARED, target, prediction, weights))


def _pinball(alpha: float, target: Floats, prediction: Floats, weights: Floats | None) -> float:
    # Each side is summed apart, since |d|/2 + (alpha - 1/2)·d cancels at extreme levels.
    larger = np.maximum(target, prediction)
    over = _mean_error(_ABSOLUTE, target, larger, weights)
    under = _mean_error(_ABSOLUTE, larger, prediction, weights)
    return alpha * under + (1 - alpha) * over


def _r2(force_finite: bool, target: Floats, prediction: Floats, weights: Floats | None) -> float:
    error = _mean_error(_SQUARED, target, prediction, weights)
    if len(target) < 2:
        warn_undefined("R^2 score is not well-defined with less than two samples.")
        return math.nan
    variance = _core.sum_deviations(target, weights, thread_count()) / total(weights, len(target))
    if variance > 0:
        return 1 - error / variance
    if force_finite:
        return float(error == 0)
    return -math.inf if error else math.nan
