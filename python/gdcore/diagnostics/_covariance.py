"""Inverses of cross products, where columns may depend on each other."""

from typing import NamedTuple

import numpy as np

from gdcore import _core
from gdcore._features import Features
from gdcore._moments import VARIANCE, WEIGHT, Moments, measure
from gdcore._numbers import Floats


def covariances(moments: Moments) -> Floats:
    """Between the columns of X, with y last. A constant column has none."""
    size = moments.statistics.shape[1]
    kept = np.r_[: size - 1, size]
    upper = moments.products[np.ix_(kept, kept)] / moments.statistics[WEIGHT, -1]
    varies = moments.statistics[VARIANCE] > 0
    return np.asarray((upper + np.triu(upper, 1).T) * np.outer(varies, varies))


class GramInverse(NamedTuple):
    """Of the mean products of [X, 1], on the columns that a fit takes to be independent."""

    moments: Moments
    basis: Floats  # its rows combine the centered columns into orthonormal ones
    diagonal: Floats  # infinite for a coefficient that depends on redundant columns

    @classmethod
    def of(
        cls,
        features: Features,
        weights: Floats | None,
        threads: int,
        *,
        moments: Moments | None = None,
        intercept: bool = True,
    ) -> "GramInverse":
        """`moments`, if they are at hand, have the products under these weights."""
        zeros = np.zeros(features.shape[0])
        moments = moments or measure(features, zeros, weights, threads, products=True)
        arrays = (features.matrix, zeros, weights)
        basis, diagonal = _core.invert_gram(arrays, moments, intercept, threads)
        return cls(moments, basis.reshape(-1, len(diagonal)), diagonal)
