"""Rules for Kornia's crops, pads and resizes. Kornia gives a box as its four corner pixels, clockwise from the top
left.
"""

import math

from ....steps import Canvas, Filter, Map, Step, Steps
from ....steps.matrix import IDENTITY, axis_aligned, multiply, translation
from ....transforms.filters.blur import gaussian
from ....transforms.frame import Frame
from ....transforms.geometry.crops import crop, crop_centre
from ....transforms.rng import Rng
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .reading import attributes
from .releases import BEFORE_0_8_3, BEFORE_0_9, BEFORE_0_10
from .sampling import PADDINGS, fills, kernels, warp

_TRIES = 10


def _anywhere(rng: Rng, canvas: Canvas, width: int, height: int) -> Params:
    """Draw a box of this size at a random place on the canvas."""
    left, top = rng.integer(0, canvas[0] - width), rng.integer(0, canvas[1] - height)
    right, bottom = left + width - 1, top + height - 1
    return {"src": ((left, top), (right, top), (right, bottom), (left, bottom))}


def _require_room(size: tuple[int, int], canvas: Canvas) -> None:
    if size[0] > canvas[1] or size[1] > canvas[0]:
        raise ValueError(f"the size {size} is larger than the image, which is {canvas[::-1]}")


def _size_refusal(settings: Config) -> str | None:
    size = settings.size
    whole = isinstance(size, tuple) and len(size) == 2 and all(type(side) is int and side > 0 for side in size)
    return None if whole else "its size is not two positive integers"


def _scaling(settings: Config, source: Canvas, canvas: Canvas, aligned: bool) -> Map:
    """Return the map that resizes `source` to `canvas`. It matches their edges or, if `aligned`, their corners'
    centres.
    """
    if not aligned:
        matrix = axis_aligned((source[0] / canvas[0], source[1] / canvas[1]), (0.0, 0.0))
        return Map(matrix, canvas, *kernels(settings), legacy_nearest=BEFORE_0_9)
    scales = [(old - 1) / (new - 1) if old > 1 < new else 1.0 for old, new in zip(source, canvas)]
    matrix = axis_aligned(scales, [(1 - scale) / 2 for scale in scales])
    return Map(matrix, canvas, *kernels(settings), "replicate" if 1 in source else None)


def _aligns(settings: Config) -> bool:
    """Whether a resize matches the centres of the corner pixels. Before 0.9 it always does for boxes and keypoints."""
    if BEFORE_0_9 and settings.for_objects:
        return True
    return bool(settings.align_corners) and settings.resample != "nearest"


