"""A stream of wide sparse rows, which keeps a record for each column that it has met.

The core's `held_columns.hpp` describes `slots` and `records`. They are large, so they are changed
in place, once nothing can fail any more.
"""

import numpy as np

from gdcore import _core
from gdcore._features import Features
from gdcore._moments import ZERO_SHARE
from gdcore._settings import Settings
from gdcore._streaming.order import follow_order, warn_of_order
from gdcore._streaming.state import Start, Step, Stream
from gdcore._training import Task

_STATISTICS = ZERO_SHARE + 1


def advance_held_columns(
    features: Features, task: Task, settings: Settings, start: Start, stream: Stream, threads: int
) -> Step:
    """Update `stream`, and return the coefficients, the intercepts and the core's result."""
    n_columns, outputs = features.shape[1], task.n_outputs
    if "slots" not in stream:
        blank = np.zeros((1, _STATISTICS + outputs))
        stream.update(slots=np.zeros(n_columns + 1, np.int32), records=blank, used=1)
    slots, records = stream["slots"], stream["records"]
    known = (slots, records, *(start or (np.empty(0), np.empty(0))))
    chunk = (features.matrix, task.target, task.weights)
    result, state, columns, changed, own = features.call(
        _core.advance_held_columns, chunk, settings, known, stream, threads
    )
    changed = changed.reshape(len(columns), -1)
    of_y = (part[:_STATISTICS, None] for part in (records[slots[-1]], own, changed[-1]))
    if slots[-1] and follow_order(stream, task.weights, *of_y):
        warn_of_order(stream)

    fitted = result[0].reshape(outputs, -1)
    coef = np.zeros((outputs, n_columns)) if start is None else start[0].copy()
    for row, values in zip(coef, fitted, strict=True):
        row[columns[:-1]] = values[:-1]
    places = slots.take(columns)
    new = np.flatnonzero(places == 0)
    used = stream["used"] + len(new)
    places[new] = np.arange(stream["used"], used)
    if used > len(records) or not records.flags.writeable:
        slots, records = slots.copy(), np.pad(records, ((0, used // 4 + len(new)), (0, 0)))
    whole_record = f"V{records[0].nbytes}"  # several times faster than row by row
    records.view(whole_record).put(places, changed.view(whole_record))
    slots[columns[new]] = places[new]
    stream.update(state, slots=slots, records=records, used=used)
    return coef, fitted[:, -1].copy(), result
