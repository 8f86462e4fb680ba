"""The model file. docs/saving.md describes the format."""

from __future__ import annotations

import json
import os
import zlib
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import gdcore
from gdcore._files import write_atomically
from gdcore._json_values import decode, encode
from gdcore._settings import seed_of
from gdcore._streaming.state import without_rows

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

FORMAT = "gdcore model"
VERSION = 1

_ESTIMATORS = ("LinearRegression", "LogisticRegression")
# An attribute's name in the file, and on the estimator.
_REQUIRED = {
    name: f"{name}_"
    for name in ("coef", "intercept", "converged", "n_iter", "history", "n_features_in")
} | {"columns": "_labels"}
_ATTRIBUTES = (
    _REQUIRED
    | {"stream": "_stream"}
    | {name: f"{name}_" for name in ("classes", "l2", "delta", "feature_names_in")}
)


def save(model: LinearModel, path: str | os.PathLike[str]) -> None:
    """Write a fitted model."""
    check_is_fitted(model, "coef_")
    name = type(model).__name__
    if name not in _ESTIMATORS or type(model) is not getattr(gdcore, name):
        raise TypeError(f"Loading runs no code, so it cannot rebuild a {name}. Use pickle.")
    parameters = model.get_params()
    if isinstance(model.random_state, np.random.Generator | np.random.RandomState):
        parameters["random_state"] = seed_of(deepcopy(model.random_state))
    fitted = {key: vars(model)[own] for key, own in _ATTRIBUTES.items() if own in vars(model)}
    if "stream" in fitted:
        fitted["stream"] = without_rows(fitted["stream"])
    content = {
        "format": FORMAT,
        "version": VERSION,
        "gdcore": gdcore.__version__,
        "estimator": name,
        "parameters": {key: encode(value) for key, value in parameters.items()},
        "fitted": {key: encode(value) for key, value in fitted.items()},
    }
    write_atomically(path, json.dumps(content | {"checksum": _checksum(content)}) + "\n")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `model.save(path)` wrote. The file cannot make this run any code."""
    text = Path(path).read_bytes()
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged, or not a gdcore model: it is not JSON ({error})."
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is damaged, or not a gdcore model: it does not name that format.")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the {VERSION} that gdcore "
            f"{gdcore.__version__} reads. Upgrade gdcore."
        )
    try:
        return _rebuild(content)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {problem}.") from None


def _checksum(content: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(content, sort_keys=True, allow_nan=False).encode()):08x}"


def _rebuild(content: dict[str, Any]) -> Any:
    if content.pop("checksum") != _checksum(content):
        raise ValueError("its checksum does not match, so it has changed since it was saved")
    if content["version"] != VERSION or content["estimator"] not in _ESTIMATORS:
        raise ValueError("its version or its estimator is unknown")
    model = getattr(gdcore, content["estimator"])(
        **{key: decode(value) for key, value in content["parameters"].items()}
    )
    fitted = {key: decode(content["fitted"][key]) for key in (*_REQUIRED, *content["fitted"])}
    columns = fitted["n_features_in"]
    outputs: tuple[int, ...] = ()
    if isinstance(model, gdcore.LogisticRegression):
        (count,) = fitted["classes"].shape
        outputs = (1 if count == 2 else count,)
    if fitted["coef"].shape != (*outputs, columns) or np.shape(fitted["intercept"]) != outputs:
        raise ValueError("its coefficients do not match its columns and classes")
    if not (np.isfinite(fitted["coef"]).all() and np.isfinite(fitted["intercept"]).all()):
        raise ValueError("its coefficients are not finite")
    model._replace_fit({_ATTRIBUTES[key]: value for key, value in fitted.items()})
    return model
