"""What the steps of a user's pipeline ask of the rows and columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gdcore.model_selection._sample import Sample

Wants = Literal["raw", "encoded", "raw if it can"]

_LIBRARIES = {"sklearn", "imblearn", "gdcore"}


def columns_wanted(model: Any, X: Any) -> Wants:
    """The libraries' steps say what they read. Of the user's own code, only a trial can tell."""
    first = model
    while isinstance(first, Pipeline):
        first = next(step for _, step in first.steps if hasattr(step, "fit"))
    steps = _steps(model)
    if sparse.issparse(X) or (first in steps and _reads_raw(first)):
        return "raw"
    undecided = (
        _reads_raw(step) or _runs_own_code(step) or hasattr(step, "missing_values")  # an imputer
        for step in steps
    )
    return "raw if it can" if any(undecided) else "encoded"


def is_table(X: Any) -> bool:
    """Whether X has rows and columns, unlike a list or Series of texts or of dicts."""
    return len(X.shape) == 2 if hasattr(X, "shape") else np.ndim(X[:1]) == 2


def _steps(model: Any) -> list[Any]:
    """The transformers and samplers at any depth."""
    return [
        value
        for value in model.get_params().values()
        if (hasattr(value, "transform") or hasattr(value, "fit_resample"))
        and not isinstance(value, Pipeline | type)
    ]


def _reads_raw(step: Any) -> bool:
    """It picks columns, or takes levels or texts. SMOTENC and SMOTEN bring their own encoder."""
    if isinstance(step, ColumnTransformer) or hasattr(step, "categorical_encoder"):
        return True
    if _runs_own_code(step) or hasattr(step, "missing_values"):
        return False
    tags = get_tags(step).input_tags
    return bool(tags.categorical or tags.dict or not tags.two_d_array)


def _runs_own_code(step: Any) -> bool:
    return hasattr(step, "func") or type(step).__module__.split(".")[0] not in _LIBRARIES


@contextmanager
def explaining_samplers(model: Any, train: Sample) -> Iterator[None]:
    """Resampling fails deep inside a pipeline, with no word of the tiny class or of the weights."""
    try:
        yield
    except ValueError as error:
        samplers = [step for step in _steps(model) if hasattr(step, "fit_resample")]
        if not samplers:
            raise
        names = " or ".join(type(step).__name__ for step in samplers)
        if train.weights is not None and "sample_weight" in str(error):
            raise ValueError(
                f"sample_weight cannot follow the rows that {names} adds or drops. Use "
                "class_weight='balanced' in its place, or leave out the weights."
            ) from error
        if "n_neighbors <= n_samples" not in str(error):
            raise
        counts = np.bincount(train.labels.positions)
        raise ValueError(
            f"The class {train.labels.classes.tolist()[counts.argmin()]!r} has only "
            f"{counts.min()} training rows, and fewer in any fold: too few for the neighbours "
            f"that {names} needs. Lower its k_neighbors or n_neighbors, use "
            "class_weight='balanced' in its place, or merge the class with another."
        ) from error
