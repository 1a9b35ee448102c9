"""Offering a volume's label map to formulas, as a Layer."""

from collections.abc import Sequence
from functools import reduce

from ..backends import allocate
from ..plan import mask_steps
from ..steps import Encoding, Form, Layer, Map, expanded
from ..steps.matrix import multiply
from ..steps.memory import Pixels
from ..targets import Raster
from ..transforms.frame import Frame
from .moving import move_into, remaining
from .settings import Settings


class LabelReader:
    """Gives one sample's label map as it stands.

    After flips, turns and crops the given array is read in place, through their map. After any other move a copy is
    made, which all transforms share until the labels move again.
    """

    _moved: tuple[int, Pixels] = (0, None)
    """How many steps the copy has taken, and the copy."""

    def layer(self, settings: Settings, rasters: Sequence[Raster], frames: Sequence[Frame]) -> Layer | None:
        """Return None if the sample has no label map."""
        found = [
            pair for pair in zip(rasters, frames) if pair[0].role in ("mask3d", "masks3d") and not pair[0].is_field
        ]
        if not found:
            return None
        raster, frame = found[0]
        if any(other.depth and len(other.pixels) != 1 for other in rasters):
            raise ValueError("reads one volume's labels, so pass volume and mask3d, or stack them for Compose.batch")
        drawn = expanded(remaining(raster, frame))
        steps = mask_steps(drawn, raster.form.encoding)
        maps = [step for step in steps if type(step) is Map and len(step.canvas) == 3]
        encoding = Encoding.raw(raster.form.encoding.dtype)
        sided = raster.name in (settings.sided_ids or ())
        if len(maps) == len(steps) and not (sided and maps) and not any(step.kernel or step.border for step in maps):
            whole = [Map(reduce(multiply, [step.matrix for step in maps]), maps[-1].canvas)] if maps else []
            return Layer(raster.pixels[0], whole, encoding=encoding)
        if self._moved[0] != len(steps):
            moved = allocate(Form((*frame.canvas, frame.depth or 1), *raster.form[1:]), raster.device)
            move_into(settings, raster, drawn, [moved])
            self._moved = len(steps), moved
        return Layer(self._moved[1], encoding=encoding)
