"""Rules for Kornia's blurs and sharpening."""

import math

import numpy as np

from ....steps import Dense, Filter, Keep, Layer, Map, Math, Median, Pixel, Steps, Value, clip, formula
from ....steps.matrix import translation
from ....transforms.filters.blur import gaussian
from ....transforms.frame import Frame
from ....transforms.geometry.crops import crop
from ....transforms.layers import towards
from ....transforms.rng import Rng
from ....transforms.vision.colour_ops import sharpness
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .colour import clamp
from .reading import uniformly
from .releases import BEFORE_0_9
from .sampling import PADDINGS


def _sizes(settings: Config) -> tuple[int, ...]:
    """Return the kernel's width and height."""
    size = settings.kernel_size
    return size[::-1] if isinstance(size, tuple) else (size, size)


def _size_refusal(settings: Config) -> str | None:
    return None if all(size > 0 and size % 2 for size in _sizes(settings)) else "its kernel_size is not odd"


def _border(settings: Config) -> str:
    return "replicate" if settings.border_type == "constant" else PADDINGS[settings.border_type]


def _bordered(settings: Config, step: Filter, frame: Frame) -> Steps:
    return _in_black(step, frame) if settings.border_type == "constant" else [step]


def _in_black(step: Filter, frame: Frame) -> Steps:
    """Filter with a black border. A Filter can only repeat the picture, so this pads with black, filters and crops."""
    width, height = frame.canvas
    x, y = (size // 2 for size in step.sizes)
    padding = Map(translation((-x, -y)), (width + 2 * x, height + 2 * y), border="constant", fill=frame.encoding.low)
    return [padding, step, crop(x, y, width, height)]


def _gaussian(settings: Config, params: Params, frame: Frame) -> Steps:
    weights = [gaussian(params["sigma"], size // 2) for size in _sizes(settings)]
    return _bordered(settings, Filter(weights, _border(settings)), frame)


def _box(settings: Config, params: Params, frame: Frame) -> Steps:
    """Blur with a box. One of even size reaches a pixel further to the right and down than to the left and up."""
    weights = [(0.0,) * (1 - size % 2) + (1 / size,) * size for size in _sizes(settings)]
    return _bordered(settings, Filter(weights, _border(settings)), frame)


def _draw_length(settings: Config, rng: Rng) -> Params:
    return {"ksize_factor": int(rng.uniform(*settings.ranges["ksize"])) * 2 + 1}


def _draw_motion(settings: Config, rng: Rng, frame: Frame) -> Params:
    return {f"{name}_factor": rng.uniform(*settings.ranges[name]) for name in ("angle", "direction")}


def _motion(settings: Config, params: Params, frame: Frame) -> Steps:
    """Blur with a row of weights that slopes by `direction`, and is turned anticlockwise onto the nearest cells."""
    radius = params["ksize_factor"] // 2
    angle = math.radians(params["angle_factor"])
    x, cos, sin = np.arange(-radius, radius + 1), math.cos(angle), math.sin(angle)
    along, across = np.rint(x * cos - x[:, None] * sin), np.rint(x * sin + x[:, None] * cos)
    kernel = (1 - params["direction_factor"] / radius * along) * ((across == 0) & (abs(along) <= radius))
    return _bordered(settings, Dense(kernel / kernel.sum(), _border(settings), averages=True), frame)


def _median(settings: Config, params: Params, frame: Frame) -> Steps:
    if BEFORE_0_9:
        return _in_black(Median(_sizes(settings)), frame)
    return [Median(_sizes(settings), "reflect_101")]


@formula(clamps=False, positional=True)
def _sharpen(xp: Math, value: Value, box: Value, factor: Value, right: Value, bottom: Value) -> Value:
    """Blend with a clamped blur, whose centre weighs 5 of 13. The outermost pixels stay as they are."""
    x, y = xp.position[:2]
    blurred = clip(xp, (box * 9.0 + value * 4.0) * (1 / 13))
    inside = (x > 1.0) & (x < right) & (y > 1.0) & (y < bottom)
    return xp.where(inside, towards.function(xp, blurred, value, factor), value)


def _sharpness(settings: Config, params: Params, frame: Frame) -> Steps:
    factor = params["sharpness"]
    if not BEFORE_0_9:
        return [clamp(), *sharpness(frame, factor), clamp()]
    kept = Keep("unsharpened")
    width, height = frame.canvas
    box = Layer(kept, [Filter([(1 / 3,) * 3] * 2, "replicate")])
    steps = [kept, Pixel(_sharpen, box, factor, width - 1.0, height - 1.0)]
    return steps if 0 <= factor <= 1 else [*steps, clamp()]


RULES = {
    "RandomGaussianBlur": Rule(_gaussian, Check(_size_refusal), draw=uniformly),
    "RandomBoxBlur": Rule(
        _box, Check(lambda settings: "its kernel_size is below 1" if min(_sizes(settings)) < 1 else None)
    ),
    "RandomMedianBlur": Rule(_median, Check(_size_refusal)),
    "RandomMotionBlur": Rule(
        _motion,
        Check(lambda settings: None if settings.resample == "nearest" else "it interpolates its kernel"),
        draw=_draw_motion,
        per_batch=_draw_length,
    ),
    "RandomSharpness": Rule(_sharpness, draw=uniformly),
}
