"""Pictures of predictions beside the truth. They take the arguments of the matching metrics."""

from typing import Any

import numpy as np
from sklearn.metrics import (
    ConfusionMatrixDisplay,
    PrecisionRecallDisplay,
    PredictionErrorDisplay,
    RocCurveDisplay,
)

from gdcore import metrics
from gdcore._dask.alignment import paired
from gdcore._numbers import as_finite
from gdcore.metrics._confusion import tally
from gdcore.metrics._inputs import as_column, listed_classes
from gdcore.metrics._ranking import read_ranked
from gdcore.plot._canvas import axes_or_new, literal

_MOST_POINTS = 3000
_GUIDE = {"color": "0.5", "linestyle": "--", "linewidth": 1}


def residuals(y_true: Any, y_pred: Any, *, ax: Any = None) -> Any:
    """Residuals against predictions. Of many rows it shows the most extreme, and a sample."""
    y_true, y_pred = paired(y_true=y_true, y_pred=y_pred)
    actual = as_finite(as_column(y_true, "y_true"), "y_true")
    predicted = as_finite(as_column(y_pred, "y_pred", len(actual)), "y_pred")
    by_size = np.argsort(abs(actual - predicted))
    shown = np.union1d(by_size[:: len(actual) // _MOST_POINTS + 1], by_size[-30:])
    display = PredictionErrorDisplay(y_true=actual[shown], y_pred=predicted[shown])
    return display.plot(axes_or_new(ax), scatter_kwargs={"s": 9, "alpha": 0.5, "linewidths": 0}).ax_


def roc(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    name: str = "Model",
    ax: Any = None,
) -> Any:
    """The ROC curve of the positive class's scores."""
    ranked = read_ranked(y_true, y_score, pos_label, sample_weight)
    false, true, _ = metrics.roc_curve(*ranked[:2], sample_weight=ranked.weights)
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    return (
        RocCurveDisplay(fpr=false, tpr=true, roc_auc=ranked.roc_area())
        .plot(ax, name=literal(name))
        .ax_
    )


def precision_recall(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    name: str = "Model",
    ax: Any = None,
) -> Any:
    """The precision-recall curve of the positive class's scores. Chance is dashed."""
    ranked = read_ranked(y_true, y_score, pos_label, sample_weight)
    precision, recall, _ = metrics.precision_recall_curve(
        *ranked[:2], sample_weight=ranked.weights, drop_intermediate=True
    )
    ax = axes_or_new(ax)
    ax.axhline(precision[0], **_GUIDE)
    display = PrecisionRecallDisplay(
        precision, recall, average_precision=ranked.average_precision()
    )
    display.plot(ax, name=literal(name))
    ax.legend(loc="best")
    return ax


def threshold_scores(
    y_true: Any,
    y_score: Any,
    *,
    threshold: float | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """Precision, recall and F1 against the cut, with `threshold` marked if it is given."""
    cuts, false, true = read_ranked(y_true, y_score, pos_label, sample_weight).curve()
    scores = {
        "Precision": true / (true + false),
        "Recall": true / true[-1],
        "F1": 2 * true / (true + false + true[-1]),
    }
    ax = axes_or_new(ax)
    for label, values in scores.items():
        ax.plot(cuts, values, drawstyle="steps-post", label=label)
    if threshold is not None:
        ax.axvline(threshold, label=f"Threshold {threshold:.3g}", **_GUIDE)
    ax.set(xlabel="Threshold", ylabel="Score", ylim=(-0.01, 1.01))
    ax.legend(loc="best")
    return ax


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
    ax: Any = None,
) -> Any:
    """The rows of each true class by the class that they are given."""
    matrix = metrics.confusion_matrix(
        y_true, y_pred, labels=labels, sample_weight=sample_weight, normalize=normalize
    )
    classes = tally(y_true, y_pred, None).classes if labels is None else listed_classes(labels)
    names = [literal(label) for label in classes]
    display = ConfusionMatrixDisplay(matrix, display_labels=names)
    return display.plot(
        ax=axes_or_new(ax),
        cmap="Blues",
        colorbar=len(names) > 12,
        include_values=len(names) <= 12,
        values_format=",.0f" if matrix.max() >= 100 or matrix.dtype.kind == "i" else ".2f",
        xticks_rotation="vertical" if sum(map(len, names)) > 30 else "horizontal",
    ).ax_
