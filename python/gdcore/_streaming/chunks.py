"""One call of partial_fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gdcore._config import thread_count
from gdcore._errors import RunawayError
from gdcore._features import as_features, column_attributes
from gdcore._feedback import divergence
from gdcore._labels import ClassCounts, class_weights, encode
from gdcore._numbers import Floats, as_finite, as_vector, as_weights
from gdcore._settings import OUTCOMES, Settings, settings_of
from gdcore._streaming import exact
from gdcore._streaming.all_columns import advance_all_columns
from gdcore._streaming.held_columns import advance_held_columns
from gdcore._streaming.state import Step, Stream
from gdcore._training import Task

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

_MOST_HISTORY = 10_000
_SOLUTION = ("coef_", "intercept_", "converged_", "history_")


class Solved:
    """An attribute that `partial_fit` may leave to be worked out when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: LinearModel | None, owner: type) -> Any:
        if model is not None:
            settle(model)
            if self._name in vars(model):
                return vars(model)[self._name]
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


def settle(model: LinearModel) -> None:
    """Solve for the rows so far, if that has been put off."""
    before = vars(model)  # another thread may be doing the same
    if "unsolved" in before.get("_stream", ()):
        stream = dict(before["_stream"])
        settings, history = stream["unsolved"], stream.pop("history")
        step = exact.solve(stream, thread_count(model.n_threads))
        solution = _solution(model, step, Task(np.empty(0), None), settings, history)
        model.__dict__ = solution | before | {"_stream": stream}


def advance(model: LinearModel, X: Any, y: Any, sample_weight: Any, classes: Any) -> dict[str, Any]:
    """Return the model's attributes after one more chunk."""
    threads, resumes = thread_count(model.n_threads), "n_features_in_" in vars(model)
    features = model._known_features(X, threads) if resumes else as_features(X, threads)
    attributes = {
        name: value for name, value in vars(model).items() if name[-1] == "_"
    } or column_attributes(features)
    stream: Stream = dict(getattr(model, "_stream", {"prior_weight": 0})) if resumes else {}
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

    history = attributes["history_"]["loss"] if "history_" in attributes else np.empty(0)
    attributes |= {"n_iter_": attributes.get("n_iter_", 0) + 1, "_stream": stream}
    if exact.is_exact(settings, n_columns, stream):
        step = exact.add_exactly(features, task, settings, stream, threads)
        if step is None:
            stream.setdefault("history", history)
            return {name: value for name, value in attributes.items() if name not in _SOLUTION}
        return attributes | _solution(model, step, task, settings, history)
    if "unsolved" in stream:  # the parameters have changed
        settle(model)
        return advance(model, X, y, sample_weight, classes)

    start = (np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)) if resumes else None
    textbook = bool(settings.descent and settings.descent.learning_rate)
    wide = features.is_sparse and n_columns > exact.MOST_COLUMNS and not textbook
    if textbook and "slots" in stream:
        raise ValueError(
            "This stream began at an automatic rate, and cannot change to a numeric one."
        )
    by_held_columns = "slots" in stream or (wide and "moments" not in stream)
    try:
        way = advance_held_columns if by_held_columns else advance_all_columns
        step = way(features, task, settings, start, stream, threads)
    except RunawayError as error:
        raise divergence(model.learning_rate, *error.args) from None
    return attributes | _solution(model, step, task, settings, history)


def _solution(
    model: LinearModel, step: Step, task: Task, settings: Settings, history: Floats
) -> dict[str, Any]:
    coef, intercept, (_, outcome, _, losses, _, delta) = step
    return model._fitted_attributes(coef, intercept, task, settings, delta) | {
        "converged_": OUTCOMES[outcome] == "converged",
        "history_": {"loss": np.append(history, losses)[-max(_MOST_HISTORY, len(losses)) :]},
    }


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
    if ruled_out := [k for k in stream.get("unweighted", ()) if counts.weights[k]]:
        raise ValueError(
            f"fit gave no weight to the classes {known[ruled_out].tolist()}, so its model rules "
            "them out. Fit again on all rows, or use partial_fit from the first chunk."
        )
    if "class_counts" in stream:
        counts = ClassCounts.merged([counts, ClassCounts(known, *stream["class_counts"])])
    stream["class_counts"] = tuple(counts[1:])
    by_class = np.ones(len(known))
    if weighted := model.class_weight is not None:
        by_class = class_weights(model.class_weight, known, counts.weights)
        weights = by_class.take(positions) * (1 if weights is None else weights)
    size = counts.effective_size(by_class * counts.weights) + stream.get("prior_weight", 0)
    return Task(
        positions.astype(np.float64), weights, known, by_class if weighted else None, max(size, 1)
    )
