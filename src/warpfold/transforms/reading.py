"""Parsers for the values that users put in place of drawn ones. They are the `read` of `Rng.named`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import Parser, flag, integer, number, sequence, string

LARGEST = 1e9
REAL = number(-LARGEST, LARGEST)
AMOUNT = number(0, LARGEST)
POSITIVE = number(1 / LARGEST, LARGEST)
SHARE = number(0, 1)
_WHOLE = integer(-LARGEST, LARGEST)


def like(drawn: Any, value: Any) -> Any:
    """Return `value` in the form of `drawn`, whose kinds of number and lengths it must have."""
    if isinstance(drawn, np.ndarray):
        return array(drawn.shape, dtype=drawn.dtype)(value)
    if isinstance(drawn, Mapping):
        return {key: like(item, value[key]) for key, item in drawn.items()}
    if isinstance(drawn, list | tuple):
        items = map(like, drawn, sequence(lambda item: item, len(drawn))(value))
        return list(items) if isinstance(drawn, list) else tuple(items)
    if isinstance(drawn, bool | str):
        return flag(value) if isinstance(drawn, bool) else string(value)
    if drawn is None:
        raise ValueError("this draw has no use for it")
    return _WHOLE(value) if isinstance(drawn, int | np.integer) else float(REAL(value))


def array(shape: tuple[int, ...], low: ArrayLike = -LARGEST, high: ArrayLike = LARGEST, dtype: Any = float) -> Parser:
    """An array of this shape, in which -1 stands for any length. The limits are broadcast against it."""

    def parse(value: Any) -> NDArray[Any]:
        found = np.asarray(value)
        if found.shape == (0,) and shape[0] == -1:
            found = found.reshape(0, *shape[1:])
        fits = found.ndim == len(shape) and all(wanted in (-1, side) for wanted, side in zip(shape, found.shape))
        if not fits or found.dtype.kind not in "biuf":
            raise ValueError(f"expected numbers of shape {str(shape).replace('-1', 'n')}, not {value!r:.80}")
        if not ((found >= low) & (found <= high)).all():
            raise ValueError(f"expected numbers from {low!r} to {high!r}")
        if np.dtype(dtype).kind != "f" and (found % 1).any():
            raise ValueError("expected whole numbers")
        return found.astype(dtype, "C")

    return parse


def each(parse: Parser, count: int | None = None) -> Parser:
    """A list of `count` values. Unlike `sequence`, it costs a draw next to nothing to make."""
    return lambda value: list(sequence(parse, count)(value))


def index(count: int) -> Parser:
    """The place of one of `count` things."""
    return lambda value: integer(0, count - 1)(value)


def order(count: int) -> Parser:
    """The numbers below `count`, in any order."""

    def parse(value: Any) -> list[int]:
        places = list(sequence(integer(), count)(value))
        if sorted(places) != list(range(count)):
            raise ValueError(f"expected each of the numbers below {count} once, not {value!r:.80}")
        return places

    return parse


def corner(room: Sequence[int]) -> Parser:
    """The first pixel of something that may move by `room` along each axis."""
    return lambda value: tuple(array((len(room),), 0, room, int)(value).tolist())
