"""The model file. docs/saving.md describes the format."""

from __future__ import annotations

import json
import os
import re
import zlib
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import gdcore
from gdcore._checks import check_integer
from gdcore._files import write_atomically
from gdcore._json_values import Decoder, encode
from gdcore._settings import seed_of
from gdcore._streaming.state import without_rows

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

FORMAT = "gdcore model"
VERSION = 1

MAX_BYTES = 2**30
# Arrays may take this much, plus so many times the size of the file. A number takes 2 bytes or
# more in the file and up to 16 in an array, so only text that is padded comes near.
_FREE_BYTES, _MAX_EXPANSION = 2**26, 16
_BLOCK_BYTES = 2**20
# Parsed, a list or an object takes some 70 bytes. Models have at most one in 10 bytes of text.
_MIN_BYTES_PER_BRACKET = 4
# Spaces, and what encodings add to ASCII.
_FILLER = b" \t\r\n\x00\xef\xbb\xbf\xfe\xff"
# An editor may have put any of the keys first.
_OPENING = re.compile(
    rb'{"(format":"gdcoremodel"|version":\d|(gdcore|estimator|checksum)":"|(parameters|fitted)":{)'
)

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


def load(path: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES) -> Any:
    """Read a model that `model.save(path)` wrote. The file cannot make this run any code.

    A file of more than `max_bytes` is refused, and so is one that would expand far past its size.
    """
    text = _read(path, check_integer("max_bytes", max_bytes))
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
        return _rebuild(content, Decoder(_FREE_BYTES + _MAX_EXPANSION * len(text)))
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


def _read(path: str | os.PathLike[str], max_bytes: int) -> bytearray:
    """Stop at the first block that cannot be part of a model."""
    text, brackets = bytearray(), 0
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        while block := file.read(_BLOCK_BYTES):
            if bytes(8) in block or not (text or _OPENING.match(block.translate(None, _FILLER))):
                raise ValueError(
                    f"{path} is damaged, or not a gdcore model: it does not read as one."
                )
            text += block
            if max(size, len(text)) > max_bytes:
                raise ValueError(
                    f"{path} is larger than the limit of {max_bytes:,} bytes. If it is a model "
                    "that you trust, pass a larger max_bytes."
                )
            brackets += block.count(b"[") + block.count(b"{")
            if brackets * _MIN_BYTES_PER_BRACKET > max(len(text), _BLOCK_BYTES):
                raise ValueError(
                    f"{path} is damaged, or not a gdcore model: it is past the limit of one list "
                    f"or object in {_MIN_BYTES_PER_BRACKET} bytes."
                )
    return text


def _checksum(content: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(content, sort_keys=True, allow_nan=False).encode()):08x}"


def _rebuild(content: dict[str, Any], decode: Decoder) -> Any:
    if content.pop("checksum") != _checksum(content):
        raise ValueError("its checksum does not match, so it has changed since it was saved")
    if content["version"] != VERSION or content["estimator"] not in _ESTIMATORS:
        raise ValueError("its version or its estimator is unknown")
    model = getattr(gdcore, content["estimator"])(
        **{key: decode(value) for key, value in content["parameters"].items()}
    )
    fitted = {key: decode(content["fitted"][key]) for key in _REQUIRED | content["fitted"]}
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
