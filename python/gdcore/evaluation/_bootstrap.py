"""Intervals for scores on the test rows."""

import numpy as np

from gdcore._numbers import Floats, Rows
from gdcore.evaluation._goals import Scoring
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._three_way import group_numbers

LEVEL = 0.95


def resampling_units(test: Sample, *, time_ordered: bool) -> Rows:
    """Number the sets of rows that are taken as independent: groups, stretches of time, or rows."""
    if test.groups is not None:
        return group_numbers(test.groups, test.n_rows)
    return np.arange(test.n_rows) // (round(test.n_rows ** (1 / 3)) if time_ordered else 1)


def intervals(
    scoring: Scoring, weights: Floats | None, units: Rows, seed: int
) -> dict[str, tuple[float, float]]:
    """Rubin's (1981) bootstrap: random weights in place of counts, so no round loses a class."""
    generator, n_units = np.random.default_rng(seed), units.max() + 1
    # With many rows the intervals are narrow, and their last digits are not worth the time.
    many = n_units >= 2000
    rounds = []
    for _ in range(200 if many else 500):
        drawn = generator.standard_exponential(n_units).take(units)
        rounds.append(scoring(drawn if weights is None else drawn * weights))
    ends = np.quantile(
        [list(scores.values()) for scores in rounds], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0
    )
    return dict(zip(rounds[0], map(tuple, ends.T.tolist()), strict=True))
