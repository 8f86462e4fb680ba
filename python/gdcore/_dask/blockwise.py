"""What needs no solver: predicting partition by partition, and streaming through them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from gdcore._dask.alignment import align, by_name, in_fixed_order
from gdcore._dask.collections import UNOPTIMIZED, Scheduler, by_rows, is_frame
from gdcore._dask.shuffles import no_fixed_order, shuffles_in
from gdcore._dask.tally import Tally, tally_of
from gdcore._features import check_shape
from gdcore._numbers import as_array

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel


def answer_lazily(model: LinearModel, method: str, X: Any) -> Any:
    """A Dask array of what a method returns. Later changes to the model do not reach it."""
    X, frozen = by_rows(X), _frozen(model)
    # One made-up row checks the columns now, and shows the type of the result.
    row: Any = np.zeros((1, X.shape[1]))
    if is_frame(X):
        import pandas as pd  # noqa: PLC0415

        row = pd.DataFrame(row, columns=X.columns)
    empty = getattr(frozen, method)(row)[:0]
    answer = partial(_answer, frozen, method, empty)
    if is_frame(X):
        return _map_frame(answer, X, empty)
    if shuffles_in(X.__dask_graph__()):
        raise no_fixed_order("X")
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    return X.map_blocks(
        partial(answer, 0),
        meta=empty,
        dtype=empty.dtype,
        chunks=chunks,
        drop_axis=[1] * (empty.ndim == 1),
    )


def _map_frame(answer: Callable[[int, Any], Any], X: Any, empty: NDArray[Any]) -> Any:
    """`map_partitions` would leave only an optimized graph, which shares no task with y's."""
    import dask.array as da  # noqa: PLC0415

    # Simplified, the graph reads only the columns of X.
    shared, alone = (in_fixed_order(frame, "X").map(answer) for frame in (X, X.simplify()))
    if len(alone.keys) != len(shared.keys):
        alone = shared
    name, graph = f"gdcore-{uuid4().hex}", shared.graph | alone.graph
    for k, sources in enumerate(zip(alone.keys, shared.keys, strict=True)):
        key = (name, k, 0)[: 1 + empty.ndim]
        graph[key], graph[UNOPTIMIZED, *key] = sources
    chunks = ((np.nan,) * len(shared.keys), *((size,) for size in empty.shape[1:]))
    return da.Array(graph, name, chunks, meta=empty)


def _frozen(model: LinearModel) -> LinearModel:
    frozen = copy(model).set_params(n_threads=1)
    frozen.__dict__.update(coef_=model.coef_.copy(), _stream={})
    return frozen


def _answer(model: LinearModel, method: str, empty: NDArray[Any], _: int, X: Any) -> Any:
    return getattr(model, method)(X) if X.shape[0] else empty


def predict_beside(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """The target, the predictions and the weights in memory, all from one computation."""
    X = by_rows(X)
    scheduler = Scheduler(X, None)
    features, vectors, _ = align(X, y, sample_weight, scheduler)
    results = scheduler.compute(features.map(partial(_predict, _frozen(model)), *vectors))
    Tally.merged([tally for tally, _ in results]).require_paired()
    chunks = [chunk for _, chunk in results if chunk]
    if not chunks:
        check_shape((0, X.shape[1]), "X")
    predicted, target, *weights = map(np.concatenate, zip(*chunks, strict=True))
    return target, predicted, weights[0] if weights else None


def _predict(model: Any, position: int, X: Any, *vectors: Any) -> tuple[Tally, list[Any]]:
    tally = _tally(False, position, X, *vectors)
    return tally, [model.predict(X), *map(as_array, vectors)] if X.shape[0] else []


def chunks_of(X: Any, y: Any, sample_weight: Any) -> Iterator[list[Any]]:
    """Yield each partition's X, y and perhaps weights, one at a time and in order.

    Only the end shows whether they were paired, and made up the rows of one computation.
    """
    X = by_rows(X)
    scheduler = Scheduler(X, None)
    features, vectors, shuffled = align(X, y, sample_weight, scheduler)
    tallies = features.map(partial(_tally, shuffled), *vectors)
    together, seen = tallies.map(_pack, features, *vectors), Tally({}, {})
    for position in range(len(features.keys)):
        ((tally, rows, *others),) = scheduler.compute(together.only(position))
        seen = Tally.merged([seen, tally])
        if rows.shape[0]:
            yield [rows, *map(as_array, others)]
    seen.require_paired()
    if shuffled:
        at_once = Tally.merged(scheduler.compute(tallies))
        seen.require_rows_of({name: sums for name, (sums, _) in at_once.sums.items()})


def _tally(sum_columns: bool, position: int, *parts: Any) -> Tally:
    return tally_of(by_name(position, *parts), sum_columns=sum_columns)


def _pack(_: int, *parts: Any) -> list[Any]:
    return list(parts)
