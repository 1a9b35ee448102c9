"""What a pipeline's arguments mean for a whole call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..backends import Runner
from ..plan import Options
from ..targets import OBJECTS, STACKS, BboxParams, KeypointParams, Objects, Raster
from ..targets.arrays.rasters import ValueRange
from ..targets.kinds import AFFINE, GEOMETRIC_TABLES, Declared, Target, affine_key, role_of, target_of
from ..transforms.container_base import Container, leaves
from .value_range import check_needs_no_white, check_range

ROLES = {
    name: name for name in ("image", "images", "volume", "volumes", "mask", "masks", "mask3d", "masks3d", *OBJECTS)
}
"""The role of each standard key of a call, which is its own name."""

PICTURES = "image", "mask", *STACKS
"""The roles that become rasters."""
TABLES = *OBJECTS, *GEOMETRIC_TABLES
"""The roles that `Objects` reads."""

_AUTO_RANGES: tuple[ValueRange, ValueRange] = (0.0, 1.0), None


def roles_of(additional_targets: Mapping[str, Declared] | None) -> dict[str, str]:
    """Return the role of each key that holds a target."""
    if not additional_targets:
        return ROLES
    roles = dict(ROLES)
    for name, declared in additional_targets.items():
        roles[name] = role_of(declared)
        if not isinstance(declared, str) and declared.get("regrid"):
            roles[affine_key(name)] = AFFINE
    return roles


def label_fields_of(*both: BboxParams | KeypointParams | None) -> list[str]:
    return [field for params in both if params for field in params.label_fields or ()]


@dataclass(frozen=True)
class Settings:
    """The arguments of a `Compose`, which documents them. Transforms see them as `frame.pipeline`."""

    root: Container
    """The outermost container."""
    runner: Runner
    bbox_params: BboxParams | None = None
    keypoint_params: KeypointParams | None = None
    additional_targets: Mapping[str, Declared] | None = None
    is_check_shapes: bool = True
    fuse: bool = True
    antialias: bool = False
    threads: int = 1
    value_range: ValueRange | Literal["auto"] = "auto"
    sided_ids: Mapping[str, Any] | None = None
    objects: Callable[..., Objects] = Objects
    """Makes a call's objects. The stand-in for another library's pipeline brings that library's rules here."""
    checks_range: bool = True
    """Whether floats far out of range are an error.

    It is False for the stand-in of another library's pipeline, which leaves all unusual inputs to that library.
    """

    def __post_init__(self) -> None:
        self.options: tuple[Options, Options]
        """The planner's options for images, and those for masks."""
        self.value_ranges: tuple[ValueRange, ValueRange]
        """The range of floats in images, and that in volumes."""
        vars(self).update(
            options=(Options(self.fuse, self.antialias), Options(self.fuse, self.antialias, mask=True)),
            value_ranges=_AUTO_RANGES if self.value_range == "auto" else (self.value_range,) * 2,
        )

    @property
    def carries_labels(self) -> bool:
        """Whether native code may move plain boxes and keypoints."""
        return self.objects is Objects and not self.sided_ids and self.runner.is_native

    def roles(self) -> dict[str, str]:
        return roles_of(self.additional_targets)

    def targets(self) -> dict[str, Target]:
        """Return the Target of each key that has options, or a kind without a standard key."""
        return {
            name: target_of(declared)
            for name, declared in (self.additional_targets or {}).items()
            if not isinstance(declared, str) or declared not in ROLES
        }

    def options_for(self, raster: Raster) -> Options:
        """Return the planner's options. A mask with a Target has had its steps converted already."""
        return self.options[raster.is_mask and not raster.target]

    def label_fields(self) -> list[str]:
        return label_fields_of(self.bbox_params, self.keypoint_params)

    def check_ranges(self, rasters: Sequence[Raster]) -> None:
        """Refuse a float image on the host whose values lie far outside its declared range, or a type without one."""
        for raster in rasters:
            encoding = raster.form.encoding
            if encoding.bounded and not encoding.integer and not raster.depth and self.checks_range:
                for pixels in raster.items(raster.pixels)[:1]:
                    if type(pixels) is np.ndarray:
                        check_range(raster.name, pixels, encoding, self.root)
            elif not raster.is_mask and encoding.lacks_white:
                check_needs_no_white(raster.name, encoding, self.root)

    @property
    def starts_opaque(self) -> bool:
        """Whether the first transform is the user's own, and so may take an array that is no picture."""
        first = next((leaf for leaf in leaves(self.root) if leaf._decides or leaf.p), None)
        return self.checks_range and first is not None and first._opaque
