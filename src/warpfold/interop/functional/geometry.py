"""Helpers that move an image's pixels. Interpolations and borders are OpenCV's numbers, or warpfold's names."""

from collections.abc import Sequence

from ...steps import Fill
from ...targets.aliases import Array
from ...transforms import geometry as built_in
from .calling import Shape, applied, canvas_of, or_older

__all__ = [
    "center",
    "center_bbox",
    "center_crop",
    "crop",
    "d4",
    "get_center_crop_coords",
    "get_crop_coords",
    "get_random_crop_coords",
    "hflip",
    "hflip_cv2",
    "longest_max_size",
    "pad",
    "pad_with_params",
    "random_crop",
    "resize",
    "rot90",
    "rotate",
    "scale",
    "smallest_max_size",
    "transpose",
    "vflip",
]

Mode = int | str
Corners = tuple[int, int, int, int]

_D4 = {"e": "", "r90": "tv", "r180": "hv", "r270": "th", "v": "v", "hvt": "hvt", "h": "h", "t": "t"}
"""Each symmetry of a square, as the flips and the transposition that make it."""
_MIRRORS = {"h": built_in.HorizontalFlip, "v": built_in.VerticalFlip, "t": built_in.Transpose}


def d4(img: Array, group_member: str) -> Array:
    """Apply one of the eight symmetries of a square: "e", "r90", "r180", "r270", "v", "hvt", "h" or "t"."""
    if group_member not in _D4:
        raise ValueError(f"group_member: expected one of {', '.join(_D4)}, not {group_member!r}")
    return applied(img, *(_MIRRORS[letter](p=1) for letter in _D4[group_member]))


def hflip(img: Array) -> Array:
    """Mirror left and right."""
    return d4(img, "h")


def vflip(img: Array) -> Array:
    """Mirror top and bottom."""
    return d4(img, "v")


hflip_cv2 = hflip


def transpose(img: Array) -> Array:
    """Swap rows and columns."""
    return d4(img, "t")


def rot90(img: Array, factor: int) -> Array:
    """Turn anticlockwise by `factor` right angles."""
    return d4(img, ("e", "r90", "r180", "r270")[factor % 4])


def _resize_1x(img: Array, height: int, width: int, interpolation: Mode = "linear") -> Array:
    return applied(img, built_in.Resize(height, width, interpolation))


@or_older(_resize_1x, "target_shape")
def resize(img: Array, target_shape: Sequence[int], interpolation: Mode = "linear") -> Array:
    """Resize to (height, width). 1.x passes the two apart."""
    return _resize_1x(img, target_shape[0], target_shape[1], interpolation)


def scale(img: Array, scale: float, interpolation: Mode = "linear") -> Array:
    """Multiply both sides by `scale`, rounding down."""
    return _resize_1x(img, int(img.shape[0] * scale), int(img.shape[1] * scale), interpolation)


def longest_max_size(img: Array, max_size: int, interpolation: Mode = "linear") -> Array:
    """Resize so that the longer side is `max_size`."""
    return applied(img, built_in.LongestMaxSize(max_size, interpolation=interpolation))


def smallest_max_size(img: Array, max_size: int, interpolation: Mode = "linear") -> Array:
    """Resize so that the shorter side is `max_size`."""
    return applied(img, built_in.SmallestMaxSize(max_size, interpolation=interpolation))


def rotate(
    img: Array,
    angle: float,
    interpolation: Mode = "linear",
    border_mode: Mode = "reflect_101",
    value: Fill | None = None,
) -> Array:
    """Turn anticlockwise by `angle` degrees, on the same canvas. `value` fills a constant border."""
    return applied(img, built_in.Rotate((angle, angle), interpolation, border_mode, fill=_fill(value), p=1))


def _fill(value: Fill | None) -> Fill:
    return 0 if value is None else value


def pad_with_params(
    img: Array,
    h_pad_top: int,
    h_pad_bottom: int,
    w_pad_left: int,
    w_pad_right: int,
    border_mode: Mode = "reflect_101",
    value: Fill | None = None,
) -> Array:
    """Add this many pixels to each side. `value` fills a constant border."""
    sides = w_pad_left, h_pad_top, w_pad_right, h_pad_bottom
    return applied(img, built_in.Pad(sides, _fill(value), border_mode=border_mode))


def pad(
    img: Array, min_height: int, min_width: int, border_mode: Mode = "reflect_101", value: Fill | None = None
) -> Array:
    """Pad evenly up to at least this size. `value` fills a constant border."""
    return applied(img, built_in.PadIfNeeded(min_height, min_width, border_mode=border_mode, fill=_fill(value)))


def crop(img: Array, x_min: int, y_min: int, x_max: int, y_max: int) -> Array:
    """Cut out a box, which must lie within the image."""
    return applied(img, built_in.Crop(x_min, y_min, x_max, y_max))


def center_crop(img: Array, crop_height: int, crop_width: int) -> Array:
    """Cut out the middle."""
    return applied(img, built_in.CenterCrop(crop_height, crop_width))


def random_crop(img: Array, crop_height: int, crop_width: int, h_start: float, w_start: float) -> Array:
    """Cut out a box of this size. The starts are shares, from 0 to under 1, of the room that it has."""
    height, width = img.shape[:2]
    if crop_height > height or crop_width > width:
        raise ValueError(f"a crop of {crop_height, crop_width} is larger than the image of {height, width}")
    return crop(img, *get_random_crop_coords(height, width, crop_height, crop_width, h_start, w_start))


def get_random_crop_coords(
    height: int, width: int, crop_height: int, crop_width: int, h_start: float, w_start: float
) -> Corners:
    """Return the (x_min, y_min, x_max, y_max) that `random_crop` cuts out."""
    left, top = int((width - crop_width + 1) * w_start), int((height - crop_height + 1) * h_start)
    return left, top, left + crop_width, top + crop_height


def get_crop_coords(image_shape: Sequence[int], crop_shape: Sequence[int], h_start: float, w_start: float) -> Corners:
    """Do what `get_random_crop_coords` does, with a crop that is cut to the image's size."""
    height, width = image_shape[:2]
    return get_random_crop_coords(
        height, width, min(crop_shape[0], height), min(crop_shape[1], width), h_start, w_start
    )


def _center_crop_coords_1x(height: int, width: int, crop_height: int, crop_width: int) -> Corners:
    left, top = (width - crop_width) // 2, (height - crop_height) // 2
    return left, top, left + crop_width, top + crop_height


@or_older(_center_crop_coords_1x, "image_shape")
def get_center_crop_coords(image_shape: Sequence[int], crop_shape: Sequence[int]) -> Corners:
    """Return the (x_min, y_min, x_max, y_max) that `center_crop` cuts out. 1.x passes the four sides apart."""
    return _center_crop_coords_1x(image_shape[0], image_shape[1], crop_shape[0], crop_shape[1])


def center_bbox(image_shape: Shape) -> tuple[float, float]:
    """Return the (x, y) of the image's middle, measured from its corner as boxes are."""
    width, height = canvas_of(image_shape)
    return width / 2, height / 2


def center(image_shape: Shape) -> tuple[float, float]:
    """Return the (x, y) of the image's middle, measured from its first pixel's centre as keypoints are."""
    x, y = center_bbox(image_shape)
    return x - 0.5, y - 0.5
