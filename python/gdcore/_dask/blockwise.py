"""What needs no solver: predicting partition by partition, and streaming through them."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gdcore._dask.collections import Parts, Scheduler, by_rows, is_frame, with_rows_of
from gdcore._features import is_lazy

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel


def answer_lazily(model: LinearModel, method: str, X: Any) -> Any:
    """A Dask array of what a method returns. Later changes to the model do not reach it."""
    X, frozen = by_rows(X), copy(model).set_params(n_threads=1)
    frozen.__dict__.update(coef_=model.coef_.copy(), _stream={})
    # One made-up row checks the columns now, and shows the type of the result.
    row: Any = np.zeros((1, X.shape[1]))
    if is_frame(X):
        import pandas as pd  # noqa: PLC0415

        row = pd.DataFrame(row, columns=X.columns)
    empty = getattr(frozen, method)(row)[:0]
    answer = partial(_answer, frozen, method, empty)
    if is_frame(X):
        return X.map_partitions(answer, meta=empty, enforce_metadata=False)
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    return X.map_blocks(
        answer, meta=empty, dtype=empty.dtype, chunks=chunks, drop_axis=[1] * (empty.ndim == 1)
    )


def _answer(model: LinearModel, method: str, empty: NDArray[Any], X: Any) -> Any:
    return getattr(model, method)(X) if X.shape[0] else empty


def in_memory(*values: Any) -> tuple[Any, ...]:
    """Compute vectors together, so that those from one shuffled frame stay in one order."""
    lazy = [value for value in values if is_lazy(value)]
    if not lazy:
        return values
    parts = [Parts.of(value) for value in lazy]
    graph = {key: task for part in parts for key, task in part.graph.items()}
    results = iter(Scheduler(lazy[0], None).compute(Parts(graph, [part.keys for part in parts])))
    return tuple(
        np.concatenate([np.asarray(p) for p in next(results)]) if is_lazy(v) else v for v in values
    )


def chunks_of(X: Any, y: Any, sample_weight: Any) -> Iterator[list[Any]]:
    """Yield each partition's X, y and perhaps weights, one at a time and in order."""
    X = by_rows(X)
    scheduler = Scheduler(X, None)
    together = Parts.of(X).map(_pack, *map(Parts.of, with_rows_of(X, y, sample_weight, scheduler)))
    for position in range(X.npartitions):
        (chunk,) = scheduler.compute(together.only(position))
        if chunk[0].shape[0]:
            yield chunk


def _pack(_: int, *parts: Any) -> list[Any]:
    return list(parts)