def _resized(settings: Config, canvas: Canvas) -> Canvas:
    """Return the canvas after a resize. A single `size` is the length of the side that `settings.side` names."""
    size = settings.size
    side = settings.side
    width, height = canvas
    if isinstance(size, tuple):
        return size[::-1]
    is_height = side == "vert" or (side != "horz" and (side == "short") != (width < height))
    if BEFORE_0_10:
        aspect = width / height
        return (int(size * aspect), size) if is_height else (size, int(size / aspect))
    return (size * width // height, size) if is_height else (size, size * height // width)


def _antialiasing(old: int, new: int) -> tuple[float, ...]:
    """Return the weights of the Gaussian with which Kornia blurs an axis before it shrinks it."""
    sigma = max((old / new - 1) / 2, 0.001)
    return gaussian(sigma, int(max(4 * sigma, 3)) // 2)


def _resize(settings: Config, params: Params, frame: Frame) -> Steps:
    source = frame.canvas
    canvas = _resized(settings, frame.canvas)
    if 0 in canvas:
        raise ValueError(f"an image of {source[::-1]} would shrink to {canvas[::-1]}")
    steps: list[Step] = [_scaling(settings, source, canvas, _aligns(settings))]
    if settings.antialias and (source[0] > canvas[0] or source[1] > canvas[1]):
        steps.insert(0, Filter(list(map(_antialiasing, source, canvas))))
    return steps


def _draw_resized_crop(settings: Config, rng: Rng, frame: Frame) -> Params:
    canvas = full_width, full_height = frame.canvas
    spare = 1 if BEFORE_0_9 else 0
    for _ in range(_TRIES):
        area = rng.uniform(*settings.scale) * full_width * full_height
        aspect = math.exp(rng.uniform(*settings.ranges["log_ratio"]))
        width, height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if BEFORE_0_8_3:
            width, height = height, width
        if 0 < width <= full_width - spare and 0 < height <= full_height - spare:
            return _anywhere(rng, canvas, width, height)
    least, most = settings.ratio
    if BEFORE_0_9:
        width, height = min(full_width, round(full_height / least)), min(full_height, round(full_width * least))
    else:
        width, height = min(full_width, round(full_height * most)), min(full_height, round(full_width / least))
    return _anywhere(rng, canvas, max(width, 1), max(height, 1))


def _resized_crop(settings: Config, params: Params, frame: Frame) -> Steps:
    (left, top), _, (right, bottom), _ = params["src"]
    source = int(right - left) + 1, int(bottom - top) + 1
    canvas = settings.size[::-1]
    box = crop(int(left), int(top), *source)
    slices = settings.cropping_mode == "slice"
    scaling = _scaling(settings, source, canvas, _aligns(settings) or not slices)
    if slices or 1 in source:
        return [box, scaling]
    return [warp(settings, multiply(box.matrix, scaling.matrix), canvas, frame)]


def _margins(settings: Config, canvas: Canvas) -> tuple[int, ...]:
    """Return the padding at the left, top, right and bottom. With `pad_if_needed`, each side gets at least the
    shortfall.
    """
    given = settings.padding or 0
    margins = (given * 2)[:4] if isinstance(given, tuple) else (given,) * 4
    if not settings.pad_if_needed:
        return margins
    return tuple(map(max, margins, (settings.size[1] - canvas[0], settings.size[0] - canvas[1]) * 2))


def _draw_crop(settings: Config, rng: Rng, frame: Frame) -> Params:
    left, top, right, bottom = _margins(settings, frame.canvas)
    padded = frame.canvas[0] + left + right, frame.canvas[1] + top + bottom
    _require_room(settings.size, padded)
    return _anywhere(rng, padded, settings.size[1], settings.size[0])


def _crop(settings: Config, params: Params, frame: Frame) -> Steps:
    x, y = params["src"][0]
    margins = _margins(settings, frame.canvas)
    border = PADDINGS[settings.padding_mode] if any(margins) else None
    matrix = translation((x - margins[0], y - margins[1]))
    return [Map(matrix, settings.size[::-1], None, None, border, *fills(settings, settings.fill, frame))]


def _overhangs(settings: Config, frame: Frame) -> str | None:
    """Refuse a picture that is smaller than the crop, which Kornia stretches before 0.9.1."""
    left, top, right, bottom = _margins(settings, frame.canvas)
    fits = settings.size[1] <= frame.canvas[0] + left + right and settings.size[0] <= frame.canvas[1] + top + bottom
    if fits and BEFORE_0_9 and not settings.pad_if_needed:
        # It also stretches labels where only the padding makes room.
        fits = settings.size[1] <= frame.canvas[0] and settings.size[0] <= frame.canvas[1]
    return None if fits else "its size is larger than the image"


def _window_refusal(settings: Config) -> str | None:
    if settings.cropping_mode not in ("slice", "resample"):
        return "its cropping_mode is unknown"
    if BEFORE_0_9 and settings.cropping_mode == "resample" and not settings.align_corners:
        return "with cropping_mode='resample' and no align_corners, this release interpolates"
    return _size_refusal(settings)


def _crop_refusal(settings: Config) -> str | None:
    margins = settings.padding if isinstance(settings.padding, tuple) else (settings.padding or 0,) * 2
    if len(margins) not in (2, 4) or min(margins) < 0 or settings.padding_mode not in PADDINGS:
        return "its padding is negative, or of an unknown form"
    return _window_refusal(settings)


def _centre_crop(settings: Config, params: Params, frame: Frame) -> Steps:
    _require_room(settings.size, frame.canvas)
    return [crop_centre(frame.canvas, settings.size[1], settings.size[0])]


def _pad_to(settings: Config, params: Params, frame: Frame) -> Steps:
    crops = getattr(settings, "crop_if_exceeds", True)
    canvas = settings.size[::-1] if crops else tuple(map(max, settings.size[::-1], frame.canvas))
    fill = fills(settings, settings.pad_value or 0, frame)
    return [Map(IDENTITY[2], canvas, None, None, PADDINGS[settings.pad_mode], *fill)]


def _pad_refusal(settings: Config) -> str | None:
    return _size_refusal(settings) if settings.pad_mode in PADDINGS else "its pad_mode is unknown"


def _blurs_masks(settings: Config, frame: Frame) -> str | None:
    blurs = BEFORE_0_9 and settings.for_masks and settings.antialias
    return "with antialias, this release blurs masks too" if blurs else None


def _resize_refusal(settings: Config) -> str | None:
    if settings.side not in ("short", "long", "vert", "horz"):
        return "its side is unknown"
    return None if type(settings.size) is int and settings.size > 0 else _size_refusal(settings)


RULES = {
    **dict.fromkeys(
        ["Resize", "LongestMaxSize", "SmallestMaxSize"],
        Rule(_resize, Check(_resize_refusal), unfit=_blurs_masks),
    ),
    "RandomResizedCrop": Rule(_resized_crop, draw=_draw_resized_crop, read=attributes("scale", "ratio")),
    "RandomCrop": Rule(_crop, Check(_crop_refusal), draw=_draw_crop, unfit=_overhangs),
    "CenterCrop": Rule(_centre_crop, Check(_window_refusal)),
    "PadTo": Rule(_pad_to, Check(_pad_refusal)),
}
