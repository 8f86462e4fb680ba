"""A splitter's folds, and the cross products that their training sets share."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import get_routing_for_object

from gdcore._config import thread_count
from gdcore._labels import encode
from gdcore._moments import Moments, measure, merge
from gdcore._numbers import as_vector, ascends
from gdcore.model_selection._sample import Sample, Subset, as_groups

Pairs = Iterable[tuple[Any, Any]]


class Pieces:
    """The rows of several training sets, cut so that each set is a union of pieces.

    One pass over each piece then gives every set's moments, and no set's depend on any other row.
    """

    MOST_SETS = 16  # a bit for each

    def __init__(self, sets: list[Subset]) -> None:
        self._sets = [rows.ascending for rows in sets]

    def moments(self, position: int) -> Moments | None:
        """The moments and products of one set, or None if it should be measured alone."""
        parts = [moments for members, moments in self._measured if members >> position & 1]
        return merge(parts) if parts else None

    @cached_property
    def _measured(self) -> list[tuple[int, Moments]]:
        try:
            return self._measure()
        except ValueError:  # the fit will say so, if it holds for a whole training set too
            return []

    def _measure(self) -> list[tuple[int, Moments]]:
        whole = self._sets[0].whole
        if not all(ascends(subset.rows) for subset in self._sets):
            return []
        membership = np.zeros(whole.n_rows, np.uint16)
        for position, subset in enumerate(self._sets):
            member = np.zeros(whole.n_rows, np.uint16)
            member[subset.rows] = 1 << position
            membership |= member
        if whole.weights is not None:
            membership[whole.weights == 0] = 0
        kinds = np.flatnonzero(np.bincount(membership)[1:]) + 1
        # Each piece costs a square matrix, and a call that takes as long as some thousand rows.
        n_columns = whole.features.shape[1]
        room = max(whole.n_rows // (2 * n_columns), 2**22 // n_columns**2)
        if len(kinds) > min(room, len(self._sets) * (2 + whole.n_rows // 8000)):
            return []
        pieces = {
            int(kind): Subset(whole, np.flatnonzero(membership == int(kind))) for kind in kinds
        }
        threads = thread_count()
        return [
            (kind, measure(rows.features, rows.quantities, rows.weights, threads, products=True))
            for kind, rows in pieces.items()
        ]


class Split(NamedTuple):
    """Rows to train on, and rows to score."""

    train: Subset
    test: Subset
    pieces: Pieces
    position: int  # among the sets of `pieces`


def splitter_for(cv: Any, estimator: Any, sample: Sample) -> Any:
    """As scikit-learn's `check_cv`, but a number of folds keeps each group on one side."""
    if not (cv is None or isinstance(cv, Integral)):
        return model_selection.check_cv(cv)
    classifier = is_classifier(estimator)
    splitter = model_selection.check_cv(
        cv, strata_of(sample) if classifier else None, classifier=classifier
    )
    if sample.groups is None:
        return splitter
    return model_selection.GroupKFold(splitter.n_splits)


def pairs_of(splitter: Any, sample: Sample) -> tuple[Pairs, int]:
    """The row numbers of each split, and how many splits there are."""
    groups = sample.groups
    if np.ndim(groups) == 1:
        as_groups(groups, sample.n_rows)
    # scikit-learn's own splitters only count the rows of X, which spares a subset its copy.
    if type(splitter).__module__.startswith("sklearn."):
        if sample.rows is not None and not get_routing_for_object(splitter).consumes(
            "split", ["groups"]
        ):
            groups = None  # they were meant for an outer splitter, and this one would warn
        stratified = "Stratified" in type(splitter).__name__
        arguments = (
            np.empty((sample.n_rows, 0)),
            strata_of(sample) if stratified else None,
            groups,
        )
    else:
        arguments = (sample.X, sample.y, groups)
    return splitter.split(*arguments), splitter.get_n_splits(*arguments)


def strata_of(sample: Sample) -> Any:
    """Labels as numbers, which split the same way as text does but many times faster."""
    y = sample.y
    return encode(as_vector(y, "y", sample.n_rows)).positions if np.ndim(y) == 1 else y


def splits_of(sample: Sample, pairs: Pairs) -> Iterator[Split]:
    """A few at a time, since leave-one-out has as many splits as rows."""
    remaining = iter(pairs)
    while some := [
        (sample.subset(a), sample.subset(b)) for a, b in islice(remaining, Pieces.MOST_SETS)
    ]:
        pieces = Pieces([train for train, _ in some])
        for position, (train, test) in enumerate(some):
            yield Split(train, test, pieces, position)
