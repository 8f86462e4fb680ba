"""A stream of least squares, whose cross products give exactly the fit of all its rows.

With many columns, adding to the products costs O(p²) even for one row, and solving O(p³). So small
chunks wait until they make a large one, and the solve waits until the model is read.
"""

import numpy as np

from gdcore import _core
from gdcore._features import Features, as_features
from gdcore._moments import Moments, measure, merge
from gdcore._numbers import Floats
from gdcore._settings import Settings
from gdcore._streaming.blocks import appended
from gdcore._streaming.state import Step, Stream, step_of
from gdcore._training import Task

MOST_COLUMNS = 1024
_MOST_COLUMNS_AT_ONCE = 128


def is_exact(settings: Settings, n_columns: int, stream: Stream) -> bool:
    """Whether the settings allow for it, and the products have all earlier rows."""
    if settings.loss != "mse" or settings.descent or n_columns > MOST_COLUMNS:
        return False
    if "moments" in stream:
        return bool(Moments(*stream["moments"]).products.size)
    return not stream or "waiting" in stream


def add_exactly(
    features: Features, task: Task, settings: Settings, stream: Stream, threads: int
) -> Step | None:
    """Update `stream`. Return the solution, or leave it to `solve`."""
    n_rows, n_columns = features.shape
    stream["calls"] = stream.get("calls", 0) + 1
    stream["rows"] = stream.get("rows", 0) + n_rows
    stream["unsolved"] = settings
    if n_columns <= _MOST_COLUMNS_AT_ONCE or n_rows >= 2 * n_columns:
        _add_products(features, task.target, task.weights, stream, threads)
        return solve(stream, threads) if n_columns <= _MOST_COLUMNS_AT_ONCE else None
    measure(features, task.target, task.weights, threads)  # a bad value is this call's error
    notes = np.column_stack(
        [task.target, np.ones(n_rows) if task.weights is None else task.weights]
    )
    stream["waiting"] = appended(stream.get("waiting", ()), features, np.arange(n_rows), notes)
    if sum(map(len, stream["waiting"])) >= 4 * n_columns:
        _add_waiting(stream, threads)
    return None


def solve(stream: Stream, threads: int) -> Step:
    """Return the fit of all rows so far."""
    _add_waiting(stream, threads)
    moments = Moments(*stream["moments"])
    n_columns = moments.statistics.shape[1] - 1
    unread = (as_features(np.zeros((1, n_columns)), threads).matrix, np.zeros(1), None)
    result, _ = _core.advance(unread, stream.pop("unsolved"), moments, np.empty(0), {}, threads)
    return step_of(result, 1)


def _add_waiting(stream: Stream, threads: int) -> None:
    if "waiting" in stream:
        rows = np.vstack(stream.pop("waiting"))
        target, weights = rows[:, -2:].T.copy()
        weighted = (weights != 1).any()
        features = as_features(rows[:, :-2], threads)
        _add_products(features, target, weights if weighted else None, stream, threads)


def _add_products(
    features: Features, target: Floats, weights: Floats | None, stream: Stream, threads: int
) -> None:
    moments = measure(features, target, weights, threads, products=True, for_stream=True)
    if "moments" in stream:
        moments = merge([Moments(*stream["moments"]), moments])
    stream["moments"] = tuple(moments)
