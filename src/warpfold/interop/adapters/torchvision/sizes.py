"""Rules for flips, resizes, crops and pads."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

from ....steps import Canvas, Step, Steps, form_after
from ....transforms.frame import Frame
from ....transforms.geometry.flips import reorient
from ....transforms.rng import Rng
from ....transforms.vision import RandomZoomOut, ScaleJitter
from ....transforms.vision import geometry_ops as ops
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .appliers import alike, cropping, fills, move, our_draw, resizing, warping
from .pictures import is_pil
from .releases import RESIZES_MASKS_EXACTLY


@lru_cache(maxsize=512)
def _flip(canvas: Canvas, axis: int) -> Steps:
    return (reorient(canvas, False, (axis,)),)


def _resized(canvas: Canvas, size: Sequence[int] | None, longest: int | None) -> Canvas:
    """Return the new canvas. `size` is (height, width), or the shorter side, with `longest` limiting the other."""
    if size and len(size) == 2:
        return size[1], size[0]
    short, long = sorted(canvas)
    if size:
        short, long = size[0], int(size[0] * long / short)
    if longest is not None and (not size or long > longest):
        short, long = int(longest * short / long), longest
    return (short, long) if canvas[0] <= canvas[1] else (long, short)


def _resize_to(settings: Config, frame: Frame, size: Sequence[int] | None, longest: int | None = None) -> Steps:
    width, height = _resized(frame.canvas, size, longest)
    kernel = "nearest" if getattr(frame, "is_mask", False) and not RESIZES_MASKS_EXACTLY else settings.interpolation
    return ops.resize(frame, width, height, kernel, settings.antialias, is_pil(frame))


def _resize_refusal(settings: Config) -> str | None:
    size = settings.size
    longest = settings.max_size
    return "its max_size contradicts its size" if size and longest and (len(size) > 1 or longest <= size[0]) else None


def _resize_as_drawn(settings: Config, params: Params, frame: Frame) -> Steps:
    return _resize_to(settings, frame, params["size"])


def _draw_shortest(settings: Config, rng: Rng, frame: Frame) -> Params:
    width, height = canvas = frame.canvas
    factor = min(rng.choice(settings.min_size) / min(canvas), (settings.max_size or math.inf) / max(canvas))
    return {"size": (int(height * factor), int(width * factor))}


def _draw_side(settings: Config, rng: Rng, frame: Frame) -> Params:
    if settings.max_size <= settings.min_size:
        raise ValueError("max_size must exceed min_size")
    return {"size": [rng.integer(settings.min_size, settings.max_size - 1)]}


def centred(canvas: Canvas, size: Canvas) -> Canvas:
    """Return the corner of a box of this size in the middle of the canvas. The box may be larger than the canvas."""
    spare = canvas[0] - size[0], canvas[1] - size[1]
    return tuple([round(room / 2) if room >= 0 else -(-room // 2) for room in spare])


def _centre_crop(settings: Config, params: Params, frame: Frame) -> Steps:
    height, width = settings.size
    left, top = centred(frame.canvas, (width, height))
    return ops.crop(frame, left, top, width, height)


def random_window(canvas: Canvas, scale: Sequence[float], ratio: Sequence[float], rng: Rng, tries: int = 10) -> Params:
    """Draw a box whose share of the area is within `scale`. If no try fits, return the largest box in the middle."""
    columns, rows = canvas
    least, most = scale
    narrowest, widest = ratio
    low, high = math.log(narrowest), math.log(widest)
    for _ in range(tries):
        area = columns * rows * rng.uniform(least, most)
        aspect = math.exp(rng.uniform(low, high))
        width, height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < width <= columns and 0 < height <= rows:
            top, left = rng.integer(0, rows - height), rng.integer(0, columns - width)
            return {"top": top, "left": left, "height": height, "width": width}
    width, height = min(columns, round(rows * widest)), min(rows, round(columns / narrowest))
    return {"top": (rows - height) // 2, "left": (columns - width) // 2, "height": height, "width": width}


def _resized_crop(settings: Config, params: Params, frame: Frame) -> Steps:
    height, width = settings.size
    window = params["width"], params["height"]
    kernel = settings.interpolation
    if getattr(frame, "is_mask", False):
        kernel = "nearest"  # even where the image's is "nearest-exact"
    resize = ops.resize_from(window, width, height, kernel, settings.antialias, is_pil(frame))
    return ops.crop(frame, params["left"], params["top"], *window) + resize


def _pad_by(settings: Config, frame: Frame, padding: Sequence[int], mode: str) -> list[Step]:
    """Pad by one number for all sides, by two for x and y, or by four for left, top, right and bottom."""
    sides = [*padding] * (4 // len(padding))
    return ops.pad(frame, sides, mode, *fills(settings, frame, pads=True))


def _pad(settings: Config, params: Params, frame: Frame) -> Steps:
    padding = settings.padding
    return _pad_by(settings, frame, [padding] if isinstance(padding, int) else padding, settings.padding_mode)


def _draw_crop(settings: Config, rng: Rng, frame: Frame) -> Params:
    columns, rows = frame.canvas
    height, width = settings.size
    left, right, top, bottom = settings.padding or (0, 0, 0, 0)
    across, down = columns + left + right - width, rows + top + bottom - height
    if min(across, down) < 0 and not settings.pad_if_needed:
        raise ValueError(f"the crop of {height}x{width} is larger than the image of {rows}x{columns}")
    # What is missing is added to both sides.
    x, y = max(-across, 0), max(-down, 0)
    padding = [left + x, top + y, right + x, bottom + y]
    window = {"top": rng.integer(0, abs(down)), "left": rng.integer(0, abs(across)), "height": height, "width": width}
    return {**window, "needs_crop": bool(across or down), "needs_pad": any(padding), "padding": padding}


def _padded_crop(settings: Config, params: Params, frame: Frame) -> Steps:
    left, top, width, height, padding = (params[key] for key in ("left", "top", "width", "height", "padding"))
    if not params["needs_pad"]:
        return ops.crop(frame, left, top, width, height)
    if settings.padding_mode == "constant" and min(padding) >= 0:
        fill, fill_mask = fills(settings, frame, pads=True)
        return ops.window(frame.canvas, left - padding[0], top - padding[1], width, height, "constant", fill, fill_mask)
    steps = _pad_by(settings, frame, padding, settings.padding_mode)
    return [*steps, *ops.window(form_after(steps, frame.form).canvas, left, top, width, height, "constant")]


def _crop_is_plain(settings: Config, params: Params, canvas: Canvas) -> bool:
    """Whether labels follow the crop's maps. torchvision doesn't clamp if nothing changes, and refuses a repeating
    border.
    """
    return settings.padding_mode == "constant" if params["needs_pad"] else params["needs_crop"]


RULES = {
    "RandomHorizontalFlip": Rule(lambda settings, _, frame: _flip(frame.canvas, 0), applier=move),
    "RandomVerticalFlip": Rule(lambda settings, _, frame: _flip(frame.canvas, 1), applier=move),
    "Resize": Rule(
        lambda settings, _, frame: _resize_to(settings, frame, settings.size, settings.max_size),
        Check(_resize_refusal),
        applier=resizing,
    ),
    "ScaleJitter": Rule(
        _resize_as_drawn, draw=our_draw, applier=resizing, read=alike(ScaleJitter, "target_size", "scale_range")
    ),
    "RandomShortestSize": Rule(_resize_as_drawn, draw=_draw_shortest, applier=resizing),
    "RandomResize": Rule(_resize_as_drawn, draw=_draw_side, applier=resizing),
    "CenterCrop": Rule(
        _centre_crop,
        applier=partial(
            cropping,
            labels_follow=lambda settings, _, canvas: settings.size[1] <= canvas[0] and settings.size[0] <= canvas[1],
        ),
    ),
    "RandomResizedCrop": Rule(
        _resized_crop,
        draw=lambda settings, rng, frame: random_window(frame.canvas, settings.scale, settings.ratio, rng),
        applier=cropping,
    ),
    "RandomCrop": Rule(_padded_crop, draw=_draw_crop, applier=partial(cropping, labels_follow=_crop_is_plain)),
    "Pad": Rule(_pad, applier=partial(warping, labels_follow=lambda settings, *_: settings.padding_mode == "constant")),
    "RandomZoomOut": Rule(
        lambda settings, params, frame: _pad_by(settings, frame, params["padding"], "constant"),
        draw=our_draw,
        applier=warping,
        read=alike(RandomZoomOut, "side_range"),
    ),
}
