"""Choosing the frames of a clip."""

from copy import copy
from typing import Annotated

from ...arguments import dataclass, integer
from ..fields import Probability
from ..frame import Drawn, Frame
from ..interface import DualTransform
from ..rng import Rng

MOST_FRAMES = 100_000


@dataclass
class UniformTemporalSubsample(DualTransform):
    """Take evenly spaced frames of `images`, from the first to the last. A short clip repeats frames.

    Objects that are `per_frame` go with them. So do masks, fields and camera matrices that have an entry for each
    frame, unless they belong to boxes that all frames share. A flow that is `per_frame` is refused. The frames that are
    left out are never computed, even by the transforms before this one.

    Args:
        num_frames: The number of frames in the result.
    """

    num_frames: Annotated[int, integer(1, MOST_FRAMES)]
    p: Probability = 1.0

    _target_names = "images", "masks"

    def _fire(self, rng: Rng, frame: Frame) -> None:
        """No step is needed, since all frames take the same steps, and so can be chosen at any time."""
        name = type(self).__name__
        opened = frame.contents.open()
        rasters = [] if opened is None else opened.sample.rasters
        lengths = {len(raster.pixels) for raster in rasters if raster.role == "images"}
        if len(lengths) != 1 or 0 in lengths:
            found = f"clips of {sorted(lengths)} frames" if lengths else "none"
            raise ValueError(f"{name}: needs a clip, as in augment(images=frames), but got {found}")
        if frame.log is not None:
            frame.log.append(Drawn(self, copy(rng), frame.form, frame.depth))
        (length,) = lengths
        evenly = [place * (length - 1) // max(self.num_frames - 1, 1) for place in range(self.num_frames)]
        chosen = rng.named("frame_indices", evenly)
        if chosen != [*range(length)]:
            for raster in rasters:
                if raster.target and raster.target.kind == "flow" and raster.target.per_frame:
                    raise ValueError(f"{name}: the flow in {raster.name} points at frames that would no longer be next")
        if opened.sample.objects:
            opened.sample.objects.select_frames(chosen, length)
        for raster in rasters:
            if raster.role in self._target_names and len(raster.pixels) == length:
                raster.pixels = [raster.pixels[place] for place in chosen]
                raster.host_copy = None
