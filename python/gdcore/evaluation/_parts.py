"""Which rows go where: the three parts, and the folds within the first."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

from gdcore._checks import check_integer
from gdcore._numbers import Rows
from gdcore.model_selection._sample import Sample, Subset
from gdcore.model_selection._three_way import group_numbers, three_way_rows

PARTS = ("train", "validation", "test")


class Layout(NamedTuple):
    """How rows depend on each other."""

    classifies: bool
    time_ordered: bool
    seed: int

    def split(self, sample: Sample, sizes: tuple[float, float]) -> dict[str, Subset]:
        """Rows of weight zero are in no part."""
        counted: Rows = np.flatnonzero(
            np.ones(sample.n_rows) if sample.weights is None else sample.weights
        )
        rows = sample.subset(counted)
        strata = rows.labels if self.classifies and not self.time_ordered else None
        if self.classifies and len(rows.labels.classes) < 2:
            raise ValueError(f"y has only one class: {rows.labels.classes.tolist()}.")
        chosen = three_way_rows(
            rows.n_rows, sizes, strata, rows.groups, None if self.time_ordered else self.seed
        )
        parts = {name: rows.subset(np.sort(part)) for name, part in zip(PARTS, chosen, strict=True)}
        for name, part in parts.items():
            if part.n_rows < 2:
                raise ValueError(
                    f"{rows.n_rows} rows are too few: each of the three parts needs two."
                )
            if self.classifies and (
                absent := set(rows.labels.classes.tolist()) - set(part.labels.classes.tolist())
            ):
                raise ValueError(
                    f"The {name} rows have none of the class {min(absent)!r}. Drop that class, "
                    "merge it with another, or change val_size and test_size."
                )
        return parts

    def describe(self, parts: dict[str, Subset]) -> str:
        """The split in a sentence."""
        how = "in time order" if self.time_ordered else "at random"
        how += ", by group" * (parts["train"].groups is not None)
        how += ", with the same mix of classes" * (self.classifies and not self.time_ordered)
        train, validation, test = (f"{part.n_rows:,}" for part in parts.values())
        return (
            f"The rows were split {how}: {train} to train, {validation} to validate and {test} to "
            "test."
        )

    def splitter(self, cv: Any, train: Subset) -> Any:
        """Folds that respect time, groups and classes, and no more of them than the rows allow."""
        if hasattr(cv, "split"):
            return cv
        count = check_integer("cv", cv, least=2, also="a splitter")
        if self.classifies:
            count = max(min(count, np.bincount(train.labels.positions).min()), 2)
        if self.time_ordered:
            return self._growing_folds(count, train)
        if train.groups is not None:
            count = max(min(count, len(set(np.asarray(train.groups).tolist()))), 2)
            return (
                model_selection.StratifiedGroupKFold(count)
                if self.classifies
                else model_selection.GroupKFold(count)
            )
        kind = model_selection.StratifiedKFold if self.classifies else model_selection.KFold
        return kind(count, shuffle=True, random_state=self.seed % 2**32)

    def _growing_folds(self, count: int, train: Subset) -> list[tuple[Rows, Rows]]:
        units = (
            np.arange(train.n_rows)
            if train.groups is None
            else group_numbers(train.groups, train.n_rows)
        )
        splitter = model_selection.TimeSeriesSplit(max(min(count, units.max()), 2))
        folds = [
            (
                np.flatnonzero(units <= past[-1]),
                np.flatnonzero((units > past[-1]) & (units <= next_ones[-1])),
            )
            for past, next_ones in splitter.split(np.arange(units.max() + 1))
        ]
        if not self.classifies:
            return folds
        # An early stretch of time may have none of a rare class.
        wanted = len(train.labels.classes)
        whole = [
            fold
            for fold in folds
            if all(len(train.labels.subset(side).classes) == wanted for side in fold)
        ]
        if not whole:
            raise ValueError("No fold in time order has every class on both sides. Lower cv.")
        return whole
