"""Rules for Kornia's flips, turns and warps, which keep the canvas."""

import math

from ....steps import Steps
from ....steps.matrix import invert, multiply, translation
from ....transforms.frame import Frame
from ....transforms.geometry.flips import quarter_turns, reorient
from ....transforms.geometry.perspective import rectangle_to_quad
from ....transforms.rng import Rng
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .reading import attributes, uniformly
from .releases import BEFORE_0_9
from .sampling import warp

_INWARDS = (1, 1), (-1, 1), (-1, -1), (1, -1)


def _draw_affine(settings: Config, rng: Rng, frame: Frame) -> Params:
    drawn = uniformly(settings, rng, frame).get
    width, height = frame.canvas
    scale = drawn("scale_2", 1.0)
    return {
        "angle": drawn("degree", 0.0),
        "scale": (scale, drawn("scale_4", scale)),
        "translations": (drawn("translate_x", 0.0) * width, drawn("translate_y", 0.0) * height),
        "shear_x": drawn("shear_x", 0.0),
        "shear_y": drawn("shear_y", 0.0),
    }


def _affine(settings: Config, params: Params, frame: Frame) -> Steps:
    """Shear, scale and turn clockwise about the centre, and then shift. The map undoes these in the opposite order."""
    given = params.get
    width, height = frame.canvas
    angle = math.radians(given("angle", 0.0))
    scale_x, scale_y = given("scale", (1.0, 1.0))
    if not scale_x or not scale_y:
        raise ValueError("a scale of 0 flattens the picture")
    cos, sin = math.cos(angle), math.sin(angle)
    a, b, c, d = cos / scale_x, sin / scale_x, -sin / scale_y, cos / scale_y
    shear_x, shear_y = math.tan(math.radians(given("shear_x", 0.0))), math.tan(math.radians(given("shear_y", 0.0)))
    c, d = c + shear_y * a, d + shear_y * b
    a, b = a + shear_x * c, b + shear_x * d
    shift_x, shift_y = given("translations", (0.0, 0.0))
    x, y = width / 2 + shift_x, height / 2 + shift_y
    matrix = a, b, width / 2 - a * x - b * y, c, d, height / 2 - c * x - d * y, 0.0, 0.0, 1.0
    return [warp(settings, matrix, frame.canvas, frame)]


def _fill_varies(settings: Config) -> str | None:
    fill = getattr(settings, "fill_value", None)
    return "its fill_value has several axes" if isinstance(fill, tuple) and isinstance(fill[0], tuple) else None


def _colours_masks(settings: Config, frame: Frame) -> str | None:
    colours = BEFORE_0_9 and settings.for_masks and isinstance(getattr(settings, "fill_value", None), tuple)
    return "this release fills masks with the colour in fill_value too" if colours else None


def _rotation(settings: Config, params: Params, frame: Frame) -> Steps:
    return _affine(settings, {"angle": -params["degrees"]}, frame)


def _draw_translation(settings: Config, rng: Rng, frame: Frame) -> Params:
    return dict(zip(("translate_x", "translate_y"), _draw_affine(settings, rng, frame)["translations"]))


def _translation(settings: Config, params: Params, frame: Frame) -> Steps:
    return [warp(settings, translation((-params["translate_x"], -params["translate_y"])), frame.canvas, frame)]


def _draw_turns(settings: Config, rng: Rng, frame: Frame) -> Params:
    times = rng.uniform(*settings.ranges["times"])
    return {"times": math.floor(times) if settings._whole_range else times}


def _needs_square(settings: Config, frame: Frame) -> str | None:
    low, high = settings.ranges["times"]
    allows_odd = settings._allows_odd_turns
    if allows_odd is None:
        allows_odd = round(low) != round(high) or round(low) % 2
    return "an odd number of turns needs a square image" if allows_odd and len(set(frame.canvas)) > 1 else None


def _turns(settings: Config, params: Params, frame: Frame) -> Steps:
    if round(params["times"]) % 2 and (reason := _needs_square(settings, frame)):
        raise ValueError(reason)
    return quarter_turns(frame.canvas, round(params["times"]) % 4)


def _draw_perspective(settings: Config, rng: Rng, frame: Frame) -> Params:
    right, bottom = (max(side - 1, 1) for side in frame.canvas)
    reach_x, reach_y = (settings.distortion_scale * side / 2 * (side > 1) for side in frame.canvas)
    start = (0, 0), (right, 0), (right, bottom), (0, bottom)
    least = 0 if settings.sampling_method == "basic" else -1
    end = [
        (x + sign_x * reach_x * rng.uniform(least, 1), y + sign_y * reach_y * rng.uniform(least, 1))
        for (x, y), (sign_x, sign_y) in zip(start, _INWARDS)
    ]
    return {"start_points": start, "end_points": end}


def _perspective(settings: Config, params: Params, frame: Frame) -> Steps:
    """Return the warp that takes the start points to the end points. Both are pixel indices."""
    forwards = rectangle_to_quad(params["start_points"][2], [(x + 0.5, y + 0.5) for x, y in params["end_points"]])
    return [warp(settings, multiply(translation((0.5, 0.5)), invert(forwards)), frame.canvas, frame, projective=True)]


def _flip(axis: int) -> Rule:
    return Rule(lambda settings, params, frame: [reorient(frame.canvas, False, (axis,))])


RULES = {
    "RandomHorizontalFlip": _flip(0),
    "RandomVerticalFlip": _flip(1),
    "RandomAffine": Rule(_affine, Check(_fill_varies), draw=_draw_affine, unfit=_colours_masks),
    "RandomShear": Rule(_affine, draw=uniformly),
    "RandomRotation": Rule(_rotation, draw=uniformly),
    "RandomTranslate": Rule(_translation, draw=_draw_translation),
    "RandomRotation90": Rule(
        _turns, draw=_draw_turns, unfit=_needs_square, read=attributes("_allows_odd_turns", "_whole_range")
    ),
    "RandomPerspective": Rule(
        _perspective, draw=_draw_perspective, read=attributes("distortion_scale", "sampling_method")
    ),
}
