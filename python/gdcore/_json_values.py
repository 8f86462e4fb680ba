"""Python and NumPy values as strict JSON, and back without loss. Nothing here runs any code."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_MAX_DIMENSIONS = 32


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


class Decoder:
    """The inverse of `encode`, for arrays of up to `max_bytes` in all."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._used = 0

    def __call__(self, value: Any) -> Any:
        """Raises ValueError, TypeError or the like for what `encode` cannot have made."""
        if isinstance(value, list):
            return [self(item) if isinstance(item, list | dict) else item for item in value]
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return self._array(
                _only_list(self(value["array"])), np.dtype(str(value["dtype"])), value["shape"]
            )
        ((kind, content),) = value.items()
        return _DECODERS[kind](self(content))

    def _array(self, items: list[Any], dtype: np.dtype[Any], shape: list[int]) -> Any:
        if dtype.kind not in "biufmMOSUT" or dtype.itemsize > 16:
            raise ValueError(f"unexpected dtype {dtype}")
        # Every text is padded to the longest.
        padded = dtype.kind in "SU"
        if padded and not set(map(type, items)) <= {str, bytes}:
            raise ValueError("an array of text holds something else")
        if len(shape) > _MAX_DIMENSIONS or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError("an array has an impossible shape")
        if math.prod(shape) != len(items):
            raise ValueError("an array does not have the shape that it states")
        longest = max(map(len, items), default=0) if padded else 0
        # An empty array can still have countless rows to loop over.
        self._used += math.prod(max(n, 1) for n in shape) * max(dtype.itemsize, 4 * longest, 1)
        if self._used > self._max_bytes:
            raise ValueError(f"its arrays would expand past the limit of {self._max_bytes:,} bytes")
        array = np.fromiter(items, object) if dtype.kind == "O" else np.array(items, dtype)
        return array.reshape(shape)


def _only_list(value: Any) -> list[Any]:
    if type(value) is not list:
        raise ValueError(f"it has a {type(value).__name__} in place of a list")
    return value


_DECODERS: dict[str, Any] = {
    "scalar": lambda array: array[0],
    "tuple": lambda items: tuple(_only_list(items)),
    "dict": lambda pairs: dict(_only_list(pairs)),
    "bytes": bytes.fromhex,
    "float": float,
}
