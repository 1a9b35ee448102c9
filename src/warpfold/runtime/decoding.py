"""Decoding an image file once its steps are known: only as finely, and as far down, as they read it."""

from ..plan import footprint
from ..steps import BoxFilter, Erase, Map, Mix, Pixel, Step, Steps, named
from ..steps.matrix import axis_aligned
from ..steps.sampling import widens
from ..targets import Raster

_SHRINKS = 8, 4, 2, 1
"""The factors by which a JPEG can cheaply be reduced while it is decoded."""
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


def decode_for(raster: Raster, steps: Steps, fuse: bool, antialias: bool = False) -> None:
    """Decode the raster's file into its `pixels`, for these steps.

    A picture that is decoded at a reduced size gets a `lead`: the map back to its full size, which folds into the maps
    that follow.
    """
    file = raster.file
    canvas = raster.form.canvas
    assert file
    stride, box, kernels = footprint(steps, canvas)
    if steps and type(steps[0]) is Mix and all(piece.sample is not None for piece in steps[0].pieces):
        box = 0, 0, 0, 0  # later maps have left nothing of this sample's piece
    if not (fuse and file._can_shrink and kernels):
        most = 1.0
    elif file.reduced is None:
        is_safe = all(widens(kernel, antialias) for kernel in kernels) and all(map(_keeps_differences_small, steps))
        most = stride / _SAFE_STRIDE if is_safe else 1
    else:
        most = stride if file.reduced else 1
    shrink = next(factor for factor in _SHRINKS if factor == 1 or factor <= min(most, min(canvas) / 8))
    if box:
        box = tuple([min(max(edge, 0), side) for edge, side in zip(box, canvas * 2)])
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
