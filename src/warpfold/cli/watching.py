"""Draws that tell which transforms were applied, with which values, and that can end after any of them."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ..compose import Compose
from ..interop.fusing.seeding import globally_seeded
from ..steps import Form, Steps
from ..transforms import inherited
from ..transforms.base import Transform
from ..transforms.container_base import Container, leaves
from ..transforms.frame import Drawn, Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng, mix
from ..transforms.selective import SelectiveChannelTransform

HISTORY = "draw_history"
"""The key of a watched pipeline's result that holds its `History`."""
STOP_AFTER = "stop_after"
"""The key of a watched pipeline's call that ends the draw after so many transforms were applied."""

_NOT_DRAWN = {"shape", "rows", "cols", "bbox_type", inherited.STATE, *inherited.STYLE}
"""The entries of a transform's params that only repeat its input or its arguments."""
_MOST_ITEMS = 4
_MOST_LETTERS = 40

Place = tuple[int, ...]
"""The indices that lead from a pipeline to one of its members."""


class Applied(NamedTuple):
    """One application of a transform."""

    place: Place
    name: str
    values: dict[str, str]
    """Its drawn scalars and short tuples, as text."""
    steps: Steps | None
    """None for a user's own code that may have moved pixels."""
    before: Form
    after: Form

    @property
    def caption(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


class History(NamedTuple):
    """What one call received, and what happened to it."""

    given: Mapping[str, Any]
    """The call's keys."""
    form: Form
    applied: list[Applied]


def name_of(transform: Transform) -> str:
    return transform._name or type(transform).__name__


def members_of(transform: Transform) -> list[Transform]:
    """Return the members whose applications a draw notes. SelectiveChannelTransform is noted as one transform."""
    is_open = isinstance(transform, Container) and not isinstance(transform, SelectiveChannelTransform)
    return list(transform.transforms) if is_open else []  # type: ignore[attr-defined]


def places_in(transform: Transform, place: Place = ()) -> Iterator[tuple[Place, Transform]]:
    """Yield the members at any depth, each container before its own."""
    for index, member in enumerate(members_of(transform)):
        yield (*place, index), member
        yield from places_in(member, (*place, index))


def shown(value: object) -> str | None:
    """Return a scalar or a short tuple of scalars as text, and None for anything else."""
    if isinstance(value, np.ndarray | np.generic):
        return shown(value.tolist()) if value.size <= _MOST_ITEMS else None
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return f"{value:.0f}" if abs(float(value)) >= 100 else f"{float(value) + 0.0:.3g}"
    if isinstance(value, str):
        return value if len(value) <= _MOST_LETTERS else None
    if not isinstance(value, tuple | list) or not 0 < len(value) <= _MOST_ITEMS:
        return None
    parts = [None if isinstance(part, tuple | list | np.ndarray) else shown(part) for part in value]
    return None if None in parts else f"({', '.join(map(str, parts))})"


def _values_in(params: Mapping[str, Any]) -> dict[str, str]:
    """Return the drawn values that fit in a caption. A value for each axis becomes the tuple (x, y)."""
    values = {}
    for name, value in params.items():
        if name not in _NOT_DRAWN:
            has_axes = isinstance(value, Mapping) and value.keys() <= set("xyz")
            values[name] = [value[axis] for axis in sorted(value)] if has_axes else value
    return {str(name): text for name, value in values.items() if (text := shown(value)) is not None}


class _Stopped(Exception):
    """Ends a draw early."""


class _Log(list[Drawn]):
    """A frame's log, which also notes the image's form after each entry, and ends the draw at `limit` entries."""

    def __init__(self, frame: Frame, limit: int | None) -> None:
        super().__init__()
        self.forms: list[Form] = []
        self._frame = frame
        self._limit = limit

    def append(self, drawn: Drawn) -> None:
        super().append(drawn)
        self.forms.append(self._frame.form)
        if len(self) == self._limit:
            raise _Stopped


class _Watched(Compose):
    """A pipeline that returns its `History`. So do the copies of it through which a mix takes its partner."""

    _places: dict[int, tuple[Place, str]]
    """By the id of each member, its place and its name in the recipe."""

    def _enter(self, rng: Rng, frame: Frame) -> None:
        frame.log = _Log(frame, frame.contents.data.get(STOP_AFTER))
        with suppress(_Stopped):
            super()._enter(rng, frame)

    def _draw(self, seed: int, frame: Frame, force: bool) -> None:
        data = frame.contents.data
        history = History(dict(data), frame.form, [])
        super()._draw(seed, frame, force)
        if isinstance(log := frame.log, _Log):
            frame.log = None  # the log refers to the frame, and the cycle would keep the call's arrays alive
            for drawn, after, (name, params) in zip(log, log.forms, data["applied_transforms"], strict=True):
                place, name = self._places.get(id(drawn.transform), ((), name))
                history.applied.append(Applied(place, name, _values_in(params), drawn.steps, drawn.form, after))
        data[HISTORY] = history


def _copied(transform: Transform) -> Transform:
    """Return a copy with copies of the members, so that an object that is listed twice has two identities."""
    copied = copy.copy(transform)
    if isinstance(copied, Compose):
        copied.bbox_params = copied.keypoint_params = None  # the outermost pipeline's count
    if members := members_of(transform):
        copied.transforms = list(map(_copied, members))
    return copied


def watched(pipeline: Compose, recipe: Compose) -> Compose:
    """Return a pipeline with the same draws that returns a `History`, and that takes `STOP_AFTER`.

    Args:
        pipeline: What `for_pictures` made of the recipe.
        recipe: The pipeline as the user wrote it, which gives the transforms their names.
    """
    arguments = {field.name: getattr(pipeline, field.name) for field in dataclasses.fields(Compose)}
    twin = _Watched(**{**arguments, "transforms": list(map(_copied, pipeline)), "save_applied_params": True})
    pairs = zip(places_in(twin), places_in(recipe), strict=True)
    twin._places = {id(member): (place, name_of(written)) for (place, member), (_, written) in pairs}
    return twin


def runs_users_code(transform: Transform) -> bool:
    """Return whether any transform in it has Albumentations' hooks, which may use global state."""
    inner = [member for leaf in leaves(transform) for member in getattr(leaf, "pre_transforms", ())]
    has_hooks = any(leaf._opaque and type(leaf) is not NoOp for leaf in leaves(transform))
    return has_hooks or any(map(runs_users_code, inner))


def global_generators_keyed(pipeline: Compose, key: object) -> AbstractContextManager[None]:
    """Seed the global generators by the key meanwhile, so that users' code that draws from them repeats too."""
    return globally_seeded(mix(pipeline._stream.keyed, key)) if runs_users_code(pipeline) else nullcontext()
