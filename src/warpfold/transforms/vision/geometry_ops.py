"""torchvision's geometry, each operation a function from a frame and plain parameters to steps.

An `interpolation` is the value of torchvision's InterpolationMode, or our name for it. Pairs list x first, and masks
are sampled by nearest. `pil` asks for what torchvision does to a PIL image, where that differs from a tensor.
"""

import math
from collections.abc import Sequence

from ...steps import Canvas, Erase, Fill, Map, Math, Matrix, Pixel, Step, Value, formula
from ...steps.form import MAX_SIDE
from ...steps.matrix import apply, invert, multiply, translation
from ...steps.noise import normal
from ...steps.scalars import lesser
from ..fields import MaskFill
from ..frame import Frame
from ..geometry.perspective import Quad, rectangle_to_quad

Vector = Sequence[float]

_KERNELS = {
    **dict.fromkeys(["nearest", "nearest-exact"], "nearest"),
    **dict.fromkeys(["bilinear", "linear"], "linear"),
    **dict.fromkeys(["bicubic", "cubic"], "cubic"),
    "lanczos4": "lanczos4",
    "area": "linear",  # in a warp, as in OpenCV
}
_ONLY_RESIZES = {"lanczos": "lanczos3", "area": "area"}
_ANTIALIASED = {"linear": "triangle", "cubic": "catmull_rom"}
BORDERS = {"constant": "constant", "edge": "replicate", "reflect": "reflect_101", "symmetric": "reflect"}


def _kernel(interpolation: str) -> str:
    if interpolation not in _KERNELS:
        raise ValueError(f"interpolation={interpolation!r} can't be used here")
    return _KERNELS[interpolation]


