"""Columns that give away the target, judged on the training rows."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from gdcore._moments import MEAN, VARIANCE, Moments
from gdcore._numbers import Floats, Rows
from gdcore.diagnostics._covariance import covariances
from gdcore.evaluation._encoder import Output
from gdcore.evaluation._inverse import Inverse
from gdcore.metrics._ranking import Ranked

# The shares of the target's variance that are too good to be true.
_ALONE, _IN_PAIRS, _EXACT = 0.99, 0.998, 1 - 1e-8
_MONOTONE = 0.99  # the same, of its ranks
_MIN_RANK_VARIANCE = 0.9  # of a column with ties, against the target's: four even bands keep 15/16
_MOST_TOGETHER = 5
_LEAST_ROWS = 30
_LEAST_IN_CLASS = 5
# Every column is screened on some pairs of rows, and the best few are looked at on more rows.
_SCREENED_PAIRS, _MIN_CONCORDANCE, _MAX_SUSPECTS, _RANKED_ROWS = 200, 0.4, 10, 2000


class Design(NamedTuple):
    """The training rows as the model sees them."""

    X: Any
    outputs: list[Output]
    moments: Moments  # with products, unless there are too many columns

    def column(self, j: int, step: int = 1) -> Floats:
        """The values of one column, in every row or at steps."""
        values = self.X[:, [j]][::step] if sparse.issparse(self.X) else self.X[::step, j]
        return np.ravel(values.toarray() if sparse.issparse(values) else values).astype(float)

    def present(self, j: int, step: int = 1) -> NDArray[np.bool_]:
        """Which of those values are the user's, and not filled in for gaps."""
        mark = _gap_mark(self.outputs[j])
        if mark in self.outputs:
            return np.asarray(self.column(self.outputs.index(mark), step) == 0)
        return np.ones(len(range(0, self.X.shape[0], step)), bool)

    def suspects(self, pairs: list[tuple[Rows, Rows]]) -> list[int]:
        """The columns that best order each of some lists of pairs of rows, either way round."""
        concordance = np.zeros(self.X.shape[1])
        for low, high in pairs:
            change = self.X[high].astype(float) - self.X[low].astype(float)
            signs = change.sign() if sparse.issparse(change) else np.sign(change)
            concordance += abs(np.ravel(signs.sum(axis=0))) / (len(low) * len(pairs))
        # A column can order only the rows in which it has a value.
        means = self.moments.statistics[MEAN, :-1]
        marks = dict(zip(self.outputs, means, strict=True))
        gaps = np.array([marks.get(_gap_mark(output), 0) for output in self.outputs])
        likely = np.flatnonzero(concordance >= _MIN_CONCORDANCE * (1 - gaps))
        return list(likely[np.argsort(-concordance[likely], kind="stable")[:_MAX_SUSPECTS]])

    def sources(self, columns: Any) -> list[Hashable]:
        """The user's columns behind these."""
        return list(dict.fromkeys(self.outputs[j].source for j in columns))

    def explained(self, target: Floats) -> Floats:
        """The share of a target's variance that each column explains alone."""
        variance = self.moments.statistics[VARIANCE, :-1] * target.var()
        centered = target - target.mean()
        products = centered @ self.X - centered.sum() * self.moments.statistics[MEAN, :-1]
        return np.asarray((products / len(target)) ** 2 / np.where(variance > 0, variance, np.inf))

    def factors(self) -> dict[Hashable, list[int]]:
        """The columns of each source's levels, unless they are so many as to fit anything."""
        columns: dict[Hashable, list[int]] = {}
        for j, output in enumerate(self.outputs):
            if not output.numeric:
                columns.setdefault(output.source, []).append(j)
        return {source: own for source, own in columns.items() if 3 * len(own) < self.X.shape[0]}

    def telling_levels(self, explained: Floats) -> list[Hashable]:
        """The columns whose levels explain nearly everything."""
        shares = explained * (1 - self.moments.statistics[MEAN, :-1])
        return [source for source, own in self.factors().items() if shares[own].sum() >= _ALONE]


def _gap_mark(output: Output) -> Output:
    return Output(f"{output.name} is missing", output.source, False)


