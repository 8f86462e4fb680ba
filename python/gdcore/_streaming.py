"""partial_fit. Between calls, `model._stream` holds numbers and arrays, so it saves as it is."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gdcore import _core
from gdcore._config import thread_count
from gdcore._errors import RunawayError
from gdcore._features import Features, as_features, column_attributes
from gdcore._feedback import divergence
from gdcore._labels import ClassCounts, class_weights, encode
from gdcore._moments import MEAN, VARIANCE, WEIGHT, ZERO_SHARE, Moments, measure, merge
from gdcore._numbers import Floats, as_finite, as_vector, as_weights
from gdcore._settings import OUTCOMES, Settings, settings_of
from gdcore._training import Task

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

Stream = dict[str, Any]

MOST_EXACT_COLUMNS = 1024
_MOST_HISTORY = 10_000
# The parts of a stream that have a coefficient for each column in use, and then an intercept.
_MODELS = ("prior", "iterate", "last_move")


def advance(model: LinearModel, X: Any, y: Any, sample_weight: Any, classes: Any) -> dict[str, Any]:
    """Return the model's attributes after one more chunk."""
    threads, resumes = thread_count(model.n_threads), hasattr(model, "coef_")
    features = model._known_features(X, threads) if resumes else as_features(X, threads)
    columns = column_attributes(features._replace(labels=model._labels) if resumes else features)
    stream: Stream = dict(model._stream) if resumes else {}
    n_rows, n_columns = features.shape
    y, weights = as_vector(y, "y", n_rows), as_weights(sample_weight, n_rows, whole=not resumes)
    if hasattr(model, "predict_proba"):
        task = _read_classes(model, y, weights, classes, stream)
    else:
        task = Task(as_finite(y, "y"), weights)
    settings = _settings(model, task, n_rows)
    if task.weights is not None and not task.weights.any():
        if resumes:
            return {name: value for name, value in vars(model).items() if name[-1] == "_"}
        raise ValueError("The first chunk needs a row whose class has a weight above zero.")

    start = (
        np.c_[np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)]
        if resumes
        else np.zeros((0, n_columns + 1))
    )
    first = "moments" not in stream
    if "columns" in stream or (first and sparse.issparse(X) and n_columns > 4 * MOST_EXACT_COLUMNS):
        features = _on_used_columns(X, features, start, stream, threads)
        start = start[:, np.append(stream["columns"], n_columns)]
    if first and resumes:
        stream["prior"] = start.ravel()

    exact = settings.loss == "mse" and not settings.descent and n_columns <= MOST_EXACT_COLUMNS
    exact = exact and (not resumes if first else bool(stream["moments"][1].size))
    moments = measure(features, task.target, task.weights, threads, products=exact, for_stream=True)
    if not first:
        earlier = Moments(*stream["moments"])
        if not exact and not stream.get("warned") and _is_shifted(earlier, moments, n_rows):
            stream["warned"] = True
            warnings.warn(_SORTED, ConvergenceWarning, stacklevel=4)
        moments = merge([earlier, moments])
    try:
        chunk = (features.matrix, task.target, task.weights)
        (raw, outcome, _, losses, _, delta), state = _core.advance(
            chunk, settings, moments, start, stream, threads
        )
    except RunawayError as error:
        raise divergence(model.learning_rate, *error.args) from None

    raw = raw.reshape(task.n_outputs, -1)
    if "columns" in stream:
        used, raw = raw, np.zeros((task.n_outputs, n_columns + 1))
        raw[:, np.append(stream["columns"], n_columns)] = used
    history = np.append(model.history_["loss"] if resumes else [], losses)[
        -max(_MOST_HISTORY, len(losses)) :
    ]
    return (
        model._fitted_attributes(raw, task, settings, delta)
        | columns
        | {
            "converged_": OUTCOMES[outcome] == "converged",
            "n_iter_": getattr(model, "n_iter_", 0) + 1,
            "history_": {"loss": history},
            "_stream": stream | state | {"moments": tuple(moments)},
        }
    )


_SORTED = (
    "This chunk's y is far from that of the earlier ones, as if the rows were sorted by y, so the "
    "model will lean toward the last chunks. Shuffle the rows, or pass them all to fit as a memmap "
    "or through Dask. Only MSE under solver='auto' streams in any order."
)


