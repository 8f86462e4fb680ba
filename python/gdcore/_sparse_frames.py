"""pandas frames of sparse columns, as from `get_dummies(sparse=True)`, as sparse matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse

from gdcore._numbers import as_floats


def is_sparse_frame(X: Any) -> bool:
    """Whether most columns leave out their zeros. If not, a dense X at most doubles the memory."""
    return is_pandas_dataframe(X) and 2 * sum(map(_omits_zeros, X.dtypes)) > X.shape[1]


def _omits_zeros(dtype: Any) -> bool:
    # A set, as comparing with pandas.NA gives no boolean.
    return getattr(dtype, "fill_value", None) in {0} and dtype.subtype.kind in "biuf"


def to_csc(frame: Any, describe: Callable[[int], str]) -> tuple[Any, list[np.dtype[Any]]]:
    """Return the matrix, and the dtype that each column had."""
    values, rows, dtypes = [], [], []
    for j, (_, column) in enumerate(frame.items()):
        omits = _omits_zeros(column.dtype)
        stored = column.array.sp_values if omits else column.to_numpy()
        floats = as_floats(stored, describe(j))
        rows.append(column.array.sp_index.indices if omits else np.flatnonzero(floats))
        values.append(floats if omits else floats[rows[-1]])
        dtypes.append(stored.dtype)
    starts = np.cumsum([0, *map(len, rows)])
    arrays = (np.concatenate(values), np.concatenate(rows), starts)
    return sparse.csc_matrix(arrays, frame.shape), dtypes
