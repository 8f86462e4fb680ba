"""Making up for rows that do not come in random order.

The core stands in a quadratic for earlier rows, which holds only near the model that they were
seen with. So an ordered stream keeps a sample of its rows, and takes them in again, as one chunk,
whenever the model has moved far. A stream is sampled from its start until it has proved shuffled,
and again from wherever it begins to drift.

`stream["review"]` holds the `sample`, the `base` state before its rows, whether that is `sound`,
and the `last` model that the sample gave.
"""

from typing import Any

import numpy as np
from scipy import special

from gdcore import _core
from gdcore._features import Features, as_features
from gdcore._moments import VARIANCE, WEIGHT, Moments
from gdcore._numbers import Floats
from gdcore._settings import Settings
from gdcore._streaming.row_sample import RowSample
from gdcore._streaming.state import Stream
from gdcore._training import Result, Task

# Of the mean prediction, in log-odds or in median residuals.
_FURTHEST_MOVE = 0.2


def sample_chunk(stream: Stream, features: Features, task: Task) -> None:
    """Keep some of a chunk's rows if they may be needed, before the core takes it in."""
    if stream.get("shuffled") and not stream.get("ordered"):
        stream.pop("review", None)
        return
    review = stream.get("review") or _begin(stream, task)
    weights = np.ones(len(task.target)) if task.weights is None else task.weights
    if task.class_weights is not None:  # "balanced" ones change as the stream goes on
        weights = weights / np.maximum(task.class_weights, 1e-300)[task.target.astype(np.int64)]
    seed = int(stream.get("calls", 0))
    sample = RowSample(*review["sample"]).adding(features, task.target, weights, seed)
    stream["review"] = review | {"sample": tuple(sample)}


def revised(
    stream: Stream, result: Result, task: Task, settings: Settings, moments: Moments, threads: int
) -> Result:
    """Return the core's result for a chunk, or a better one from the sample if that is due."""
    raw, (weight, variance) = result[0], moments.statistics[[WEIGHT, VARIANCE], -1]
    if not (stream.get("ordered") and variance and _is_due(stream, raw, weight)):
        return result
    review = stream["review"]
    X, target, weights = RowSample(*review["sample"]).arrays()
    if task.class_weights is not None:
        weights *= task.class_weights[target.astype(np.int64)]
    counts = {"ordered": True, "rows": stream["rows"] - len(X), "calls": stream["calls"] - 1}
    state = review["base"] | counts
    start = raw if "moments" in state or "prior" in state else np.empty(0)
    chunk = (as_features(X, threads).matrix, target, weights)
    (raw, *_, delta), core_state = _core.advance(chunk, settings, moments, start, state, threads)
    probe = X[:: len(X) // 200 + 1]
    last = (raw.copy(), weight, np.column_stack([probe, np.ones(len(probe))]))
    stream.update(core_state, review=review | {"last": last})
    return (raw, *result[1:5], delta)


def _begin(stream: Stream, task: Task) -> dict[str, Any]:
    if stream.get("ordered") and stream.get("past_weight"):
        # While they seemed shuffled, early rows counted for less.
        factor = Moments(*stream["moments"]).statistics[WEIGHT, -1] / stream["past_weight"]
        for name in {"past_weight", "past_gradient", "past_hessian"} & stream.keys():
            stream[name] = factor * stream[name]
    return {
        "sound": stream.pop("shuffled", False) or "moments" not in stream,
        "base": dict(stream),
        "sample": (np.zeros(1 if task.classes is None else len(task.classes)), ()),
    }


def _is_due(stream: Stream, raw: Floats, weight: float) -> bool:
    if "last" not in stream["review"]:
        return True
    last_raw, last_weight, probe = stream["review"]["last"]
    before, now = (probe @ model.reshape(-1, probe.shape[1]).T for model in (last_raw, raw))
    matters = None
    if not stream["residual_size"]:  # a class's score counts where its probability is in doubt
        matters = _doubt(before) + _doubt(now) + 1e-300
    move = np.average(abs(now - before), weights=matters)
    far = move > _FURTHEST_MOVE * (stream["residual_size"] or 1)
    return bool(far or weight > 2 * last_weight)


def _doubt(scores: Floats) -> Floats:
    chances = special.expit(scores) if scores.shape[1] == 1 else special.softmax(scores, axis=1)
    return np.asarray(chances * (1 - chances))
