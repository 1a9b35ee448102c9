"""Pasting small pictures on this one."""

import numpy as np

from ...arguments import dataclass, optional
from ...steps import Canvas, Erase, Layer, Map, Math, Pixel, Step, Steps, Value, formula
from ...steps.matrix import translation
from .. import reading
from ..fields import Key, Probability, fill
from ..frame import Array, Frame
from ..interface import DualTransform
from ..layers import stretched
from ..rng import Rng
from .metadata import Item, blaming, box, items, raster


@formula("stepped", clamps=False, replaces=True)
def pasted(xp: Math, value: Value, overlay: Value, shown: Value) -> Value:
    """Take the overlay's value where `shown` is positive."""
    return xp.where(shown > 0.0, overlay, value)


def _place(rng: Rng, item: Item, natural: Canvas, canvas: Canvas) -> tuple[Canvas, Canvas]:
    """Return the corner and the size of an overlay whose image has the size `natural`."""
    if item.get("bbox") is not None:
        x0, y0, x1, y1 = box(item, canvas)
        return (x0, y0), (x1 - x0, y1 - y0)
    size = natural if natural[0] <= canvas[0] and natural[1] <= canvas[1] else canvas
    room = [full - side for full, side in zip(canvas, size)]
    corner = tuple(rng.integer(0, spare) for spare in room)
    return rng.named("corner", corner, read=reading.corner(room)), size


def _shown(frame: Frame, item: Item, natural: Canvas, size: Canvas) -> Array:
    """Return a uint8 picture of `size`, which is 1 where the overlay shows and 0 elsewhere."""
    if item.get("mask") is None:
        return np.ones((*size[::-1], 1), np.uint8)
    mask = raster(item, "mask")
    if item.get("bbox") is None and mask.form.canvas not in (natural, size):
        raise ValueError(f"mask: its size is {mask.form.canvas[::-1]}, but image's is {natural[::-1]}")
    shown = mask.on_host() > 0
    shown = (shown.any(axis=-1, keepdims=True) if mask.form.channels > 1 else shown).view(np.uint8)
    steps = stretched(mask.form.canvas, size, "nearest")
    return frame.compute(shown, steps) if steps else shown


@dataclass
class OverlayElements(DualTransform):
    """Paste the pictures that the call passes. They hide the objects below them.

    Args:
        metadata_key: The call's key that holds a list of dicts, each with an "image". One may also have a "mask" of the
            pixels to paste, a "mask_id" to write into this sample's mask, and a "bbox" to stretch it over, in shares of
            the sides. Without a "bbox" it lands anywhere.
    """

    metadata_key: Key = "overlay_metadata"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps: list[Step] = []
        for index, item in enumerate(items(frame, self.metadata_key)):
            with blaming(self.metadata_key, index):
                steps += self._paste(rng, frame, item)
        return steps

    def _paste(self, rng: Rng, frame: Frame, item: Item) -> Steps:
        image = raster(item, "image")
        natural, channels, encoding = image.form
        if channels not in (1, frame.channels):
            raise ValueError(f"image: has {channels} channels, but this sample's has {frame.channels} here")
        try:
            mask_id = optional(fill)(item.get("mask_id"))
        except (TypeError, ValueError) as error:
            raise ValueError(f"mask_id: {error}") from None
        corner, size = _place(rng, item, natural, frame.canvas)
        if not min(size):
            return []
        shown = _shown(frame, item, natural, size)
        placed = Map(translation([-start for start in corner]), frame.canvas, border="constant")
        # Floats are in the image's own units.
        encoding = frame.encoding if encoding.dtype == frame.encoding.dtype else encoding
        overlay = Layer(image.on_host(), [*stretched(natural, size, "area"), placed], encoding=encoding)
        return [
            Pixel(pasted, overlay, Layer(shown, [placed])),
            Erase(corner, size, None, mask_id, lambda: shown[..., 0].view(bool)),
        ]
