"""Splitting, cross-validation and searches, with scikit-learn's names and results.

Weights go to both the fit and the score, errors are raised, and gdcore's models share their work
across folds and candidates.
"""

from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

from gdcore.model_selection._bayes import BayesSearchCV
from gdcore.model_selection._curves import learning_curve, validation_curve
from gdcore.model_selection._search import GridSearchCV, RandomizedSearchCV
from gdcore.model_selection._three_way import train_test_split, train_val_test_split
from gdcore.model_selection._validation import cross_val_predict, cross_val_score, cross_validate

__all__ = [
    "BayesSearchCV",
    "GridSearchCV",
    "GroupKFold",
    "KFold",
    "RandomizedSearchCV",
    "StratifiedKFold",
    "TimeSeriesSplit",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "train_test_split",
    "train_val_test_split",
    "validation_curve",
]
