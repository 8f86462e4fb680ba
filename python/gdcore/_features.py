"""X as the core sees it. Floats in either order, and canonical CSR or CSC, are never copied."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gdcore import _core
from gdcore._errors import UnusableColumnError
from gdcore._numbers import Floats, Rows, as_array, as_floats, ascends, not_finite, precisions_of
from gdcore._sparse_frames import is_sparse_frame, to_csc
from gdcore._text import listed

T = TypeVar("T")

# Taking a frame apart costs time for each column, and joining it up costs a copy.
_FEW_ROWS = 4000
# Up to here, reading a pandas frame's dtypes takes longer than a prediction.
_FEW_CELLS = 200


class Tabular(Protocol):
    """Anything with columns."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def labels(self) -> list[Hashable] | None: ...


class Features(NamedTuple):
    """A checked X. Whether it is finite shows only when the core reads it."""

    matrix: _core.Matrix
    shape: tuple[int, int]
    labels: list[Hashable] | None
    take_rows: Callable[[Rows], Any]
    dtype: np.dtype[Any]
    name: str
    # Each column's machine epsilon as the user held it, or None if all are those of `dtype`.
    precisions: Floats | None = None
    is_sparse: bool = False

    def subset(self, rows: Rows, threads: int) -> "Features":
        """Some rows: a view if they ascend, and a copy if they are shuffled or repeated."""
        if not ascends(rows):
            copy = as_features(self.take_rows(rows), threads)
            return copy._replace(labels=self.labels).rounded_to(self.precisions)
        shape = (len(rows), self.shape[1])
        return self._replace(
            matrix=self.matrix.view(rows), shape=shape, take_rows=lambda k: self.take_rows(rows[k])
        )

    def rounded_to(self, precisions: Floats | None) -> "Features":
        """Tell the core of columns that were widened, so that it takes their rounding for noise."""
        if precisions is None:
            return self
        return self._replace(matrix=self.matrix.with_epsilons(precisions), precisions=precisions)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call the core on this X, and explain its complaints."""
        try:
            return function(*arguments)
        except UnusableColumnError as error:
            raise explain(self, error, self.name) from None


def explain(table: Tabular, error: UnusableColumnError, name: str = "X") -> ValueError:
    """Put the core's complaint about a column into the user's terms."""
    column, reason = error.args
    what = "y" if column == table.shape[1] else describe(column, table.labels, name)
    if reason == "not finite":
        return not_finite(what)
    if reason == "fill value":
        return ValueError(
            f"{what} holds a value of 1e12 or more, beside which its other values have no digits "
            "left. If that is a code for a gap, replace it and add a column that marks those rows."
        )
    return ValueError(
        f"{what} is too large or too small to compute with. Rescale it so that its largest "
        "value is between 1e-100 and 1e100."
    )


def is_lazy(values: Any) -> bool:
    """Whether this is one of Dask's collections."""
    return type(values).__module__.startswith("dask")


def refuse_lazy(values: Any, name: str) -> None:
    """Raise rather than gather what may not fit in memory."""
    if is_lazy(values):
        raise TypeError(
            f"Only a model's fit, partial_fit, predictions and score take a Dask X. Here {name} "
            "must be in memory, so call its compute(), or take a sample."
        )


def as_features(X: Any, threads: int, name: str = "X") -> Features:
    """Accept arrays, lists, sparse matrices and DataFrames."""
    if type(X) in (np.ndarray, np.memmap):
        return _from_array(np.asarray(X), None, name)
    if type(X) is Features:
        return X
    if sparse.issparse(X):
        return _from_sparse(X, threads, name)
    refuse_lazy(X, name)
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas(X, threads, name)
    if nw.dependencies.is_into_dataframe(X):
        return _from_other_frame(X, name)
    array = as_array(X)
    if array.dtype.kind in "US":
        # One word in a nested list would otherwise make text of every column.
        array = np.asarray(X, dtype=object)
    return _from_array(array, None, name)


