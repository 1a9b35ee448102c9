"""Images and masks: borrowed as channels-last arrays, and handed back as they came."""

import sys
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..steps import Canvas, Encoding, Form
from ..steps.form import MAX_SIDE
from .tensors import is_tensor, to_array, to_tensor

ValueRange = tuple[float, float] | None

_IMAGE_TYPES, _MASK_TYPES = "BHefd", "?bBhHiIlLqQefd"


class Delivery(NamedTuple):
    """What ToTensorV2 or ToTensor3D asked for."""

    transpose_mask: bool


@lru_cache(maxsize=1024)
def form_of(
    name: str, dtype: np.dtype[Any], shape: tuple[int, ...], planar: bool, is_mask: bool, value_range: ValueRange
) -> Form:
    if dtype.char not in (_MASK_TYPES if is_mask else _IMAGE_TYPES):
        expected = "integers, bools or floats" if is_mask else "uint8, uint16, float16, float32 or float64"
        raise TypeError(f"{name}: expected {expected}, not {dtype}")
    if len(shape) not in (2, 3) or min(shape) < 1 or max(shape) > MAX_SIDE:
        axes = "(channels, height, width)" if planar else "(height, width, channels)"
        raise ValueError(
            f"{name}: expected the shape (height, width) or {axes}, each from 1 to {MAX_SIDE}, not {shape}"
        )
    height, width, channels = (*shape, 1) if len(shape) == 2 else (*shape[1:], shape[0]) if planar else shape
    return Form((width, height), channels, Encoding.of(dtype, None if is_mask else value_range))


def borrow(name: str, given: Any, is_mask: bool) -> tuple[str, NDArray[Any]]:
    """The library that the image came from, and its pixels in the machine's byte order."""
    if isinstance(given, np.ndarray):
        library, pixels = "numpy", np.asarray(given)
    elif is_tensor(given):
        library, pixels = "torch", to_array(name, given)
    elif (pillow := sys.modules.get("PIL.Image")) and isinstance(given, pillow.Image):
        library, pixels = "pillow", np.asarray(given if is_mask else _in_colour(given))
        if pixels.dtype.kind == "b":
            pixels = pixels.view(np.uint8) != 0  # Pillow stores True as 255
    else:
        hint = "; was the file read?" if given is None else ""
        raise TypeError(
            f"{name}: expected a NumPy array, a torch tensor or a PIL image, not {type(given).__name__}{hint}"
        )
    return library, pixels if pixels.dtype.isnative else pixels.astype(pixels.dtype.newbyteorder("="))


class Raster:
    """An image or a mask. `pixels` is channels last, and has been through `done` of its frame's steps."""

    pixels: Any
    depth: int | None = None
    done = 0

    def __init__(self, name: str, given: Any, is_mask: bool, value_range: ValueRange) -> None:
        self.name, self.given, self.is_mask = name, given, is_mask
        plain = type(given) is np.ndarray and given.dtype.isnative
        self.library, pixels = ("numpy", given) if plain else borrow(name, given, is_mask)
        planar = self.library == "torch"
        self.form = form_of(name, pixels.dtype, pixels.shape, planar, is_mask, value_range)
        self.flat = flat = pixels.ndim == 2
        self.pixels = pixels[:, :, None] if flat else pixels.transpose(1, 2, 0) if planar else pixels

    @property
    def role(self) -> str:
        return "mask" if self.is_mask else "image"

    def layout(self, channels: int, delivery: Delivery | None) -> tuple[bool, bool]:
        """Whether the result has its channels first, and whether it has no axis for them."""
        planar = self.library == "torch" or (delivery is not None and (not self.is_mask or delivery.transpose_mask))
        bare = not delivery or (self.is_mask and not self.depth)
        return planar, bare and channels == 1 and (self.flat or (self.form.channels > 1 and not planar))

    def prepare(
        self, canvas: Canvas, channels: int, encoding: Encoding, delivery: Delivery | None, out: Any = None
    ) -> tuple[NDArray[Any], Any]:
        """The array to hand back, which is `out`'s memory if given, and a view of it that is shaped like `pixels`.

        The arguments are the image's result. A mask keeps its own channels and type.
        """
        width, height = canvas
        if self.is_mask:
            _, channels, encoding = self.form
        planar, flat = self.layout(channels, delivery)
        shape = (height, width) if flat else (channels, height, width) if planar else (height, width, channels)
        result = (
            np.empty(shape, encoding.dtype) if out is None else checked_buffer(self.name, out, shape, encoding.dtype)
        )
        return result, result[:, :, None] if flat else result.transpose(1, 2, 0) if planar else result

    def hand_back(self, result: NDArray[Any], delivery: Delivery | None) -> Any:
        return result if self.library == "numpy" and not delivery else self.returned(result, self.given, delivery)

    def returned(self, result: NDArray[Any], like: Any, delivery: Delivery | None) -> Any:
        if delivery or self.library == "torch":
            return to_tensor(result, like)
        return _to_pillow(result, like, self.is_mask) if self.library == "pillow" else result


def checked_buffer(target: str, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    name = f"out for {target}"
    if not isinstance(out, np.ndarray) and not is_tensor(out):
        raise TypeError(f"{name}: expected a NumPy array or a torch tensor, not {type(out).__name__}")
    buffer = np.asarray(out) if isinstance(out, np.ndarray) else to_array(name, out)
    if buffer.shape != shape or buffer.dtype != dtype:
        raise ValueError(f"{name}: the result is {dtype} {shape}, but the buffer is {buffer.dtype} {buffer.shape}")
    if not buffer.flags.writeable or any(size > 1 and not step for size, step in zip(shape, buffer.strides)):
        raise ValueError(f"{name}: the buffer is read-only, or a broadcast view")
    return buffer


def _in_colour(image: Any) -> Any:
    """A palette's indices, or single bits, are not intensities."""
    if image.mode in ("P", "PA"):
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image.convert("L") if image.mode == "1" else image


def _to_pillow(result: NDArray[Any], like: Any, is_mask: bool) -> Any:
    """A PIL image, or the array itself if Pillow has no mode for it (three channels of floats, say)."""
    from PIL import Image

    channels = result.shape[2] if result.ndim == 3 else 1
    if result.dtype != np.uint8:
        return Image.fromarray(result) if channels == 1 else result
    if channels == len(like.getbands()) and like.mode not in ("1", "P", "PA"):
        return Image.frombytes(like.mode, result.shape[1::-1], result.tobytes())
    if channels > 4:
        return result
    image = Image.fromarray(result)
    if is_mask and like.mode == "P" and (palette := like.getpalette()):
        image.putpalette(palette)
    return image