def _is_shifted(earlier: Moments, chunk: Moments, n_rows: int) -> bool:
    before, now = earlier.statistics[:, -1], chunk.statistics[:, -1]
    rows = min(n_rows, before[WEIGHT] * n_rows / now[WEIGHT])
    spread = math.sqrt(max(before[VARIANCE], now[VARIANCE]))
    return bool(rows >= 30 and abs(now[MEAN] - before[MEAN]) > spread * (0.5 + 8 / math.sqrt(rows)))


def _settings(model: LinearModel, task: Task, n_rows: int) -> Settings:
    settings = settings_of(model, model._objective(task), n_rows)
    descent = settings.descent
    if descent and descent.patience:
        raise ValueError(
            "partial_fit takes no early_stopping. Score the model between calls instead."
        )
    if descent and descent.momentum and not descent.learning_rate:
        raise ValueError("In partial_fit, momentum needs a numeric learning_rate.")
    return settings


def _read_classes(model: Any, y: Any, weights: Floats | None, classes: Any, stream: Stream) -> Task:
    labels = encode(y)
    given = (
        None
        if classes is None
        else encode(
            as_vector(list(classes) if isinstance(classes, set) else classes, "classes", None),
            "classes",
        ).classes
    )
    known = getattr(model, "classes_", labels.classes if given is None else given)
    if given is not None and given.tolist() != known.tolist():
        raise ValueError(f"classes={given.tolist()} is not the same as before: {known.tolist()}.")
    positions = labels.among(known.tolist())
    if len(known) < 2 or positions.max() == len(known):
        raise ValueError(
            f"The classes are {known.tolist()}, and this chunk has {labels.classes.tolist()}. Pass "
            "all of them, at least 2 classes, as classes= in the first call to partial_fit."
        )
    counts = ClassCounts.of(labels._replace(classes=known, positions=positions), weights)
    if "class_counts" in stream:
        counts = ClassCounts.merged([counts, ClassCounts(known, *stream["class_counts"])])
    stream["class_counts"] = tuple(counts[1:])
    by_class = np.ones(len(known))
    if model.class_weight is not None:
        by_class = class_weights(model.class_weight, known, counts.weights)
        weights = by_class.take(positions) * (1 if weights is None else weights)
    size = counts.effective_size(by_class * counts.weights) + stream.get("prior_weight", 0)
    return Task(positions.astype(np.float64), weights, known, None, max(size, 1))


def _on_used_columns(
    X: Any, features: Features, start: Floats, stream: Stream, threads: int
) -> Features:
    """Hashed features leave most columns empty, so the stream keeps only those that it has met."""
    X = (
        X.tocsr()
        if sparse.issparse(X)
        else sparse.csr_array(features.take_rows(np.arange(features.shape[0])))
    )
    if "columns" not in stream:
        # Enough to begin with that the method need not change as more come in.
        stream["columns"] = np.union1d(
            np.arange(MOST_EXACT_COLUMNS), np.flatnonzero(start[:, :-1].any(axis=0))
        )
    if not np.isfinite(X.data).all():  # now, while the columns have the user's numbers
        features.call(_core.require_finite, features.matrix, threads)
    known = len(stream["columns"])
    slots = np.zeros(X.shape[1], np.int32)  # counted from 1
    slots[stream["columns"]] = np.arange(1, known + 1)
    new = np.unique(X.indices[slots.take(X.indices) == 0])
    slots[new] = np.arange(known + 1, known + len(new) + 1)
    stream["columns"] = columns = np.append(stream["columns"], new)

    def widened(values: Floats, filling: Any) -> Floats:
        return np.hstack(
            [values[:, :-1], np.broadcast_to(filling, (len(values), len(new))), values[:, -1:]]
        )

    for name in stream.keys() & _MODELS:
        stream[name] = widened(stream[name].reshape(-1, known + 1), 0).ravel()
    if "moments" in stream:
        statistics, *products = stream["moments"]
        zeros = np.zeros((len(statistics), 1))
        zeros[[WEIGHT, ZERO_SHARE], 0] = statistics[WEIGHT, -1], 1
        stream["moments"] = (widened(statistics, zeros), *products)
    used = sparse.csr_array(
        (X.data, slots.take(X.indices) - 1, X.indptr), (X.shape[0], len(columns))
    )
    return as_features(used, threads)
