"""Rows are paired by position, which is a mistake where their labels say otherwise."""

from itertools import combinations
from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pandas_series


def require_same_order(**named: Any) -> None:
    """Raise if two pandas objects have the same index labels in different orders."""
    indexes = [
        (name, values.index)
        for name, values in named.items()
        if is_pandas_series(values) or is_pandas_dataframe(values)
    ]
    for (name, index), (other_name, other) in combinations(indexes, 2):
        if len(index) != len(other) or index.equals(other):
            continue
        if index.isin(other).all() and other.isin(index).all():
            raise ValueError(
                f"{name} and {other_name} have the same index labels in different orders. To pair "
                f"their rows by label, pass {other_name}.loc[{name}.index]. To pair them by "
                f"position, pass {other_name}.to_numpy()."
            )
