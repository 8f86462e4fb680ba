"""Columns that give away the target, judged on the training rows."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gdcore._moments import MEAN, VARIANCE, Moments
from gdcore._numbers import Floats
from gdcore.diagnostics._covariance import Inverse, covariances
from gdcore.evaluation._encoder import Output
from gdcore.metrics._ranking import Ranked

# The shares of the target's variance that are too good to be true.
_ALONE, _IN_PAIRS, _EXACT = 0.99, 0.998, 1 - 1e-8
_MOST_TOGETHER = 5
_LEAST_ROWS = 30


class Design(NamedTuple):
    """The training rows as the model sees them."""

    X: Any
    outputs: list[Output]
    moments: Moments  # with products, unless there are too many columns

    def column(self, j: int) -> Floats:
        """The values of one column."""
        values = self.X[:, [j]]
        return np.ravel(values.toarray() if sparse.issparse(values) else values).astype(float)

    def sources(self, columns: Any) -> list[Hashable]:
        """The user's columns behind these."""
        return list(dict.fromkeys(self.outputs[j].source for j in columns))

    def explained(self, target: Floats) -> Floats:
        """The share of a target's variance that each column explains alone."""
        variance = self.moments.statistics[VARIANCE, :-1] * target.var()
        centered = target - target.mean()
        products = centered @ self.X - centered.sum() * self.moments.statistics[MEAN, :-1]
        return np.asarray((products / len(target)) ** 2 / np.where(variance > 0, variance, np.inf))

    def telling_levels(self, explained: Floats) -> list[Hashable]:
        """The columns whose levels explain nearly everything, and not by being too many."""
        totals: dict[Hashable, list[float]] = {}
        shares = explained * (1 - self.moments.statistics[MEAN, :-1])
        for output, share in zip(self.outputs, shares, strict=True):
            if not output.numeric:
                totals.setdefault(output.source, []).append(share)
        return [
            source
            for source, parts in totals.items()
            if sum(parts) >= _ALONE and 3 * len(parts) < self.X.shape[0]
        ]


def leaks_of_quantity(design: Design, target: Floats) -> list[Hashable]:
    """Those that do so alone, or else the fewest that do so together."""
    if len(target) < _LEAST_ROWS:
        return []
    explained = design.explained(target)
    alone = design.sources(np.flatnonzero(explained >= _ALONE)) or design.telling_levels(explained)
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
    if inverse.form(with_target, strict=False) < _EXACT or len(target) < 2 * inverse.rank:
        return []
    needed = design.sources(
        np.flatnonzero(abs(inverse.whitening @ (with_target @ inverse.whitening)) > 1e-4)
    )
    return needed if len(needed) <= _MOST_TOGETHER else []


def leaks_of_classes(design: Design, positions: Any, n_classes: int) -> list[Hashable]:
    """The columns that alone tell every class from every other."""
    if len(positions) < _LEAST_ROWS or np.bincount(positions).min() < 5:
        return []
    members = [positions == k for k in range(n_classes)]
    by_class = np.array([design.explained(member.astype(float)) for member in members])
    found = design.telling_levels(by_class.mean(axis=0))
    for j in np.argsort(-by_class.sum(axis=0))[:5]:
        values = design.column(j)
        order = np.argsort([values[member].mean() for member in members])
        neighbours = (
            (members[low] | members[high], members[high]) for low, high in pairwise(order)
        )
        if all(
            Ranked(higher[rows], values[rows], None).roc_area() >= 0.999
            for rows, higher in neighbours
        ):
            found.append(design.outputs[j].source)
    return list(dict.fromkeys(found))
