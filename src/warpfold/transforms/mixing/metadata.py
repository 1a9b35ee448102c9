"""Reading the dicts, called items, that a call passes under a transform's `metadata_key`."""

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
    """Return the checked list of items under `key`. One dict counts as a list of one, and None as an empty list."""
    if key not in frame.data:
        raise ValueError(f"{key}: missing; pass it in the call, as in augment(image=image, {key}=[...])")
    given = frame.data[key]
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [given]
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        raise ValueError(f"{key}: expected a list of dicts, not {type(given).__name__}")
    for index, item in enumerate(given):
        if not isinstance(item, Mapping):
            raise ValueError(f"{key}[{index}]: expected a dict, not {type(item).__name__}")
    return given


@contextmanager
def blaming(key: str, index: int) -> Iterator[None]:
    """Raise any TypeError or ValueError of the block as a ValueError that names the item `key[index]`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}[{index}]: {error}") from None


def entry(item: Item, name: str) -> Any:
    """Return `item[name]`, which must be present and not None."""
    if item.get(name) is None:
        raise ValueError(f"{name}: missing")
    return item[name]


def raster(item: Item, name: str, lazy: bool = False) -> Raster:
    """Return the item's "image" or "mask" as a checked Raster."""
    return Raster(name, entry(item, name), name == "mask", None, lazy=lazy)


def box(item: Item, canvas: Canvas) -> tuple[int, ...]:
    """Return the item's "bbox", converted from shares of the sides to (x0, y0, x1, y1) in whole pixels.

    Rounding may leave it without an area. Anything after its first four numbers, such as a label, is ignored.
    """
    given = entry(item, "bbox")
    try:
        x0, y0, x1, y1 = shares = sequence(_share, 4)(given[:4])
    except (TypeError, ValueError, LookupError):
        raise ValueError(f"bbox: expected (x_min, y_min, x_max, y_max) as shares from 0 to 1, not {given!r}") from None
    if x0 >= x1 or y0 >= y1:
        raise ValueError(f"bbox: {shares} is empty or reversed")
    return tuple(min(max(int(share * side), 0), side) for share, side in zip(shares, canvas * 2))
