"""X with everything that goes with its rows. A subset copies nothing until it is asked to."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from gdcore._classification import LogisticRegression
from gdcore._config import thread_count
from gdcore._errors import NotFiniteError
from gdcore._features import Features, as_features, compressed, refuse_lazy
from gdcore._labels import Labels, is_missing
from gdcore._linear_model import LinearModel
from gdcore._numbers import Floats, Rows, as_finite, as_vector, as_weights, ascends
from gdcore._pairing import require_same_order


def count_rows(values: Any) -> int | None:
    """The length of an array, table or list, and None for anything else."""
    if hasattr(values, "shape"):
        return int(values.shape[0]) if values.shape else None
    return len(values) if isinstance(values, list | tuple) else None


def take(values: Any, rows: Rows) -> Any:
    """Some rows of an array, table or list, as the same type."""
    if type(values) is np.ndarray and values.flags.c_contiguous:
        return values.take(rows, axis=0)
    return None if values is None else _safe_indexing(values, rows)


def as_groups(groups: Any, n_rows: int | None, name: str = "groups") -> NDArray[Any]:
    """Return each row's group or stratum, none of them missing."""
    values = as_vector(groups, name, n_rows)
    objects = values.dtype.kind == "O"
    if any(map(is_missing, set(values.tolist()))) if objects else (values != values).any():  # noqa: PLR0124
        raise ValueError(
            f"{name} contains NaN (a missing value). Fill in those rows, or drop them."
        )
    return values


class Sample:
    """All rows, as the user gave them. `params` are for the estimator's `fit`."""

    rows: Rows | None = None

    def __init__(self, X: Any, y: Any, groups: Any, params: dict[str, Any] | None) -> None:
        refuse_lazy(X, "X")
        require_same_order(**{"X": X, "y": y, "groups": groups} | (params or {}))
        if sparse.issparse(X):
            X = compressed(X)  # `indexable` would copy a CSC matrix
            as_features(X, thread_count())  # before SciPy takes rows from a malformed one
            self._given = (X, *indexable(np.empty((X.shape[0], 0)), y, groups)[1:])
        else:
            self._given = tuple(indexable(X, y, groups))
        self._params = params or {}
        if X is None:
            raise TypeError("X must be an array, a table or a list of rows; got None.")
        self.n_rows = count_rows(self._given[0]) or len(self._given[0])

    @property
    def whole(self) -> "Sample":
        """The sample that `rows` refers to."""
        return self

    @property
    def X(self) -> Any:
        """For a subset this is a new copy each time, since an estimator may write to it."""
        return self._given[0]

    @property
    def y(self) -> Any:
        """The target in the user's own type."""
        return self._pick(self.whole._given[1])

    @property
    def groups(self) -> Any:
        """The group of each row, or None."""
        return self._pick(self.whole._given[2])

    @property
    def params(self) -> dict[str, Any]:
        """The fit parameters, with those that have a value for each row cut to these rows."""
        whole = self.whole
        return {
            name: self._pick(value) if count_rows(value) == whole.n_rows else value
            for name, value in whole._params.items()
        }

    @property
    def param_names(self) -> set[str]:
        """The fit parameters that are not None."""
        return {name for name, value in self.whole._params.items() if value is not None}

    @cached_property
    def weights(self) -> Floats | None:
        """The weights for scoring: those of the fit, or of a pipeline's step."""
        names = [name for name in self.whole._params if name.split("__")[-1] == "sample_weight"]
        return as_weights(self.params[names[-1]], self.n_rows) if names else None

    @cached_property
    def features(self) -> Features:
        """X for the core."""
        return as_features(self.X, thread_count())

    @cached_property
    def quantities(self) -> Floats:
        """The target for regression."""
        return as_finite(as_vector(self.y, "y", self.n_rows), "y")

    @cached_property
    def labels(self) -> Labels:
        """The target for classification."""
        return LogisticRegression._read_target(as_vector(self.y, "y", self.n_rows))

    def target_for(self, model: LinearModel) -> Any:
        """The target as this model reads it."""
        return self.labels if isinstance(model, LogisticRegression) else self.quantities

    def subset(self, rows: Any) -> "Subset":
        """The rows at these positions, or under this mask."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if rows.ndim != 1 or len(rows) == 0 or rows.dtype.kind not in "iu":
            raise ValueError(f"Each side of a split needs a list of row numbers; got {rows!r}.")
        if rows.min() < -self.n_rows or rows.max() >= self.n_rows:
            raise IndexError(f"A split has a row number outside the {self.n_rows} rows of X.")
        own = np.ascontiguousarray(rows, np.int64) if self.rows is None else self.rows.take(rows)
        return Subset(self.whole, own)

    @property
    def ascending(self) -> "Sample":
        """The same rows in the order of X, in which they can be a view of it."""
        return self

    def _pick(self, values: Any) -> Any:
        return values

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "features"}

    def __sizeof__(self) -> int:
        # Dask sends a large argument to each worker once, and a small one with every task.
        return 8 * self.n_rows


class Subset(Sample):
    """Some rows of a sample, in any order. A gap in any other row does not matter."""

    rows: Rows

    def __init__(self, whole: Sample, rows: Rows) -> None:
        self._whole = whole
        self.rows = rows
        self.n_rows = len(rows)

    @property
    def whole(self) -> Sample:
        return self._whole

    @property
    def X(self) -> Any:
        return self._pick(self._whole.X)

    @cached_property
    def weights(self) -> Floats | None:
        try:
            return as_weights(self._pick(self._whole.weights), self.n_rows)
        except NotFiniteError:
            return super().weights

    @cached_property
    def features(self) -> Features:
        return self._whole.features.subset(self.rows, thread_count())

    @cached_property
    def quantities(self) -> Floats:
        try:
            return self._whole.quantities.take(self.rows)
        except NotFiniteError:
            return super().quantities

    @cached_property
    def labels(self) -> Labels:
        try:
            return self._whole.labels.subset(self.rows)
        except NotFiniteError:
            return super().labels

    @property
    def ascending(self) -> "Subset":
        return self._sorted or self

    @cached_property
    def _sorted(self) -> "Subset | None":
        return None if ascends(self.rows) else Subset(self._whole, np.sort(self.rows))

    def _pick(self, values: Any) -> Any:
        return take(values, self.rows)
