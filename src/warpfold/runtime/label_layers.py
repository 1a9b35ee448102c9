"""A volume's label map as formulas read it."""

from functools import reduce
from typing import TYPE_CHECKING, Any

from ..backends import allocate
from ..plan import mask_steps
from ..steps import Encoding, Form, Layer, Map
from ..steps.matrix import multiply

if TYPE_CHECKING:
    from .sample import Sample


class LabelReader:
    """Flips, turns and crops are read through, in place. After any other move one copy serves all who ask."""

    _moved: tuple[int, Any] = (0, None)
    """How many steps the copy has taken, and the copy."""

    def layer(self, sample: "Sample") -> Layer | None:
        found = [pair for pair in zip(sample.rasters, sample.frames) if pair[0].role in ("mask3d", "masks3d")]
        if not found:
            return None
        raster, frame = found[0]
        if any(other.depth and len(other.pixels) != 1 for other in sample.rasters):
            raise ValueError("reads one volume's labels, so pass volume and mask3d, or stack them for Compose.batch")
        steps = mask_steps(frame.steps[raster.done :], raster.form.encoding)
        maps = [step for step in steps if type(step) is Map and len(step.canvas) == 3]
        encoding = Encoding.raw(raster.form.encoding.dtype)
        sided = raster.name in (sample.pipeline.sided_ids or ())
        if len(maps) == len(steps) and not (sided and maps) and not any(step.kernel or step.border for step in maps):
            whole = [Map(reduce(multiply, [step.matrix for step in maps]), maps[-1].canvas)] if maps else []
            return Layer(raster.pixels[0], whole, encoding=encoding)
        if self._moved[0] != len(steps):
            moved = allocate(Form((*frame.canvas, frame.depth or 1), *raster.form[1:]), raster.device)
            sample.move_into(raster, frame.steps[raster.done :], [moved])
            self._moved = len(steps), moved
        return Layer(self._moved[1], encoding=encoding)
