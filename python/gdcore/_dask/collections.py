"""Dask collections as keys in a task graph."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from gdcore._features import check_shape

_MERGED_AT_ONCE = 16
# How the keys of `random_split` and `sample` begin. They have a seed for each partition.
_DRAWS = ("pd_split-", "sample-")
# In the graph of a lazy prediction, (UNOPTIMIZED, *key) is that key from the unoptimized X.
UNOPTIMIZED = "gdcore-unoptimized"


class Parts(NamedTuple):
    """A key for each partition, and the graph that computes them."""

    graph: dict[Any, Any]
    keys: list[Any]

    @classmethod
    def of(cls, collection: Any) -> "Parts":
        """Unoptimized, so that X and y from one shuffled frame share its tasks and its order."""
        if not is_frame(collection) and collection.ndim == 2:
            collection = by_rows(collection)
        graph = dict(collection.__dask_graph__())
        if is_frame(collection) and (draws := _count_draws(graph)):
            # The optimizer may join Parquet files, and so draw other rows for the user's own calls.
            optimized = collection.optimize(fuse=False)
            if _count_draws(other := dict(optimized.__dask_graph__())) != draws:
                collection, graph = optimized, other
        graph |= {key[1:]: key for key in graph if type(key) is tuple and key[0] == UNOPTIMIZED}
        keys = collection.__dask_keys__()
        return cls(graph, [key[0] if isinstance(key, list) else key for key in keys])

    @classmethod
    def holding(cls, values: list[Any]) -> "Parts":
        """Partitions that are in memory."""
        return cls({}, []).then(values)

    def then(self, tasks: list[Any], *others: "Parts") -> "Parts":
        """A partition for each task, which may refer to the keys of these and of the others."""
        name, graph = f"gdcore-{uuid4().hex}", dict(self.graph)
        for other in others:
            graph |= other.graph
        layer = {(name, k): task for k, task in enumerate(tasks)}
        return Parts(graph | layer, list(layer))

    def map(self, function: Callable[..., Any], *others: "Parts") -> "Parts":
        """Call function(position, partition, the others' partitions) on each."""
        inputs = zip(self.keys, *(other.keys for other in others), strict=True)
        return self.then([(partial(function, k), *keys) for k, keys in enumerate(inputs)], *others)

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


def _count_draws(graph: dict[Any, Any]) -> int:
    return sum(isinstance(key, tuple) and str(key[0]).startswith(_DRAWS) for key in graph)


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


def known_lengths(collection: Any) -> Sequence[int] | None:
    """The number of rows in each partition, if that needs no computation."""
    return None if is_frame(collection) or math.isnan(collection.shape[0]) else collection.chunks[0]
