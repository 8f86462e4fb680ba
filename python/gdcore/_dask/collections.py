"""Dask collections as keys in a task graph, with matching partitions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from gdcore._features import check_shape, is_lazy
from gdcore._numbers import as_vector

_MERGED_AT_ONCE = 16


class Parts(NamedTuple):
    """A key for each partition, and the graph that computes them."""

    graph: dict[Any, Any]
    keys: list[Any]

    @classmethod
    def of(cls, collection: Any) -> "Parts":
        """Unoptimized, so that X and y from one shuffled frame share its tasks and its order."""
        keys = collection.__dask_keys__()
        return cls(
            dict(collection.__dask_graph__()),
            [key[0] if isinstance(key, list) else key for key in keys],
        )

    def map(self, function: Callable[..., Any], *others: "Parts") -> "Parts":
        """Call function(position, partition, the others' partitions) on each."""
        name, graph = f"gdcore-{uuid4().hex}", dict(self.graph)
        for other in others:
            graph |= other.graph
        keys = [(name, k) for k in range(len(self.keys))]
        for k, inputs in enumerate(zip(self.keys, *(other.keys for other in others), strict=True)):
            graph[keys[k]] = (partial(function, k), *inputs)
        return Parts(graph, keys)

    def merged(self, merge: Callable[[list[Any]], Any]) -> "Parts":
        """Merge neighbours in a tree until few are left, in an order that never varies."""
        graph, keys = dict(self.graph), self.keys
        while len(keys) > _MERGED_AT_ONCE:
            name = f"gdcore-merge-{uuid4().hex}"
            level = {
                (name, k): (merge, keys[k : k + _MERGED_AT_ONCE])
                for k in range(0, len(keys), _MERGED_AT_ONCE)
            }
            graph, keys = graph | level, list(level)
        return Parts(graph, keys)

    def only(self, position: int) -> "Parts":
        """One partition."""
        return Parts(self.graph, [self.keys[position]])


class Scheduler:
    """Whichever Dask would use: the active Client, the configured one, or local threads."""

    def __init__(self, X: Any, n_threads: int | None) -> None:
        from dask.base import get_scheduler  # noqa: PLC0415

        self._get = get_scheduler(collections=[X])
        self.client = getattr(self._get, "__self__", None)
        self._options = {} if self.client or n_threads in (None, -1) else {"num_workers": n_threads}

    def compute(self, parts: Parts) -> list[Any]:
        """Bring the results here."""
        return list(self._get(parts.graph, parts.keys, **self._options))

    def keep_if_room(self, parts: Parts, size: float) -> Parts | None:
        """On a cluster with memory to spare, load the partitions once rather than in every pass."""
        workers = (
            self.client.scheduler_info(n_workers=-1)["workers"].values() if self.client else []
        )
        # Dask counts data twice if it was in memory already, and starts to spill at 60%.
        if 4 * size > sum(worker["memory_limit"] or 0 for worker in workers):
            return None
        futures = self._get(parts.graph, parts.keys, sync=False)
        keys = [(f"gdcore-kept-{uuid4().hex}", k) for k in range(len(futures))]
        return Parts(dict(zip(keys, futures, strict=True)), keys)


def by_rows(X: Any) -> Any:
    """X with whole rows in each partition."""
    if X.ndim != 2:
        check_shape((len(X),) if is_frame(X) else X.shape, "X")
    return X.rechunk({1: -1}) if not is_frame(X) and X.numblocks[1] > 1 else X


def is_frame(collection: Any) -> bool:
    """Whether it is a DataFrame or Series, rather than an array."""
    return hasattr(type(collection), "map_partitions")


def _known_lengths(collection: Any) -> Sequence[int] | None:
    return None if is_frame(collection) or math.isnan(collection.shape[0]) else collection.chunks[0]


def _lengths(collection: Any, scheduler: Scheduler) -> tuple[int, ...]:
    known = _known_lengths(collection)
    return tuple(known or scheduler.compute(Parts.of(collection).map(_count_rows)))


def _count_rows(_: int, part: Any) -> int:
    return int(part.shape[0])


def with_rows_of(X: Any, y: Any, sample_weight: Any, scheduler: Scheduler) -> list[Any]:
    """The target, and the weights if there are any, matched to X's partitions by position."""
    given = {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    return [_partitioned_like(X, values, name, scheduler) for name, values in given.items()]


def _partitioned_like(X: Any, values: Any, name: str, scheduler: Scheduler) -> Any:
    import dask.array as da  # noqa: PLC0415

    if is_lazy(values) and values.npartitions == X.npartitions:
        lengths = _known_lengths(X), _known_lengths(values)
        if None in lengths or lengths[0] == lengths[1]:
            return values
    wanted = _lengths(X, scheduler)
    if np.isscalar(values) and name == "sample_weight":
        return da.full(sum(wanted), values, chunks=(wanted,))
    if not is_lazy(values):
        return da.from_array(as_vector(values, name, sum(wanted)), (wanted,), name=False)
    own = _lengths(values, scheduler)
    as_vector(np.broadcast_to(0, sum(own)), name, sum(wanted))
    array = values.to_dask_array(own) if is_frame(values) else values
    array = array.copy().compute_chunk_sizes() if _known_lengths(array) is None else array
    return array.rechunk({0: wanted})
