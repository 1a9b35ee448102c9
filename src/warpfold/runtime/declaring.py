"""Checking what users write in `additional_targets`."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from ..arguments import Parser, flag, number, numbers, one_of, optional, parsed, suggestion
from ..targets import OBJECTS, STACKS
from ..targets.arrays.grids import GRID_KEYS
from ..targets.kinds import FIELDS, GEOMETRIC_TABLES, Declared, Target, affine_key, target_of
from ..transforms.fields import label_interpolation
from .settings import ROLES

_IMAGES = "image", "images", "volume", "volumes"
_PICTURES = "image", "mask", *STACKS, *FIELDS
_FLAT_FIELDS = [kind for kind in FIELDS if kind != "vectors3d"]
_kind = one_of(*ROLES, *FIELDS, *GEOMETRIC_TABLES)


def _level(value: object) -> float:
    """Parse one number of a fill. Every NaN becomes the same object, so that steps which hold it compare equal."""
    return math.nan if isinstance(value, Real) and value != value else number()(value)


_OPTIONS: dict[str, tuple[Parser, Collection[str]]] = {
    "interpolation": (optional(label_interpolation), _PICTURES),
    "fill": (optional(numbers(_level)), _PICTURES),
    "holes": (flag, _IMAGES),
    "scale": (optional(number(1 / 1024, 1024)), _PICTURES),
    "separate": (number(0, 1), _IMAGES),
    "regrid": (flag, ("volume", "mask3d", "vectors3d")),
    "per_frame": (flag, ("mask", *_FLAT_FIELDS, *OBJECTS)),
    "zooms": (flag, ("depth",)),
    "y_up": (flag, ("normals",)),
}
"""The parser of each option, and the kinds that take it."""


def _check(target: Target) -> None:
    if target.interpolation == "best_class" and not target.kind.startswith("mask"):
        raise ValueError(f"interpolation: 'best_class' is for masks, not for {target.kind!r}")
    if target.regrid and target.scale is not None:
        raise ValueError("regrid puts it on the grid of the call's volume, so it can't also have a scale")
    if target.depends_on_map and target.fill not in (None, 0, math.nan):
        raise ValueError(f"fill: a map changes the values of {target.kind!r}, so it must be 0 or NaN")


def _declared(name: str, given: object) -> Declared:
    if not isinstance(given, Mapping):
        return _kind(given)
    if "kind" not in given and name not in ROLES:
        raise ValueError(f"{name}: 'kind' is missing")
    options = {"kind": parsed(f"{name}: kind", _kind, given.get("kind", name))}
    for option, value in given.items():
        if option == "kind":
            continue
        if option not in _OPTIONS:
            raise ValueError(f"{name}: unknown option {option!r}{suggestion(str(option), _OPTIONS)}")
        parse, kinds = _OPTIONS[option]
        if options["kind"] not in kinds:
            raise ValueError(f"{name}: {option} is for {', '.join(kinds)}, not for {options['kind']!r}")
        options[option] = parsed(f"{name}: {option}", parse, value)
    parsed(name, _check, target_of(options))
    return options


def declared_targets(value: Any) -> dict[str, Declared]:
    """Parse `additional_targets`. The result is plain data, in which each dict of options has its "kind"."""
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict from names to targets, not {value!r}")
    declared = {name: _declared(name, given) for name, given in value.items()}
    for name, entry in declared.items():
        target = target_of(entry)
        is_taken = name in ("key", "out", "force_apply") or (name in GRID_KEYS and target.kind not in ROLES)
        if is_taken or (name in ROLES and (target.kind, target.role) != (name, name)):
            raise ValueError(f"the name {name!r} has a meaning already")
        if target.regrid and affine_key(name) in declared:
            raise ValueError(f"the name {affine_key(name)!r} is that of the affine of {name!r}")
    return declared
