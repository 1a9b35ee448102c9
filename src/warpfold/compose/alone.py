"""Calling one transform without a pipeline."""

from typing import Any

from ..backends import Runner
from ..targets import BboxParams, KeypointParams
from ..transforms.base import Transform, fire_in_turn
from ..transforms.frame import Frame
from ..transforms.rng import Rng
from .compose import Compose
from .stream import Stream

_UNSEEDED, _RUNNER = Stream(None), Runner("auto")


def call_alone(transform: Transform, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
    points = data.get("keypoints")
    if points is not None and len(points) and len(points[0]) > 3:
        raise ValueError(
            f"keypoints: {type(transform).__name__} alone takes rows of (x, y); use Compose for other formats"
        )
    pipeline = object.__new__(_Alone)
    vars(pipeline).update(transforms=[transform], _forced=force_apply, _runner=_RUNNER)
    return pipeline(*args, **data)


class _Alone(Compose):
    """The default pipeline around one transform, made without parsing any arguments."""

    _stream = _UNSEEDED
    bbox_params, keypoint_params = BboxParams("albumentations"), KeypointParams("xy", remove_invisible=False)
    _forced: bool

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        if self._forced:
            self.transforms[0]._fire(rng.child(0), frame)
        else:
            fire_in_turn(self.transforms, rng, frame)
