"""The arguments that metrics have in common."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from gdcore._labels import Labels, encode
from gdcore._numbers import Floats, as_array, as_vector, as_weights


def as_column(values: Any, name: str, n_rows: int | None = None) -> NDArray[Any]:
    """One value per row, for at least one row."""
    array = values if isinstance(values, list) else as_array(values)
    if getattr(array, "shape", ())[1:] == (1,):
        array = array[:, 0]  # type: ignore[call-overload]
    vector = as_vector(array, name, n_rows, "y_true")
    if len(vector) == 0:
        raise ValueError(f"{name} has 0 samples, while a minimum of 1 is required.")
    return vector


def as_labels(values: Any, name: str, n_rows: int | None = None) -> Labels:
    """Labels of any type. The fold engine passes them already encoded."""
    return values if type(values) is Labels else encode(as_column(values, name, n_rows), name)


def row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """A weight for each row of y_true, or None."""
    return as_weights(sample_weight, n_rows, "y_true")


def total(weights: Floats | None, n_rows: int) -> float:
    """The weight of all rows."""
    return n_rows if weights is None else float(weights.sum())


def positive_label(classes: list[Any], pos_label: Any) -> Any:
    """The positive one of at most two classes.

    The default, None or 1, is the label 1 where that can be meant, and else the later class.
    """
    if pos_label is None or pos_label == 1:
        if 1 in classes or classes in ([0], [-1]):
            return 1
        if len(classes) == 2:
            return classes[1]
        raise ValueError(
            f"The only label is {classes[0]!r}, so pass pos_label to say which class is positive."
        )
    if len(classes) == 2 and pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not a valid label: choose from {classes}.")
    return pos_label


def column_positions(
    actual: Labels, scores: NDArray[Any], labels: Any, name: str
) -> NDArray[np.integer]:
    """Each row's own column in scores that have one per sorted class, or only one for two."""
    own = actual.classes.tolist()
    classes = own if labels is None else sorted(np.asarray(labels).tolist())
    if unknown := [label for label in own if label not in classes]:
        raise ValueError(f"y_true has the labels {unknown}, but {name} is for {classes}.")
    if len(classes) < 2:
        raise ValueError(f"y_true contains only one label, {own[0]!r}. Pass all of them as labels.")
    n_rows = len(actual.positions)
    shapes = [(n_rows, len(classes)), *([(n_rows,), (n_rows, 1)] * (len(classes) == 2))]
    if scores.shape not in shapes:
        raise ValueError(
            f"{name} must have shape {shapes[0]}, for the rows of y_true and the classes "
            f"{classes}; got {scores.shape}. If y_true lacks a class, pass all of them as labels."
        )
    return actual.among(classes)


def warn_undefined(message: str) -> None:
    """Warn as scikit-learn does, so that users' filters apply."""
    warnings.warn(message, UndefinedMetricWarning, stacklevel=4)
