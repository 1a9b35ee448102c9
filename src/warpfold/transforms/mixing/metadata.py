"""What a call brings along under a transform's `metadata_key`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ...arguments import number, sequence
from ...steps import Canvas
from ...targets import Raster
from ..frame import Frame

Item = Mapping[str, Any]

_ROUNDING = 1e-5
_share = number(-_ROUNDING, 1 + _ROUNDING)


def items(frame: Frame, key: str) -> Sequence[Item]:
    """One dict stands for a list of it, and None for an empty one."""
    if key not in frame.data:
        raise ValueError(f"{key}: missing; pass it in the call, as in augment(image=image, {key}=[...])")
    given = frame.data[key]
    if given is None or isinstance(given, Mapping):
        return [] if given is None else [given]
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        raise ValueError(f"{key}: expected a list of dicts, not {type(given).__name__}")
    for index, item in enumerate(given):
        if not isinstance(item, Mapping):
            raise ValueError(f"{key}[{index}]: expected a dict, not {type(item).__name__}")
    return given


@contextmanager
def blaming(key: str, index: int) -> Iterator[None]:
    """Errors name this item."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}[{index}]: {error}") from None


def entry(item: Item, name: str) -> Any:
    if item.get(name) is None:
        raise ValueError(f"{name}: missing")
    return item[name]


def raster(item: Item, name: str, lazy: bool = False) -> Raster:
    """The item's "image" or "mask"."""
    return Raster(name, entry(item, name), name == "mask", None, lazy=lazy)


def box(item: Item, canvas: Canvas) -> tuple[int, ...]:
    """The item's "bbox", from shares of the sides to whole pixels. It may be left empty. Labels may follow it."""
    given = entry(item, "bbox")
    try:
        x0, y0, x1, y1 = shares = sequence(_share, 4)(given[:4])
    except (TypeError, ValueError, LookupError):
        raise ValueError(f"bbox: expected (x_min, y_min, x_max, y_max) as shares from 0 to 1, not {given!r}") from None
    if x0 >= x1 or y0 >= y1:
        raise ValueError(f"bbox: {shares} is empty or reversed")
    return tuple(min(max(int(share * side), 0), side) for share, side in zip(shares, canvas * 2))
