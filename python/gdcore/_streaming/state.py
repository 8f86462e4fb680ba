"""What a stream keeps between calls."""

import math
import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from gdcore._moments import MEAN, VARIANCE, WEIGHT, Moments
from gdcore._numbers import Floats
from gdcore._training import Result

# Only numbers and arrays, so that it saves as it is. Most of the keys are the core's.
Stream = dict[str, Any]
# The coefficients and intercepts so far, with a row for each output.
Start = tuple[Floats, Floats] | None
Step = tuple[Floats, Floats, Result]


def warn_if_sorted(stream: Stream, earlier: Moments, chunk: Moments, n_rows: int) -> None:
    """Warn once if a chunk's mean y is further from that of the others than chance allows."""
    before, now = earlier.statistics[:, -1], chunk.statistics[:, -1]
    rows = min(n_rows, before[WEIGHT] * n_rows / now[WEIGHT])
    if rows < 30 or stream.get("warned"):
        return
    spread = math.sqrt(max(before[VARIANCE], now[VARIANCE]))
    if abs(now[MEAN] - before[MEAN]) > spread * (0.5 + 8 / math.sqrt(rows)):
        stream["warned"] = True
        warnings.warn(
            "This chunk's y is far from that of the earlier ones, as if the rows were sorted by y, "
            "so the model will lean toward the last chunks. Shuffle the rows, or pass them all to "
            "fit as a memmap or through Dask. Only MSE under solver='auto' streams in any order.",
            ConvergenceWarning,
            stacklevel=6,
        )
