"""Which rows go where: the three parts, and the folds within the first."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

from gdcore._checks import check_integer
from gdcore._numbers import Rows
from gdcore.evaluation._time_order import require_dates_in_order, time_ranks
from gdcore.model_selection._sample import Sample, Subset
from gdcore.model_selection._three_way import group_numbers, three_way_rows

PARTS = ("train", "validation", "test")


class Layout(NamedTuple):
    """How rows depend on each other."""

    classifies: bool
    time_ordered: bool
    seed: int
    rows: Rows  # those that have weight, in time order if there is one
    time_column: Any = None
    times: Rows | None = None  # each row's rank in that column

    @classmethod
    def of(cls, sample: Sample, time_ordered: Any, seed: int, *, classifies: bool) -> "Layout":
        """`time_ordered` is a flag, or a column to sort by."""
        if not sample.n_rows:
            raise ValueError("X has no rows, so there is nothing to evaluate on.")
        rows = np.flatnonzero(np.ones(sample.n_rows) if sample.weights is None else sample.weights)
        if time_ordered is None or isinstance(time_ordered, bool | np.bool_):
            if time_ordered:
                require_dates_in_order(sample.X, rows)
            return cls(classifies, bool(time_ordered), seed, rows)
        times = time_ranks(sample.X, time_ordered, rows)
        rows = rows[times[rows].argsort(kind="stable")]
        return cls(classifies, True, seed, rows, time_ordered, times)

    def split(self, sample: Sample, sizes: tuple[float, float]) -> dict[str, Subset]:
        """Rows of weight zero are in no part."""
        rows = sample.subset(self.rows)
        strata = rows.labels if self.classifies and not self.time_ordered else None
        if self.classifies and len(rows.labels.classes) < 2:
            raise ValueError(f"y has only one class: {rows.labels.classes.tolist()}.")
        chosen = three_way_rows(
            rows.n_rows,
            sizes,
            strata,
            self._kept_together(rows),
            None if self.time_ordered else self.seed,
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
        how += f" of the column {self.time_column!r}" * (self.times is not None)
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

    def _kept_together(self, rows: Subset) -> Any:
        """The groups, or else the times: of two rows with the same time, neither is the past."""
        groups = rows.groups
        return self.times[rows.rows] if groups is None and self.times is not None else groups

    def _growing_folds(self, count: int, train: Subset) -> list[tuple[Rows, Rows]]:
        together = self._kept_together(train)
        units = (
            np.arange(train.n_rows) if together is None else group_numbers(together, train.n_rows)
        )
        if units.max() < 2:
            raise ValueError(
                "Tuning in time order needs three different times or groups in the training rows, "
                f"but they have {units.max() + 1}. Leave out param_grid, or pass a splitter as cv."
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
