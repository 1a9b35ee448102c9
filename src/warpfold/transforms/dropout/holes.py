"""The steps that fill holes, whatever chose them."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Annotated, Any, Literal, get_args

import numpy as np

from ...arguments import one_of, optional
from ...steps import Call, Canvas, Encoding, Erase, Fill, Layer, Math, Pixel, Step, Steps, Value, formula, stencil
from ...steps.noise import uniform
from .. import reading
from ..extras import opencv
from ..fields import fill
from ..frame import Array, Frame
from ..rng import Rng

Hole = tuple[Canvas, Canvas]
"""A box's corner and its size."""
DrawHoles = Callable[[type], Array]
"""Pictures the holes on zeros, in the given type. In uint8 they are ones, and in float32 each has its number."""

MOST_HOLES = 100_000
"""The most holes that an argument may ask for."""
MOST_STEPS = 16
"""Each step costs time on every row, so more holes than this are drawn as one picture."""

_NamedFill = Literal["random", "random_uniform", "inpaint_telea", "inpaint_ns"]
_named_fill = one_of(*get_args(_NamedFill))
HoleFill = Annotated[
    float | tuple[float, ...] | _NamedFill | Any,
    "What fills a hole: a value in the image's own units, for all channels or for each; "
    '"random" noise; a "random_uniform" colour for each hole; or OpenCV\'s "inpaint_telea" or "inpaint_ns".',
    lambda value: _named_fill(value) if isinstance(value, str) else fill(value),
]
HoleMaskFill = Annotated[Any, "The value of masks in a hole. None leaves them alone.", optional(fill)]


@lru_cache(maxsize=256)
def colour_of(values: Fill, channels: int, encoding: Encoding) -> tuple[float, ...]:
    """Convert a fill from the array's own units to a formula's, in which white is 1.

    It has a value for each channel.
    """
    each = values if isinstance(values, tuple) else (values,)
    if len(each) != channels and len(set(each)) > 1:
        raise ValueError(f"the fill {values} has {len(each)} values for {channels} channels")
    dtype = encoding.dtype
    if dtype.kind in "uif":
        limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        each = tuple(map(round, each)) if encoding.integer else each
        if not float(limits.min) <= min(each) <= max(each) <= float(limits.max):
            raise ValueError(f"{dtype} can't hold the fill {values}")
    return tuple((value - encoding.low) / encoding.span for value in (each * channels)[:channels])


@formula("noise", clamps=False, replaces=True)
def _noise_in_box(xp: Math, value: Value, left: Value, top: Value, right: Value, bottom: Value) -> Value:
    x, y = xp.position[:2]
    return xp.where((x > left) & (x < right) & (y > top) & (y < bottom), uniform(xp, xp.position), value)


@formula("noise", clamps=False, replaces=True)
def _noise_in_holes(xp: Math, value: Value, hole: Value) -> Value:
    return xp.where(hole > 0.0, uniform(xp, xp.position), value)


@formula("noise", clamps=False, replaces=True)
def _colour_for_each_hole(xp: Math, value: Value, hole: Value) -> Value:
    return xp.where(hole > 0.0, uniform(xp, [hole]), value)


def _inpaint(hidden: Array, method: str, encoding: Encoding, image: Array) -> Array:
    """Fill the `hidden` pixels by OpenCV's inpainting, which works in 8 bits."""
    cv2 = opencv(f"fill={method!r}")
    low = encoding.low
    span = encoding.span
    levels = np.fmin(np.fmax(np.rint((image.astype(np.float32) - low) * (255 / span)), 0), 255).astype(np.uint8)
    guess = cv2.inpaint(levels, hidden, 3, getattr(cv2, method.upper())).reshape(image.shape)
    return np.where(hidden[..., None], (guess * (span / 255) + low).astype(image.dtype), image)


def _boxes(holes: Sequence[Hole]) -> Array:
    return np.array([(x, y, x + width, y + height) for (x, y), (width, height) in holes], int).reshape(-1, 4)


def _read_boxes(canvas: Canvas, value: Any) -> Array:
    """Rows of (x0, y0, x1, y1), clipped to the canvas, and without those that are then empty."""
    boxes = reading.array((-1, 4), dtype=int)(value).clip(0, (*canvas, *canvas))
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def named_holes(rng: Rng, canvas: Canvas, holes: list[Hole]) -> list[Hole]:
    def read(value: Any) -> list[Hole]:
        return [((x0, y0), (x1 - x0, y1 - y0)) for x0, y0, x1, y1 in _read_boxes(canvas, value).tolist()]

    return rng.named("holes", holes, _boxes, read)


