"""The arguments that metrics have in common."""

import reprlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from gdcore._checks import reject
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


def listed_classes(labels: Any) -> list[Any]:
    """The `labels` argument, in the order given."""
    classes = np.asarray(labels).tolist()
    if not isinstance(classes, list) or len(set(classes)) < len(classes):
        reject("labels", labels, "a list of the classes in order, with each of them once")
    return list(classes)


def row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """A weight for each row of y_true, or None."""
    return as_weights(sample_weight, n_rows, "y_true")


def total(weights: Floats | None, n_rows: int) -> float:
    """The weight of all rows."""
    return n_rows if weights is None else float(weights.sum())


def positive_label(classes: list[Any], pos_label: Any) -> Any:
    """The positive one of at most two classes.

    The default, None, is the label 1 where that can be meant, and else the later class.
    """
    if pos_label is None:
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


def scored_label(classes: list[Any], pos_label: Any) -> Any:
    """The class that a single column of scores speaks for."""
    if len(classes) > 2 and pos_label not in classes:
        raise ValueError(f"y_true is multiclass, so pos_label must be one of {classes}.")
    positive = positive_label(classes, pos_label)
    if pos_label is None and len(classes) == 2 and positive != classes[1]:
        raise ValueError(
            f"With the labels {classes}, either could be positive. Pass pos_label={classes[1]!r} "
            f"if the scores are predict_proba(X)[:, 1] or decision_function(X), or "
            f"pos_label={classes[0]!r} if they are for that class."
        )
    return positive


def require_listed(actual: Labels, classes: list[Any], name: str) -> None:
    """Raise if some row's class is not among those that the scores are for."""
    if unknown := [label for label in actual.classes.tolist() if label not in classes]:
        raise ValueError(f"y_true has the labels {unknown}, but {name} is for {classes}.")


def require_some_known(actual: Labels, model: Any, predictions: Callable[[], Any]) -> None:
    """Raise if a classifier could not get any row right, as when labels are spelled otherwise."""
    own, classes = actual.classes.tolist(), np.asarray(model.classes_).tolist()
    if set(own).isdisjoint(classes):
        # A subclass may answer in labels of its own.
        given = as_labels(predictions(), "y_pred").classes.tolist()
        if set(own).isdisjoint(given):
            raise ValueError(
                f"No label of y is a class of the model: y has {reprlib.repr(own)}, and the "
                f"classes are {reprlib.repr(classes)}. Spell or encode y as it was for fit."
            )


def column_positions(
    actual: Labels, scores: NDArray[Any], labels: Any, name: str
) -> NDArray[np.integer]:
    """Each row's own column in scores that have one per class, or only the second of two."""
    own = actual.classes.tolist()
    classes = own if labels is None else listed_classes(labels)
    require_listed(actual, classes, name)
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
