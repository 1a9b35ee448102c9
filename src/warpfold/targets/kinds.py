"""What an entry of `additional_targets` says about a target: its kind, and its options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..steps import Fill

Declared = str | Mapping[str, Any]
"""An entry of `additional_targets`: a kind, or a dict of the fields of a Target."""

FIELDS = {"depth": (1,), "flow": (2, 3), "disparity": (1, 2), "normals": (3,), "vectors3d": (3,)}
"""The kinds that hold a measurement for each pixel, with the numbers of channels that each may have."""
SPARSE_CHANNELS = {"flow": 3, "disparity": 2}
"""With this many channels, the last says whether the others are valid."""
GEOMETRIC_TABLES = "intrinsics", "bboxes3d"
"""The kinds of table that have no standard key."""
AFFINE = "affine of a target"
"""The role of the key that holds the affine of a volume on another grid."""
NO_HOOK = "target without a hook"
"""The role in which users' transforms see a target that only a known map can move."""


class Target(NamedTuple):
    """A target of a kind that has no standard key, or one with options. docs/targets.md describes the fields."""

    kind: str
    interpolation: str | None = None
    fill: Fill | None = None
    holes: bool = True
    scale: float | None = None
    separate: float = 0.0
    regrid: bool = False
    per_frame: bool = False
    zooms: bool = False
    y_up: bool = False

    @property
    def role(self) -> str:
        """The standard target as which it is borrowed and handed back, or else its kind."""
        if self.kind == "vectors3d":
            return "mask3d"
        if self.kind in FIELDS or self.kind == "mask":
            return "masks" if self.per_frame else "mask"
        return self.kind

    @property
    def depends_on_map(self) -> bool:
        """Whether a map changes its values, and not only their places."""
        return self.kind in FIELDS and (self.kind != "depth" or self.zooms)

    @property
    def style(self) -> dict[str, Any]:
        """The `interpolation` and the `fill` that replace every transform's, as far as it has them."""
        is_field = self.kind in FIELDS
        style = {
            "interpolation": self.interpolation or ("nearest" if is_field else None),
            "fill": 0 if is_field and self.fill is None else self.fill,
        }
        return {name: value for name, value in style.items() if value is not None}

    @property
    def follows_another(self) -> bool:
        """Whether its size is stated in terms of another target, so that no draw can be made for it alone."""
        return self.regrid or self.scale is not None


def target_of(declared: Declared) -> Target:
    return Target(declared) if isinstance(declared, str) else Target(**declared)


def role_of(declared: Declared) -> str:
    return declared if isinstance(declared, str) and declared not in FIELDS else target_of(declared).role


def hook_roles(additional_targets: Mapping[str, Declared] | None) -> dict[str, str]:
    """Return the role in which users' transforms see each of these targets."""
    roles = {}
    for name, declared in (additional_targets or {}).items():
        target = target_of(declared)
        is_clip = target.per_frame and target.role != "masks"
        roles[name] = NO_HOOK if target.depends_on_map or target.kind in GEOMETRIC_TABLES or is_clip else target.role
    return roles


def affine_key(name: str) -> str:
    """Return the key of a call that holds the affine of the target with this name."""
    return f"{name}_affine"
