"""Training rows in Dask's partitions. The core's solvers send each pass to them as a message."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from gdcore import _core
from gdcore._config import thread_count
from gdcore._dask.alignment import align, by_name
from gdcore._dask.collections import Parts, Scheduler, by_rows, is_frame
from gdcore._dask.tally import Tally, tally_of, target_sums
from gdcore._features import as_features, require_same_columns
from gdcore._labels import ClassCounts, Labels, encode, require_classes
from gdcore._numbers import Floats, as_finite, as_floats, as_vector, as_weights
from gdcore._training import Arrays, Task
from gdcore._version import __version__

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

# In the order of the core's enumeration.
_ALL_ROWS, _TARGETS_ONLY, _ANY_FEW_ROWS = range(3)


class _Layout(NamedTuple):
    """What the first partition of X looks like, and so all must."""

    n_columns: int
    labels: list[Hashable] | None
    sparse: bool
    entries_per_row: float


class _Summary(NamedTuple):
    """Of a partition of y."""

    n_rows: int
    weight: float
    weighted_sum: float  # of a target that is a quantity
    counts: Any
    head: Any


class _Block(NamedTuple):
    """A partition, ready but for X. Without X, it serves the passes that read only y."""

    X: Any
    target: Floats
    weights: Floats | None
    tally: Tally = Tally({}, {})


class Partitions:
    """X is read a partition at a time, wherever Dask has it."""

    def __init__(self, model: LinearModel, X: Any, y: Any, sample_weight: Any) -> None:
        X = by_rows(X)
        self._scheduler = scheduler = Scheduler(X, model.n_threads)
        # Dask gives each task one core, unless there are too few tasks to go round.
        threads = thread_count(model.n_threads)
        self._threads = 1 if scheduler.client else max(threads // X.npartitions, 1)
        features, columns, shuffled = align(X, y, sample_weight, scheduler)
        # Alone, y need not be in the order of X, and so need not make Dask read the other columns.
        alone = [Parts.of(y.simplify())] if len(columns) == 1 and is_frame(y) else columns

        classifies = hasattr(model, "predict_proba")
        summaries, (self._layout, head) = _survey(
            features, alone[0].map(partial(_summarize, classifies), *alone[1:]), scheduler
        )
        self.shape = (sum(summary.n_rows for summary in summaries), self._layout.n_columns)
        self.labels, self.sparse = self._layout.labels, self._layout.sparse
        self.stored = int(self.shape[0] * self._layout.entries_per_row)
        self.weight = sum(summary.weight for summary in summaries)
        as_weights([self.weight], 1)  # as a partition alone may have none
        self.task = _classes_task(model, summaries) if classifies else Task(np.empty(0), None)
        self.weight = self.weight if self.task.weights is None else float(self.task.weights.sum())

        self._head = _Block(
            head,
            np.resize(_read_targets(self.task, 0, summaries[0].head).target, head.shape[0]),
            None,
        )
        self._blocks = features.map(partial(_read_block, self.task, shuffled), *columns)
        self._targets = alone[0].map(partial(_read_targets, self.task), *alone[1:])
        size = 8 * (self.stored * (1 + self.sparse) + 2 * self.shape[0])
        if kept := scheduler.keep_if_room(self._blocks, size):
            self._blocks = self._targets = kept
        weighted_sum = (
            sum(summary.weighted_sum for summary in summaries)
            if self.task.weights is None
            else self.task.weights @ self.task.target
        )
        self._sums = {"y": np.array([self.shape[0], self.weight, weighted_sum])}
        self._known: dict[bytes, list[bytes]] = {}

    @property
    def for_core(self) -> Partitions:
        """The core reads `shape`, `stored`, `sparse` and `weight`, and calls `exchange`."""
        return self

    def exchange(self, request: bytes, reach: int) -> list[bytes]:
        """Run one pass."""
        if reach == _ANY_FEW_ROWS:
            return [_answer(request, self._layout, 1, 0, self._head)]
        if reach == _ALL_ROWS:
            return self._send(request, self._blocks, self._layout)
        if self.task.classes is not None:
            return [_answer(request, None, 1, 0, _Block(None, *self.task[:2]))]
        if request not in self._known:
            self._known[request] = self._send(request, self._targets, None)
        return self._known[request]

    def _send(self, request: bytes, parts: Parts, layout: _Layout | None) -> list[bytes]:
        answers = parts.map(partial(_answer_with_tally, request, layout, self._threads))
        results = self._scheduler.compute(answers.merged(partial(_merge, request)))
        tally = Tally.merged([tally for _, tally in results])
        tally.require_paired()
        tally.require_rows_of(self._sums)
        return [answer for answer, _ in results]

    def everywhere(self, holds: Callable[[Arrays], bool]) -> bool:
        """Whether something is true of every partition."""
        return all(self._scheduler.compute(self._blocks.map(partial(_check, holds, self._layout))))

    def hold_out(self, share: float, seed: int, threads: int) -> NoReturn:
        """A tenth of the rows may not fit in memory."""
        raise ValueError("With a Dask X, early stopping needs X_val and y_val that are in memory.")


def _survey(
    features: Parts, summaries: Parts, scheduler: Scheduler
) -> tuple[list[_Summary], tuple[_Layout, Any]]:
    """Summarize all of y, and look at the first partition of X that has rows."""
    looks = features.map(partial(_look_at, __version__))
    look, *found = scheduler.compute(
        Parts(looks.graph | summaries.graph, [looks.keys[0], *summaries.keys])
    )
    for position in range(1, len(looks.keys)):
        look = look or scheduler.compute(looks.only(position))[0]
    if not (look and any(found)):
        raise ValueError("X or y has 0 samples, while a minimum of 1 is required.")
    return [summary for summary in found if summary], look


def _classes_task(model: LinearModel, summaries: list[_Summary]) -> Task:
    """It has one row for each class, with the weight of all: enough for any sum over y alone."""
    counts = ClassCounts.merged([summary.counts for summary in summaries])
    require_classes(counts.classes, counts.rows)
    task = model._read_task(Labels(counts.classes, np.arange(len(counts.classes))), counts.weights)
    assert task.weights is not None
    return task._replace(size=counts.effective_size(task.weights))


# The rest runs on the workers.


def _look_at(version: str, _: int, X: Any) -> tuple[_Layout, Any] | None:
    if version != __version__:
        raise RuntimeError(f"A worker has gdcore {__version__}, but the client has {version}.")
    if X.shape[0] == 0:
        return None
    features, (n_rows, n_columns) = as_features(X, 1), X.shape
    entries = (
        features.take_rows(np.arange(n_rows)).nnz / n_rows if features.is_sparse else n_columns
    )
    layout = _Layout(n_columns, features.labels, features.is_sparse, entries)
    return layout, features.take_rows(np.arange(min(n_rows, 3)))


def _summarize(classifies: bool, _: int, y: Any, weights: Any = None) -> _Summary | None:
    if len(y) == 0:
        return None
    y, weights = as_vector(y, "y", None), as_weights(weights, len(y), "y", whole=False)
    counts = ClassCounts.of(encode(y), weights) if classifies else None
    _, weight, total = target_sums(np.zeros(len(y)) if classifies else as_finite(y, "y"), weights)[
        0
    ]
    return _Summary(len(y), float(weight), total, counts, y[:3].copy())


def _read_targets(task: Task, _: int, y: Any, weights: Any = None) -> _Block:
    if len(y) == 0:
        return _Block(None, np.empty(0), None)
    y, weights = as_vector(y, "y", None), as_weights(weights, len(y), "y", whole=False)
    if task.classes is None:
        return _targets_block(as_finite(y, "y"), weights)
    positions = encode(y).among(task.classes.tolist())
    if task.class_weights is not None:
        weights = np.append(task.class_weights, 0).take(positions) * (
            1 if weights is None else weights
        )
    # A class that the model leaves out has no weight.
    return _targets_block(np.minimum(positions, len(task.classes) - 1).astype(np.float64), weights)


def _targets_block(target: Floats, weights: Floats | None) -> _Block:
    return _Block(None, target, weights, Tally({"y": target_sums(target, weights)}, {}))


def _read_block(task: Task, shuffled: bool, position: int, X: Any, *vectors: Any) -> _Block:
    # A sample of each class leaves the sums of y as they are.
    tally = tally_of(by_name(position, X, *vectors), sum_columns=shuffled)
    if type(X) is np.ndarray and X.dtype.kind in "biuf" and X.dtype != np.float16:
        X = as_floats(X, "X")  # once, if the blocks are kept: arrays off the wire are unaligned
    block = _read_targets(task, position, *vectors)
    return block._replace(X=X, tally=Tally.merged([block.tally, tally]))


def _arrays(block: _Block, layout: _Layout | None, threads: int) -> Arrays:
    if layout is None:
        return _core.Matrix.from_columns(block.target[:, None]), block.target, block.weights
    features = as_features(block.X, threads)
    if features.is_sparse != layout.sparse:
        raise ValueError("Some partitions of X are sparse and some are dense. Make them all alike.")
    require_same_columns(features, layout.n_columns, layout.labels, "The first partition")
    return features.matrix, block.target, block.weights


def _answer(
    request: bytes, layout: _Layout | None, threads: int, position: int, block: _Block
) -> bytes:
    if len(block.target) == 0:
        return b""
    return _core.answer_request(request, _arrays(block, layout, threads), position, threads)


def _answer_with_tally(
    request: bytes, layout: _Layout | None, threads: int, position: int, block: _Block
) -> tuple[bytes, Tally]:
    return _answer(request, layout, threads, position, block), block.tally


def _merge(request: bytes, results: list[tuple[bytes, Tally]]) -> tuple[bytes, Tally]:
    answers, tallies = zip(*results, strict=True)
    return _core.merge_answers(request, list(answers)), Tally.merged(tallies)


def _check(holds: Callable[[Arrays], bool], layout: _Layout, _: int, block: _Block) -> bool:
    return len(block.target) == 0 or holds(_arrays(block, layout, 1))
