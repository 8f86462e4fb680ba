"""Metrics of how well scores rank the positive rows above the others."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore import _core
from gdcore._checks import check_choice, reject
from gdcore._config import thread_count
from gdcore._dask.alignment import paired
from gdcore._labels import Labels
from gdcore._numbers import Floats, as_array, as_finite
from gdcore.metrics._inputs import (
    as_column,
    as_labels,
    column_positions,
    listed_classes,
    require_listed,
    row_weights,
    scored_label,
    warn_undefined,
)


class Ranked(NamedTuple):
    """Rows of a positive and a negative class, with their scores."""

    positive: NDArray[np.bool_]
    scores: Floats
    weights: Floats | None

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Each distinct score, descending, and the false and true positives that reach it."""
        return _core.ranking_curve(*self, thread_count())

    def areas(self) -> tuple[float, float]:
        """ROC AUC and average precision, or NaN and 0 where they are undefined."""
        negatives, positives, roc, steps = _core.ranking_areas(*self, thread_count())
        return roc / (negatives or math.nan) / (
            positives or math.nan
        ), positives and steps / positives

    def roc_area(self) -> float:
        """The chance that a positive row outranks a negative one, with ties counting half."""
        area = self.areas()[0]
        if math.isnan(area):
            warn_undefined("Only one class is present in y_true. ROC AUC is not defined then.")
        return area

    def average_precision(self) -> float:
        """The mean of the precision at each positive row."""
        area = self.areas()[1]
        if not area:
            warn_undefined("No positive class found in y_true, so average precision is set to 0.")
        return area


