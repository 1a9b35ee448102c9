"""Images and masks: borrowed as channels-last arrays, and handed back as they came."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas, Encoding, Form, Steps
from ...steps.form import MAX_SIDE
from ...steps.memory import Pixels, axis_moved, device_of, empty, fetched, place_of, type_of
from ..io.files import SOURCES, ImageFile
from .tensors import is_bfloat16, is_tensor, to_pixels, to_tensor

ValueRange = tuple[float, float] | None

FILES = *SOURCES, ImageFile
_IMAGE_TYPES, _MASK_TYPES = "BHefd", "?bBhHiIlLqQefd"


class TensorOutput(NamedTuple):
    """What ToTensorV2 or ToTensor3D asked for."""

    transpose_mask: bool


class Layout(NamedTuple):
    """Of a result, as it is handed back."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    channels: int | None
    """Their axis, counted from the end, if they have one."""

    def channels_last(self, result: Pixels) -> Pixels:
        """The result may have further axes in front."""
        axis = self.channels
        return result if axis == -1 else axis_moved(result, axis, -1) if axis else result[..., None]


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


def borrow(name: str, given: Any, is_mask: bool, stays: bool = False) -> tuple[str, Pixels]:
    """The library that the image came from, and its pixels in the machine's byte order. See `to_pixels`."""
    if isinstance(given, np.ndarray):
        library, pixels = "numpy", np.asarray(given)
    elif is_tensor(given):
        return "torch", to_pixels(name, given, stays)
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
    device: Any = None
    """Where its result is computed, as a tensor. None for the host, as an array. `pixels` may be on the host anyway."""
    host_copy: Any = None
    """Of `pixels`, once a transform has asked to see what is on a device."""
    file: ImageFile | None = None
    """What a `lazy` one has yet to decode. Until then `pixels` has only the right shape."""
    lead: Steps = ()
    """The steps from `pixels` to the frame's first canvas, after decoding at a reduced size."""
    several = bfloat16 = False
    """Whether it holds several items, and whether a float32 result is handed back as bfloat16."""

    def __init__(
        self, name: str, given: Any, is_mask: bool, value_range: ValueRange, stays: bool = False, lazy: bool = False
    ) -> None:
        self.name, self.given, self.is_mask = name, given, is_mask
        if type(given) is np.ndarray and (dtype := given.dtype).isnative:
            self.library, pixels, shape = "numpy", given, given.shape
        elif isinstance(given, FILES):
            file = given if isinstance(given, ImageFile) else ImageFile(given, "mask" if is_mask else "rgb")
            if lazy and not is_mask and file.mode in ("rgb", "grey"):
                shape = (*file.info.size[::-1], 3)[: 2 + (file.mode == "rgb")]
                self.file, pixels = file, np.ndarray(shape, np.uint8, b"\0", 0, (0,) * len(shape))
            else:
                pixels = file.decode()
            self.library, dtype, shape = "numpy", pixels.dtype, pixels.shape
        else:
            self.library, pixels = borrow(name, given, is_mask, stays)
            self.device, dtype, shape = device_of(pixels), type_of(pixels), tuple(pixels.shape)
            self.bfloat16 = dtype.char == "f" and is_bfloat16(given)
        planar = self.library == "torch"
        self.form = form_of(name, dtype, shape, planar, is_mask, value_range)
        self.flat = flat = len(shape) == 2
        self.pixels = pixels[:, :, None] if flat else axis_moved(pixels, 0, -1) if planar else pixels

    @property
    def role(self) -> str:
        return "mask" if self.is_mask else "image"

    def with_pixels(self, pixels: Any) -> "Raster":
        twin = object.__new__(type(self))
        twin.__dict__ = {**self.__dict__, "pixels": pixels}
        return twin

    def emptied(self) -> "Raster":
        """One that can lay out and hand back an array's results, and keeps no array alive."""
        twin = self.with_pixels(None)
        twin.given = None
        return twin

    def restart(self, pixels: Any, form: Form, depth: int | None, done: int) -> None:
        self.pixels, self.form, self.depth, self.done, self.host_copy = pixels, form, depth, done, None
        self.file, self.lead = None, ()

    def on_host(self) -> Any:
        """`pixels`, as arrays."""
        fetch([self])
        return self.pixels if self.host_copy is None else self.host_copy

    def items(self, pixels: Any) -> Sequence[Pixels]:
        """The pictures in something that is shaped like `pixels`."""
        return (pixels,)

    def holding(self, items: Any) -> Any:
        """The opposite."""
        return items[0]

    def layout(self, canvas: Canvas, channels: int, encoding: Encoding, tensor_output: TensorOutput | None) -> Layout:
        """The arguments are the image's result, with a volume's depth. A mask keeps its own channels and type."""
        if self.is_mask:
            _, channels, encoding = self.form
        planar = self.library == "torch" or (
            tensor_output is not None and (not self.is_mask or tensor_output.transpose_mask)
        )
        bare = not tensor_output or (self.is_mask and not self.depth)
        lead, size = (len(self.pixels),) if self.several else (), canvas[::-1]
        if bare and channels == 1 and (self.flat or (self.form.channels > 1 and not planar)):
            return Layout((*lead, *size), encoding.dtype, None)
        if planar:
            return Layout((*lead, channels, *size), encoding.dtype, -1 - len(size))
        return Layout((*lead, *size, channels), encoding.dtype, -1)

    def allocated(self, layout: Layout) -> Pixels:
        if self.bfloat16 and self.device is not None and layout.dtype == np.float32:
            return sys.modules["torch"].empty(layout.shape, dtype=sys.modules["torch"].bfloat16, device=self.device)
        return empty(layout.shape, layout.dtype, self.device)

    def prepare(self, layout: Layout, out: Any = None) -> tuple[Pixels, Any]:
        """What to hand back, which is `out`'s memory if given, and a view of it that is shaped like `pixels`."""
        if out is None:
            result = self.allocated(layout)
        else:
            result = checked_buffer(self.name, out, layout.shape, layout.dtype, self.device)
        return result, self.shaped(layout.channels_last(result))

    def shaped(self, result: Pixels) -> Any:
        """From a result that has its channels last."""
        return result

    def hand_back(self, result: Pixels, tensor_output: TensorOutput | None) -> Any:
        return (
            result
            if self.library == "numpy" and not tensor_output
            else self.returned(result, self.given, tensor_output)
        )

    def returned(self, result: Pixels, like: Any, tensor_output: TensorOutput | None) -> Any:
        if self.bfloat16 and type_of(result) == np.float32:
            return to_tensor(to_tensor(result).bfloat16(), like)
        if tensor_output or self.library == "torch":
            return to_tensor(result, like)
        return _to_pillow(result, like, self.is_mask) if self.library == "pillow" else result


