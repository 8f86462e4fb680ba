"""What needs no solver: predicting partition by partition, and streaming through them."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gdcore._dask.alignment import align, by_name
from gdcore._dask.collections import Scheduler, by_rows, is_frame
from gdcore._dask.shuffles import require_divisions, require_unique_labels, shuffles_in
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
    if shuffled := bool(shuffles_in(X.__dask_graph__())):
        require_divisions(X, "X")
    answer = partial(_answer, frozen, method, empty, shuffled)
    if is_frame(X):
        return X.map_partitions(answer, meta=empty, enforce_metadata=False)
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    return X.map_blocks(
        answer, meta=empty, dtype=empty.dtype, chunks=chunks, drop_axis=[1] * (empty.ndim == 1)
    )


def _frozen(model: LinearModel) -> LinearModel:
    frozen = copy(model).set_params(n_threads=1)
    frozen.__dict__.update(coef_=model.coef_.copy(), _stream={})
    return frozen


def _answer(model: LinearModel, method: str, empty: NDArray[Any], shuffled: bool, X: Any) -> Any:
    if shuffled:
        require_unique_labels(X, "X")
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
