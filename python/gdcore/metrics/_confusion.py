"""Metrics of predicted labels."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore import _core
from gdcore._checks import check_choice, reject
from gdcore._config import thread_count
from gdcore._dask.alignment import paired
from gdcore._labels import Labels
from gdcore._numbers import Floats
from gdcore.metrics._inputs import (
    as_labels,
    listed_classes,
    positive_label,
    row_weights,
    warn_undefined,
)


class Tally(NamedTuple):
    """For each class, the weight of the rows that have it, that are given it, and both."""

    classes: list[Any]
    actual: Floats
    predicted: Floats
    hits: Floats
    total: float  # of all rows, whatever their class

    def of(self, classes: list[Any]) -> "Tally":
        """The same for other classes, which may have no rows."""
        known = {label: position for position, label in enumerate(self.classes)}
        chosen = [known.get(label, -1) for label in classes]
        actual, predicted, hits = (np.append(counts, 0)[chosen] for counts in self[1:4])
        return Tally(classes, actual, predicted, hits, self.total)

    def fraction(self, metric: str) -> tuple[Floats, Floats]:
        """A metric's numerator and denominator for each class."""
        if metric == "specificity":
            others = self.total - self.actual
            return others - (self.predicted - self.hits), others
        if metric == "f1-score":
            return 2 * self.hits, self.actual + self.predicted
        return self.hits, self.predicted if metric == "precision" else self.actual

    def average(self, metric: str, average: str | None, zero_division: Any) -> Any:
        """A metric for each class, or their mean."""
        above, below = self.fraction(metric)
        if average == "micro":
            above, below = above.sum(keepdims=True), below.sum(keepdims=True)
        values = np.full(len(below), _stand_in(metric, zero_division, needed=not below.all()))
        np.divide(above, below, out=values, where=below > 0)
        if average is None:
            return values
        defined = ~np.isnan(values)
        weights = self.actual[defined] if average == "weighted" else np.zeros(0)
        if weights.any():
            return float(values[defined] @ weights / weights.sum())
        return float(values[defined].sum() / defined.sum()) if defined.any() else math.nan


def tally(y_true: Any, y_pred: Any, sample_weight: Any) -> Tally:
    """Count the rows."""
    actual, predicted, classes, weights = _read(y_true, y_pred, sample_weight)
    positions = actual.among(classes), predicted.among(classes)
    counts = _core.tally(*positions, weights, len(classes), thread_count()).reshape(3, -1)
    return Tally(classes, counts[0], counts[1], counts[2], float(counts[0].sum()))


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> NDArray[Any]:
    """The weight of the rows of each true class (down) that are given each class (across).

    `normalize` is "true", "pred" or "all" to divide by the sums of rows, columns or everything.
    """
    check_choice("normalize", normalize, (None, "true", "pred", "all"))
    actual, predicted, classes, weights = _read(y_true, y_pred, sample_weight)
    if labels is not None:
        classes = listed_classes(labels)
        if not set(classes) & set(actual.classes.tolist()):
            raise ValueError(f"At least one of labels={classes} must be in y_true.")
    side = len(classes) + 1  # the last row and column take all other labels
    cells: NDArray[Any] = actual.among(classes).astype(np.int16 if side < 127 else np.int64) * side
    cells += predicted.among(classes)
    matrix = np.bincount(cells, weights, side * side).reshape(side, side)[:-1, :-1].copy()
    if normalize is None:
        whole = sample_weight is not None and np.asarray(sample_weight).dtype.kind in "biu"
        return matrix.astype(np.int64) if whole else matrix
    sums = matrix.sum({"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return np.asarray(matrix / np.where(sums > 0, sums, 1))


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows that are given their own class, or without `normalize` their weight."""
    counts = tally(y_true, y_pred, sample_weight)
    return float(counts.hits.sum() / (counts.total if normalize else 1))


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in y_true. `adjusted` makes chance score 0."""
    counts = tally(y_true, y_pred, sample_weight)
    recalls = counts.average("recall", None, math.nan)
    chance = 1 / np.count_nonzero(counts.actual) if adjusted else 0
    return float((np.nanmean(recalls) - chance) / (1 - chance))


def _per_class_metric(name: str, metric: str, meaning: str) -> Any:
    def score(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = None,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: Any = "warn",
    ) -> Any:
        check_choice("average", average, ("binary", "micro", "macro", "weighted", None))
        counts = tally(y_true, y_pred, sample_weight)
        if average == "binary":
            if len(counts.classes) > 2:
                raise ValueError(
                    f"The target is multiclass, with {len(counts.classes)} classes, but "
                    "average='binary'. Choose 'micro', 'macro', 'weighted' or None; as a scoring "
                    f"name, '{name.removesuffix('_score')}_macro' or the like."
                )
            counts = counts.of([positive_label(counts.classes, pos_label)])
        elif labels is not None:
            counts = counts.of(listed_classes(labels))
        return counts.average(metric, average, zero_division)

    score.__name__ = score.__qualname__ = name
    score.__doc__ = f"""{meaning}

    Parameters
    ----------
    y_true, y_pred : labels of any one type
    labels : list, optional
        The classes to score and their order, unless `average` is "binary".
    pos_label : label, optional
        The class to score for `average="binary"`. The default is the label 1, or if there is none
        the later class in sorted order, as in `predict_proba(X)[:, 1]`.
    average : {{"binary", "micro", "macro", "weighted", None}}
        Score one class, pool the counts, take the classes' mean, weight it by their rows, or
        return a score for each class.
    sample_weight : array, optional
    zero_division : {{"warn", 0, 1, nan}}
        The score where the denominator is zero. "warn" gives 0, and NaN is left out of means.
    """
    return score


precision_score = _per_class_metric(
    "precision_score", "precision", "The share of the rows given a class that have it."
)
recall_score = _per_class_metric(
    "recall_score", "recall", "The share of the rows of a class that are given it."
)
specificity_score = _per_class_metric(
    "specificity_score",
    "specificity",
    "The share of the rows outside a class that are not given it.",
)
f1_score = _per_class_metric("f1_score", "f1-score", "The harmonic mean of precision and recall.")


def _read(
    y_true: Any, y_pred: Any, sample_weight: Any
) -> tuple[Labels, Labels, list[Any], Floats | None]:
    y_true, y_pred, sample_weight = paired(
        y_true=y_true, y_pred=y_pred, sample_weight=sample_weight
    )
    actual = as_labels(y_true, "y_true")
    predicted = as_labels(y_pred, "y_pred", len(actual.positions))
    own, given = actual.classes.tolist(), predicted.classes.tolist()
    try:
        classes = sorted({*own, *given})
    except TypeError:
        raise ValueError(
            f"Mix of label input types: y_true has {own[0]!r} and y_pred has {given[0]!r}."
        ) from None
    return actual, predicted, classes, row_weights(sample_weight, len(actual.positions))


def _stand_in(metric: str, zero_division: Any, *, needed: bool) -> float:
    if zero_division == "warn":
        if needed:
            cause = {"precision": "no predicted", "specificity": "no negative"}.get(
                metric, "no true"
            )
            warn_undefined(
                f"{metric.capitalize()} is ill-defined and being set to 0.0 for a class with "
                f"{cause} samples. Use `zero_division` to choose the value."
            )
        return 0.0
    if isinstance(zero_division, str) or not (zero_division in (0, 1) or math.isnan(zero_division)):
        reject("zero_division", zero_division, "'warn', 0, 1 or NaN")
    return float(zero_division)