def _drawn(boxes: Array, canvas: Canvas, dtype: type) -> Array:
    """Picture these boxes on the canvas, as a DrawHoles function does."""
    picture: Array = np.zeros(canvas[::-1], dtype)
    numbered = dtype is not np.uint8
    for number, (left, top, right, bottom) in enumerate(boxes.tolist(), 1):
        picture[top:bottom, left:right] = number if numbered else 1
    return picture


def _filling(rng: Rng, frame: Frame, draw: DrawHoles, hole_fill: Fill | str) -> Step:
    """Return the step that fills the pictured holes in the image."""
    if not isinstance(hole_fill, str):
        colour = colour_of(hole_fill, frame.channels, frame.encoding)
        return Pixel(stencil, Layer(draw(np.uint8)[..., None]), colour)
    if hole_fill == "random":
        return Pixel(_noise_in_holes, Layer(draw(np.uint8)[..., None]), seed=rng.seed())
    if hole_fill == "random_uniform":
        return Pixel(_colour_for_each_hole, Layer(draw(np.float32)[..., None]), seed=rng.seed())
    if frame.channels not in (1, 3) or not frame.encoding.bounded:
        raise ValueError(f"fill={hole_fill!r} needs an image of 1 or 3 channels that has a value range")
    return Call(partial(_inpaint, draw(np.uint8), hole_fill, frame.encoding))


def erase_drawn(rng: Rng, frame: Frame, draw: DrawHoles, hole_fill: Fill | str, fill_mask: Fill | None) -> Steps:
    """Return the steps that fill holes of any shape, and hide the objects in them."""
    region = Erase((0, 0), frame.canvas, None, fill_mask, lambda: draw(np.uint8).view(bool))
    return [region, _filling(rng, frame, draw, hole_fill)]


def erase_boxes(rng: Rng, frame: Frame, boxes: Array, hole_fill: Fill | str, fill_mask: Fill | None) -> Steps:
    """Return the steps that fill many boxes at once, as one picture.

    The boxes are rows of (x0, y0, x1, y1), which must lie on the canvas and have an area.
    """
    boxes = rng.named("holes", boxes, read=partial(_read_boxes, frame.canvas))
    if not len(boxes):
        return []
    draw = cache(partial(_drawn, boxes, frame.canvas))
    region = Erase(
        (0, 0), frame.canvas, None, fill_mask, lambda: draw(np.uint8).view(bool), parts=boxes.astype(float, "C")
    )
    return [region, _filling(rng, frame, draw, hole_fill)]


def erase(rng: Rng, frame: Frame, holes: Sequence[Hole], hole_fill: Fill | str, fill_mask: Fill | None) -> Steps:
    """Return the steps that fill these boxes, and hide the objects in them. The boxes must lie on the canvas."""
    holes = [hole for hole in holes if hole[1][0] > 0 and hole[1][1] > 0]
    if len(holes) > MOST_STEPS:
        return erase_boxes(rng, frame, _boxes(holes), hole_fill, fill_mask)
    if rng.names:
        holes = named_holes(rng, frame.canvas, holes)
    if not isinstance(hole_fill, str):
        return [Erase(*hole, hole_fill, fill_mask) for hole in holes]
    encoding = frame.encoding
    if hole_fill == "random_uniform":
        shares = [[rng.random() for _ in range(frame.channels)] for _ in holes]
        shares = rng.named("colors", shares, read=reading.each(reading.each(reading.SHARE, frame.channels), len(holes)))
        colours = [tuple(encoding.low + encoding.span * share for share in colour) for colour in shares]
        varies = encoding.dtype == np.uint8 and frame.channels <= 4
        if varies:
            colours = [tuple(map(round, colour)) for colour in colours]
        return [Erase(*hole, colour, fill_mask, varies=varies) for hole, colour in zip(holes, colours)]
    steps: list[Step] = [Erase(*hole, None, fill_mask) for hole in holes]
    if hole_fill == "random":
        return steps + [Pixel(_noise_in_box, x, y, x + w, y + h, seed=rng.seed()) for (x, y), (w, h) in holes]
    return [*steps, _filling(rng, frame, partial(_drawn, _boxes(holes), frame.canvas), hole_fill)]
