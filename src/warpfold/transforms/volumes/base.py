"""What the transforms of whole volumes share."""

from ...steps import Canvas, Steps
from ...targets import STACKS
from ..frame import Frame
from ..interface import Transform3D
from ..rng import Rng

_VOLUMES = [role for role, (_, deep, _) in STACKS.items() if deep]


def is_for_volume(frame: Frame) -> bool:
    """Whether the frame is that of a volume. A call that has no volume at all is refused."""
    if frame.depth is not None:
        return True
    roles = frame.pipeline.roles()
    if not any(roles.get(key, key) in _VOLUMES for key, value in frame.contents.data.items() if value is not None):
        raise ValueError(f"needs one of {', '.join(_VOLUMES)}, and leaves 2D targets as they are")
    return False


class VolumeTransform(Transform3D):
    """Leaves a call's 2D targets alone, but refuses a call that has nothing else."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return self._draw(rng, (*frame.canvas, frame.depth), frame) if is_for_volume(frame) else []  # type: ignore[arg-type]

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        """Draw the steps for a volume. `canvas` is its (width, height, depth)."""
        raise NotImplementedError
