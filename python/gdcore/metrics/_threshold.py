"""Where to cut scores into decisions."""

from typing import Any

import numpy as np

from gdcore._checks import check_non_negative, reject
from gdcore._dask.alignment import paired
from gdcore._numbers import as_array
from gdcore.metrics._inputs import as_labels, scored_label
from gdcore.metrics._ranking import read_ranked


def best_threshold(
    y_true: Any,
    y_proba: Any,
    *,
    min_recall: float | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The cut t for which `y_proba >= t` has the best F1, or meets another aim.

    Choose it on rows that the model was not fitted on, and judge it on yet others.

    Parameters
    ----------
    y_true : labels of two classes
    y_proba : array
        The positive class's probability or score, or both columns of `predict_proba`.
    min_recall : float, optional
        Take the best precision among the cuts with at least this recall.
    cost_fp, cost_fn : float, optional
        Take the lowest total cost of false positives and false negatives. One left out is 1.
    pos_label : label, optional
        As in `roc_curve`: the later class in sorted order, with no default if the earlier is 1.
    sample_weight : array, optional

    Returns
    -------
    float
        One of the scores, the lowest if several are equally good. It is just above all of them if
        calling no row positive is cheapest.
    """
    by_cost = cost_fp is not None or cost_fn is not None
    if by_cost and min_recall is not None:
        raise ValueError("Give either min_recall or the costs of the errors, not both.")
    y_true, y_proba, sample_weight = paired(
        y_true=y_true, y_proba=y_proba, sample_weight=sample_weight
    )
    labels, scores = as_labels(y_true, "y_true"), as_array(y_proba)
    classes = labels.classes.tolist()
    if len(classes) != 2:
        raise ValueError(f"A threshold needs two classes, but y_true has {len(classes)}.")
    pos_label = scored_label(classes, pos_label)
    if scores.shape[1:] == (2,):
        scores = scores[:, classes.index(pos_label)]
    thresholds, false, true = read_ranked(labels, scores, pos_label, sample_weight).curve()
    positives = true[-1]
    if not positives:
        raise ValueError(f"Every row of the positive class, {pos_label!r}, has weight zero.")

    if by_cost:
        per_false = check_non_negative("cost_fp", 1 if cost_fp is None else cost_fp)
        per_missed = check_non_negative("cost_fn", 1 if cost_fn is None else cost_fn)
        merit = per_missed * true - per_false * false  # over calling no row positive
        if merit.max() < 0:
            # A step that float32 scores can tell apart too.
            return float(thresholds[0] + 2 * np.spacing(np.float32(abs(thresholds[0]))))
    elif min_recall is None:
        merit = true / (true + false + positives)
    else:
        if not 0 <= check_non_negative("min_recall", min_recall) <= 1:
            reject("min_recall", min_recall, "between 0 and 1")
        merit = np.where(true / positives >= min_recall - 1e-12, true / (true + false), -1)
    return float(thresholds[::-1][merit[::-1].argmax()])