def fetch(rasters: Sequence[Raster]) -> None:
    """Give each one whose pixels are tensors a `host_copy`, all in one transfer."""
    away = [own for own in rasters if own.host_copy is None and any(map(is_tensor, own.items(own.pixels)))]
    arrays = iter(fetched([item for own in away for item in own.items(own.pixels)]))
    for own in away:
        own.host_copy = own.holding([next(arrays) for _ in own.items(own.pixels)])


def checked_buffer(target: str, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], device: Any) -> Pixels:
    name = f"out for {target}"
    if not isinstance(out, np.ndarray) and not is_tensor(out):
        raise TypeError(f"{name}: expected a NumPy array or a torch tensor, not {type(out).__name__}")
    if is_tensor(out) and (is_bfloat16(out) or out.requires_grad):
        raise ValueError(f"{name}: the buffer is bfloat16, or requires a gradient")
    buffer = np.asarray(out) if isinstance(out, np.ndarray) else to_pixels(name, out, device is not None)
    if device_of(buffer) != device:
        raise ValueError(f"{name}: the result is on {device or 'the host'}, but the buffer is not")
    if (found := (type_of(buffer), tuple(buffer.shape))) != (dtype, shape):
        raise ValueError(f"{name}: the result is {dtype} {shape}, but the buffer is {found[0]} {found[1]}")
    writable = device is not None or buffer.flags.writeable
    if not writable or any(size > 1 and not step for size, step in zip(shape, place_of(buffer)[1])):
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
