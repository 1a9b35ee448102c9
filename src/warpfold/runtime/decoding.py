"""Reading a file or a lazy array once its steps are known: only the part that they read, and only as finely."""

from ..plan import fineness, footprint, mask_steps
from ..steps import BoxFilter, Erase, Map, Mix, Pixel, Step, Steps, named
from ..steps.matrix import axis_aligned
from ..steps.sampling import widens
from ..targets import Raster
from ..targets.aliases import Array
from ..targets.io.files import ImageFile
from ..targets.io.lazy_arrays import LazyArray

_SHRINKS = 8, 4, 2, 1
"""The factors by which a JPEG can cheaply be reduced while it is decoded."""
_WIDEST_KERNEL = 5
"""How many pixels of a reduced picture any kernel reaches, unless it antialiases."""
_SAFE_STRIDE = 6
"""How many pixels of the reduced picture an output pixel must span, for the reduction to go unnoticed.

Where an antialiased kernel still averages this many, detailed photographs differ from their full decoding by under one
grey level. With 4 they differ by up to 1.4, and without antialiasing by up to 25.
"""


def _keeps_differences_small(step: Step) -> bool:
    """Return False for a step that may magnify a small difference in its input.

    Sharpening and thresholds do, and so does whatever stretches the picture by its own statistics.
    """
    return type(step) in (Map, Erase, BoxFilter) or (type(step) is Pixel and step.formula.texture != "stepped")


def _start_from(raster: Raster, shrunk: Array) -> None:
    """Let the raster start from a smaller copy of its file, with a `lead` that enlarges it."""
    canvas = raster.form.canvas
    size = shrunk.shape[1::-1]
    lead = Map(
        axis_aligned([small / full for small, full in zip(size, canvas)], (0, 0)), canvas, "linear", border="replicate"
    )
    raster.file = None
    raster.pixels = shrunk[..., None] if shrunk.ndim == 2 else shrunk
    raster.form = raster.form._replace(canvas=size)
    raster.lead = named([lead], "enlarging the cache's copy")


def decode_for(raster: Raster, steps: Steps, fuse: bool, antialias: bool) -> None:
    """Give the raster the `pixels` that these steps read of its file."""
    if isinstance(raster.file, LazyArray):
        _read(raster, raster.file, steps, antialias)
    elif raster.file:
        _decode(raster, raster.file, steps, fuse, antialias)


def _is_left_out(steps: Steps) -> bool:
    """Whether the steps start with a mix, in which later maps have left nothing of this sample's piece."""
    return bool(steps) and type(steps[0]) is Mix and all(piece.sample is not None for piece in steps[0].pieces)


def _read(raster: Raster, array: LazyArray, steps: Steps, antialias: bool) -> None:
    """Read the steps' footprint. The array stays the raster's `file`, since later steps may reach a little further."""
    canvas = (*raster.form.canvas, raster.depth) if raster.depth else raster.form.canvas
    if _is_left_out(steps):
        box = [(0, 1)] * len(canvas)
    else:
        is_converted = raster.target or not raster.is_mask  # a Target's steps have been rewritten for it
        try:
            box = footprint(steps if is_converted else mask_steps(steps, raster.form.encoding), canvas, antialias)
        except ValueError as error:
            raise ValueError(f"{raster.name}: {error}") from error
    pixels = array.read(box[::-1])
    raster.pixels = raster.holding([pixels[..., None] if raster.flat else pixels])


def _decode(raster: Raster, file: ImageFile, steps: Steps, fuse: bool, antialias: bool) -> None:
    """Decode an image file.

    A picture that is decoded at a reduced size gets a `lead`: the map back to its full size, which folds into the maps
    that follow.
    """
    canvas = raster.form.canvas
    stride, kernels = fineness(steps)
    if file._shrunk is not None and fuse and kernels:
        _start_from(raster, file._shrunk)
        return
    if not (fuse and file._can_shrink and kernels):
        most = 1.0
    elif file.reduced is None:
        is_safe = all(widens(kernel, antialias) for kernel in kernels) and all(map(_keeps_differences_small, steps))
        most = stride / _SAFE_STRIDE if is_safe else 1
    else:
        most = stride if file.reduced else 1
    shrink = next(factor for factor in _SHRINKS if factor == 1 or factor <= min(most, min(canvas) / 8))
    box = None
    if _is_left_out(steps):
        box = 0, 0, 0, 0
    elif file._can_shrink:
        (left, right), (top, bottom) = footprint(steps, canvas, antialias, follows_warps=False)
        more = _WIDEST_KERNEL * shrink if shrink > 1 else 0
        box = max(left - more, 0), max(top - more, 0), min(right + more, canvas[0]), min(bottom + more, canvas[1])
    pixels = file._decoded(shrink, box)
    raster.file = None
    raster.pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if (size := pixels.shape[1::-1]) != canvas:
        # The last row and column may stand for fewer pixels, and a turned picture has them at its start.
        shifts = [
            (reduced - side / shrink) * is_reversed
            for reduced, side, is_reversed in zip(size, canvas, file._reversed_axes)
        ]
        lead = Map(axis_aligned([1 / shrink] * 2, shifts), canvas, kernels[0], border="replicate")
        raster.form = raster.form._replace(canvas=size)
        raster.lead = named([lead], f"decoding at 1/{shrink}")
