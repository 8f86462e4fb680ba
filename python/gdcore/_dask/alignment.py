"""X, y and weights as one graph, in which their partitions have the same rows."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gdcore._dask.collections import Parts, Scheduler, is_frame, known_lengths
from gdcore._dask.shuffles import ORDERED, require_divisions, require_unique_labels, shuffles_in
from gdcore._dask.tally import other_rows
from gdcore._features import is_lazy
from gdcore._labels import Labels
from gdcore._numbers import as_vector
from gdcore._pairing import index_of, require_same_order

_NAMES = ("X", "y", "sample_weight")
_PLAIN = frozenset({np.ndarray, Labels, type(None)})


class Aligned(NamedTuple):
    """`vectors` are y, and the weights if there are any."""

    X: Parts
    vectors: list[Parts]
    shuffled: bool


def paired(**named: Any) -> tuple[Any, ...]:
    """Arguments with a value for each row, in memory and with their rows in one order."""
    if _PLAIN.issuperset(map(type, named.values())):  # a search scores hundreds of short vectors
        return tuple(named.values())
    if lazy := [name for name, values in named.items() if is_lazy(values)]:
        parts = _in_one_order(named)
        graph = {key: task for name in lazy for key, task in parts[name].graph.items()}
        together = Parts(graph, [parts[name].keys for name in lazy])
        pieces = Scheduler(named[lazy[0]], None).compute(together)
        named |= zip(lazy, map(_concatenated, pieces), strict=True)
    require_same_order(**named)
    return tuple(named.values())


def _in_one_order(named: dict[str, Any]) -> dict[str, Parts]:
    """The graphs of the Dask collections. A shuffle must serve all, or leave only one order."""
    parts = {name: Parts.of(v) for name, v in named.items() if is_lazy(v)}
    shuffles = {
        name: shuffles_in(parts[name].graph if name in parts else {})
        for name, values in named.items()
        if values is not None and not np.isscalar(values)
    }
    if len(set(shuffles.values())) > 1:
        for name in filter(shuffles.get, shuffles):
            parts[name] = in_fixed_order(named[name], name)
    return parts


def in_fixed_order(collection: Any, name: str) -> Parts:
    """Partitions that every computation gives in one order, or that raise."""
    parts = Parts.of(collection)
    if not (shuffles := shuffles_in(parts.graph)):
        return parts
    require_divisions(collection, name)
    graph, keys = parts.map(partial(_check_order, name))
    return Parts(graph | {(ORDERED, shuffle): True for shuffle in shuffles}, keys)


def align(X: Any, y: Any, sample_weight: Any, scheduler: Scheduler) -> Aligned:
    """Match y and the weights to X's partitions by position."""
    uniform = np.isscalar(sample_weight)
    given = {"X": X, "y": y}
    if sample_weight is not None and not uniform:
        given["sample_weight"] = sample_weight
    parts = _in_one_order(given)
    alike = {name for name, own in parts.items() if len(own.keys) == len(parts["X"].keys)}
    if unlike := [n for n, values in given.items() if n not in alike or _cuts_differ(X, values)]:
        wanted = _lengths(X, parts["X"], scheduler)
        for name in unlike:
            if name in parts:
                own = _lengths(given[name], parts[name], scheduler)
                as_vector(np.broadcast_to(0, sum(own)), name, sum(wanted))
                parts[name] = _recut(parts[name], own, wanted)
            else:
                parts[name] = _cut(given[name], name, wanted)
    if uniform:
        parts["sample_weight"] = parts["y"].map(partial(_uniform, sample_weight))
    vectors = [parts[name] for name in _NAMES[1:] if name in parts]
    return Aligned(parts["X"], vectors, bool(shuffles_in(parts["X"].graph)))


def by_name(position: int, X: Any, *vectors: Any) -> dict[str, Any]:
    """One partition of each, if they have as many rows."""
    given = dict(zip(_NAMES, (X, *vectors), strict=False))
    for name, values in given.items():
        if values.shape[0] != X.shape[0]:
            raise ValueError(
                f"Partition {position} of X has {X.shape[0]} rows, but that of {name} has "
                f"{len(values)}. Take both from one DataFrame, or give them the same partitions."
            )
    return given


def _check_order(name: str, _: int, part: Any) -> Any:
    return require_unique_labels(part, name)


def _uniform(weight: float, _: int, y: Any) -> Any:
    return np.full(len(y), weight)


def _cuts_differ(X: Any, values: Any) -> bool:
    """As far as is known. Other lengths are checked as the partitions are read."""
    if is_frame(X) and is_frame(values) and X.known_divisions and values.known_divisions:
        return bool(X.divisions != values.divisions)
    lengths = known_lengths(X), known_lengths(values)
    return None not in lengths and lengths[0] != lengths[1]


def _lengths(collection: Any, parts: Parts, scheduler: Scheduler) -> list[int]:
    return list(known_lengths(collection) or scheduler.compute(parts.map(_count_rows)))


def _count_rows(_: int, part: Any) -> int:
    return int(part.shape[0])


def _cut(values: Any, name: str, lengths: list[int]) -> Parts:
    """Partitions of a vector in memory. A pandas object keeps its index."""
    vector = as_vector(values, name, sum(lengths))
    rows = vector if index_of(values) is None else values.iloc
    return Parts.holding([rows[a:b] for a, b in pairwise(np.cumsum([0, *lengths]))])


def _recut(parts: Parts, own: list[int], wanted: list[int]) -> Parts:
    """Dask's own ways would optimize the graph, which gives it a shuffle of its own."""
    starts, tasks = np.cumsum([0, *own]), []
    for first, end in pairwise(np.cumsum([0, *wanted])):
        low = int(starts[:-1].searchsorted(first, "right")) - 1
        high = max(int(starts.searchsorted(end)), low + 1)
        rows = slice(first - starts[low], end - starts[low])
        tasks.append((partial(_joined, own[low:high], rows), *parts.keys[low:high]))
    return parts.then(tasks)


def _joined(lengths: list[int], rows: slice, *pieces: Any) -> Any:
    if list(map(len, pieces)) != lengths:
        raise other_rows()
    whole = _concatenated(pieces)
    return whole[rows] if index_of(whole) is None else whole.iloc[rows]


def _concatenated(pieces: Sequence[Any]) -> Any:
    if index_of(pieces[0]) is None:
        return np.concatenate(pieces)
    import pandas as pd  # noqa: PLC0415

    return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1])