def read_ranked(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> Ranked:
    """Check the arguments of a metric for one class against the rest."""
    y_true, y_score, sample_weight = paired(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    labels = as_labels(y_true, "y_true")
    classes, n_rows = labels.classes.tolist(), len(labels.positions)
    positive = labels.among([scored_label(classes, pos_label)]) == 0
    scores = as_array(y_score)
    if scores.shape[1:] == (2,):
        raise ValueError(
            "y_score should be a 1d array with the positive class's score, such as "
            "predict_proba(X)[:, 1]; got two columns."
        )
    scores = as_finite(as_column(scores, "y_score", n_rows), "y_score")
    return Ranked(positive, scores, row_weights(sample_weight, n_rows))


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The false and true positive rates at each threshold, and the thresholds, from infinity down.

    `y_score` is for the class `pos_label`, by default the later in sorted order. There is no
    default if the earlier is 1, since metrics of labels take that as positive.
    `drop_intermediate` leaves out points that are midway between their neighbours.
    """
    thresholds, false, true = read_ranked(y_true, y_score, pos_label, sample_weight).curve()
    kept: Any = slice(None)
    if drop_intermediate and len(thresholds) > 2:
        kept = np.flatnonzero(np.r_[True, (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0), True])
    return (
        _rates(false[kept], "negative"),
        _rates(true[kept], "positive"),
        np.r_[np.inf, thresholds[kept]],
    )


def _rates(counts: Floats, kind: str) -> Floats:
    if not counts[-1]:
        warn_undefined(f"No {kind} samples in y_true, so their rate is not defined.")
    return np.asarray(np.r_[0, counts] / (counts[-1] or math.nan))


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """Precision and recall at each threshold, followed by 1 and 0, and the ascending thresholds.

    `y_score` is for `pos_label`, as in `roc_curve`.
    `drop_intermediate` leaves out points with the same recall as both neighbours.
    """
    thresholds, false, true = read_ranked(y_true, y_score, pos_label, sample_weight).curve()
    if drop_intermediate and len(thresholds) > 2:
        kept = np.r_[True, true[2:] != true[:-2], True]
        thresholds, false, true = thresholds[kept], false[kept], true[kept]
    if not true[-1]:
        warn_undefined("No positive class found in y_true, so recall is 1 at all thresholds.")
    recall = true / true[-1] if true[-1] else np.ones(len(true))
    return np.r_[1, true / (true + false)][::-1], np.r_[0, recall][::-1], thresholds[::-1]


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The area under the ROC curve. Of two classes, `y_score` is for the second.

    Parameters
    ----------
    y_true : labels
    y_score : array of shape (n_samples,), or (n_samples, n_classes) for more than two classes
    average : {"macro", "weighted", "micro", None}
        How to average over more than two classes.
    sample_weight : array, optional
    max_fpr : float, optional
        Give the area up to this false positive rate, standardized as by McClish (1989).
    multi_class : {"raise", "ovr", "ovo"}
        Score each class against the rest, or against each other class.
    labels : list, optional
        The classes in the order of the columns of `y_score`. The default is sorted order.
    """
    y_true, y_score, sample_weight = paired(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    actual, scores = as_labels(y_true, "y_true"), as_array(y_score)
    classes = actual.classes.tolist() if labels is None else listed_classes(labels)
    if len(classes) <= 2 and math.prod(scores.shape[1:]) <= 2:
        require_listed(actual, classes, "y_score")
        ranked = read_ranked(actual, scores, classes[-1], sample_weight)
        area = ranked.roc_area()
        return area if max_fpr in (None, 1) or math.isnan(area) else _partial_area(ranked, max_fpr)
    if multi_class not in ("ovr", "ovo") or max_fpr not in (None, 1):
        raise ValueError(
            "For more than two classes, multi_class must be 'ovr' or 'ovo', with no max_fpr. As a "
            "scoring name, use 'roc_auc_ovr' or 'roc_auc_ovo'."
        )
    columns = _ScoreColumns.read(actual, scores, labels, sample_weight)
    if multi_class == "ovr":
        return columns.against_rest(Ranked.roc_area, average)
    return columns.against_each_other(check_choice("average", average, ("macro", "weighted")))


def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = None,
    sample_weight: Any = None,
) -> Any:
    """The area under the precision-recall steps. More than two classes each face the rest.

    Of two, `y_score` is for `pos_label`, as in `roc_curve`.
    """
    y_true, y_score, sample_weight = paired(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    actual, scores = as_labels(y_true, "y_true"), as_array(y_score)
    if len(actual.classes) <= 2:
        return read_ranked(actual, scores, pos_label, sample_weight).average_precision()
    columns = _ScoreColumns.read(actual, scores, None, sample_weight)
    return columns.against_rest(Ranked.average_precision, average)


def _partial_area(ranked: Ranked, limit: Any) -> float:
    if not 0 < limit < 1:
        reject("max_fpr", limit, "above 0 and at most 1")
    _, false, true = ranked.curve()
    x, y = np.r_[0, false / false[-1]], np.r_[0, true / true[-1]]
    end = np.searchsorted(x, limit, "right")
    y = np.r_[y[:end], np.interp(limit, x[end - 1 : end + 1], y[end - 1 : end + 1])]
    area = (np.diff(np.r_[x[:end], limit]) * (y[1:] + y[:-1])).sum() / 2
    chance = limit**2 / 2
    return float(1 + (area - chance) / (limit - chance)) / 2


class _ScoreColumns(NamedTuple):
    positions: NDArray[np.integer]
    scores: Floats  # a row for each class
    weights: Floats | None

    @classmethod
    def read(
        cls, actual: Labels, scores: NDArray[Any], labels: Any, sample_weight: Any
    ) -> "_ScoreColumns":
        positions = column_positions(actual, scores, labels, "y_score")
        return cls(
            positions, as_finite(scores.T, "y_score"), row_weights(sample_weight, len(positions))
        )

    def against_rest(self, area: Callable[[Ranked], float], average: str | None) -> Any:
        check_choice("average", average, ("macro", "weighted", "micro", None))
        members = self.positions == np.arange(len(self.scores))[:, None]
        if average == "micro":
            weights = None if self.weights is None else np.tile(self.weights, len(members))
            return area(Ranked(members.ravel(), self.scores.ravel(), weights))
        sizes = np.bincount(self.positions, self.weights, len(members))
        counted = sizes > 0 if average == "weighted" else np.ones(len(members), bool)
        areas = [
            area(Ranked(members[k], self.scores[k], self.weights)) for k in np.flatnonzero(counted)
        ]
        if average is None:
            return np.array(areas)
        return float(np.average(areas, weights=sizes[counted] if average == "weighted" else None))

    def against_each_other(self, average: str) -> float:
        sizes = np.bincount(self.positions, self.weights)
        areas, shares = [], []
        for pair in combinations(np.flatnonzero(sizes), 2):
            rows = np.flatnonzero(np.isin(self.positions, pair))
            weights = None if self.weights is None else self.weights[rows]
            for k in pair:
                areas.append(
                    Ranked(self.positions[rows] == k, self.scores[k, rows], weights).roc_area()
                )
                shares.append(sizes[list(pair)].sum() if average == "weighted" else 1)
        return float(np.average(areas, weights=shares)) if areas else math.nan
