"""The hooks that a subclass inherits from a built-in transform.

A built-in has only a `draw`. Its `get_params...` hooks make a draw and return its values by name, and its `apply...`
hooks repeat that draw on one target, with whatever values the subclass has put in their place.
"""

import threading
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from ..arguments import parsers_of
from . import upcalls
from .base import Transform
from .naming import NamingRng, is_same
from .rng import Rng

Params = dict[str, Any]

STATE = "draw_state"
"""The entry of `params` that makes all targets of a call get one draw, also in the values that have no name."""
TARGET_STYLE = "target_style"
"""The entry of `params` that holds the interpolation and the fill of a target that has its own."""
STYLE = "interpolation", "fill", "fill_mask"
"""The arguments that Albumentations copies into `params`."""
_SUPPLIED = {STATE, *STYLE, "shape", "rows", "cols"}


class _LookedAt(threading.local):
    """The last sample that a draw looked at in this thread. Repeating that draw on one target needs the others too."""

    state: str | None = None
    data: Mapping[str, Any] = {}


_looked_at = _LookedAt()


class _Early(threading.local):
    """The last draw that `get_params` began in this thread, and the arguments with which it stands."""

    state: str | None = None
    values: Mapping[str, Any] = {}
    arguments: Mapping[str, Any] = {}


_early = _Early()


class _NeedsSample(Exception):
    pass


class _NoSample:
    """Stands for the frame where there is no sample yet."""

    def __getattr__(self, name: str) -> Any:
        raise _NeedsSample


def _built_in(transform: Any, params: Mapping[str, Any]) -> Transform:
    """The transform as an instance of the class whose `draw` it inherits, with the `STYLE` of these params."""
    twin: Any = object.__new__(transform._drawing_class)
    vars(twin).update(vars(transform), _lasting_host=transform._host)
    for name in STYLE:
        if name in params and hasattr(twin, name) and not is_same(params[name], getattr(twin, name)):
            setattr(twin, name, params[name])
    return twin


def _draw_in(transform: Any, params: Mapping[str, Any]) -> Any:
    return upcalls.alone().Draw(params.get(STATE) or new_state(transform), dict(params))


def supplied(transform: Any, data: Mapping[str, Any]) -> Params:
    """The entries of `params` that are not drawn: the picture's shape, and the arguments of the `STYLE`."""
    params = {name: getattr(transform, name) for name in STYLE if hasattr(transform, name)}
    for name, leading in (("volume", 1), ("volumes", 2), ("image", 0), ("images", 1), ("mask", 0)):
        if (picture := data.get(name)) is not None:
            while leading and isinstance(picture, list | tuple) and picture:
                picture, leading = picture[0], leading - 1
            return {"shape": tuple(getattr(picture, "shape", ())[leading:]), **params}
    return params


def new_state(transform: Any) -> str:
    return Rng(transform.py_random.getrandbits(64)).state


def values_without_sample(transform: Any) -> Params:
    """What a draw names before it first asks anything of the sample, and the state from which the rest follows."""
    state = new_state(transform)
    rng = NamingRng(Rng.resumed(state))
    if transform._drawing_class.draw is not Transform.draw:  # the others begin with the sample
        with suppress(_NeedsSample):
            _built_in(transform, {}).draw(rng, _NoSample())  # type: ignore[arg-type]
    _early.state, _early.values = state, dict(rng.values)
    note_arguments(transform)
    return {**rng.values, STATE: state}


def note_arguments(transform: Any) -> None:
    """Note the arguments as they are after `get_params`, so that a later hook's change to them is seen."""
    _early.arguments = {name: vars(transform).get(name) for name in parsers_of(transform._drawing_class)}


def _without_outdated(transform: Any, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Leave out what `get_params` drew, if a hook has set an argument since."""
    is_current = all(vars(transform).get(name) is value for name, value in _early.arguments.items())
    if is_current or params.get(STATE) != _early.state:
        return params
    outdated = [name for name, value in _early.values.items() if params.get(name) is value]
    return {name: value for name, value in params.items() if name not in outdated}


def _companions(transform: Any, draw: Any) -> Params:
    """The entries that the signatures of Albumentations' hooks have beside these values, and that no `draw` reads."""
    companions: Params = {}
    if "holes" in draw.values:
        companions["seed"] = Rng.resumed(draw.state).seed()
    if np.shape(matrix := draw.values.get("matrix")) == (3, 3):
        to_corners = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # boxes count from a pixel's corner
        companions["bbox_matrix"] = to_corners @ matrix @ np.linalg.inv(to_corners)
    if getattr(transform, "crop_border", None) is False:
        companions.update(x_min=-1, x_max=-1, y_min=-1, y_max=-1)
    return companions


def values_for(transform: Any, params: Mapping[str, Any], data: Mapping[str, Any]) -> Params:
    """All the values of a draw for this sample. Those that `params` has already stay."""
    params = _without_outdated(transform, params)
    draw = upcalls.alone().draw_for(_built_in(transform, params), data, _draw_in(transform, params))
    if draw.looked:
        _looked_at.state, _looked_at.data = draw.state, deepcopy(dict(data))
    companions = {name: params.get(name, value) for name, value in _companions(transform, draw).items()}
    return {**companions, **draw.values, STATE: draw.state}


def refuse_unread(transform: Any, params: Mapping[str, Any], data: Mapping[str, Any]) -> None:
    """Raise if a subclass that leaves the applying to the built-in has drawn a value which that doesn't know."""
    draw = upcalls.alone().draw_for(_built_in(transform, params), data, _draw_in(transform, params))
    unread = params.keys() - draw.values.keys() - _companions(transform, draw).keys() - _SUPPLIED
    if unread and not transform._overrides("apply_with_params"):
        raise ValueError(
            f"{type(transform).__name__}: nothing reads the params {', '.join(sorted(unread))}; "
            f"{transform._drawing_class.__name__} reads {', '.join(draw.values) or 'none'}"
        )


def applied_to(transform: Any, name: str, target: Any, params: Mapping[str, Any]) -> Any:
    """Apply the draw that `params` describe to one target, of the kind `name`."""
    others: Mapping[str, Any] = {}
    if STATE in params and params[STATE] == _looked_at.state:
        others = _looked_at.data
    elif name in ("mask", "masks", "bboxes", "keypoints") and "shape" in params:
        # The picture gives labels their size, and a draw may depend on its number of channels.
        height, width = np.shape(target)[name == "masks" :][:2] if name.startswith("mask") else params["shape"][:2]
        others = {"image": np.zeros((height, width, *params["shape"][2:]), np.uint8)}
    draw = _draw_in(transform, {key: params[key] for key in params if key != TARGET_STYLE})
    twin = _built_in(transform, params)
    if TARGET_STYLE in params:
        twin._additional_targets = {**twin._additional_targets, name: {"kind": name, **params[TARGET_STYLE]}}
    return upcalls.alone().apply_draw(twin, {**others, name: target}, draw)[name]
