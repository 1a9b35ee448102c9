"""Replay records: the pipeline as a tree of plain data, and each draw in the order in which it was made."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..arguments import from_plain, to_plain
from ..arguments.plain import CLASS
from ..steps import Canvas, Erase, Map, Step, Steps
from ..transforms.base import Transform
from ..transforms.container_base import Container
from ..transforms.frame import RECORD_VERSION, Drawn
from .record_checks import check_record
from .record_values import stored_values

VERSION_KEY = "__warpfold_replay__"

_LIVE = "__live__"
"""A transform that can't be saved travels as itself. Such a record pickles, but is not JSON."""

_KEYS = {"legacy_nearest": "leans"}
"""The keys of a record that differ from the names of a step's arguments."""
_ARGUMENTS = {key: name for name, key in _KEYS.items()}

Plain = dict[str, Any]


def _step_to_plain(step: Step) -> Plain | None:
    names: tuple[str, ...]
    if type(step) is Map and not step.warp and not step.tie_periods:
        names = "matrix", "canvas", "kernel", "mask_kernel", "border", "fill", "fill_mask", "ellipse", "legacy_nearest"
        names += ("reorients",) if step.reorients else ()
    elif type(step) is Erase and not step.region:
        names = "corner", "size", "fill", "fill_mask", "hides"
    else:
        return None
    return to_plain({_KEYS.get(name, name): getattr(step, name) for name in names})


def steps_from_plain(plain: Sequence[Plain]) -> list[Step]:
    steps: list[Step] = []
    for given in plain:
        arguments: Any = {
            _ARGUMENTS.get(key, key): tuple(value) if isinstance(value, list) else value for key, value in given.items()
        }
        steps.append(Map(**arguments) if "matrix" in given else Erase(**arguments))
    return steps


def _moves(steps: Steps | None) -> bool:
    return steps is None or any(hasattr(step, "canvas") for step in steps)


def size_of(canvas: Canvas, depth: int | None) -> list[int]:
    return [*canvas[::-1]] if depth is None else [depth, *canvas[::-1]]


def params_of(drawn: Drawn) -> Plain:
    """The values that one transform drew, by name."""
    return drawn.params or {}


def _entry(drawn: Drawn) -> Plain:
    """What one transform drew. Its `steps` are written out where they are only matrices and boxes."""
    size = size_of(drawn.form.canvas, drawn.depth)
    params = {"state": drawn.rng.state, "size": size, "moves": _moves(drawn.steps), "looked": drawn.asked}
    if drawn.grid and drawn.grid.sized:
        params["spacing"] = drawn.grid.spacing.tolist()
    if drawn.mask_kernel:
        params["mask_interpolation"] = drawn.mask_kernel
    if drawn.steps is not None and (drawn.asked or params["moves"]):
        steps = [_step_to_plain(step) for step in drawn.steps]
        params.update({} if None in steps else {"steps": steps})
    if drawn.params is not None and drawn.transform._opaque:
        params["params"] = drawn.params
    elif drawn.params is not None:
        params.update(stored_values(drawn.rng.state, drawn.params))
    return params


def _places(transform: Transform, place: tuple[int, ...] = ()) -> Iterator[tuple[Transform, tuple[int, ...]]]:
    yield transform, place
    for index, member in enumerate(transform.transforms if isinstance(transform, Container) else ()):
        yield from _places(member, (*place, index))


def _node(transform: Transform, params: Mapping[int, Plain]) -> Plain:
    members = [_node(member, params) for member in transform.transforms] if isinstance(transform, Container) else None
    bare = transform
    if members is not None:
        bare = object.__new__(type(transform))
        vars(bare).update(vars(transform), transforms=[], _changed=False)
    try:
        node = to_plain(bare)
    except (NotImplementedError, ValueError):
        node = {CLASS: type(transform).__name__, _LIVE: transform}
    if "__name__" in node or "__function__" in str(node.values()):
        node[_LIVE] = transform
    drawn = params.get(id(transform))
    applied = drawn is not None or any(member["applied"] for member in members or ())
    return {**node, **({} if members is None else {"transforms": members}), "applied": applied, "params": drawn}


def record(pipeline: Container, log: Sequence[Drawn], size: Sequence[int]) -> Plain:
    places = {id(transform): list(place) for transform, place in _places(pipeline)}
    draws = [{"place": places[id(drawn.transform)], **_entry(drawn)} for drawn in log]
    shown = {id(drawn.transform): draw.get("params", {}) for draw, drawn in zip(draws, log)}
    return {VERSION_KEY: RECORD_VERSION, **_node(pipeline, shown), "draws": draws, "size": list(size)}


def checked(given: Any) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or VERSION_KEY not in given:
        raise ValueError("expected the record that warpfold's ReplayCompose returned, as in result['replay']")
    if given[VERSION_KEY] not in range(1, RECORD_VERSION + 1):
        raise ValueError(
            f"the record has version {given[VERSION_KEY]!r}, and this warpfold reads up to {RECORD_VERSION}; upgrade it"
        )
    check_record(given)
    return given


def settings_of(record: Mapping[str, Any], names: Sequence[str]) -> Plain:
    return {name: from_plain(record[name]) for name in names if name in record}


def transform_at(node: Mapping[str, Any], place: Sequence[int] = ()) -> Any:
    for index in place:
        node = node["transforms"][index]
    if _LIVE in node:
        return node[_LIVE]
    plain = {name: value for name, value in node.items() if name not in ("applied", "params")}
    if "transforms" in plain:
        plain["transforms"] = [transform_at(member) for member in plain["transforms"]]
    if not isinstance(transform := from_plain(plain), Transform):
        raise ValueError(f"the record is damaged: it has no transform at {list(place)}")
    return transform
