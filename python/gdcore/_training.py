"""The rows that a model is fitted on, wherever they are."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gdcore import _core
from gdcore._features import Features, Tabular, as_features
from gdcore._numbers import Floats

Arrays = tuple[_core.Matrix, Floats, Floats | None]
# The model, its outcome, epochs, training and validation losses, and delta.
Result = tuple[Floats, int, int, Floats, Floats, float]


class Task(NamedTuple):
    """An estimator's reading of y. For partitions, the target and weights are not here."""

    target: Floats
    weights: Floats | None
    classes: NDArray[Any] | None = None
    class_weights: Floats | None = None
    size: float = 0  # how many rows the classes' weights stand for
    labels: NDArray[Any] | None = None  # all those of y, if `classes` leaves out some of no weight
    unweighted: tuple[int, ...] = ()  # the positions of the labels of no weight

    @property
    def n_outputs(self) -> int:
        """How many scores the model gives each row."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)


class Training(Tabular, Protocol):
    """X, y and weights."""

    task: Task

    @property
    def weight(self) -> float:
        """Of all rows."""

    @property
    def for_core(self) -> Any:
        """What `_core.fit` takes."""

    def everywhere(self, holds: Callable[[Arrays], bool]) -> bool:
        """Whether something is true of every block of rows."""

    def hold_out(self, share: float, seed: int, threads: int) -> "tuple[Training, Arrays]":
        """Divide the rows for early stopping."""


class InMemory:
    """Training rows in this process."""

    def __init__(self, features: Features, task: Task) -> None:
        self._features = features
        self.task = task
        self.shape = features.shape
        self.labels = features.labels
        self.for_core = (features.matrix, task.target, task.weights)

    @cached_property
    def weight(self) -> float:
        """Of all rows."""
        return float(self.shape[0] if self.task.weights is None else self.task.weights.sum())

    def everywhere(self, holds: Callable[[Arrays], bool]) -> bool:
        """There is only one block."""
        return holds(self.for_core)

    def hold_out(self, share: float, seed: int, threads: int) -> tuple[Training, Arrays]:
        """Copy out a share of the rows, and give them weight 0 in training so X needs no copy."""
        task = self.task
        weights = np.ones(self.shape[0]) if task.weights is None else task.weights.copy()
        usable = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
        groups = (
            [usable]
            if task.classes is None
            else [usable[task.target[usable] == k] for k in range(len(task.classes))]
        )
        # Every class gives its share, and keeps a row to train on.
        held = np.sort(
            np.concatenate([rows[1:][: math.ceil(share * len(rows))] for rows in groups])
        )
        if len(held) == 0:
            raise ValueError(
                "Early stopping needs rows to train on and rows to validate on, but there are "
                f"only n_samples={len(usable)}. Pass X_val and y_val, or turn it off."
            )
        matrix = as_features(self._features.take_rows(held), threads).matrix
        validation = (matrix, task.target[held], weights[held])
        weights[held] = 0
        return InMemory(self._features, task._replace(weights=weights)), validation