def _canvas(width: int, height: int) -> Canvas:
    """The canvas of this size. Raise if a side is empty or too long."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise ValueError(f"the result would be {height}x{width}, but a side is from 1 to {MAX_SIDE} pixels")
    return width, height


def warp(matrix: Matrix, canvas: Canvas, interpolation: str, fill: Fill = 0, fill_mask: Fill = 0) -> list[Step]:
    """Resample by a matrix that takes output positions to input positions."""
    return [Map(matrix, canvas, _kernel(interpolation), "nearest", "constant", fill, fill_mask)]


def affine_matrix(centre: Vector, angle: float, translate: Vector, scale: float, shear: Vector) -> Matrix:
    """The matrix from output positions to input positions, for angles in degrees.

    The picture is sheared along y and then x, turned clockwise and scaled, all about `centre`, and then shifted.
    """
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    if not angle % 90:
        cos, sin = round(cos), round(sin)  # so that a quarter turn moves whole pixels
    a, b, c, d = cos / scale, sin / scale, -sin / scale, cos / scale
    if shear[0] or shear[1]:
        along_x, along_y = math.tan(math.radians(shear[0])), math.tan(math.radians(shear[1]))
        c, d = c + along_y * a, d + along_y * b
        a, b = a + along_x * c, b + along_x * d
    x, y = centre[0] + translate[0], centre[1] + translate[1]
    return (a, b, centre[0] - a * x - b * y, c, d, centre[1] - c * x - d * y, 0.0, 0.0, 1.0)


def affine(
    frame: Frame,
    angle: float = 0.0,
    translate: Vector = (0, 0),
    scale: float = 1.0,
    shear: Vector = (0.0, 0.0),
    interpolation: str = "nearest",
    fill: Fill = 0,
    fill_mask: MaskFill = 0,
    centre: Vector | None = None,
) -> list[Step]:
    """Warp by `affine_matrix`, by default about the middle. Angles are in degrees, and turn clockwise."""
    width, height = canvas = frame.canvas
    matrix = affine_matrix(centre or (width / 2, height / 2), angle, translate, scale, shear)
    return warp(matrix, canvas, interpolation, fill, fill_mask)


def rotate(
    frame: Frame,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    centre: Vector | None = None,
    fill: Fill = 0,
    fill_mask: MaskFill = 0,
    pil: bool = False,
) -> list[Step]:
    """Turn anticlockwise by an angle in degrees. With `expand`, the canvas grows to hold the whole picture."""
    width, height = canvas = frame.canvas
    matrix = affine_matrix(centre or (width / 2, height / 2), -angle, (0, 0), 1.0, (0, 0))
    if expand:
        if not centre and angle % 180 == 90:
            canvas = height, width
        else:
            corners = zip(*(apply(matrix, (x, y)) for x in (0, width) for y in (0, height)))
            canvas = _canvas(*(_extent(positions, pil) for positions in corners))
        matrix = multiply(matrix, translation(((width - canvas[0]) / 2, (height - canvas[1]) / 2)))
    return warp(matrix, canvas, interpolation, fill, fill_mask)


def _extent(positions: Vector, pil: bool) -> int:
    """How many whole pixels the positions span. For a tensor, torchvision first cuts them to four decimals."""
    if not pil:
        positions = [math.trunc(position * 1e4) / 1e4 for position in positions]
    return math.ceil(max(positions)) - math.floor(min(positions))


def perspective_matrix(startpoints: Quad, endpoints: Quad) -> Matrix:
    """The matrix from output to input positions, for the warp that takes the `startpoints` to the `endpoints`."""
    try:
        matrix = multiply(rectangle_to_quad((1, 1), startpoints), invert(rectangle_to_quad((1, 1), endpoints)))
        return tuple([entry / matrix[8] for entry in matrix])
    except ZeroDivisionError:
        raise ValueError("the matrix is singular: three of the corners lie on a line") from None


def perspective(
    frame: Frame,
    startpoints: Quad,
    endpoints: Quad,
    interpolation: str = "bilinear",
    fill: Fill = 0,
    fill_mask: MaskFill = 0,
) -> list[Step]:
    return warp(perspective_matrix(startpoints, endpoints), frame.canvas, interpolation, fill, fill_mask)


def resize_from(
    canvas: Canvas,
    width: int,
    height: int,
    interpolation: str = "bilinear",
    antialias: bool = True,
    pil: bool = False,
    legacy_nearest: bool = True,
) -> list[Step]:
    """Resize from a canvas that need not be the frame's, such as a crop's. Pillow always antialiases.

    With `legacy_nearest`, masks and a tensor's "nearest" look under each pixel's corner, as torch's do.
    """
    if canvas == (width, height):
        return []
    result = _canvas(width, height)
    x, y = canvas[0] / width, canvas[1] / height
    kernel = _ONLY_RESIZES.get(interpolation) or _kernel(interpolation)
    # An enlargement's triangle is plain "linear", which merges with other maps.
    if (antialias or pil) and (kernel == "cubic" or x > 1 or y > 1):
        kernel = _ANTIALIASED.get(kernel, kernel)
    legacy_nearest = legacy_nearest and interpolation != "nearest-exact" and not (pil and kernel == "nearest")
    border = "replicate" if x < 1 or y < 1 else None
    matrix = x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 1.0
    return [Map(matrix, result, kernel, "nearest", border, legacy_nearest=legacy_nearest)]


def resize(
    frame: Frame, width: int, height: int, interpolation: str = "bilinear", antialias: bool = True, pil: bool = False
) -> list[Step]:
    return resize_from(frame.canvas, width, height, interpolation, antialias, pil)


def window(
    canvas: Canvas, left: int, top: int, width: int, height: int, border: str, fill: Fill = 0, fill_mask: Fill = 0
) -> list[Step]:
    """Cut out a box of whole pixels, which shows the `border` where it leaves the canvas."""
    matrix = (1.0, 0.0, left, 0.0, 1.0, top, 0.0, 0.0, 1.0)
    result = _canvas(width, height)
    if lesser(lesser(left, canvas[0] - left - width), lesser(top, canvas[1] - top - height)) < 0:
        return [Map(matrix, result, None, None, border, fill, fill_mask)]
    return [] if result == canvas else [Map(matrix, result)]


def crop(frame: Frame, left: int, top: int, width: int, height: int) -> list[Step]:
    """Cut out a box. Where it sticks out of the picture, it is filled with 0."""
    return window(frame.canvas, left, top, width, height, "constant")


def pad(
    frame: Frame, padding: Sequence[int], mode: str = "constant", fill: Fill = 0, fill_mask: Fill = 0
) -> list[Step]:
    """Pad by (left, top, right, bottom) pixels. A negative width crops, before the others pad."""
    left, top, right, bottom = padding
    canvas = frame.canvas
    width, height = left + canvas[0] + right, top + canvas[1] + bottom
    if mode == "constant" or min(padding) >= 0:
        return window(canvas, -left, -top, width, height, BORDERS[mode], fill, fill_mask)
    kept = canvas[0] + min(left, 0) + min(right, 0), canvas[1] + min(top, 0) + min(bottom, 0)
    cut = window(canvas, max(-left, 0), max(-top, 0), kept[0], kept[1], "constant")
    return cut + window(kept, min(-left, 0), min(-top, 0), width, height, BORDERS[mode])


def in_box(position: Sequence[Value], left: Value, top: Value, right: Value, bottom: Value) -> Value:
    x, y = position[:2]
    return (x > left) & (x < right) & (y > top) & (y < bottom)


@formula("noise", clamps=False, replaces=True)
def _normal_in_box(xp: Math, value: Value, factor: Value, offset: Value, *box: Value) -> Value:
    return xp.where(in_box(xp.position, *box), normal(xp, xp.position) * factor + offset, value)


@formula("noise", clamps=False, replaces=True)
def _cast_normal_in_box(xp: Math, value: Value, level: Value, *box: Value) -> Value:
    """Fill a box with normal noise, cut towards zero and wrapped round as a cast to unsigned integers does."""
    noise = normal(xp, xp.position)
    whole = xp.floor(abs(noise))
    cast = xp.where(noise > -1.0, whole * level, 1.0 - (whole - 1.0) * level)
    return xp.where(in_box(xp.position, *box), cast, value)


def erase(frame: Frame, left: int, top: int, width: int, height: int, fill: Fill = 0) -> list[Step]:
    """Fill a box of the image, and leave the labels alone. `fill` is in the array's own units."""
    if frame.encoding.integer:
        fill = tuple(map(int, fill)) if isinstance(fill, tuple) else int(fill)
    return [Erase((left, top), (width, height), fill, None, hides=False)] if width and height else []


def erase_with_noise(frame: Frame, left: int, top: int, width: int, height: int, seed: int) -> list[Step]:
    """Fill a box of the image with standard normal noise, in the array's own units. The labels stay."""
    encoding = frame.encoding
    box = (float(left), float(top), float(left + width), float(top + height))
    if encoding.integer:
        return [Pixel(_cast_normal_in_box, 1 / encoding.span, *box, seed=seed)]
    return [Pixel(_normal_in_box, 1 / encoding.span, -encoding.low / encoding.span, *box, seed=seed)]
