"""Decoding an image file once its steps are known: only as finely, and as far down, as they read it."""

from ..plan import footprint
from ..steps import Map, Mix, Steps, named
from ..steps.matrix import axis_aligned
from ..targets import Raster

_SHRINKS = 8, 4, 2, 1
"""Those that a JPEG's blocks give cheaply."""


def decode_for(raster: Raster, steps: Steps, fuse: bool) -> None:
    """A reduced picture gets a `lead`: the map back to its full size, which folds into those that follow."""
    file, canvas = raster.file, raster.form.canvas
    assert file
    stride, box = footprint(steps, canvas)
    if steps and type(steps[0]) is Mix and all(piece.sample is not None for piece in steps[0].pieces):
        box = 0, 0, 0, 0  # later maps have left nothing of this sample's piece
    reduces = fuse and file.reduced and file._can_shrink
    shrink = next(own for own in _SHRINKS if own == 1 or (reduces and own <= min(stride, min(canvas) / 8)))
    if box:
        box = tuple([min(max(edge, 0), side) for edge, side in zip(box, canvas * 2)])
    pixels = file._decoded(shrink, box)
    raster.file, raster.pixels = None, pixels[..., None] if pixels.ndim == 2 else pixels
    if (size := pixels.shape[1::-1]) != canvas:
        # The last row and column may stand for fewer pixels, and a turned picture has them at its start.
        shifts = [(own - side / shrink) * back for own, side, back in zip(size, canvas, file._reversed_axes)]
        lead = Map(axis_aligned([1 / shrink] * 2, shifts), canvas, "linear", border="replicate")
        raster.form, raster.lead = raster.form._replace(canvas=size), named([lead], f"decoding at 1/{shrink}")
