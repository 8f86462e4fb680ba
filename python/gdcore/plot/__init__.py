"""Pictures of fits and of their scores. Each function takes `ax=` and returns the axes.

They need the `plot` extra.
"""

from gdcore.plot._fits import coefficient_path, learning_curve, loss_history
from gdcore.plot._graph import computational_graph
from gdcore.plot._predictions import (
    confusion_matrix,
    precision_recall,
    residuals,
    roc,
    threshold_scores,
)

__all__ = [
    "coefficient_path",
    "computational_graph",
    "confusion_matrix",
    "learning_curve",
    "loss_history",
    "precision_recall",
    "residuals",
    "roc",
    "threshold_scores",
]
