"""A stream that keeps the moments of all its columns, and learns from each chunk as it comes."""

import numpy as np

from gdcore import _core
from gdcore._features import Features
from gdcore._moments import VARIANCE, Moments, measure, merge
from gdcore._settings import Settings
from gdcore._streaming.order import follow_order, judge_young_stream, warn_of_order
from gdcore._streaming.review import is_due, revised, sample_chunk
from gdcore._streaming.state import Start, Step, Stream, step_of
from gdcore._training import Task


def advance_all_columns(
    features: Features, task: Task, settings: Settings, start: Start, stream: Stream, threads: int
) -> Step:
    """Update `stream`, and return the coefficients, the intercepts and the core's result."""
    raw = np.empty(0) if start is None else np.column_stack(start).ravel()
    moments, y_drifts = measure(features, task.target, task.weights, threads), False
    if "moments" in stream:
        earlier, own = Moments(*stream["moments"]), moments
        moments = merge([earlier, own])
        y_drifts = follow_order(
            stream, task.weights, earlier.statistics, own.statistics, moments.statistics
        )
        judge_young_stream(stream, features.shape[0], earlier.statistics, own.statistics)
    elif start is not None:
        stream["prior"] = raw

    size = task.n_outputs * (features.shape[1] + 1)
    by_newton = not settings.descent and size <= _core.most_newton_coordinates
    reviews = by_newton and settings.loss != "mse"  # whose quadratic holds everywhere
    if reviews:
        sample_chunk(stream, features, task)
    else:
        stream.pop("review", None)
    if y_drifts and not (stream["review"]["sound"] if reviews else by_newton):
        warn_of_order(stream)

    chunk = (features.matrix, task.target, task.weights)
    result, state = _core.advance(chunk, settings, moments, raw, stream, threads)
    stream.update(state, moments=tuple(moments))
    has_optimum = moments.statistics[VARIANCE, -1] > 0  # a single class has none
    if reviews and stream["ordered"] and has_optimum and is_due(stream, features, task, result):
        result = revised(stream, result, task, settings, moments, threads)
    return step_of(result, task.n_outputs)
