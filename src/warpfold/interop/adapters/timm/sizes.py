"""Rules for timm's resizes, crops and pads."""

import math
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import torch
from torchvision.transforms import InterpolationMode

from ....steps import Canvas, Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision import geometry_ops as ops
from ...fusing.libraries import Foreign
from ...fusing.rules import Params, Rule
from ...fusing.settings import Settings, among
from ..torchvision.appliers import cropping, move, resizing
from ..torchvision.pictures import is_pil, kind_of
from ..torchvision.sizes import centred, random_window

_OF_A_MODULE = " ".join(vars(torch.nn.Module()))
"""The attributes that every torch module has."""
_MODES = [InterpolationMode(name) for name in ("nearest", "nearest-exact", "bilinear", "bicubic", "lanczos")]
_WINDOW = "left", "top", "width", "height"


def _are_modes(value: object) -> bool:
    return all(mode in _MODES for mode in value) if isinstance(value, tuple | list) and value else value in _MODES


def _is_size(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and all(type(side) is int for side in value)


def _is_rising(value: Sequence[float]) -> bool:
    return len(value) == 2 and 0 < value[0] <= value[1]


def _is_fill(value: object) -> bool:
    return all(isinstance(level, int | float) for level in (value if isinstance(value, tuple | list) else [value]))


def _draw_kernel(native: Foreign, rng: Rng) -> str:
    modes = native.interpolation
    return (rng.choice(modes) if isinstance(modes, tuple | list) else modes).value


def _resize(native: Foreign, params: Params, frame: Frame) -> Steps:
    """Resize the image, or the drawn window of it if there is one."""
    height, width = params["size"]
    kernel = params["kernel"]
    if kernel == "lanczos" and kind_of(frame) is torch.Tensor:
        raise ValueError("its interpolation='lanczos' is translated only for PIL images")
    if "left" not in params:
        return ops.resize(frame, width, height, kernel, True, is_pil(frame))
    resize = ops.resize_from((params["width"], params["height"]), width, height, kernel, True, is_pil(frame))
    return ops.crop(frame, *(params[key] for key in _WINDOW)) + resize


def _draw_resized_crop(native: Foreign, rng: Rng, frame: Frame) -> Params:
    window = random_window(frame.canvas, native.scale, native.ratio, rng)
    return {**window, "size": native.size, "kernel": _draw_kernel(native, rng)}


def _draw_kept_ratio(native: Foreign, rng: Rng, frame: Frame) -> Params:
    width, height = frame.canvas
    least, most = sorted([height / native.size[0], width / native.size[1]])
    shrink = most * native.longest + least * (1 - native.longest)
    zoom = stretch = 1.0
    if native.random_scale_prob > 0 and rng.random() < native.random_scale_prob:
        zoom = rng.uniform(*native.random_scale_range)
        zoom = 1 / math.sqrt(zoom) if native.random_scale_area else zoom
    if native.random_aspect_prob > 0 and rng.random() < native.random_aspect_prob:
        stretch = math.sqrt(math.exp(rng.uniform(*map(math.log, native.random_aspect_range))))
    size = round(height * (zoom / stretch) / shrink), round(width * (zoom * stretch) / shrink)
    return {"size": size, "kernel": _draw_kernel(native, rng)}


@lru_cache(maxsize=4096)
def _search(height: int, width: int, *limits: Any) -> tuple[int, int]:
    return import_module("timm.data.naflex_transforms").get_image_size_for_seq((height, width), *limits)[1]


def _size_of_sequence(native: Foreign, patch: Any, width: int, height: int) -> tuple[int, int]:
    """Ask timm for the largest size that has no more patches than the sequence may have."""
    patch = patch if isinstance(patch, int) else tuple(patch)
    return _search(height, width, patch, native.max_seq_len, native.divisible_by_patch, native.max_ratio)


def _draw_sequence(native: Foreign, rng: Rng, frame: Frame) -> Params:
    return {"size": _size_of_sequence(native, native.patch_size, *frame.canvas), "kernel": _draw_kernel(native, rng)}


def _draw_cropped_sequence(native: Foreign, rng: Rng, frame: Frame) -> Params:
    """Draw a window and its new size. The transform's `ratio` is relative to the image's own aspect."""
    aspect = frame.canvas[0] / frame.canvas[1]
    ratio = aspect * native.ratio[0], aspect * native.ratio[1]
    window = random_window(frame.canvas, native.scale, ratio, rng, native.attempts)
    size = _size_of_sequence(native, (native.patch_h, native.patch_w), window["width"], window["height"])
    return {**window, "size": size, "kernel": _draw_kernel(native, rng)}


def _window(native: Foreign, frame: Frame, corner: Canvas, size: Canvas, mode: str) -> Steps:
    """Crop a box, which shows the transform's padding where it leaves the picture."""
    left, top = corner
    columns, rows = frame.canvas
    fill = native.fill
    right, bottom = left + size[0] - columns, top + size[1] - rows
    if min(left, top, -right, -bottom) >= 0:
        return ops.crop(frame, left, top, *size)
    is_tensor = kind_of(frame) is torch.Tensor
    if isinstance(fill, tuple | list) and (is_tensor or len(fill) not in (1, frame.channels)):
        raise ValueError(f"its fill={fill} doesn't suit the image")
    if is_tensor and mode != "constant" and (max(-left, right) >= columns or max(-top, bottom) >= rows):
        raise ValueError(f"with padding_mode={mode!r}, it pads a tensor by more than its size")
    cast = int if frame.encoding.integer else float
    fill = tuple(map(cast, fill)) if isinstance(fill, tuple | list) else cast(fill)
    return ops.window(frame.canvas, left, top, size[0], size[1], ops.BORDERS[mode], fill)


def _centre_window(native: Foreign, params: Params, frame: Frame) -> Steps:
    return _window(native, frame, centred(frame.canvas, native.size[::-1]), native.size[::-1], native.padding_mode)


def _draw_corner(native: Foreign, rng: Rng, frame: Frame) -> Params:
    spare = frame.canvas[1] - native.size[0], frame.canvas[0] - native.size[1]
    top, left = [rng.integer(0, room) if room >= 0 else -rng.integer(0, -room) for room in spare]
    return {"corner": (left, top)}


def _drawn_window(native: Foreign, params: Params, frame: Frame) -> Steps:
    return _window(native, frame, params["corner"], native.size[::-1], native.padding_mode)


def _draw_pad(native: Foreign, rng: Rng, frame: Frame) -> Params:
    size = tuple(map(max, frame.canvas, native.input_size[::-1]))
    return {"corner": tuple([-rng.integer(0, new - old) for new, old in zip(size, frame.canvas)]), "size": size}


def _trim(native: Foreign, params: Params, frame: Frame) -> Steps:
    width, height = frame.canvas
    border = native.border_size
    if 2 * border >= min(width, height):
        raise ValueError(f"its border_size={border} leaves nothing of the image")
    return ops.crop(frame, border, border, width - 2 * border, height - 2 * border)


_PADDED = Settings(_OF_A_MODULE, size=_is_size, fill=_is_fill, padding_mode=among(*ops.BORDERS))
_SEQUENCE = f"{_OF_A_MODULE} max_seq_len divisible_by_patch max_ratio"

RULES = {
    "RandomResizedCropAndInterpolation": Rule(
        _resize,
        Settings(size=_is_size, scale=_is_rising, ratio=_is_rising, interpolation=_are_modes),
        draw=_draw_resized_crop,
        applier=cropping,
    ),
    "ResizeKeepRatio": Rule(
        _resize,
        Settings(
            "longest random_scale_prob random_scale_area random_aspect_prob",
            size=_is_size,
            interpolation=_are_modes,
            random_scale_range=_is_rising,
            random_aspect_range=_is_rising,
        ),
        draw=_draw_kept_ratio,
        applier=resizing,
    ),
    "ResizeToSequence": Rule(
        _resize, Settings(f"{_SEQUENCE} patch_size", interpolation=_are_modes), draw=_draw_sequence, applier=resizing
    ),
    "RandomResizedCropToSequence": Rule(
        _resize,
        Settings(
            f"{_SEQUENCE} patch_h patch_w attempts",
            scale=_is_rising,
            ratio=_is_rising,
            interpolation=_are_modes,
            final_scale_range=among(None),
        ),
        draw=_draw_cropped_sequence,
        applier=cropping,
    ),
    "CenterCropOrPad": Rule(_centre_window, _PADDED, applier=cropping),
    "RandomCropOrPad": Rule(_drawn_window, _PADDED, draw=_draw_corner, applier=cropping),
    "RandomPad": Rule(
        lambda native, params, frame: _window(native, frame, params["corner"], params["size"], "constant"),
        Settings(input_size=_is_size, fill=_is_fill),
        draw=_draw_pad,
        applier=move,
    ),
    "TrimBorder": Rule(
        _trim, Settings(_OF_A_MODULE, border_size=lambda size: type(size) is int and size >= 0), applier=cropping
    ),
}
