"""Running one transform without a pipeline, for a user's call or for a subclass's hooks."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..backends import Runner
from ..runtime import Sample
from ..runtime.declaring import declared_targets
from ..targets import BboxParams, KeypointParams
from ..targets.kinds import hook_roles
from ..transforms import inherited
from ..transforms.base import Transform
from ..transforms.container_base import Container
from ..transforms.frame import Frame
from ..transforms.interface import BasicTransform
from ..transforms.members import Host, running
from ..transforms.naming import NamingRng
from ..transforms.rng import Rng
from .compose import Compose
from .hosted import refuse_what_needs_formats, returned_to, settings_in, without_labels
from .hosted import within_picture as within_picture
from .stream import Stream
from .stream import worker as worker

named_roles = declared_targets
"""Parses what a transform's `add_targets` gets."""
_UNSEEDED = Stream(None)
_RUNNER = Runner("auto")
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
    is_random: bool = True
    """Whether it took any number from its generator."""


class _Alone(Compose):
    """The default pipeline around one transform, made without parsing any arguments."""

    _forced = False
    _given: Draw | None = None
    """The draw to repeat."""
    _made: Draw | None = None
    """The draw that was made, unless the transform did not fire."""

    _outer: Host | None = None
    """The pipeline that has called the transform, if one has."""

    def _suits(self, name: str, value: Any) -> bool:
        if self._outer and name == "additional_targets":
            return value.items() <= self.additional_targets.items()
        if self._outer and name.endswith("_params"):
            processor = self._outer.processors.get("bboxes" if name == "bbox_params" else "keypoints")
            return value in (None, processor and processor.params)
        return super()._suits(name, value)

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        transform: Any = self.transforms[0]
        is_certain = self._forced or transform._decides
        if self._given:
            child = Rng.resumed(self._given.state)
        elif not (child := rng.child(0) if is_certain else rng.chance(0, transform.p)):  # type: ignore[assignment]
            return
        naming = NamingRng(child, self._given and self._given.values)
        (transform._offer if transform._decides and not self._forced else transform._fire)(naming, frame)
        self._made = Draw(child.state, naming.values, frame.asked, naming.state != child.state or bool(frame.others))


def _around(transform: Transform, data: dict[str, Any], **attributes: Any) -> _Alone:
    """The pipeline for a call with `data`, whose labels are put into the form that it takes."""
    host = getattr(transform, "_host", None)
    roles = {**transform._additional_targets, **getattr(transform, "additional_targets", {})}
    if host:
        roles.update({name: role for name, role in host.roles.items() if name != role})
        refuse_what_needs_formats(transform, host, data)
        data.update(within_picture(data, host, hook_roles(roles), for_member=True))
        attributes.update(settings_in(host, transform))
    keypoint_format = "xy"
    for name in _keypoints_among(data, roles):
        columns = len(data[name][0])
        if columns == 4:
            raise ValueError(
                f"{name}: {type(transform).__name__} alone takes rows of (x, y), (x, y, z) or (x, y, z, angle, size); "
                "use Compose for other formats"
            )
        if columns > 4 and _is_version_1_loaded():
            raise ValueError(
                f"{name}: Albumentations 1.x orders a keypoint's columns otherwise than {type(transform).__name__} "
                "alone does; put it into warpfold's Compose"
            )
        if columns > 2 and any(data.get(key) is not None for key in ("volume", "volumes", "mask3d", "masks3d")):
            keypoint_format = "xyz"
        elif columns > 4:
            keypoint_format = "xyas"
            data[name] = _reordered(data[name], _Z_LAST)
    boxes, points = (host.processors.get(kind) if host else None for kind in ("bboxes", "keypoints"))
    pipeline = object.__new__(_Alone)
    vars(pipeline).update(
        transforms=[_as_built_in(transform)],
        additional_targets=roles or None,
        bbox_params=_box_params(boxes.params.min_visibility if boxes else 0),
        keypoint_params=_keypoint_params(
            keypoint_format,
            bool(points and points.params.remove_invisible),
            points and getattr(points.params, "pairs", None),
        ),
        _runner=_RUNNER,
        _stream=transform._stream or _UNSEEDED,
        _outer=host,
        is_check_shapes=False,
        **attributes,
    )
    return pipeline


def _is_version_1_loaded() -> bool:
    """Whether Albumentations 1.x is loaded. A program may have put warpfold, with its own version, under that name."""
    module = sys.modules.get("albumentations")
    return getattr(module, "__version__", "2") < "2" and getattr(module, "Compose", None) is not Compose


def _as_built_in(transform: Transform) -> Transform:
    """A container whose own `__call__` has called that of its base, as an instance of that base."""
    if not (isinstance(transform, Container) and transform._opaque):
        return transform
    twin = object.__new__(
        next(base for base in type(transform).__mro__ if issubclass(base, Container) and not base._opaque)
    )
    vars(twin).update(vars(transform))
    return twin


@lru_cache(maxsize=64)
def _box_params(min_visibility: float) -> BboxParams:
    """Boxes come back clipped, so the `min_visibility` of the pipeline around the transform must apply here."""
    return BboxParams("albumentations", min_visibility=min_visibility)


def _keypoint_params(columns: str, remove_invisible: bool, pairs: Any) -> KeypointParams:
    """They are made without parsing, since that would tell all pipelines that an argument may have changed."""
    params = object.__new__(KeypointParams)
    vars(params).update(format=columns, remove_invisible=remove_invisible, angle_in_degrees=False, pairs=pairs)
    return params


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
    for name in _keypoints_among(results, pipeline.additional_targets):
        if pipeline.keypoint_params.format == "xyas":
            results[name] = _reordered(results[name], np.argsort(_Z_LAST))
        if pipeline._outer:
            results[name] = returned_to(pipeline._outer, results[name])
    return results


def call_alone(transform: Transform, /, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
    """What calling a transform does. Its `params` then hold the values that it drew."""
    untouched = without_labels(transform, data)
    pipeline = _around(transform, data, _forced=force_apply)
    if running.rng and data.get("key") is None and (id(transform) in running.members or not transform._stream):
        data["key"] = running.rng.integer(0, 2**64 - 1)  # the user's code in a pipeline calls it
    results = {**_results(pipeline, args, data), **untouched}
    if isinstance(transform, BasicTransform):
        params = {}
        if draw := pipeline._made:
            state = {inherited.STATE: draw.state} if draw.is_random else {}
            params = {**inherited.supplied(transform, data), **draw.values, **state}
        vars(transform)["params"] = params
    return results


def decoded(role: str, file: Any) -> Any:
    """The picture in a file, as a pipeline reads it for an "image" or a "mask"."""
    return _empty_pipeline()(**{role: file})[role]


@lru_cache(maxsize=1)
def _empty_pipeline() -> Compose:
    return Compose([])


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
