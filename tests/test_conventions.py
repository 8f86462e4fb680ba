"""scikit-learn's own checks, with no expected failures."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from gdcore import LinearRegression, LogisticRegression
from gdcore.evaluation import TableEncoder
from gdcore.model_selection import GridSearchCV, RandomizedSearchCV
from gdcore.preprocessing import MinMaxScaler, StandardScaler
from support import OLD_SCIKIT_LEARN


@parametrize_with_checks(
    [
        LinearRegression(),
        LinearRegression("huber"),
        LogisticRegression(),
        StandardScaler(),
        StandardScaler(with_mean=False),
        MinMaxScaler(),
        TableEncoder(),
        GridSearchCV(LinearRegression(), {"l2": [0.1, 1]}, cv=2),
        RandomizedSearchCV(LogisticRegression(), {"l2": [0.1, 1]}, n_iter=2, cv=2),
    ]
)
def test_estimator(estimator, check):
    if OLD_SCIKIT_LEARN and getattr(estimator, "with_mean", False) and "on_sparse" in repr(check):
        pytest.skip("scikit-learn 1.6 ignores the tag that says this scaler takes no sparse input")
    check(estimator)
