"""Values that JSON has no word for, as dicts with one reserved key."""

import base64
import math
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LISTED = 64
"""An array with more values than this is written as base64, since YAML reads long lists very slowly."""


def tagged(value: Any) -> dict[str, Any] | None:
    """None if the value is of no kind that has a tag. What the tag holds may need tags in turn."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"__array__": _array_to_plain(value)}
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number | np.bool_)):
        return {"__dtype__": np.dtype(value).name}
    if isinstance(value, float):
        return {"__float__": str(value)}
    if isinstance(value, PurePath):
        return {"__path__": value.as_posix()}
    if isinstance(value, bytes):
        return {"__bytes__": base64.b64encode(value).decode()}
    if isinstance(value, tuple):
        return {"__tuple__": list(value)}
    if isinstance(value, set | frozenset):
        return {"__set__": sorted(value, key=repr)}
    return None


def _array_to_plain(array: NDArray[Any]) -> dict[str, Any]:
    values: Any = array.tolist() if array.size <= _LISTED else array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}


def _dtype(name: Any) -> np.dtype[Any]:
    if not isinstance(name, str) or not name.isalnum() or np.dtype(name).kind not in "biuf":
        raise ValueError(f"expected the name of a numeric type, not {name!r}")
    return np.dtype(name)


def _array(plain: Any) -> NDArray[Any]:
    if not isinstance(plain, dict) or plain.keys() != {"dtype", "shape", "values"}:
        raise ValueError("an array needs dtype, shape and values")
    dtype, shape, values = _dtype(plain["dtype"]), plain["shape"], plain["values"]
    array = np.frombuffer(values, dtype.newbyteorder("<")) if isinstance(values, bytes) else np.array(values, dtype)
    if array.size != math.prod(map(int, shape)):
        raise ValueError(f"an array of shape {shape} can't have {array.size} values")
    return array.astype(dtype).reshape(shape)


READERS: dict[str, Callable[[Any], Any]] = {
    "__array__": _array,
    "__bytes__": lambda text: base64.b64decode(text, validate=True),
    "__dtype__": _dtype,
    "__float__": float,
    "__items__": dict,
    "__path__": Path,
    "__set__": set,
    "__tuple__": tuple,
}
