"""Dask's shuffles, as in `merge`, whose row order may differ in each computation."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

# How the keys of a DataFrame shuffle's results begin, for each of Dask's methods.
_SHUFFLES = ("diskshuffle-", "taskshuffle-", "simpleshuffle-", "p2pshuffle-", "hashjoinp2p-")
# A graph has the key (ORDERED, name) if it checks that an index fixes the order after that shuffle.
ORDERED = "gdcore-ordered"

PERSIST = (
    "Call frame = frame.persist() after the last shuffle, or write it with to_parquet and read it "
    "back, and take all columns from that."
)


def shuffles_in(graph: Mapping[Any, Any]) -> frozenset[str]:
    """The shuffles that leave the order open. Graphs computed together share those of one name."""
    partitions = Counter(str(key[0]) for key in graph if isinstance(key, tuple))
    names = (n for n in partitions if n.startswith(_SHUFFLES) and (ORDERED, n) not in graph)
    # The "tasks" method groups each input. From one partition into one, it moves no row.
    return frozenset(n for n in names if not partitions[n] == partitions[f"group-{n}"] == 1)


def require_divisions(collection: Any, name: str) -> None:
    """Raise unless a shuffled collection is sorted by its index, as after `set_index`."""
    if not getattr(collection, "known_divisions", False):
        raise no_fixed_order(name)


def require_unique_labels(part: Any, name: str) -> Any:
    """Return these rows of a shuffled collection, if their index leaves them only one order."""
    if not (part.index.is_monotonic_increasing and part.index.is_unique):
        raise no_fixed_order(name)
    return part


def computed(collection: Any, name: str) -> Any:
    """Bring a collection into memory, to be paired by position with what is there."""
    if not shuffles_in(collection.__dask_graph__()):
        return collection.compute()
    require_divisions(collection, name)
    return require_unique_labels(collection.compute(), name)


def no_fixed_order(name: str) -> ValueError:
    """The error for a shuffled collection that something else must be paired with."""
    return ValueError(
        f"{name} comes from a Dask shuffle (such as merge, sort_values or set_index), whose row "
        "order may differ in each computation, so it cannot be paired with targets, weights or "
        f"predictions that are computed apart from it. {PERSIST}"
    )
