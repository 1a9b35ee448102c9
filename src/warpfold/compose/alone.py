"""Running one transform without a pipeline, for a user's call or for a subclass's hooks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..backends import Runner
from ..runtime import Sample
from ..targets import BboxParams, KeypointParams
from ..transforms.base import Transform
from ..transforms.containers import Container
from ..transforms.frame import Frame
from ..transforms.naming import NamingRng
from ..transforms.rng import Rng
from .compose import Compose
from .stream import Stream

_UNSEEDED = Stream(None)
_RUNNER = Runner("auto")
_BOXES = BboxParams("albumentations")
_POINTS = {
    "xy": KeypointParams("xy", remove_invisible=False),
    "xyz": KeypointParams("xyz", remove_invisible=False),
    "xyas": KeypointParams("xyas", remove_invisible=False, angle_in_degrees=False),
}
_Z_LAST = [0, 1, 3, 4, 2]
"""Reorders the (x, y, z, angle, size) of Albumentations' hooks, so that z passes through as a further column."""


class Draw(NamedTuple):
    """One draw of a transform, from which it can be applied to any target."""

    state: str
    """Of its generator, before the draw."""
    values: dict[str, Any]
    """What it drew, by name."""
    looked: bool = False
    """Whether it looked at the sample, so that it can be repeated only with the same targets."""


class _Alone(Compose):
    """The default pipeline around one transform, made without parsing any arguments."""

    _forced = False
    _given: Draw | None = None
    """The draw to repeat."""
    _made: Draw | None = None
    """The draw that was made, unless the transform did not fire."""

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        transform: Any = self.transforms[0]
        is_certain = self._forced or transform._decides
        if self._given:
            child = Rng.resumed(self._given.state)
        elif not (child := rng.child(0) if is_certain else rng.chance(0, transform.p)):  # type: ignore[assignment]
            return
        naming = NamingRng(child, self._given and self._given.values)
        (transform._offer if transform._decides and not self._forced else transform._fire)(naming, frame)
        self._made = Draw(child.state, naming.values, frame.asked)


def _around(transform: Transform, data: dict[str, Any], **attributes: Any) -> _Alone:
    """The pipeline for a call with `data`, whose keypoints are put into the order that it takes."""
    roles = transform._additional_targets
    pipeline = object.__new__(_Alone)
    vars(pipeline).update(
        transforms=[transform],
        additional_targets=roles or None,
        bbox_params=_boxes_of(transform),
        keypoint_params=_POINTS["xy"],
        _runner=_RUNNER,
        _stream=transform._stream or _UNSEEDED,
        **attributes,
    )
    for name in _keypoints_among(data, roles):
        columns = len(data[name][0])
        if columns == 4:
            raise ValueError(
                f"{name}: {type(transform).__name__} alone takes rows of (x, y), (x, y, z) or (x, y, z, angle, size); "
                "use Compose for other formats"
            )
        if columns > 2 and any(data.get(key) is not None for key in ("volume", "volumes", "mask3d", "masks3d")):
            vars(pipeline)["keypoint_params"] = _POINTS["xyz"]
        elif columns > 4:
            vars(pipeline)["keypoint_params"] = _POINTS["xyas"]
            data[name] = _reordered(data[name], _Z_LAST)
    return pipeline


def _boxes_of(transform: Transform) -> BboxParams:
    """Boxes come back clipped, so a `min_visibility` of the pipeline around the transform must apply here."""
    if least := getattr(transform, "_min_visibility", 0):
        return BboxParams("albumentations", min_visibility=least)
    return _BOXES


def _keypoints_among(data: Mapping[str, Any], roles: Mapping[str, str]) -> list[str]:
    """The keys that hold at least one keypoint."""
    return [
        name for name, rows in data.items() if roles.get(name, name) == "keypoints" and rows is not None and len(rows)
    ]


def _reordered(rows: Any, order: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return rows[:, [*order, *range(len(order), rows.shape[1])]]


def _results(pipeline: _Alone, args: tuple[Any, ...], data: dict[str, Any]) -> dict[str, Any]:
    results = pipeline(*args, **data)
    if pipeline.keypoint_params is _POINTS["xyas"]:
        for name in _keypoints_among(results, pipeline.additional_targets or {}):
            results[name] = _reordered(results[name], np.argsort(_Z_LAST))
    return results


def call_alone(transform: Transform, /, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
    """What calling a transform does. Its `params` then hold the values that it drew."""
    pipeline = _around(transform, data, _forced=force_apply)
    results = _results(pipeline, args, data)
    if not isinstance(transform, Container):
        vars(transform)["params"] = pipeline._made.values if pipeline._made else {}
    return results


def draw_for(transform: Transform, data: Mapping[str, Any], given: Draw) -> Draw:
    """Draw for these targets, and compute none of them. The values that are `given` stay."""
    targets = dict(data)
    pipeline = _around(transform, targets, _forced=True, _given=given)
    compiled = pipeline._pipeline()
    compiled.draw(0, Sample(compiled.settings, targets), True)
    assert pipeline._made
    return pipeline._made


def apply_draw(transform: Transform, data: Mapping[str, Any], given: Draw) -> dict[str, Any]:
    """Repeat a draw on these targets."""
    targets = dict(data)
    return _results(_around(transform, targets, _forced=True, _given=given), (), targets)
