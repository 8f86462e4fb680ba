"""One call of partial_fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from gdcore import _core
from gdcore._config import thread_count
from gdcore._errors import RunawayError
from gdcore._features import Features, as_features, column_attributes
from gdcore._feedback import divergence
from gdcore._labels import ClassCounts, class_weights, encode
from gdcore._moments import Moments, measure, merge
from gdcore._numbers import Floats, as_finite, as_vector, as_weights
from gdcore._settings import OUTCOMES, Settings, settings_of
from gdcore._streaming.held_columns import advance_held_columns
from gdcore._streaming.state import Start, Step, Stream, warn_if_sorted
from gdcore._training import Task

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

MOST_EXACT_COLUMNS = 1024
_MOST_HISTORY = 10_000


def advance(model: LinearModel, X: Any, y: Any, sample_weight: Any, classes: Any) -> dict[str, Any]:
    """Return the model's attributes after one more chunk."""
    threads, resumes = thread_count(model.n_threads), hasattr(model, "coef_")
    features = model._known_features(X, threads) if resumes else as_features(X, threads)
    attributes = {
        name: value for name, value in vars(model).items() if name[-1] == "_"
    } or column_attributes(features)
    stream: Stream = dict(getattr(model, "_stream", {})) if resumes else {}
    n_rows, n_columns = features.shape
    y, weights = as_vector(y, "y", n_rows), as_weights(sample_weight, n_rows, whole=not resumes)
    if hasattr(model, "predict_proba"):
        task = _read_classes(model, y, weights, classes, stream)
    else:
        task = Task(as_finite(y, "y"), weights)
    settings = _settings(model, task, n_rows)
    if task.weights is not None and not task.weights.any():
        if resumes:
            return attributes
        raise ValueError("The first chunk needs a row whose class has a weight above zero.")

    start = (np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)) if resumes else None
    textbook = bool(settings.descent and settings.descent.learning_rate)
    wide = sparse.issparse(X) and n_columns > MOST_EXACT_COLUMNS and not textbook
    if textbook and "slots" in stream:
        raise ValueError(
            "This stream began at an automatic rate, and cannot change to a numeric one."
        )
    by_held_columns = "slots" in stream or (wide and "moments" not in stream)
    try:
        step = advance_held_columns if by_held_columns else _advance_all_columns
        coef, intercept, (_, outcome, _, losses, _, delta) = step(
            features, task, settings, start, stream, threads
        )
    except RunawayError as error:
        raise divergence(model.learning_rate, *error.args) from None

    history = np.append(model.history_["loss"] if resumes else [], losses)
    return (
        attributes
        | model._fitted_attributes(coef, intercept, task, settings, delta)
        | {
            "converged_": OUTCOMES[outcome] == "converged",
            "n_iter_": getattr(model, "n_iter_", 0) + 1,
            "history_": {"loss": history[-max(_MOST_HISTORY, len(losses)) :]},
            "_stream": stream,
        }
    )


def _advance_all_columns(
    features: Features, task: Task, settings: Settings, start: Start, stream: Stream, threads: int
) -> Step:
    raw = np.empty(0) if start is None else np.column_stack(start).ravel()
    earlier = Moments(*stream["moments"]) if "moments" in stream else None
    if earlier is None and start is not None:
        stream["prior"] = raw
    exact = (
        settings.loss == "mse" and not settings.descent and features.shape[1] <= MOST_EXACT_COLUMNS
    )
    exact = exact and (start is None if earlier is None else bool(earlier.products.size))
    moments = measure(features, task.target, task.weights, threads, products=exact, for_stream=True)
    if earlier is not None:
        if not exact:
            warn_if_sorted(stream, earlier, moments, features.shape[0])
        moments = merge([earlier, moments])
    chunk = (features.matrix, task.target, task.weights)
    result, state = _core.advance(chunk, settings, moments, raw, stream, threads)
    for name in ("iterate", "past_hessian"):  # the core leaves out what it has dropped
        stream.pop(name, None)
    stream.update(state, moments=tuple(moments))
    fitted = result[0].reshape(task.n_outputs, -1)
    return fitted[:, :-1].copy(), fitted[:, -1].copy(), result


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
