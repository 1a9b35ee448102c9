"""The formulas' namespace, on NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .formula import Value, clip
from .kinds import Pixel
from .parameters import Parameter, Table

Array = np.ndarray


class NumPyMath:
    """The `Math` of whole arrays, with the channels on their last axis."""

    def __init__(self, position: Sequence[Array] = (), channels: int = 1, seed: int = 0) -> None:
        self.position: Sequence[Value] = position
        self.channel = np.arange(channels, dtype=np.uint32)
        self.seed = np.array([seed], np.uint32)

    where: Any = staticmethod(np.where)
    minimum: Any = np.fmin
    maximum: Any = np.fmax
    floor: Any = np.floor
    sqrt: Any = np.sqrt
    exp: Any = np.exp
    log: Any = np.log
    sin: Any = np.sin
    cos: Any = np.cos

    def to_bits(self, a: Value) -> Value:
        # NumPy 1 would widen a lone number at its first product, where it must wrap round.
        return np.atleast_1d(a).astype(np.int64).astype(np.uint32)

    def to_float(self, bits: Value) -> Value:
        return bits.astype(np.float32)


XP = NumPyMath()
"""The namespace for formulas that read no position, channel or seed."""


class Lookup:
    """A table as a formula reads it: each index is clamped to the table, and truncated."""

    def __init__(self, values: Array) -> None:
        self._values = values

    def __getitem__(self, index: Value) -> Value:
        return self._values[np.asarray(clip(XP, index, 0, len(self._values) - 1)).astype(np.intp)]


def argument(parameter: Parameter, as_list: bool) -> Value:
    """Convert a number, a tuple or a Table to what a formula receives. With `as_list`, a tuple becomes a list."""
    if isinstance(parameter, Table):
        return Lookup(parameter.values)
    values = np.array(parameter, np.float32)
    return list(values) if as_list and values.ndim else values


def warp_positions(warp: Pixel, position: Sequence[Array]) -> list[Array]:
    """Return where a Map's `warp` sends these positions: an array for each axis, all of one shape."""
    parameters = [argument(parameter, as_list=True) for parameter in warp.parameters]
    with np.errstate(all="ignore"):
        moved = warp.formula.function(NumPyMath(position, 1, warp.seed), list(position), *parameters)
    return [np.broadcast_to(axis, position[0].shape) for axis in moved]
