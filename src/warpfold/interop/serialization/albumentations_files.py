"""Pipelines that Albumentations or AlbumentationsX saved. A file has the meaning of the release that wrote it."""

import re
import warnings
from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any

from ...arguments import from_plain
from ...arguments.plain import CLASS, takes
from ...arguments.rebuild import ParseError, make
from ...arguments.registry import class_named, is_built_in
from ..spellings.construction import as_saved
from ..spellings.releases import SpellingV1, SpellingX
from ..spellings.table_v1 import Version

_LAST_ALBUMENTATIONS = (2, 0, 8)
"""AlbumentationsX goes on from this version's number."""

_MASKING = (
    "fill fill_mask mask_x_length mask_y_length num_masks_x num_masks_y "
    "mask_x_length_range mask_y_length_range num_masks_x_range num_masks_y_range"
)
_DERIVED = {
    "FrequencyMasking": _MASKING,
    "PadIfNeeded": "padding",
    "RGBShift": "approximation noise_params noise_type spatial_mode",
    "SafeRotate": "balanced_scale fit_output keep_ratio rotate scale shear translate_percent translate_px",
    "TimeMasking": _MASKING,
}
"""By class, the arguments to ignore. 2.x also writes those of a transform's base class, which only repeat its own."""

_WITHOUT_SUCCESSOR = {
    "MixUp": "1.4's MixUp read its partners through a function, which the file doesn't hold",
    "ToTensor": "write ToFloat or Normalize, and then ToTensorV2",
}

_CHOOSERS = ("OneOf", "SomeOf", "RandomOrder", "OneOrOther")
"""The containers that in 1.x force what they choose. A member's `p` is its weight, whatever `always_apply` says."""


def from_albumentations(plain: Mapping[str, Any], version: object, nonserializable: Mapping[str, Any] | None) -> Any:
    """Build the pipeline. If the file has no version, each transform is read as a call with its arguments would be."""
    release = _release(version)
    if release < (2,):
        plain = _with_old_chances(plain, release, False)
    return from_plain(plain, nonserializable, partial(_make, release))


def _release(version: object) -> Version:
    if version is None:
        return (2,)
    if not (found := re.match(r"[012](\.\d{1,4})*(?!\d)", str(version))):
        raise ParseError(f"__version__ is {version!r}, and warpfold reads the files of Albumentations 0.x to 2.x")
    return tuple(map(int, found[0].split(".")))


def _short(name: object) -> str:
    """Return a class's name without its module."""
    return str(name).rpartition(".")[2]


def _members(plain: object) -> list[Any]:
    members = plain.get("transforms") if isinstance(plain, Mapping) else None
    return list(members) if isinstance(members, list | tuple) else []


def _forced(plain: Any) -> list[Any]:
    """Return the transforms that have `always_apply`: this one, or else those inside it at any depth."""
    is_forced = isinstance(plain, Mapping) and plain.get("always_apply") is True
    return [plain] if is_forced else [found for member in _members(plain) for found in _forced(member)]


def _with_old_chances(plain: Any, release: Version, is_chosen: bool) -> Any:
    """Return a copy of a 1.x transform in which `p` alone says what fires, as it does in 2.0.8.

    `is_chosen` says whether the transform is a member of one of the `_CHOOSERS`.
    """
    if not isinstance(plain, dict):
        return plain
    name = _short(plain.get(CLASS))
    forced = _forced(plain)
    plain = copy(plain)
    if is_chosen and plain.get("always_apply") is True:
        plain["always_apply"] = False
    if _members(plain):
        plain["transforms"] = [_with_old_chances(member, release, name in _CHOOSERS) for member in _members(plain)]
    if name == "Sequential" and release < (1, 4, 4) and not is_chosen:
        plain["p"] = 1.0  # Sequential never read its own p
    elif name in ("SomeOf", "RandomOrder"):
        plain.update({CLASS: "SomeOfV1", "in_order": name == "SomeOf" and release >= (1, 4, 18)})
        plain.setdefault("replace", release < (1, 4, 18))
    elif name in ("Compose", "ReplayCompose") and forced and plain.get("p", 1) != 1 and not is_chosen:
        # A Compose that didn't fire still ran its forced members.
        both = [{CLASS: "Sequential", "transforms": members, "p": 1.0} for members in (plain["transforms"], forced)]
        plain.update(transforms=[{CLASS: "OneOrOther", "transforms": both, "p": plain["p"]}], p=1.0)
    return plain


def _reversed(angles: Any) -> Any:
    """Return an angle, a range of angles or a dict of them, in the opposite direction."""
    if isinstance(angles, dict):
        return {axis: _reversed(value) for axis, value in angles.items()}
    return [-angle for angle in reversed(angles)] if isinstance(angles, list | tuple) else angles and -angles


def _make(release: Version, name: str, arguments: dict[str, Any]) -> Any:
    """Build one transform from the arguments that this release saved."""
    if reason := _WITHOUT_SUCCESSOR.get(_short(name) if name.startswith("albumentations.") else name):
        raise ValueError(f"{_short(name)} has no successor: {reason}")
    kind = class_named(name)
    if "always_apply" not in takes(kind)[0] and not SpellingV1.differs(kind) and arguments.pop("always_apply", False):
        arguments["p"] = 1.0
    if release >= (2,):
        for base in filter(is_built_in, kind.__mro__):
            for derived in _DERIVED.get(base.__name__, "").split():
                arguments.pop(derived, None)
    if kind.__name__ == "Affine" and release < (1, 2, 1):  # it turned and sheared the other way
        arguments.update({angle: _reversed(arguments[angle]) for angle in ("rotate", "shear") if angle in arguments})
    if kind.__name__ == "SelectiveChannelTransform" and "channels" not in arguments:
        warnings.warn(
            "Albumentations doesn't save SelectiveChannelTransform's channels; taking (0, 1, 2)", stacklevel=1
        )
    if release < (2,) and SpellingV1.differs(kind):
        return as_saved(SpellingV1(kind), arguments, release)
    if release > _LAST_ALBUMENTATIONS and SpellingX.differs(kind):
        return as_saved(SpellingX(kind), arguments, release)
    return make(name, arguments)
