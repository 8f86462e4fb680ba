"""Python and NumPy values as strict JSON, and back without loss. Nothing here runs any code."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def encode(value: Any) -> Any:
    """Lists and plain scalars stay as they are. Anything else is an object that names its kind."""
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, np.generic):
        return (
            {"scalar": _encode_array(np.array([value]))}
            if value.dtype.kind in "mM"
            else encode(value.item())
        )
    if isinstance(value, list | tuple):
        items = [encode(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    return _encode_plain(value)


def _encode_plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(
        f"{value!r}, a {type(value).__name__}, cannot be saved as JSON. Use numbers or text for "
        "labels and column names, or save the model with pickle."
    )


def _encode_array(array: Any) -> dict[str, Any]:
    kind, flat = array.dtype.kind, array.ravel()
    if kind in "mM":
        values = flat.astype(np.int64).tolist()
    elif kind in "biu" or (kind == "f" and np.isfinite(flat).all()):
        values = flat.tolist()
    else:
        values = encode(flat.tolist())
    dtype = kind if kind in "OSUT" else array.dtype.name
    return {"array": values, "dtype": dtype, "shape": list(array.shape)}


def decode(value: Any) -> Any:
    """The inverse of `encode`. Raises ValueError, TypeError or the like for anything else."""
    if isinstance(value, list):
        return [decode(item) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        dtype, items = np.dtype(value["dtype"]), decode(value["array"])
        if dtype.kind not in "biufmMOSUT" or dtype.itemsize > 16:
            raise ValueError(f"unexpected dtype {dtype}")
        array = np.fromiter(items, object) if dtype.kind == "O" else np.array(items, dtype)
        return array.reshape(value["shape"])
    ((kind, content),) = value.items()
    return _DECODERS[kind](decode(content))


_DECODERS: dict[str, Any] = {
    "scalar": lambda array: array[0],
    "tuple": tuple,
    "dict": dict,
    "bytes": bytes.fromhex,
    "float": float,
}
