"""Scalers with scikit-learn's parameters and attributes.

gdcore's models scale their columns themselves, without a copy. These are for everything else.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from gdcore import _core
from gdcore._checks import check_flag, reject
from gdcore._config import thread_count
from gdcore._errors import NotFiniteError
from gdcore._estimator import Estimator
from gdcore._features import Features, as_features, column_attributes, compressed, describe
from gdcore._moments import HIGH, LOW, MEAN, VARIANCE, WEIGHT, Moments, measure, merge
from gdcore._numbers import Floats, as_weights
from gdcore._pairing import require_same_order
from gdcore._sparse_frames import is_sparse_frame

__all__ = ["MinMaxScaler", "StandardScaler"]

# x becomes (x - subtracted) / divisor + added.
_Rescaling = tuple[Floats, Floats, Floats]


class _Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator, ABC):  # type: ignore[misc]
    """Missing values are left out of the statistics, and stay missing."""

    copy: bool
    _moments: Moments

    @abstractmethod
    def _attributes(self, statistics: Floats) -> dict[str, Any]:
        """Check the parameters, and name the statistics."""

    @abstractmethod
    def _rescaling(self) -> _Rescaling:
        """What `transform` does."""

    @abstractmethod
    def _refuse_sparse(self) -> None:
        """Raise if this scaler would shift the zeros of a sparse matrix."""

    def _shifts(self) -> bool:
        """Whether zeros may become other values."""
        return True

    def _gives_frames(self) -> bool:
        """Whether `set_output` is in force, which refuses a sparse matrix."""
        own = getattr(self, "_sklearn_output_config", {})
        return bool(own.get("transform", get_config()["transform_output"]) != "default")

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, resume: bool) -> Self:
        if sparse.issparse(X):
            self._refuse_sparse()
        # In a pipeline, the model after the scaler no longer sees the index of X.
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        resume = resume and hasattr(self, "_moments")
        threads = thread_count()
        features = self._known_features(X, threads) if resume else as_features(X, threads)
        weights = as_weights(sample_weight, features.shape[0])
        try:
            moments = measure(features, np.zeros(features.shape[0]), weights, threads)
        except NotFiniteError:
            moments = _measure_around_gaps(features, weights, threads)
        if resume:
            moments = merge([self._moments, moments])
            features = features._replace(labels=self._labels)
        statistics = moments.statistics[:, :-1].copy()
        statistics[MEAN:, statistics[WEIGHT] == 0] = np.nan
        seen = statistics[WEIGHT]
        seen = seen.astype(np.int64) if weights is None and not (seen % 1).any() else seen
        self._replace_fit(
            self._attributes(statistics)
            | column_attributes(features)
            | {"n_samples_seen_": seen if np.ptp(seen) else seen[0], "_moments": moments}
        )
        return self

    def _rescale(self, X: Any, copy: bool | None, *, inverse: bool) -> Any:
        threads = thread_count()
        features = self._known_features(X, threads)
        subtracted, divisor, added = self._rescaling()
        if inverse:
            subtracted, divisor, added = added, 1 / divisor, subtracted
        in_place = not check_flag("copy", self.copy if copy is None else copy)
        if sparse.issparse(X):
            self._refuse_sparse()
            return _divide_sparse(X, features, divisor, in_place=in_place)
        if not self._shifts() and is_sparse_frame(X) and not self._gives_frames():
            matrix = sparse.csr_matrix(features.take_rows(np.arange(len(X))))
            return _divide_sparse(matrix, features, divisor, in_place=True)
        reusable = type(X) is np.ndarray and X.dtype == features.dtype and X.flags.carray
        out = X if in_place and reusable else np.empty(features.shape, features.dtype)
        if not _core.rescale(features.matrix, subtracted, divisor, added, out, threads):
            _refuse_infinity(features, np.isinf(out).any(axis=0))
        return out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class StandardScaler(_Scaler):
    """Subtract each column's mean, and divide by its standard deviation.

    Parameters
    ----------
    copy : bool
        False lets `transform` overwrite X where it can.
    with_mean : bool
        Must be False for a sparse X.
    with_std : bool

    Attributes
    ----------
    mean_, var_, scale_ : array of shape (n_features,) or None
        `scale_` is 1 for a constant column.
    n_samples_seen_ : number, or an array if some values were missing
    n_features_in_, feature_names_in_
    """

    with_mean: bool
    with_std: bool
    mean_: Floats
    scale_: Floats

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the columns of X."""
        return self._learn(X, y, sample_weight, resume=False)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the rows of X to those seen so far."""
        return self._learn(X, y, sample_weight, resume=True)

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return X scaled. See `set_output` for a DataFrame."""
        return self._rescale(X, copy, inverse=False)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return X in the original units."""
        return self._rescale(X, copy, inverse=True)

    def _attributes(self, statistics: Floats) -> dict[str, Any]:
        shifts = check_flag("with_mean", self.with_mean)
        divides = check_flag("with_std", self.with_std)
        variance = statistics[VARIANCE]
        return {
            "mean_": statistics[MEAN] if shifts or divides else None,
            "var_": variance if divides else None,
            "scale_": np.where(variance == 0, 1, np.sqrt(variance)) if divides else None,
        }

    def _rescaling(self) -> _Rescaling:
        zeros = np.zeros(self.n_features_in_)
        return (
            self.mean_ if self.with_mean else zeros,
            self.scale_ if self.with_std else zeros + 1,
            zeros,
        )

    def _shifts(self) -> bool:
        return self.with_mean

    def _refuse_sparse(self) -> None:
        if self.with_mean:
            raise ValueError(
                "Cannot center sparse matrices, which would fill in their zeros: pass "
                "with_mean=False. gdcore's models need no scaler."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        return tags


class MinMaxScaler(_Scaler):
    """Map each column's least and greatest value to the ends of a range.

    Parameters
    ----------
    feature_range : (low, high)
    copy : bool
        False lets `transform` overwrite X where it can.
    clip : bool
        Keep transformed values within the range.

    Attributes
    ----------
    data_min_, data_max_, data_range_ : array of shape (n_features,)
    scale_, min_ : array of shape (n_features,)
        `transform` gives X · scale_ + min_.
    n_samples_seen_ : number, or an array if some values were missing
    n_features_in_, feature_names_in_
    """

    feature_range: tuple[float, float]
    clip: bool
    data_min_: Floats
    _divisor: Floats

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the extremes of the columns of X."""
        return self._learn(X, y, None, resume=False)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add the rows of X to those seen so far."""
        return self._learn(X, y, None, resume=True)

    def transform(self, X: Any) -> Any:
        """Return X scaled. See `set_output` for a DataFrame."""
        scaled = self._rescale(X, None, inverse=False)
        return scaled.clip(*self.feature_range, out=scaled) if self.clip else scaled

    def inverse_transform(self, X: Any) -> Any:
        """Return X in the original units."""
        return self._rescale(X, None, inverse=True)

    def _attributes(self, statistics: Floats) -> dict[str, Any]:
        ends = self.feature_range
        if np.shape(ends) != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
            reject("feature_range", ends, "a pair of numbers, the first smaller than the second")
        low, high = statistics[LOW], statistics[HIGH]
        divisor = np.where(statistics[VARIANCE] == 0, 1, high - low) / (ends[1] - ends[0])
        return {
            "data_min_": low,
            "data_max_": high,
            "data_range_": high - low,
            "scale_": 1 / divisor,
            "min_": ends[0] - low / divisor,
            "_divisor": divisor,
        }

    def _rescaling(self) -> _Rescaling:
        return (
            self.data_min_,
            self._divisor,
            np.full(self.n_features_in_, self.feature_range[0], float),
        )

    def _refuse_sparse(self) -> None:
        raise TypeError(
            "MinMaxScaler does not support sparse input, whose zeros it would shift. Use "
            "StandardScaler(with_mean=False), or a gdcore model's scale='minmax'."
        )


def _refuse_infinity(features: Features, infinite: Any) -> None:
    if infinite.any():
        raise ValueError(
            f"{describe(int(infinite.argmax()), features.labels, 'X')} contains infinity. Drop "
            "those rows, or mark the values as missing with NaN."
        )


def _measure_around_gaps(features: Features, weights: Floats | None, threads: int) -> Moments:
    """Each column with missing values is measured alone, with weight 0 on those rows."""
    n_rows = features.shape[0]
    copy = features.take_rows(np.arange(n_rows))
    is_sparse = sparse.issparse(copy)
    X: Any = sparse.csc_array(copy) if is_sparse else np.asfortranarray(copy)
    with np.errstate(all="ignore"):
        gaps = np.flatnonzero(~np.isfinite(X.sum(axis=0)))
    zeros, alone = np.zeros(n_rows), []
    for j in gaps:
        column = X[:, [j]].toarray()[:, 0] if is_sparse else X[:, j]
        _refuse_infinity(features, (np.arange(X.shape[1]) == j) & np.isinf(column).any())
        missing = np.isnan(column)
        counted = ~missing * (1.0 if weights is None else weights)
        filled = as_features(np.where(missing, 0, column)[:, None], threads)
        alone.append(
            measure(filled, zeros, counted, threads).statistics[:, 0] if counted.any() else 0
        )
        (X.data[X.indptr[j] : X.indptr[j + 1]] if is_sparse else column)[:] = 0
    moments = measure(
        as_features(X, threads)._replace(labels=features.labels), zeros, weights, threads
    )
    for j, statistics in zip(gaps, alone, strict=True):
        moments.statistics[:, j] = statistics
    return moments


def _divide_sparse(X: Any, features: Features, divisor: Floats, *, in_place: bool) -> Any:
    X = compressed(X).astype(features.dtype, copy=not in_place)
    if np.isinf(X.data).any():
        _refuse_infinity(features, np.isinf(np.ravel(abs(X).sum(axis=0))))
    X.data /= divisor.take(X.indices) if X.format == "csr" else divisor.repeat(np.diff(X.indptr))
    return X
