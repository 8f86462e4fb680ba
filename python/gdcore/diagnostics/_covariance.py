"""Inverses of cross products, where columns may depend on each other."""

from typing import NamedTuple

import numpy as np

from gdcore._moments import VARIANCE, WEIGHT, Moments
from gdcore._numbers import Floats


def covariances(moments: Moments) -> Floats:
    """Between the columns of X, with y last. A constant column has none."""
    size = moments.statistics.shape[1]
    kept = np.r_[: size - 1, size]
    upper = moments.products[np.ix_(kept, kept)] / moments.statistics[WEIGHT, -1]
    varies = moments.statistics[VARIANCE] > 0
    return np.asarray((upper + np.triu(upper, 1).T) * np.outer(varies, varies))


class Inverse(NamedTuple):
    """Of a positive semi-definite matrix, by the eigenvectors of its scaled form."""

    scales: Floats
    whitening: Floats
    null_space: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Inverse":
        """Directions with under 1e-12 of their columns' spread count as exactly dependent."""
        scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
        values, vectors = np.linalg.eigh(matrix / np.outer(scales, scales))
        kept = values > 1e-12
        return cls(scales, vectors[:, kept] / np.sqrt(values[kept]), vectors[:, ~kept])

    @property
    def rank(self) -> int:
        """How many columns are independent."""
        return int(self.whitening.shape[1])

    def diagonal(self) -> Floats:
        """Infinite for a column that depends on others."""
        determined = (self.null_space**2).sum(axis=1) < 1e-10
        return np.where(determined, (self.whitening**2).sum(axis=1) / self.scales**2, np.inf)

    def form(self, vector: Floats, *, strict: bool = True) -> float:
        """The quadratic form; if `strict`, infinite for a vector that the matrix cannot reach."""
        scaled = vector / self.scales
        if strict and ((scaled @ self.null_space) ** 2).sum() > 1e-10 * max(
            float(scaled @ scaled), 1
        ):
            return np.inf
        return float(((scaled @ self.whitening) ** 2).sum())


def variance_inflation(covariance: Floats) -> Floats:
    """1 / (1 - R²) for each column regressed on the others, and NaN for a constant one."""
    variance = covariance.diagonal()
    return np.asarray(Inverse.of(covariance).diagonal() * np.where(variance > 0, variance, np.nan))
