"""Whether the rows of a stream come in random order."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gdcore._moments import HIGH, LOW, MEAN, VARIANCE, WEIGHT
from gdcore._numbers import Floats
from gdcore._streaming.state import Stream

_STANDARD_ERRORS = 6
_TRIAL_ROWS = 1000
_TRIAL_ROWS_OF_A_CLASS = 60


def follow_order(
    stream: Stream, weights: Floats | None, earlier: Floats, chunk: Floats, both: Floats
) -> bool:
    """Mark the stream as ordered if a column drifts beyond chance. Return whether y drifts far.

    The arrays are statistics of columns, with y last. The test sums each row's distance from the
    mean before it, which in random order is a random walk, so chunks may have any size.
    """
    weight, total, spread = chunk[WEIGHT, -1], both[WEIGHT, -1], np.sqrt(both[VARIANCE])
    squares = weight if weights is None else float(weights @ weights)
    share, shift = earlier[WEIGHT, -1] / total, chunk[MEAN] - earlier[MEAN]
    walk, noise, all_squares = stream.get("drift", (0, 0, 0))
    walk = walk + share * weight * shift
    noise = np.hypot(noise, (share * squares) ** 0.5 * spread)
    all_squares += squares
    stream["drift"] = (walk, noise, all_squares)
    # The second bound allows for a rare value that has only just come.
    drifted = abs(walk) > _STANDARD_ERRORS * np.maximum(noise, all_squares**0.5 * spread)
    far = drifted[-1] and max(abs(shift[-1]), 2 * abs(walk[-1]) / total) > spread[-1] / 2
    # A heavy tail hides drift from the means.
    enough = min(weight, total - weight) > 20 * squares / weight
    far = far or (enough and _lies_beyond(earlier, chunk))
    if far or drifted.any():
        stream["ordered"] = True
    return bool(far)


def judge_young_stream(stream: Stream, n_rows: int, earlier: Floats, chunk: Floats) -> None:
    """Mark a stream that has not drifted as shuffled, once its y has shown enough."""
    if stream.get("ordered") or stream.get("shuffled") or stream["rows"] + n_rows < _TRIAL_ROWS:
        return
    low, high = earlier[LOW, -1], earlier[HIGH, -1]
    if "class_counts" in stream:
        if not 0 < (fewest := stream["class_counts"][0].min()) < _TRIAL_ROWS_OF_A_CLASS:
            stream["shuffled" if fewest else "ordered"] = True
    elif _lies_beyond(earlier, chunk):
        stream["ordered"] = True
    elif low < high and chunk[LOW, -1] < high and chunk[HIGH, -1] > low:
        stream["shuffled"] = True


def _lies_beyond(earlier: Floats, chunk: Floats) -> bool:
    """Whether a chunk's y carries on from the highest or the lowest so far."""
    low, high, least, most = earlier[LOW, -1], earlier[HIGH, -1], chunk[LOW, -1], chunk[HIGH, -1]
    rises, falls = least > low and most > high, least < low and most < high
    return bool((rises and least >= high) or (falls and most <= low))


def warn_of_order(stream: Stream) -> None:
    """Say once that the model cannot make up for the order."""
    if not stream.get("warned"):
        stream["warned"] = True
        warnings.warn(
            "y drifts from chunk to chunk, as if the rows were sorted by y, and this model will "
            "lean toward the last chunks. Shuffle the rows, or pass them all to fit as a memmap or "
            "through Dask. Any order works only under solver='auto' with up to 320 coefficients "
            "(1,024 columns for MSE), and with pickle rather than save between chunks.",
            ConvergenceWarning,
            stacklevel=6,
        )
