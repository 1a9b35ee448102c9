"""Moving each side of the canvas in or out by an amount of its own."""

from collections.abc import Callable, Sequence
from math import trunc
from typing import Annotated, Any

from ...arguments import Parser, dataclass, integer, number, numbers, optional, sequence
from ...steps import Map, Steps
from ...steps.form import MAX_SIDE
from ...steps.matrix import translation
from .. import reading
from ..fields import Border, Fill, Flag, Interpolation, MaskFill, MaskInterpolation, Probability
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .crops import crop
from .resizes import resize

_FILLS = sequence(reading.REAL, 2)
Amount = Any
"""A number, a range (two numbers), or a tuple of other length that lists the choices."""


def _amounts(each: Parser) -> Parser:
    """Make a parser of one number, a range, or four entries that are each a number, a range or a list of choices."""
    entry = numbers(each)

    def parse(value: object) -> Amount | tuple[Amount, ...]:
        parsed = numbers(entry)(value)
        if not isinstance(parsed, tuple) or len(parsed) == 4:
            return parsed
        if len(parsed) != 2:
            raise ValueError(f"expected one number, a range, or four entries (top, right, bottom, left), not {value!r}")
        return entry(value)

    return optional(parse)


def _pick(rng: Rng, entry: Amount, between: Callable[[Amount, Amount], float]) -> Amount:
    """Return a number as it is, draw from a range with `between(low, high)`, or draw one of the choices."""
    if not isinstance(entry, tuple):
        return entry
    return between(min(entry), max(entry)) if len(entry) == 2 else rng.choice(entry)


def _kept(full: int, before: int, after: int) -> tuple[int, int]:
    """Return the start and the length of what negative amounts leave of a side. If they meet, one pixel is left."""
    before, after = max(-before, 0), max(-after, 0)
    return (before, full - before - after) if before + after < full else ((full - 1) * before // (before + after), 1)


@dataclass
class CropAndPad(DualTransform):
    """Crop or pad each side by an amount of its own.

    Args:
        px: What to crop (negative) or pad (positive), in pixels: one number, one range, or (top, right, bottom, left).
            Each of those four is a number, a range, or three or more choices. The upper end of a range is never drawn.
        percent: The same as a share of each side, in place of `px`.
        keep_size: Stretch the result back to the input's size.
        sample_independently: If False, the one range is drawn once for all sides.
        fill: The grey of the padding, in the image's own units. It is never a colour: two values are a range, and more
            are choices.
        fill_mask: The value of the masks' padding. Two values are a range, and more are choices.
    """

    px: Annotated[Any, _amounts(integer(-MAX_SIDE, MAX_SIDE))] = None
    percent: Annotated[Any, _amounts(number())] = None
    keep_size: Flag = True
    sample_independently: Flag = True
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0
    p: Probability = 1.0

    area_for_downscale = None

    def _check(self) -> None:
        if (self.px is None) == (self.percent is None):
            raise ValueError("give either px or percent")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        full_width, full_height = frame.canvas
        top, right, bottom, left = rng.named("sides", self._sides(rng, full_width, full_height))
        x, width = _kept(full_width, left, right)
        y, height = _kept(full_height, top, bottom)
        steps = [crop(x, y, width, height)]
        top, right, bottom, left = max(top, 0), max(right, 0), max(bottom, 0), max(left, 0)
        if top or right or bottom or left:
            width, height = left + width + right, top + height + bottom
            if max(width, height) > MAX_SIDE:
                raise ValueError(f"the padding makes a side of over {MAX_SIDE} pixels")
            fills = rng.named("fills", self._fills(rng, frame), read=_FILLS)
            steps.append(Map(translation((-left, -top)), (width, height), None, None, str(self.border_mode), *fills))
        return [*steps, resize((width, height), full_width, full_height, self)] if self.keep_size else steps

    def _sides(self, rng: Rng, width: int, height: int) -> Sequence[int]:
        """Draw the pixels to add (or, if negative, to cut) at the top, right, bottom and left."""
        if self.px is not None:
            return self._four(rng, self.px, lambda low, high: rng.integer(low, max(low, high - 1)))
        top, right, bottom, left = self._four(rng, self.percent, rng.uniform)
        return trunc(top * height), trunc(right * width), trunc(bottom * height), trunc(left * width)

    def _four(
        self, rng: Rng, amounts: Amount | tuple[Amount, ...], between: Callable[[Amount, Amount], float]
    ) -> list[Amount]:
        """Draw the amounts of the top, right, bottom and left."""
        if isinstance(amounts, tuple) and len(amounts) == 4:
            return [_pick(rng, entry, between) for entry in amounts]
        if self.sample_independently:
            return [_pick(rng, amounts, between) for _ in range(4)]
        return [_pick(rng, amounts, between)] * 4

    def _fills(self, rng: Rng, frame: Frame) -> tuple[float, float]:
        def label(low: float, high: float) -> float:
            return rng.uniform(low, high) if low % 1 or high % 1 else rng.integer(int(low), int(high))

        # A fill is part of a step's structure, so whole numbers let draws share what a back end has prepared.
        fill = _pick(rng, self.fill, rng.uniform)
        return round(fill) if frame.encoding.integer else fill, _pick(rng, self.fill_mask, label)
