"""Statistics of the columns, which merge across blocks of rows."""

from collections.abc import Sequence
from typing import NamedTuple

from gdcore import _core
from gdcore._features import Features
from gdcore._numbers import Floats

# The rows of `Moments.statistics`.
WEIGHT, MEAN, VARIANCE, LOW, HIGH, ZERO_SHARE, EPSILON = range(7)


class Moments(NamedTuple):
    """What one pass finds out about some rows."""

    statistics: Floats  # a column for each of X, and then one for y
    products: Floats  # the upper triangle for [X, 1, y] around the means; may be empty
    exact_products: Floats  # around zero, each as the sum of two floats; only in a stream


def measure(
    features: Features,
    target: Floats,
    weights: Floats | None,
    threads: int,
    *,
    products: bool = False,
    for_stream: bool = False,
) -> Moments:
    """Read X once, or twice for the products of a sparse X."""
    arrays = (features.matrix, target, weights)
    return Moments(*features.call(_core.moments, arrays, products, for_stream, threads))


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' rows together."""
    return parts[0] if len(parts) == 1 else Moments(*_core.merge_moments(parts))
