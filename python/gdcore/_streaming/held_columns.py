"""A stream of wide sparse rows, such as hashed text. A call works on only the chunk's columns.

Each column that has been met has a record: its statistics as of the last chunk that held it, and
then its iterate for each output. `slots` gives a column's record, and record 0 is blank. Both
arrays are changed in place, once nothing can fail any more.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gdcore import _core
from gdcore._features import Features, as_features
from gdcore._moments import WEIGHT, ZERO_SHARE, measure, merge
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
        # The last slot is for y and the intercepts.
        stream.update(
            slots=np.zeros(n_columns + 1, np.int32),
            records=np.zeros((1, _STATISTICS + outputs)),
            used=1,
        )
    held, columns = _held_columns(features, threads)
    slots = stream["slots"].take(np.append(columns, n_columns))
    records, new = stream["records"].take(slots, axis=0).T, np.flatnonzero(slots == 0)

    moments = measure(held, task.target, task.weights, threads)
    earlier = moments._replace(statistics=records[:_STATISTICS])
    zeros = moments._replace(statistics=np.zeros(earlier.statistics.shape))
    zeros.statistics[WEIGHT], zeros.statistics[ZERO_SHARE] = (
        records[WEIGHT, -1] - records[WEIGHT],
        1,
    )
    given = stream | {
        "absences": 1 + zeros.statistics[WEIGHT, :-1] / moments.statistics[WEIGHT, -1]
    }
    raw = np.empty((0, 0))
    if start is not None:
        raw = np.column_stack([start[0].take(columns, axis=1), start[1]])
        records[_STATISTICS:, new] = raw[:, new]
        given["iterate"] = records[_STATISTICS:].ravel()
    own, moments = moments, merge([earlier, zeros, moments])
    of_y = (part.statistics[:, -1:] for part in (earlier, own, moments))
    if stream.get("calls") and follow_order(stream, task.weights, *of_y):
        warn_of_order(stream)
    chunk = (held.matrix, task.target, task.weights)
    result, state = _core.advance(chunk, settings, moments, raw.ravel(), given, threads)

    fitted = result[0].reshape(outputs, -1)
    coef = np.zeros((outputs, n_columns)) if start is None else start[0].copy()
    coef[:, columns] = fitted[:, :-1]
    records[:_STATISTICS], records[_STATISTICS:] = (
        moments.statistics,
        state.pop("iterate").reshape(outputs, -1),
    )
    used = stream["used"] + len(new)
    if used > len(stream["records"]) or not stream["records"].flags.writeable:
        stream["records"] = np.pad(stream["records"], ((0, used // 4 + len(new)), (0, 0)))
        stream["slots"] = stream["slots"].copy()
    slots[new] = np.arange(stream["used"], used)
    stream["records"][slots] = records.T
    stream["slots"][np.append(columns, n_columns)[new]] = slots[new]
    stream.update(state, used=used)
    return coef, fitted[:, -1].copy(), result


def _held_columns(features: Features, threads: int) -> tuple[Features, NDArray[np.int64]]:
    X = sparse.csr_array(features.take_rows(np.arange(features.shape[0])))
    ordered = np.sort(X.indices) if X.nnz else np.zeros(1, np.int64)
    columns = ordered[np.r_[True, ordered[1:] != ordered[:-1]]].astype(np.int64)
    positions = np.empty(X.shape[1], X.indices.dtype)
    positions[columns] = np.arange(len(columns))
    narrow = sparse.csr_array(
        (X.data, positions.take(X.indices), X.indptr), (X.shape[0], len(columns))
    )
    if not np.isfinite(X.data).all():  # now, while the columns have the user's numbers
        features.call(_core.require_finite, features.matrix, threads)
    return as_features(narrow, threads), columns
