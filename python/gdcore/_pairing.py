"""Rows are paired by position, which is a mistake where their labels say otherwise."""

from itertools import combinations
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index


def require_same_order(**named: Any) -> None:
    """Raise if two pandas objects have the same index labels in different orders."""
    indexes = [(name, index) for name, v in named.items() if (index := index_of(v)) is not None]
    for (name, index), (other_name, other) in combinations(indexes, 2):
        if _is_reordered(index, other):
            by_label = (
                f"pass {other_name}.loc[{name}.index]"
                if index.is_unique
                else "give them a unique index before either is reordered, as some labels repeat"
            )
            raise ValueError(
                f"{name} and {other_name} have the same index labels in different orders. To pair "
                f"their rows by label, {by_label}. To pair them by position, pass "
                f"{other_name}.to_numpy()."
            )


def index_of(values: Any) -> Any:
    """The index of a pandas object, and None for anything else."""
    return values.index if hasattr(values, "index") and is_pandas_index(values.index) else None


def _is_reordered(index: Any, other: Any) -> bool:
    """Whether two indexes have the same labels, each as often, but not in the same places."""
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return False
    if _plainly_differ(index, other):
        return False
    # `equals` also compares types, and tells categories apart by their order.
    codes, _ = index.append(other).factorize(use_na_sentinel=False)
    own, others = codes.reshape(2, -1)
    return not np.array_equal(own, others) and np.array_equal(np.sort(own), np.sort(others))


def _plainly_differ(index: Any, other: Any) -> bool:
    """Spares hashing every label, as for test rows beside predictions with a default index."""
    if all(isinstance(i.dtype, np.dtype) and i.dtype.kind == "i" for i in (index, other)):
        return bool(index.to_numpy().sum(dtype=np.int64) != other.to_numpy().sum(dtype=np.int64))
    return len({index.inferred_type, other.inferred_type} & {"integer", "string", "datetime64"}) > 1