def require_same_columns(
    features: Tabular, n_columns: int, labels: Sequence[Hashable] | None, owner: str
) -> None:
    """Raise unless `features` has the columns that `owner` was fitted on."""
    given = features.labels
    if labels is not None and given is not None and given != labels:
        known, present = set(labels), set(given)
        # A frame made from a bare array says nothing about what its columns are.
        unnamed = any(names == list(range(len(names))) for names in (given, labels))
        if known == present or not unnamed:
            problems = {
                "missing": [label for label in labels if label not in present],
                "not seen in fit": [label for label in given if label not in known],
            }
            if known == present:
                problems["out of order"] = [
                    a for a, b in zip(given, labels, strict=False) if a != b
                ]
            details = "".join(
                f" Columns {why}: {listed(cs)}." for why, cs in problems.items() if cs
            )
            raise ValueError(
                f"The feature names should match those that were passed during fit.{details} "
                f"Expected, in this order: {listed(labels)}."
            )
    if features.shape[1] != n_columns:
        raise ValueError(
            f"X has {features.shape[1]} features, but {owner} is expecting "
            f"{n_columns} features as input."
        )


def column_attributes(features: Tabular) -> dict[str, Any]:
    """What a fitted estimator remembers about its columns."""
    attributes: dict[str, Any] = {"n_features_in_": features.shape[1], "_labels": features.labels}
    if features.labels and all(isinstance(label, str) for label in features.labels):
        attributes["feature_names_in_"] = np.array(features.labels, dtype=object)
    return attributes


def describe(column: int, labels: Sequence[Hashable] | None, name: str) -> str:
    """Name a column."""
    return f"Column {column if labels is None else labels[column]!r} of {name}"


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Raise unless there are rows and columns."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array for {name}, got shape {shape}. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    if 0 in shape:
        missing = "sample" if shape[0] == 0 else "feature"
        raise ValueError(
            f"{name} has 0 {missing}(s) (shape={shape}) while a minimum of 1 is required."
        )


def _from_array(
    array: NDArray[Any], labels: list[Hashable] | None, name: str, held_as: Sequence[Any] = ()
) -> Features:
    """`held_as` are the dtypes of the columns, if the array was joined from several."""
    check_shape(array.shape, name)
    if array.dtype.kind in "OUST":
        return _from_columns(list(array.T), labels, name)
    given, array = array.dtype, as_floats(array, name)
    if not held_as and given != array.dtype:
        held_as = [given] * array.shape[1]
    row_step, column_step = array.strides
    if row_step == array.itemsize and (column_step != row_step or array.shape[1] == 1):
        matrix = _core.Matrix.from_columns(array)
    else:
        if column_step != array.itemsize:
            array = np.ascontiguousarray(array)
        matrix = _core.Matrix.from_rows(array)
    features = Features(matrix, array.shape, labels, array.__getitem__, array.dtype, name)
    return features.rounded_to(precisions_of(held_as, array.dtype)) if held_as else features


def _from_columns(
    columns: list[NDArray[Any]], labels: list[Hashable] | None, name: str
) -> Features:
    held_as = [column.dtype for column in columns]
    for j, column in enumerate(columns):
        if column.ndim != 1:
            raise ValueError(f"{describe(j, labels, name)} holds lists, not numbers.")
        if column.dtype != np.float64 or not column.flags.aligned:
            columns[j] = as_floats(column, describe(j, labels, name))
    dtype = np.result_type(*{column.dtype for column in columns})
    columns = [np.ascontiguousarray(column, dtype=dtype) for column in columns]
    return Features(
        _core.Matrix.from_column_list(columns),
        (len(columns[0]), len(columns)),
        labels,
        lambda rows: np.array([column[rows] for column in columns]).T,
        dtype,
        name,
    ).rounded_to(precisions_of(held_as, dtype))