def leaks_of_quantity(design: Design, target: Floats) -> list[Hashable]:
    """Those that do so alone, or else the fewest that do so together."""
    if len(target) < _LEAST_ROWS:
        return []
    explained = design.explained(target)
    copies = np.union1d(np.flatnonzero(explained >= _ALONE), _monotone_copies(design, target))
    alone = design.sources(copies) or design.telling_levels(explained)
    alone = alone or _named_bands(design, target)
    if alone or not design.moments.products.size:
        return alone
    covariance = covariances(design.moments)
    scales = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    correlation = covariance / np.outer(scales, scales)
    between, with_target = correlation[:-1, :-1], correlation[:-1, -1]
    added = (with_target - between * with_target[:, None]) ** 2 / np.maximum(1 - between**2, 1e-10)
    in_pairs = with_target[:, None] ** 2 + added
    if in_pairs.max() >= _IN_PAIRS:
        return design.sources(sorted(np.unravel_index(in_pairs.argmax(), in_pairs.shape)))

    # If all columns fit exactly, the few that the fit needs are those with any coefficient.
    inverse = Inverse.of(between)
    coef = inverse.solve(with_target)
    if coef @ with_target < _EXACT or len(target) < 2 * inverse.rank:
        return []
    needed = design.sources(np.flatnonzero(abs(coef) > 1e-4))
    return needed if len(needed) <= _MOST_TOGETHER else []


def _monotone_copies(design: Design, target: Floats) -> Rows:
    """The columns of which the target is a rising or falling function, or nearly so."""
    step = len(target) // _RANKED_ROWS + 1
    y = target[::step]
    order = y.argsort(kind="stable")
    # Each row faces the one a quarter of the way further up, if its target is greater.
    low, high = order[: -(len(y) // 4)], order[len(y) // 4 :]
    differ = np.flatnonzero(y[low] < y[high])
    if len(differ) < _LEAST_IN_CLASS:
        return np.zeros(0, np.int64)
    differ = differ[:: len(differ) // _SCREENED_PAIRS + 1]
    found = []
    for j in design.suspects([(low[differ] * step, high[differ] * step)]):
        values, rows = design.column(j, step), design.present(j, step)
        # The commonest value may stand for a gap, as 0 and -999 do.
        distinct, counts = np.unique(values, return_counts=True)
        usual = rows & (values != distinct[counts.argmax()])
        if _is_monotone(values[rows], y[rows]) or _is_monotone(values[usual], y[usual]):
            found.append(j)
    return np.array(found, np.int64)


def _is_monotone(values: Floats, target: Floats) -> bool:
    if len(values) < _LEAST_ROWS:
        return False
    own, ranks = (stats.rankdata(side) - (len(side) + 1) / 2 for side in (values, target))
    # Spearman's correlation, but over the smaller variance, so that ties on either side (a capped
    # target, or bands of it) do not keep it from reaching ±1.
    overlap, size = ranks @ own, ranks @ ranks
    size = np.clip(own @ own, _MIN_RANK_VARIANCE * size, size)
    return bool(overlap**2 >= _MONOTONE * size**2 > 0)


def _named_bands(design: Design, target: Floats) -> list[Hashable]:
    """The columns of levels that are monotone copies, once put in the order of their targets."""
    factors = design.factors()
    if not factors:
        return []
    step = len(target) // _RANKED_ROWS + 1
    X, y = design.X[::step], target[::step]
    ranks = stats.rankdata(y)
    counts = np.ravel(X.sum(axis=0))
    mean_ranks = (ranks @ X) / np.where(counts, counts, 1)
    return [
        source for source, own in factors.items() if _is_monotone(X[:, own] @ mean_ranks[own], y)
    ]


def leaks_of_classes(design: Design, positions: Any, n_classes: int) -> list[Hashable]:
    """The columns that alone tell every class from every other."""
    if len(positions) < _LEAST_ROWS or np.bincount(positions).min() < _LEAST_IN_CLASS:
        return []
    members = [positions == k for k in range(n_classes)]
    by_class = np.array([design.explained(member.astype(float)) for member in members])
    found = design.telling_levels(by_class.mean(axis=0))
    count = max(_SCREENED_PAIRS // n_classes, _LEAST_IN_CLASS)
    spaced = [rows[np.arange(count) * len(rows) // count] for rows in map(np.flatnonzero, members)]
    # Ranks see what a correlation misses: a rare class at one end of a column, or a long tail.
    for j in design.suspects(list(pairwise(spaced))):
        values, present = design.column(j), design.present(j)
        # Gaps are passed over, unless they leave too little of a class.
        known = [member & present for member in members]
        known = known if min(map(np.sum, known)) >= _LEAST_ROWS else members
        order = np.argsort([values[member].mean() for member in known])
        neighbours = ((known[low] | known[high], known[high]) for low, high in pairwise(order))
        if all(
            Ranked(higher[rows], values[rows], None).roc_area() >= 0.999
            for rows, higher in neighbours
        ):
            found.append(design.outputs[j].source)
    return list(dict.fromkeys(found))
