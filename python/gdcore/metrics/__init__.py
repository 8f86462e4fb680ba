"""scikit-learn's common metrics, with the same signatures and results, several times faster."""

from gdcore.metrics._confusion import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    f1_score,
    precision_score,
    recall_score,
    specificity_score,
)
from gdcore.metrics._log_loss import log_loss
from gdcore.metrics._ranking import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from gdcore.metrics._regression import (
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_pinball_loss,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from gdcore.metrics._report import classification_report
from gdcore.metrics._scorers import get_scorer, get_scorer_names
from gdcore.metrics._threshold import best_threshold

__all__ = [
    "accuracy_score",
    "average_precision_score",
    "balanced_accuracy_score",
    "best_threshold",
    "classification_report",
    "confusion_matrix",
    "f1_score",
    "get_scorer",
    "get_scorer_names",
    "log_loss",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_pinball_loss",
    "mean_squared_error",
    "precision_recall_curve",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "specificity_score",
]