def _from_pandas(frame: Any, threads: int, name: str) -> Features:
    check_shape(frame.shape, name)
    labels = frame.columns.tolist()
    if len(frame) * len(labels) <= _FEW_CELLS:
        with np.errstate(invalid="ignore"):  # pandas casts the gaps in categories to integers
            array = frame.to_numpy()
        # A read-only result is a view, so its columns have one type. One row shows no rounding.
        if array.dtype.kind == "f" and (len(array) == 1 or not array.flags.writeable):
            return _from_array(array, labels, name)
    dtypes = frame.dtypes.tolist()
    types = set(dtypes)
    if all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
        if len(types) == 1 and (len(frame) < _FEW_ROWS or _is_one_block(frame)):
            return _from_array(frame.to_numpy(), labels, name)
        if len(frame) < _FEW_ROWS:
            # Beside numbers, booleans would make objects of everything.
            return _from_array(frame.to_numpy(float), labels, name, dtypes)
    elif is_sparse_frame(frame):
        X, held_as = to_csc(frame, lambda j: describe(j, labels, name))
        features = _from_sparse(X, threads, name)
        return features._replace(labels=labels).rounded_to(precisions_of(held_as, features.dtype))
    return _from_columns([column.to_numpy() for _, column in frame.items()], labels, name)


def _from_other_frame(X: Any, name: str) -> Features:
    # Through narwhals, each column of a polars frame would take several times as long.
    is_polars = nw.dependencies.is_polars_dataframe(X)
    frame = X if is_polars else nw.from_native(X, eager_only=True)
    check_shape(frame.shape, name)
    labels = list(frame.columns)
    if not is_polars:
        return _from_columns(list(map(as_array, frame.iter_columns())), labels, name)
    if len(X) < _FEW_ROWS:
        types: set[Any] = set(map(type, X.dtypes))
        # Joining would hide which columns were rounded to a narrower float.
        floats = {kind for kind in types if not kind.is_integer()}
        if all(kind.is_float() for kind in floats) and (
            len(types) == 1 or all(kind.__name__ == "Float64" for kind in floats)
        ):
            return _from_array(X.to_numpy(), labels, name)
    return _from_columns([column.to_numpy() for column in X.iter_columns()], labels, name)


def _is_one_block(frame: Any) -> bool:
    head = frame.iloc[:2]
    return bool(np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy()))


def compressed(X: Any) -> Any:
    """CSR or CSC as it is, and any other format as CSR."""
    # SciPy checks indices as it builds a matrix, but converts without looking at them again.
    if X.format == "coo":
        return type(X)((X.data, (X.row, X.col)), X.shape).tocsr()
    if X.format == "bsr":
        X.check_format()
    return X if X.format in ("csr", "csc") else X.tocsr()


def _from_sparse(X: Any, threads: int, name: str) -> Features:
    check_shape(X.shape, name)
    X = compressed(X)
    wide = X.indices.dtype != np.int32 or X.indptr.dtype != np.int32
    index_type = np.int64 if wide else np.int32
    values = np.ascontiguousarray(as_floats(X.data, name))
    matrix = _core.Matrix.from_compressed(
        values,
        np.require(X.indices, index_type, ["C", "A"]),
        np.require(X.indptr, index_type, ["C", "A"]),
        X.shape,
        X.format == "csr",
        threads,
    )
    if matrix is None:
        # Built afresh, because SciPy trusts the flags that it has cached on the original.
        tidy = type(X)((X.data.astype(np.float64), X.indices.copy(), X.indptr.copy()), X.shape)
        tidy.sum_duplicates()
        precisions = precisions_of([X.dtype] * X.shape[1], tidy.dtype)
        return _from_sparse(tidy, threads, name).rounded_to(precisions)
    return Features(matrix, X.shape, None, X.__getitem__, values.dtype, name, is_sparse=True)
