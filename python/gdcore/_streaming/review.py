"""Making up for rows that do not come in random order.

The core stands in a quadratic for earlier rows, which holds only near the model that they were
seen with. So an ordered stream keeps a sample of its rows, and takes them in again, as one chunk,
whenever the model has moved far or its loss has grown. A stream is sampled from its start until it
has proved shuffled, and again from wherever it begins to drift.

`stream["review"]` holds the `sample`, the `base` state before its rows, whether that is `sound`,
the `credit` of loss that may still be added, and a `probe`: a few rows, each with its scores at the
time that it went into the quadratic.
"""

from typing import Any

import numpy as np
from scipy import special

from gdcore import _core
from gdcore._features import Features, as_features
from gdcore._moments import WEIGHT, Moments
from gdcore._numbers import Floats, Rows
from gdcore._settings import Settings
from gdcore._streaming.blocks import dense_rows
from gdcore._streaming.row_sample import RowSample
from gdcore._streaming.state import Stream
from gdcore._training import Result, Task

# Of the mean prediction, in log-odds or in median residuals.
_FURTHEST_MOVE = 0.2
# Of the total loss. A quadratic that is too stiff keeps the model from moving, but not the loss.
_GROWTH = 0.5
_PROBE_ROWS = 200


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
    """Return a better model from the sample in place of the core's for the last chunk."""
    review = stream["review"]
    X, target, weights = RowSample(*review["sample"]).arrays()
    if task.class_weights is not None:
        weights *= task.class_weights[target.astype(np.int64)]
    counts = {"ordered": True, "rows": stream["rows"] - len(X), "calls": stream["calls"] - 1}
    state = review["base"] | counts
    start = result[0] if "moments" in state or "prior" in state else np.empty(0)
    features = as_features(X, threads)
    (raw, _, _, losses, _, delta), changes = _core.advance(
        (features.matrix, target, weights), settings, moments, start, state, threads
    )
    stream.update(changes)
    mean_loss = losses[0] if stream["residual_size"] else stream["mean_loss"]
    stream["review"] = review | {
        "credit": _GROWTH * mean_loss * moments.statistics[WEIGHT, -1],
        "class_weights": task.class_weights,
        "probe": _probe(features, np.arange(0, len(X), len(X) // _PROBE_ROWS + 1), raw),
    }
    return (raw, *result[1:5], delta)


def is_due(stream: Stream, features: Features, task: Task, result: Result) -> bool:
    """Note the core's result for a chunk. Return whether the quadratic may no longer hold."""
    review = stream["review"] = dict(stream["review"])
    if "probe" not in review:
        return True
    then, now = review["class_weights"], task.class_weights
    if then is not None and now is not None and not np.allclose(now, then, rtol=0.15):
        return True
    (n_rows, n_columns), raw, seen = features.shape, result[0], int(stream["rows"])
    review["credit"] -= result[3][0] * (n_rows if task.weights is None else task.weights.sum())
    step = seen // _PROBE_ROWS + 1
    if len(rows := np.arange((n_rows - seen) % step, n_rows, step)):
        review["probe"] = np.vstack([review["probe"], _probe(features, rows, raw)])

    before = review["probe"][:, n_columns:]
    after = _scores(review["probe"][:, :n_columns], raw)
    # A class's score matters where its probability is in doubt.
    matters = None if task.classes is None else _doubt(before) + _doubt(after) + 1e-300
    move = np.average(abs(after - before), weights=matters)
    return bool(review["credit"] < 0 or move > _FURTHEST_MOVE * (stream["residual_size"] or 1))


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


def _probe(features: Features, rows: Rows, raw: Floats) -> Floats:
    X = dense_rows(features, rows)
    return np.hstack([X, _scores(X, raw)])


def _scores(X: Floats, raw: Floats) -> Floats:
    model = raw.reshape(-1, X.shape[1] + 1)
    return X @ model[:, :-1].T + model[:, -1]


def _doubt(scores: Floats) -> Floats:
    chances = special.expit(scores) if scores.shape[1] == 1 else special.softmax(scores, axis=1)
    return np.asarray(chances * (1 - chances))
