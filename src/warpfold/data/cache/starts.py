"""A pipeline's *start*: its leading members that draw nothing, whose result for each scan a cache can keep."""

import copy
import json
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from ...compose import Compose
from ...interop import to_dict
from ...targets.arrays.grids import GRID_KEYS, read_grid
from ...transforms import intensity, volumes
from ...transforms.container_base import leaves
from ...transforms.containers import Sequential
from ..scans.voxels import Voxels, is_file
from .folder import Cache
from .store import Entry

VOLUME_ROLES = "volume", "mask3d"
_FIXED = {
    *(volumes.Orientation, volumes.Spacing, volumes.Resize3D),
    *(volumes.CropForeground, volumes.CenterCrop3D, volumes.Pad3D, volumes.PadIfNeeded3D),
    *(intensity.ScaleIntensityRange, intensity.ZNormalization, intensity.MaskIntensity),
}
"""The transforms whose result depends only on their arguments and the scan. A subclass's may depend on more."""
_SETTINGS = "additional_targets", "is_check_shapes", "mask_interpolation", "fuse", "antialias", "sided_ids"
"""The arguments of a Compose that affect what its start makes."""

Targets = dict[str, Any]


def _is_fixed(member: Any) -> bool:
    if type(member) in (Compose, Sequential):
        return member.p == 1 and member._takes_turns and all(map(_is_fixed, member))
    return type(member) in _FIXED and member.p == 1 and getattr(member, "position", None) != "random"


def _start_of(pipeline: Compose) -> Compose | None:
    """Return a pipeline of the start alone, or None if there is none."""
    members = list(takewhile(_is_fixed, pipeline.transforms))
    # A record must list every member, and stored floats would be taken to lie within a declared range.
    is_divisible = not pipeline.save_applied_params and pipeline.value_range in ("auto", None)
    if not (is_divisible and type(pipeline) is Compose and pipeline.p == 1 and any(map(leaves, members))):
        return None
    settings = {name: getattr(pipeline, name) for name in _SETTINGS}
    roles = pipeline._roles()
    settings["sided_ids"] = {name: ids for name, ids in (pipeline.sided_ids or {}).items() if name in roles} or None
    return Compose(members, **settings)


def _shared_start(pipelines: Sequence[Compose]) -> tuple[Compose | None, str]:
    """Return the start that all the pipelines have, and its saved form. Return None and "" if there is none."""
    starts = list(map(_start_of, pipelines))
    saved = {"" if start is None else json.dumps(to_dict(start), sort_keys=True) for start in starts}
    return (starts[0], saved.pop()) if len(saved) == 1 else (None, "")


def _parts(pipelines: Sequence[Compose]) -> list[object]:
    """Return the pipelines' members and the values of their arguments."""
    arguments = [value for pipeline in pipelines for name, value in vars(pipeline).items() if name[0] != "_"]
    return [*pipelines, *arguments, *(member for pipeline in pipelines for member in pipeline)]


class Start:
    """The start that these pipelines share. Without one, a cache keeps the voxels as they are read.

    `rests` has for each pipeline one that does the rest, in which every member keeps its place and so its draws.
    """

    def __init__(self, pipelines: Sequence[Compose]) -> None:
        start, self._saved = _shared_start(pipelines)
        self._parts = _parts(pipelines)
        self._roles = {name: role for pipeline in pipelines for name, role in pipeline._roles().items()}
        self._located = {getattr(leaf, "locations_key", None) for pipeline in pipelines for leaf in leaves(pipeline)}
        self.members = [] if start is None else [type(leaf).__name__ for leaf in leaves(start)]
        """The names of its transforms."""
        self.rests = list(pipelines)
        if start is None:
            self._roles = self._roles or {role: role for role in VOLUME_ROLES}
            further = {name: role for name, role in self._roles.items() if role in VOLUME_ROLES and name != role}
            self._pipeline = Compose([], additional_targets=further)
        else:
            self._pipeline = copy.deepcopy(start)  # a later edit must not be stored under this saved form
            self.rests = list(map(copy.copy, pipelines))
            for rest in self.rests:
                rest.transforms = [*(Sequential([], p=0) for _ in start), *rest[len(start) :]]

    def is_of(self, pipelines: Sequence[Compose]) -> bool:
        """Return whether it was made of these pipelines, as they are now."""
        is_same = list(map(id, _parts(pipelines))) == list(map(id, self._parts))
        return is_same and _shared_start(pipelines)[1] == self._saved

    def applies_to(self, item: Mapping[str, Any]) -> bool:
        """Return whether the item must go through `after`, before `rests` can take it."""
        return bool(self.members) or any(self._roles.get(name) in VOLUME_ROLES and is_file(item[name]) for name in item)

    def after(self, item: Mapping[str, Any], cache: Cache) -> Targets:
        """Return an item whose volumes and masks are files, as the start leaves it."""
        present = {name: value for name, value in item.items() if value is not None}
        files = {name: value for name, value in present.items() if self._roles.get(name) in VOLUME_ROLES}
        for name in present:
            if name in files and not is_file(files[name]):
                raise ValueError(f"cache: an item's {name} is no file; give the path of a NIfTI file")
            if self.members and name not in files and (name in self._roles or name in self._located):
                raise ValueError(
                    f"cache: it keeps only volumes and their masks, so an item's {name} can't follow them through "
                    f"{self.members[0]}"
                )
        grid = {name: present[name] for name in GRID_KEYS if name in present}
        given = read_grid(grid)
        paths = [path for file in files.values() for path in (file.paths if isinstance(file, Voxels) else [file])]
        kinds = [(name, self._roles[name], isinstance(file, Voxels) and repr(file)) for name, file in files.items()]
        reading = [kinds, list(grid), given and given.affine.tolist()]
        return {**item, **self.kept(cache, list(map(os.fspath, paths)), reading, lambda: {**files, **grid})}

    def kept(self, cache: Cache, paths: Sequence[str], reading: object, read: Callable[[], Targets]) -> Targets:
        """Return the start's result for the targets that `read` makes of these files. Its volumes may be read-only.

        `reading` is data that differs whenever `read` would make something else of the same files.
        """
        if cache._longest_side is not None:
            raise ValueError("cache: longest_side is for images; start the pipeline with Spacing to keep scans smaller")

        def make() -> Entry:
            return Entry({name: np.asarray(value) for name, value in self._pipeline(**read(), key=0).items()})

        arrays = cache._entry(paths, f"scan {json.dumps(reading)} {self._saved}", make).arrays
        return {name: array.copy() if name in GRID_KEYS else array for name, array in arrays.items()}
