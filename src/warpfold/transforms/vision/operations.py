"""The operations from which automatic policies choose, and how a level from 0 to 1 sets each one's magnitude."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...arguments import number, one_of
from ...steps import Canvas, Fill, Math, Matrix, Pixel, Step, Value, formula
from ...steps.matrix import translation
from .. import reading
from ..colour.spaces import is_rgb
from ..colour.tone import gain
from ..fields import MaskFill
from ..frame import Frame
from ..geometry.affine import about_centre
from ..rng import Rng
from . import colour_ops as colour
from . import geometry_ops as geometry

Operation = tuple[str, float]
"""An operation's name and magnitude, as torchvision has them."""


class Style(NamedTuple):
    """How a policy's warps sample and fill, and whether it gives torchvision's picture for a PIL image."""

    interpolation: str
    fill: Fill
    fill_mask: MaskFill
    pil: bool


def _warped(frame: Frame, style: Style, matrix: Matrix) -> list[Step]:
    steps = geometry.warp(matrix, frame.canvas, style.interpolation, style.fill, style.fill_mask)
    if style.interpolation in ("cubic", "lanczos4") and not frame.encoding.integer:
        steps.append(Pixel(gain, 1.0, 0.0))  # AutoContrast would take an overshoot for the picture's white
    return steps


def _sheared(frame: Frame, style: Style, by_y: float, by_x: float) -> list[Step]:
    return _warped(frame, style, (1.0, by_y, 0.0, by_x, 1.0, 0.0, 0.0, 0.0, 1.0))


def _shifted(frame: Frame, style: Style, right: float, down: float) -> list[Step]:
    return _warped(frame, style, translation((-right, -down)))


def _rotated(frame: Frame, degrees: float, style: Style) -> list[Step]:
    return _warped(frame, style, about_centre(frame.canvas, -degrees))


def _solarized(frame: Frame, share: float, style: Style) -> list[Step]:
    # Many thresholds are whole levels but for rounding, and torchvision compares a tensor with them in float32.
    threshold = frame.encoding.low + frame.encoding.span * share
    return colour.solarize(frame, threshold if style.pil else float(np.float32(threshold)))


@formula("stepped")
def _lift_dark_half(xp: Math, value: Value, amount: Value) -> Value:
    return xp.where(value < 0.5, value + amount, value)


_STEPS: dict[str, Callable[[Frame, float, Style], list[Step]]] = {
    "Identity": lambda frame, magnitude, style: [],
    "ShearX": lambda frame, slope, style: _sheared(frame, style, slope, 0.0),
    "ShearY": lambda frame, slope, style: _sheared(frame, style, 0.0, slope),
    "TranslateX": lambda frame, pixels, style: _shifted(frame, style, math.trunc(pixels), 0),
    "TranslateY": lambda frame, pixels, style: _shifted(frame, style, 0, math.trunc(pixels)),
    "Rotate": _rotated,
    "Brightness": lambda frame, change, style: colour.brightness(frame, 1 + change),
    "Color": lambda frame, change, style: colour.saturation(frame, 1 + change, style.pil),
    "Contrast": lambda frame, change, style: colour.contrast(frame, 1 + change, style.pil),
    "Sharpness": lambda frame, change, style: colour.sharpness(frame, 1 + change),
    "Posterize": lambda frame, bits, style: colour.posterize(frame, int(bits)),
    "Solarize": _solarized,
    "AutoContrast": lambda frame, magnitude, style: colour.autocontrast(frame),
    "Equalize": lambda frame, magnitude, style: colour.equalize(frame),
    "Invert": lambda frame, magnitude, style: colour.invert(frame),
    # Only timm has these.
    "GaussianBlur": lambda frame, sigma, style: colour.box_gaussian_blur(sigma),
    "SolarizeAdd": lambda frame, levels, style: [Pixel(_lift_dark_half, levels / 255)],
    "TranslateXRel": lambda frame, share, style: _shifted(frame, style, -share * frame.canvas[0], 0),
    "TranslateYRel": lambda frame, share, style: _shifted(frame, style, 0, -share * frame.canvas[1]),
}


_MAGNITUDES = {"Posterize": number(0, 8), "GaussianBlur": number(0, 1000)}


def read_operations(value: Any) -> list[Operation]:
    """The operations that a user gives in place of drawn ones."""
    return [(one_of(*_STEPS)(name), _MAGNITUDES.get(name, reading.REAL)(magnitude)) for name, magnitude in value]


def steps_of(operations: Iterable[Operation], frame: Frame, style: Style) -> list[Step]:
    """The steps of these operations. None changes the canvas, the channels or the type, so one frame serves all."""
    is_rgb(frame)  # so that an image of other channels is refused whatever is drawn
    return [step for name, magnitude in operations for step in _STEPS[name](frame, magnitude, style)]


Scale = Callable[[float, int, Canvas], float]
"""`scale(level, sign, canvas)` is a magnitude. The sign is 1 or -1, at random."""
Pool = Mapping[str, Scale]
"""The operations that a policy chooses from, each with the scale of its magnitude."""


def choose(pool: Pool, name: str, level: float, rng: Rng, canvas: Canvas) -> Operation:
    """The pool's operation of this name at this level, with a random sign."""
    return name, pool[name](level, 1 if rng.random() < 0.5 else -1, canvas)


def signed(most: float) -> Scale:
    """The scale that runs from 0 to `most`, in either direction."""
    return lambda level, sign, canvas: most * level * sign


def _shifts(share: float) -> Pool:
    """The translations, which go up to this share of the canvas."""
    return {
        "TranslateX": lambda level, sign, canvas: share * canvas[0] * level * sign,
        "TranslateY": lambda level, sign, canvas: share * canvas[1] * level * sign,
    }


def _bits(most: int, least: int) -> Pool:
    """Posterize, which keeps `most` bits at level 0 and `least` at level 1."""
    return {"Posterize": lambda level, sign, canvas: round(most - (most - least) * level)}


PLAIN = signed(0.0)
"""The scale of an operation that has no magnitude."""
SHEARS = ("ShearX", "ShearY")
ENHANCEMENTS = ("Brightness", "Color", "Contrast", "Sharpness")

_COMMON: Pool = {
    **dict.fromkeys(SHEARS, signed(0.3)),
    "Rotate": signed(30.0),
    "Solarize": lambda level, sign, canvas: 1 - level,
    "AutoContrast": PLAIN,
    "Equalize": PLAIN,
}
_ENHANCING: Pool = dict.fromkeys(ENHANCEMENTS, signed(0.9))
_SEARCHED: Pool = {**_COMMON, **_ENHANCING, **_shifts(150 / 331), **_bits(8, 4)}

AUTO_AUGMENT: Pool = {**_SEARCHED, "Invert": PLAIN}
RAND_AUGMENT: Pool = {**_SEARCHED, "Identity": PLAIN}
TRIVIAL_AUGMENT: Pool = {
    **RAND_AUGMENT,
    **dict.fromkeys(SHEARS + ENHANCEMENTS, signed(0.99)),
    **dict.fromkeys(["TranslateX", "TranslateY"], signed(32.0)),
    **_bits(8, 2),
    "Rotate": signed(135.0),
}
AUGMIX_PARTIAL: Pool = {**_COMMON, **_shifts(1 / 3), **_bits(4, 0)}
AUGMIX: Pool = {**AUGMIX_PARTIAL, **_ENHANCING}
