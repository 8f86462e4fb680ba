"""Sums over the partitions that show whether a pass had the right rows, in whatever order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gdcore._dask.shuffles import PERSIST
from gdcore._features import as_features
from gdcore._moments import MEAN, VARIANCE, measure
from gdcore._numbers import Floats
from gdcore._pairing import index_of

# Relative to Σ|x|. It allows for values that Dask adds up in another order, even in float32.
_TOLERANCE = 1e-6


class Tally(NamedTuple):
    """Each of `sums` has Σx in its first row, and in its second the scale of their rounding."""

    sums: dict[str, Floats]
    # For two inputs whose indexes differ: the difference of the sums of their labels' hashes.
    hash_gaps: dict[tuple[str, str], int]

    @classmethod
    def merged(cls, parts: Sequence["Tally"]) -> "Tally":
        """The tally of all the parts' rows."""
        total = cls({}, {})
        for part in parts:
            total.sums.update({k: total.sums.get(k, 0) + v for k, v in part.sums.items()})
            gaps = total.hash_gaps
            gaps.update({k: gaps.get(k, 0) + v for k, v in part.hash_gaps.items()})
        return total

    def require_paired(self) -> None:
        """Raise if two inputs have the same index labels in different orders."""
        for (name, other), gap in self.hash_gaps.items():
            if gap % 2**64 == 0:
                raise ValueError(
                    f"{name} and {other} have the same index labels in different orders; note "
                    "that Dask's from_pandas sorts by the index. To pair their rows by label, "
                    "take both as columns of one Dask DataFrame. To pair them by position, use "
                    f"from_pandas(sort=False), and pass {other} as an array."
                )

    def require_rows_of(self, earlier: dict[str, Floats]) -> None:
        """Raise if earlier passes had other sums. `earlier` takes in those that it lacks."""
        for name, (sums, scales) in self.sums.items():
            if (abs(sums - earlier.setdefault(name, sums)) > _TOLERANCE * scales).any():
                raise other_rows()


def other_rows() -> ValueError:
    """The error for a graph that cannot be read twice."""
    return ValueError(
        "This Dask graph gives other rows each time that it is computed, as random_split or sample "
        f"does after a shuffle such as merge. {PERSIST}"
    )


def target_sums(target: Floats, weights: Floats | None) -> Floats:
    """The number of rows, Σw and Σw·y."""
    weight = len(target) if weights is None else weights.sum()
    weighted = target if weights is None else weights * target
    return np.array([[len(target), weight, weighted.sum()], [0, weight, abs(weighted).sum()]])


def tally_of(given: dict[str, Any], *, sum_columns: bool) -> Tally:
    """Compare the labels of one partition's X, y and weights, and perhaps sum the columns of X."""
    sums = {}
    if sum_columns and (n_rows := given["X"].shape[0]):
        statistics = measure(as_features(given["X"], 1), np.zeros(n_rows), None, 1).statistics
        mean, spread = statistics[MEAN], np.sqrt(statistics[VARIANCE])
        sums["X"] = n_rows * np.array([mean, np.hypot(mean, spread)])
    indexed = [(name, index) for name, v in given.items() if (index := index_of(v)) is not None]
    gaps = {(indexed[0][0], name): _hash_gap(indexed[0][1], index) for name, index in indexed[1:]}
    return Tally(sums, {pair: gap for pair, gap in gaps.items() if gap is not None})


def _hash_gap(index: Any, other: Any) -> int | None:
    if index.equals(other):
        return None
    from pandas.util import hash_pandas_object  # noqa: PLC0415

    gaps = hash_pandas_object(index).to_numpy() - hash_pandas_object(other).to_numpy()
    return int(gaps.sum()) if gaps.any() else None
