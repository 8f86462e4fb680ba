"""Turns users' arrays into floats, or says which value is in the way."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from gdcore._dask.shuffles import computed
from gdcore._errors import NotFiniteError

Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.int64]

_NATIVE_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_EPSILON_BY_SIZE = {size: float(np.finfo(f"f{size}").eps) for size in (2, 4, 8)}


def not_finite(what: str) -> ValueError:
    """The error for missing or infinite values."""
    return NotFiniteError(
        f"{what} contains NaN (a missing value) or infinity. Drop those rows or fill them in, "
        "for example with sklearn.impute.SimpleImputer."
    )


def ascends(rows: Rows) -> bool:
    """Whether row numbers count up from zero or more, with none repeated."""
    return bool(rows[0] >= 0 and (rows[1:] > rows[:-1]).all())


def as_array(values: Any) -> NDArray[Any]:
    """Like `np.asarray`, but missing values do not turn into data."""
    module = type(values).__module__
    if module.startswith(("pyarrow", "narwhals")):
        return _from_arrow(values)
    if module.startswith("dask"):
        values = computed(values, "An input")
    if np.ma.is_masked(values):
        return np.ma.filled(values.astype(object), np.nan)
    return np.asarray(values)


def _from_arrow(values: Any) -> NDArray[Any]:
    """Arrow would convert the nulls of a chunked dictionary into one of its values."""
    native = nw.to_native(values, pass_through=True)
    if nw.dependencies.is_pyarrow_table(native) and native.num_columns:
        return np.column_stack([_from_arrow(column) for column in native.columns])
    if nw.dependencies.is_pyarrow_chunked_array(native) and hasattr(native.type, "index_type"):
        values = native.cast(native.type.value_type)
    return np.asarray(values)


def as_floats(array: NDArray[Any], what: str) -> NDArray[Any]:
    """Return aligned float32 or float64 values, without a copy if they already are."""
    if array.dtype in _NATIVE_FLOATS:
        return array if array.flags.aligned else array.copy()
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {what} has type {array.dtype}.")
    if kind in "mM":
        raise ValueError(
            f"{what} holds dates or durations. Convert them to numbers first, such as days since "
            "a start."
        )
    if kind in "biuf":
        return array.astype(np.float64)
    return _objects_as_floats(array.astype(object, copy=False), what)


def precisions_of(held_as: Sequence[np.dtype[Any]], dtype: np.dtype[Any]) -> Floats | None:
    """The machine epsilon of each of these dtypes, or None if all are that of `dtype`."""
    # Any other type is rounded to float64.
    sizes = {held: min(held.itemsize, 8) if held.kind == "f" else 8 for held in set(held_as)}
    if set(sizes.values()) == {dtype.itemsize}:
        return None
    return np.array([_EPSILON_BY_SIZE[sizes[held]] for held in held_as])


def _objects_as_floats(objects: NDArray[Any], what: str) -> Floats:
    types = set(map(type, objects.flat))
    if any(issubclass(kind, str | bytes) for kind in types):
        texts = [value for value in objects.flat if isinstance(value, str | bytes)]
        example = next((text for text in texts if not text[-1:].isdigit()), texts[0])
        raise ValueError(
            f"{what} holds text, such as {example!r}. Convert it to numbers, encode it (for "
            "example with sklearn.preprocessing.OneHotEncoder) or drop it."
        )
    if missing := {kind for kind in types if kind.__name__ in ("NAType", "NaTType")}:
        objects = np.where(np.vectorize(lambda v: type(v) in missing)(objects), np.nan, objects)
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{what} holds values that are not numbers: {error}") from None


def as_vector(values: Any, name: str, n_rows: int | None, rows_of: str = "X") -> NDArray[Any]:
    """Return one value of any type per row."""
    if values is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target y is None.")
    vector = as_array(values)
    if (
        vector.dtype.kind == "U"
        and isinstance(values, list)
        and not all(isinstance(value, str) for value in np.ravel(np.array(values, object)))
    ):
        # NumPy would make text of NaN and of numbers.
        vector = np.array(values, object)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = column_or_1d(vector, warn=True)
    if vector.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array, with one value per row; got shape {vector.shape}."
        )
    if n_rows is not None and len(vector) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {rows_of} has {n_rows} rows, but {name} "
            f"has {len(vector)}."
        )
    return vector


def as_finite(array: NDArray[Any], name: str) -> Floats:
    """Return contiguous float64 values, all finite."""
    floats = np.ascontiguousarray(as_floats(array, name), dtype=np.float64)
    if not np.isfinite(floats).all():
        raise not_finite(name)
    return floats


def as_weights(
    sample_weight: Any, n_rows: int, rows_of: str = "X", *, whole: bool = True
) -> Floats | None:
    """Return one finite, non-negative weight per row, or None if there are none.

    Unless these are the `whole` of the rows, all may be zero.
    """
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = as_finite(as_vector(sample_weight, "sample_weight", n_rows, rows_of), "sample_weight")
    if weights.min() < 0:
        raise ValueError(
            f"Negative values in sample_weight: row {weights.argmin()} has {weights.min():g}. "
            "A weight counts repeats of a row, so it must be at least 0."
        )
    largest = weights.max()
    if largest == 0 and whole:
        raise ValueError("Every weight in sample_weight is zero, so no row counts.")
    if largest and not 1e-100 < largest < 1e100:
        raise ValueError(
            f"sample_weight reaches {largest:g}; rescale it to between 1e-100 and 1e100."
        )
    return weights
