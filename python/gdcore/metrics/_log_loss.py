"""The metric of predicted probabilities."""

import math
import warnings
from typing import Any

import numpy as np

from gdcore import _core
from gdcore._config import thread_count
from gdcore._dask.alignment import paired
from gdcore._numbers import as_array, as_finite, as_floats
from gdcore.metrics._inputs import as_labels, column_positions, row_weights, total


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
) -> float:
    """The mean of -log(the probability given to a row's class), or without `normalize` the sum.

    `y_proba` has a column for each class, or only that of the second of two. `y_pred` is its name
    in older scikit-learn. `labels` lists the columns' classes, by default those of y_true, sorted.
    Probabilities are kept one rounding unit away from 0 and 1.
    """
    y_true, y_proba, sample_weight = paired(
        y_true=y_true, y_proba=y_pred if y_proba is None else y_proba, sample_weight=sample_weight
    )
    given = as_array(y_proba)
    positions = column_positions(as_labels(y_true, "y_true"), given, labels, "y_proba")
    weights = row_weights(sample_weight, len(positions))
    unit = float(np.finfo(given.dtype if given.dtype.kind == "f" else np.float64).eps)
    probabilities = as_floats(given, "y_proba")
    loss, out_of_range, worst_sum = _core.sum_log_loss(
        positions, probabilities, weights, unit, thread_count()
    )
    if out_of_range:
        low, high = as_finite(probabilities, "y_proba").min(), probabilities.max()
        raise ValueError(f"y_proba must lie between 0 and 1, but ranges from {low} to {high}.")
    if worst_sum > math.sqrt(unit):
        warnings.warn("The rows of y_proba do not sum to one.", UserWarning, stacklevel=2)
    return loss / total(weights, len(positions)) if normalize else loss
