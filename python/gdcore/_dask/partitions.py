"""Training rows in Dask's partitions. The core's solvers send each pass to them as a message."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from gdcore import _core
from gdcore._config import thread_count
from gdcore._dask.collections import Parts, Scheduler, by_rows, is_frame, partitioned_like
from gdcore._features import as_features, require_same_columns
from gdcore._labels import ClassCounts, Labels, encode, require_classes
from gdcore._numbers import Floats, as_finite, as_vector, as_weights
from gdcore._training import Arrays, Task
from gdcore._version import __version__

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

# In the order of the core's enumeration.
_ALL_ROWS, _TARGETS_ONLY, _ANY_ONE_PARTITION = range(3)


class _Layout(NamedTuple):
    """What one partition of X looks like, and so all must."""

    shape: tuple[int, int]
    labels: list[Hashable] | None
    sparse: bool
    entries_per_row: float


class _Block(NamedTuple):
    """A partition, ready but for X. Without X, it serves the passes that read only y."""

    X: Any
    target: Floats
    weights: Floats | None


class Partitions:
    """X is read a partition at a time, wherever Dask has it."""

    def __init__(self, model: LinearModel, X: Any, y: Any, sample_weight: Any) -> None:
        X = by_rows(X)
        self._scheduler = scheduler = Scheduler(X, model.n_threads)
        # Dask gives each task one core, unless there are too few tasks to go round.
        threads = thread_count(model.n_threads)
        self._threads = 1 if scheduler.client else max(threads // X.npartitions, 1)
        given = [partitioned_like(X, y, "y", scheduler)]
        if sample_weight is not None:
            given.append(partitioned_like(X, sample_weight, "sample_weight", scheduler))
        features, columns = Parts.of(X), [Parts.of(values) for values in given]
        # Alone, y need not be in the order of X, and so need not make Dask read the other columns.
        alone = (
            [Parts.of(given[0].optimize())] if len(given) == 1 and is_frame(given[0]) else columns
        )

        self._first, self._layout = _find_layout(features, scheduler)
        classifies = hasattr(model, "predict_proba")
        summaries = scheduler.compute(alone[0].map(partial(_summarize, classifies), *alone[1:]))
        n_rows, self.weight = sum(s[0] for s in summaries), sum(s[1] for s in summaries)
        as_weights([self.weight], 1)  # as a partition alone may have none
        self.task = Task(np.empty(0), None)
        if classifies:
            counts = ClassCounts.merged([summary[2] for summary in summaries if summary[0]])
            require_classes(counts.classes, counts.rows)
            each_class = Labels(counts.classes, np.arange(len(counts.classes)))
            task = model._read_task(each_class, counts.weights)
            assert task.weights is not None
            self.weight = float(task.weights.sum())
            self.task = task._replace(size=counts.effective_size(task.weights))
        self.shape, self.labels = (n_rows, self._layout.shape[1]), self._layout.labels
        self.sparse, self.stored = self._layout.sparse, int(n_rows * self._layout.entries_per_row)

        self._blocks = features.map(partial(_read_block, self.task), *columns)
        self._targets = alone[0].map(partial(_read_targets, self.task), *alone[1:])
        if kept := scheduler.keep_if_room(
            self._blocks, 8 * (self.stored * (1 + self.sparse) + 2 * n_rows)
        ):
            self._blocks = self._targets = kept

    @property
    def for_core(self) -> Partitions:
        """The core reads `shape`, `stored`, `sparse` and `weight`, and calls `exchange`."""
        return self

    def exchange(self, request: bytes, reach: int) -> list[bytes]:
        """Run one pass."""
        parts = self._targets if reach == _TARGETS_ONLY else self._blocks
        parts = parts.only(self._first) if reach == _ANY_ONE_PARTITION else parts
        layout = None if reach == _TARGETS_ONLY else self._layout
        answers = parts.map(partial(_answer, request, layout, self._threads))
        return self._scheduler.compute(answers.merged(partial(_merge, request)))

    def everywhere(self, holds: Callable[[Arrays], bool]) -> bool:
        """Whether something is true of every partition."""
        return all(self._scheduler.compute(self._blocks.map(partial(_check, holds, self._layout))))

    def hold_out(self, share: float, seed: int, threads: int) -> NoReturn:
        """A tenth of the rows may not fit in memory."""
        raise ValueError("With a Dask X, early stopping needs X_val and y_val that are in memory.")


def _find_layout(features: Parts, scheduler: Scheduler) -> tuple[int, _Layout]:
    for position in range(len(features.keys)):
        (layout,) = scheduler.compute(features.only(position).map(partial(_layout_of, __version__)))
        if layout:
            return position, layout
    raise ValueError("X has 0 samples, while a minimum of 1 is required.")


# The rest runs on the workers.


def _layout_of(version: str, _: int, X: Any) -> _Layout | None:
    if version != __version__:
        raise RuntimeError(f"A worker has gdcore {__version__}, but the client has {version}.")
    if X.shape[0] == 0:
        return None
    features, is_sparse = as_features(X, 1), sparse.issparse(X)
    return _Layout(
        features.shape, features.labels, is_sparse, X.nnz / X.shape[0] if is_sparse else X.shape[1]
    )


def _summarize(classifies: bool, _: int, y: Any, weights: Any = None) -> tuple[int, float, Any]:
    if len(y) == 0:
        return 0, 0.0, None
    y, weights = as_vector(y, "y", None), as_weights(weights, len(y), "y", whole=False)
    counts = ClassCounts.of(encode(y), weights) if classifies else None
    return len(y), float(len(y) if weights is None else weights.sum()), counts


def _read_targets(task: Task, _: int, y: Any, weights: Any = None) -> _Block:
    if len(y) == 0:
        return _Block(None, np.empty(0), None)
    y, weights = as_vector(y, "y", None), as_weights(weights, len(y), "y", whole=False)
    if task.classes is None:
        return _Block(None, as_finite(y, "y"), weights)
    positions = encode(y).among(task.classes.tolist())
    if task.class_weights is not None:
        weights = np.append(task.class_weights, 0).take(positions) * (
            1 if weights is None else weights
        )
    # A class that the model leaves out has no weight.
    return _Block(None, np.minimum(positions, len(task.classes) - 1).astype(np.float64), weights)


def _read_block(task: Task, position: int, X: Any, y: Any, weights: Any = None) -> _Block:
    if X.shape[0] != len(y):
        raise ValueError(
            f"Partition {position} of X has {X.shape[0]} rows, but that of y has {len(y)}. Take "
            "both from one DataFrame, or give them the same partitions."
        )
    return _read_targets(task, position, y, weights)._replace(X=X)


def _arrays(block: _Block, layout: _Layout | None, threads: int) -> Arrays:
    if layout is None:
        return _core.Matrix.from_columns(block.target[:, None]), block.target, block.weights
    if sparse.issparse(block.X) != layout.sparse:
        raise ValueError("Some partitions of X are sparse and some are dense. Make them all alike.")
    features = as_features(block.X, threads)
    require_same_columns(features, layout.shape[1], layout.labels, "The first partition")
    return features.matrix, block.target, block.weights


def _answer(
    request: bytes, layout: _Layout | None, threads: int, position: int, block: _Block
) -> bytes:
    if len(block.target) == 0:
        return b""
    return _core.answer_request(request, _arrays(block, layout, threads), position, threads)


def _merge(request: bytes, answers: list[bytes]) -> bytes:
    return _core.merge_answers(request, answers)


def _check(holds: Callable[[Arrays], bool], layout: _Layout, _: int, block: _Block) -> bool:
    return len(block.target) == 0 or holds(_arrays(block, layout, 1))
