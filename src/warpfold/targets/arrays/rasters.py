"""Images and masks: borrowed as channels-last arrays, and handed back as they came."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...steps import Canvas, Encoding, Form, Steps
from ...steps.form import MAX_SIDE
from ...steps.memory import Pixels, axis_moved, device_of, empty, fetched, place_of, type_of
from ..aliases import Array, Device, Given, PillowImage
from ..io.files import SOURCES, ImageFile
from ..io.lazy_arrays import LazyArray, is_scan, is_sliceable, lazy_array
from ..kinds import FIELDS, Target
from .tensors import is_bfloat16, is_tensor, to_pixels, to_tensor

ValueRange = tuple[float, float] | None
RasterPixels = Any
"""What is shaped like a raster's `pixels`: one channels-last array or tensor, or for a Stack a sequence of them."""

FILES = *SOURCES, ImageFile
"""The types that stand for an image file."""
USUAL_TYPES = "BHefd"
"""The types of image on whose black and white all libraries agree."""
_ALL_TYPES = "?bBhHiIlLqQefd"


class TensorOutput(NamedTuple):
    """What ToTensorV2 or ToTensor3D asked for."""

    transpose_mask: bool


class Layout(NamedTuple):
    """The shape and type of a result, as it is handed back."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    channels: int | None
    """The axis of the channels, counted from the end, or None if the result has no such axis."""

    def channels_last(self, result: Pixels) -> Pixels:
        """Return a view of the result with its channels last. It may have further axes in front."""
        axis = self.channels
        if axis == -1:
            return result
        return axis_moved(result, axis, -1) if axis else result[..., None]


def shape_channels_last(shape: tuple[int, ...], dims: int, planar: bool) -> tuple[int, ...]:
    """Return the sides and then the channels, of a picture with `dims` sides. `planar` has its channels first."""
    if len(shape) == dims:
        return (*shape, 1)
    return (*shape[1:], shape[0]) if planar else shape


@lru_cache(maxsize=1024)
def form_of(
    name: str, dtype: np.dtype[Any], shape: tuple[int, ...], planar: bool, is_mask: bool, value_range: ValueRange
) -> Form:
    """Do what `any_form_of` does, for the stand-in of another library, whose images must have a usual type."""
    if not is_mask:
        check_usual_type(name, dtype)
    return any_form_of(name, dtype, shape, planar, is_mask, value_range)


def check_usual_type(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.char not in USUAL_TYPES:
        raise TypeError(f"{name}: expected uint8, uint16, float16, float32 or float64, not {dtype}")


@lru_cache(maxsize=1024)
def any_form_of(
    name: str, dtype: np.dtype[Any], shape: tuple[int, ...], planar: bool, is_mask: bool, value_range: ValueRange
) -> Form:
    """Check the type and shape of an image or a mask, and return its form. `planar` has its channels first."""
    if dtype.char not in _ALL_TYPES:
        raise TypeError(f"{name}: expected integers, bools or floats, not {dtype}")
    if len(shape) not in (2, 3) or min(shape) < 1 or max(shape) > MAX_SIDE:
        axes = "(channels, height, width)" if planar else "(height, width, channels)"
        raise ValueError(
            f"{name}: expected the shape (height, width) or {axes}, each from 1 to {MAX_SIDE}, not {shape}"
        )
    height, width, channels = shape_channels_last(shape, 2, planar)
    return Form(
        (width, height), channels, Encoding.of(dtype, None) if is_mask else Encoding.of_picture(dtype, value_range)
    )


def is_unread(given: Given) -> bool:
    """Whether it stands for pixels that have yet to be read: a file, a scan, or an array that is sliced lazily."""
    if given is None or isinstance(given, np.ndarray) or is_tensor(given):
        return False
    return isinstance(given, (*FILES, LazyArray)) or is_sliceable(given) or is_scan(given)


def borrow(name: str, given: Given, is_mask: bool, as_tensor: bool = False) -> tuple[str, Pixels]:
    """Return the name of the library that an image came from, and its pixels in the machine's byte order.

    With `as_tensor`, a tensor on the host stays a tensor.
    """
    if isinstance(given, np.ndarray):
        library = "numpy"
        pixels = np.asarray(given)
    elif is_tensor(given):
        return "torch", to_pixels(name, given, as_tensor)
    elif (pillow := sys.modules.get("PIL.Image")) and isinstance(given, pillow.Image):
        library = "pillow"
        pixels = np.asarray(given if is_mask else _in_colour(given))
        if pixels.dtype.kind == "b":
            pixels = pixels.view(np.uint8) != 0  # Pillow stores True as 255
    else:
        hint = "; was the file read?" if given is None else ""
        raise TypeError(
            f"{name}: expected a NumPy array, a torch tensor or a PIL image, not {type(given).__name__}{hint}"
        )
    return library, pixels if pixels.dtype.isnative else pixels.astype(pixels.dtype.newbyteorder("="))


class Raster:
    """An image or a mask. Its `pixels` are channels last, and have been through the first `done` steps of its frame.

    `given` is what the caller passed, `library` says whose type that is, and `flat` that it had no axis of channels.
    """

    pixels: RasterPixels
    depth: int | None = None
    done = 0
    device: Device = None
    """Where its result is computed as a tensor, or None for an array. `pixels` may be on the host either way."""
    host_copy: RasterPixels = None
    """A copy of `pixels` on the host, once a transform has asked to see what is on a device."""
    file: ImageFile | LazyArray | None = None
    """The file or array that a `lazy` raster has yet to read. Until then `pixels` has only the right shape."""
    lead: Steps = ()
    """The steps from `pixels` to the frame's first canvas, after decoding at a reduced size or from another grid."""
    target: Target | None = None
    """Its kind and options, if `additional_targets` says more than its role. Its steps are then rewritten for it."""
    affine: Array | None = None
    """The matrix from a volume's indices to the world, if it came as a scan that has one."""
    several = False
    """Whether it holds several items, along a first axis of its own."""
    bfloat16 = False
    """Whether a float32 result is handed back as bfloat16."""

    def __init__(
        self,
        name: str,
        given: Given,
        is_mask: bool,
        value_range: ValueRange,
        as_tensor: bool = False,
        lazy: bool = False,
    ) -> None:
        self.name = name
        self.given = given
        self.is_mask = is_mask
        if type(given) is np.ndarray and (dtype := given.dtype).isnative:
            self.library = "numpy"
            pixels = given
            shape = given.shape
        elif isinstance(given, FILES):
            file = given if isinstance(given, ImageFile) else ImageFile(given, "mask" if is_mask else "rgb")
            if lazy and not is_mask and file.mode in ("rgb", "grey"):
                shape = (*file.info.size[::-1], 3)[: 3 if file.mode == "rgb" else 2]
                self.file = file
                pixels = np.ndarray(shape, np.uint8, b"\0", 0, (0,) * len(shape))
            else:
                pixels = file.decode()
            self.library = "numpy"
            dtype = pixels.dtype
            shape = pixels.shape
        elif not is_tensor(given) and (array := lazy_array(name, given)):
            self.library = "numpy"
            dtype = array.dtype
            shape = array.shape
            any_form_of(name, dtype, shape, False, is_mask, value_range)
            pixels = self._deferred(array, lazy)
        else:
            self.library, pixels = borrow(name, given, is_mask, as_tensor)
            self.device = device_of(pixels)
            dtype = type_of(pixels)
            shape = tuple(pixels.shape)
            self.bfloat16 = dtype.char == "f" and is_bfloat16(given)
        planar = self.library == "torch"
        self.form = any_form_of(name, dtype, shape, planar, is_mask, value_range)
        self.flat = flat = len(shape) == 2
        if flat:
            self.pixels = pixels[:, :, None]
        else:
            self.pixels = axis_moved(pixels, 0, -1) if planar else pixels

    def _deferred(self, array: LazyArray, lazy: bool) -> Array:
        """Return the array's pixels. If `lazy`, they are blank, and the array becomes the `file` to be read."""
        self.file = array if lazy else None
        return array.blank() if lazy else array.read([(0, side) for side in array.shape])

    @property
    def role(self) -> str:
        return "mask" if self.is_mask else "image"

    @property
    def is_field(self) -> bool:
        """Whether it holds a measurement such as depth or flow. It counts as a mask, but has no class ids."""
        return bool(self.target and self.target.kind in FIELDS)

    def with_pixels(self, pixels: RasterPixels) -> "Raster":
        twin = object.__new__(type(self))
        twin.__dict__ = {**self.__dict__, "pixels": pixels}
        return twin

    def emptied(self) -> "Raster":
        """Return a copy that can still lay out and hand back an array's results, but keeps no array alive."""
        twin = self.with_pixels(None)
        twin.given = None
        return twin

    def restart(self, pixels: RasterPixels, form: Form, depth: int | None, done: int) -> None:
        """Go on from these pixels, which have been through `done` steps."""
        self.pixels = pixels
        self.form = form
        self.depth = depth
        self.done = done
        self.host_copy = None
        self.file = None
        self.lead = ()

    def on_host(self) -> RasterPixels:
        """Return `pixels` as NumPy arrays, fetching them from their device if need be."""
        fetch([self])
        return self.pixels if self.host_copy is None else self.host_copy

    def items(self, pixels: RasterPixels) -> Sequence[Pixels]:
        """Return the single pictures in something that is shaped like `pixels`."""
        return (pixels,)

    def holding(self, items: Sequence[Pixels]) -> RasterPixels:
        """Return the pictures in the shape of `pixels`. This is the inverse of `items`."""
        return items[0]

    def layout(self, canvas: Canvas, channels: int, encoding: Encoding, tensor_output: TensorOutput | None) -> Layout:
        """Return the layout of its result, when the image ends with this canvas, channels and encoding.

        A volume's canvas includes its depth. A mask keeps its own channels and type.
        """
        if self.is_mask:
            _, channels, encoding = self.form
        planar = self.library == "torch" or (
            tensor_output is not None and (not self.is_mask or tensor_output.transpose_mask or self.is_field)
        )
        bare = not tensor_output or (self.is_mask and not self.depth)
        lead = (len(self.pixels),) if self.several else ()
        size = canvas[::-1]
        if bare and channels == 1 and (self.flat or (self.form.channels > 1 and not planar)):
            return Layout((*lead, *size), encoding.dtype, None)
        if planar:
            return Layout((*lead, channels, *size), encoding.dtype, -1 - len(size))
        return Layout((*lead, *size, channels), encoding.dtype, -1)

    def allocated(self, layout: Layout) -> Pixels:
        if self.bfloat16 and self.device is not None and layout.dtype == np.float32:
            return sys.modules["torch"].empty(layout.shape, dtype=sys.modules["torch"].bfloat16, device=self.device)
        return empty(layout.shape, layout.dtype, self.device)

    def prepare(self, layout: Layout, out: object = None) -> tuple[Pixels, RasterPixels]:
        """Return an unfilled result, on `out`'s memory if given, and a view of it that is shaped like `pixels`."""
        if out is None:
            result = self.allocated(layout)
        else:
            result = checked_buffer(self.name, out, layout.shape, layout.dtype, self.device)
        return result, self.shaped(layout.channels_last(result))

    def shaped(self, result: Pixels) -> RasterPixels:
        """Return a channels-last result in the shape of `pixels`."""
        return result

    def hand_back(self, result: Pixels, tensor_output: TensorOutput | None) -> Given:
        """Return the result as the caller gets it: of the input's kind, or as a tensor if one was asked for."""
        if self.library == "numpy" and not tensor_output:
            return result
        return self.returned(result, self.given, tensor_output)

    def returned(self, result: Pixels, like: Given, tensor_output: TensorOutput | None) -> Given:
        """Convert one result to the caller's library. `like` is the input whose class or mode it takes."""
        if self.bfloat16 and type_of(result) == np.float32:
            return to_tensor(to_tensor(result).bfloat16(), like)
        if tensor_output or self.library == "torch":
            return to_tensor(result, like)
        return _to_pillow(result, like, self.is_mask) if self.library == "pillow" else result


def fetch(rasters: Sequence[Raster]) -> None:
    """Give each raster whose pixels are tensors a `host_copy`, all in one transfer."""
    away = [
        raster for raster in rasters if raster.host_copy is None and any(map(is_tensor, raster.items(raster.pixels)))
    ]
    arrays = iter(fetched([item for raster in away for item in raster.items(raster.pixels)]))
    for raster in away:
        raster.host_copy = raster.holding([next(arrays) for _ in raster.items(raster.pixels)])


def checked_buffer(target: str, out: Given, shape: tuple[int, ...], dtype: np.dtype[Any], device: Device) -> Pixels:
    """Check that `out` can take a result of this shape, type and device, and return its memory."""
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


def _in_colour(image: PillowImage) -> PillowImage:
    """Convert a PIL image of palette indices or single bits, which are not intensities, to one of intensities."""
    if image.mode in ("P", "PA"):
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image.convert("L") if image.mode == "1" else image


def _to_pillow(result: Array, like: Given, is_mask: bool) -> Given:
    """Return a PIL image, or the array itself if Pillow has no mode for it (three channels of floats, say)."""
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
