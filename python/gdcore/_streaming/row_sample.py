"""A bounded, weighted sample of a stream's rows."""

from typing import NamedTuple, Self

import numpy as np

from gdcore._features import Features
from gdcore._numbers import Floats, Rows
from gdcore._streaming.blocks import Blocks, appended

MOST_ROWS = 40_000
_TARGET, _WEIGHT, _PRIORITY = -3, -2, -1


class RowSample(NamedTuple):
    """Priority sampling: a row stays while its weight over a uniform number is above a floor.

    Each class has a floor of its own, so that a rare one is kept whole.
    """

    floors: Floats
    blocks: Blocks

    def adding(self, features: Features, target: Floats, weights: Floats, seed: int) -> Self:
        """The sample after one more chunk."""
        priorities = weights / (1 - np.random.default_rng(seed).random(len(weights)))
        notes = np.column_stack([target, weights, priorities])
        sample, rows = self, self._staying(notes)
        if len(rows) + sum(map(len, self.blocks)) > MOST_ROWS:
            sample = self._with_room_for(notes[rows])
            rows = sample._staying(notes)
        if not len(rows):
            return sample
        return sample._replace(blocks=appended(sample.blocks, features, rows, notes[rows]))

    def arrays(self) -> tuple[Floats, Floats, Floats]:
        """X, the target, and weights that make the sample stand for all rows."""
        rows = np.vstack(self.blocks)
        weights = np.maximum(rows[:, _WEIGHT], self.floors[self._classes(rows)])
        return rows[:, :_TARGET], rows[:, _TARGET].copy(), weights

    def _classes(self, rows: Floats) -> Rows:
        if len(self.floors) == 1:
            return np.zeros(len(rows), np.int64)
        return rows[:, _TARGET].astype(np.int64)

    def _staying(self, rows: Floats) -> Rows:
        return np.flatnonzero(rows[:, _PRIORITY] > self.floors[self._classes(rows)])

    def _with_room_for(self, new: Floats) -> Self:
        notes = np.vstack([new, *(block[:, _TARGET:] for block in self.blocks)])
        classes, floors = self._classes(notes), self.floors.copy()
        counts, room = np.bincount(classes, minlength=len(floors)), MOST_ROWS * 3 // 4
        for done, k in enumerate(counts.argsort()):  # what a small class leaves goes to the others
            kept = min(counts[k], room // (len(floors) - done))
            if kept < counts[k]:
                floors[k] = np.partition(notes[classes == k, _PRIORITY], -kept - 1)[-kept - 1]
            room -= kept
        raised = self._replace(floors=floors)
        blocks = (block[raised._staying(block)] for block in self.blocks)
        return raised._replace(blocks=tuple(block for block in blocks if len(block)))
