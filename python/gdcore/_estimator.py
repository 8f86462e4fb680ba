"""What gdcore's models and scalers add to scikit-learn's base class."""

import inspect
from collections.abc import Hashable
from functools import cache
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gdcore._features import Features, as_features, require_same_columns


@cache
def parameter_names(estimator_type: type) -> frozenset[str]:
    """The names of a constructor's parameters."""
    parameters = inspect.signature(estimator_type).parameters.values()
    return frozenset(p.name for p in parameters if p.kind is not p.VAR_KEYWORD)


def wrapped_model(wrapper: Any) -> Any:
    """The fitted model inside a search or another meta-estimator, or None."""
    return getattr(wrapper, "best_estimator_", getattr(wrapper, "estimator_", None))


class PenaltyMixin:
    """Names the penalty as scikit-learn's feature selection expects."""

    l1: float

    @property
    def penalty(self) -> str | None:
        """Read-only: "l1" if `l1` is set, so that `SelectFromModel` keeps the non-zero columns."""
        return "l1" if self.l1 else None


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Remembers its columns, and changes its fit all at once or not at all."""

    n_features_in_: int
    _labels: list[Hashable] | None

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _replace_fit(self, fitted: dict[str, Any]) -> None:
        # One assignment, so that no interrupt can leave half of an old fit behind.
        self.__dict__ = {k: v for k, v in vars(self).items() if k[-1] != "_"} | fitted

    def _known_features(self, X: Any, threads: int) -> Features:
        if not hasattr(self, "_labels"):
            check_is_fitted(self, "_labels")
        features = as_features(X, threads)
        require_same_columns(features, self.n_features_in_, self._labels, type(self).__name__)
        return features
