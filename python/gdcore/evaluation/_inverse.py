"""A pseudo-inverse for the findings, to which nearly dependent columns are as good as dependent."""

from typing import NamedTuple

import numpy as np

from gdcore._numbers import Floats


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

    def solve(self, vector: Floats) -> Floats:
        """The least-squares solution of least scaled norm."""
        return self.whitening @ (vector / self.scales @ self.whitening) / self.scales


def variance_inflation(covariance: Floats) -> Floats:
    """1 / (1 - R²) for each column regressed on the others, and NaN for a constant one."""
    variance = covariance.diagonal()
    return np.asarray(Inverse.of(covariance).diagonal() * np.where(variance > 0, variance, np.nan))
