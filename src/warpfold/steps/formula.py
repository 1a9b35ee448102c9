"""Formulas: plain Python over a tiny namespace, so that every back end can run or trace the same function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, Protocol

from .scalars import greater

Value = Any
"""A number for each pixel: an array, or a traced vector. It has Python's arithmetic, comparisons, `abs`, `&`, `|`."""

Texture = Literal["linear", "smooth", "stepped", "noise"]

Slope = Callable[..., float]
"""Given a formula's parameters, estimates the most by which it magnifies a difference between two values."""


class Math(Protocol):
    """What a formula receives as `xp`."""

    position: Sequence[Value]
    """The pixel's centre, on the canvas where the step was written. Only for `positional` formulas."""
    channel: Value
    """The channel's index, as 32 bits. Only for formulas that don't mix channels."""
    seed: Value
    """The step's seed, as 32 bits."""

    def where(self, condition: Value, a: Value, b: Value) -> Value: ...
    def floor(self, a: Value) -> Value: ...
    def sqrt(self, a: Value) -> Value: ...
    def exp(self, a: Value) -> Value: ...
    def log(self, a: Value) -> Value: ...
    def sin(self, a: Value) -> Value: ...
    def cos(self, a: Value) -> Value: ...

    def minimum(self, a: Value, b: Value) -> Value:
        """The lesser, or `b` where `a` is NaN."""

    def maximum(self, a: Value, b: Value) -> Value:
        """The greater, or `b` where `a` is NaN."""

    def to_bits(self, a: Value) -> Value:
        """Convert a whole number to 32 unsigned bits, whose `+`, `*`, `^` and `>>` wrap around."""

    def to_float(self, bits: Value) -> Value:
        """Convert bits back to the whole number that they hold, which must be below 2 ** 24."""


@dataclass(frozen=True, eq=False, slots=True)
class Formula:
    """A function of each pixel, with what the planner must know about it. See `formula` for the fields."""

    function: Callable[..., Value]
    texture: Texture
    mixes: bool
    clamps: bool
    positional: bool
    aside: bool = False
    slope: Slope | None = None
    replaces: bool = False
    inverse: "Formula | None" = None


def formula(
    texture: Texture = "smooth",
    *,
    mixes: bool = False,
    clamps: bool = True,
    positional: bool = False,
    aside: bool = False,
    slope: Slope | None = None,
    replaces: bool = False,
    inverse: Formula | None = None,
) -> Callable[[Callable[..., Value]], Formula]:
    """Declare `function(xp, value, *parameters)` a formula, in which black is 0 and white is 1.

    texture: how well it commutes with interpolation. The planner never moves a "stepped" or "noise" formula past
        an interpolation. A "linear" one that reads only numbers must be a sum of multiples of the values, because a
        back end may evaluate it on black and white alone.
    mixes: `value` is the list of all channels, and the result is such a list, or one value for all of them.
    clamps: the result is clamped to 0..1, if the image has a range.
    positional: it reads `xp.position`, as all noise does.
    aside: only the Measures that come next see its result, and the image goes on as it was.
    slope: a `Slope`, which lets the planner move a gentle curve or clamp after a later interpolation. Without one,
        the formula stays before the interpolation.
    replaces: it paints over some pixels, NaN too, and returns the others as they are. Under any other formula, a
        pixel that is NaN stays so.
    inverse: for the warp of a volume, the formula that undoes it, given the same parameters. Without one, keypoints
        follow by Newton's method, which needs a smooth warp.
    """
    return lambda function: Formula(
        function, texture, mixes, clamps, positional or texture == "noise", aside, slope, replaces, inverse
    )


def unit_slope(*parameters: object) -> float:
    """The slope of a formula that only shifts or turns colours."""
    return 1.0


def factor_slope(factor: float | tuple[float, ...], *parameters: object) -> float:
    """The slope of a formula that multiplies by its first parameter, or blends with a level by that factor."""
    return reduce(greater, map(abs, factor if isinstance(factor, tuple) else (factor,)), 1.0)


@formula("linear", clamps=False, slope=factor_slope)
def line(xp: Math, value: Value, factor: Value, offset: Value) -> Value:
    """Multiply and add. Back ends recognise this formula, and can merge it with the scaling that storing needs."""
    return value * factor + offset


@formula("stepped", clamps=False, replaces=True)
def stencil(xp: Math, value: Value, hole: Value, colour: Value) -> Value:
    """Paint `colour` where `hole` is positive. Back ends recognise this formula, and can skip the other pixels."""
    return xp.where(hole > 0.0, colour, value)


def clamp(xp: Math, value: Value, low: Value = 0.0, high: Value = 1.0) -> Value:
    """Clamp to [low, high]. NaN stays NaN."""
    value = xp.where(value < low, low, value)
    return xp.where(value > high, high, value)


def clip(xp: Math, value: Value, low: Value = 0.0, high: Value = 1.0) -> Value:
    """Clamp to [low, high]. NaN becomes `low`, so a clipped index is always safe."""
    return xp.minimum(xp.maximum(value, low), high)
