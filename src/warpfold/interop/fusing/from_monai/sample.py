"""A sample of MONAI: volumes with their metadata and their record of applied operations."""

from collections.abc import Hashable, Mapping
from copy import copy, deepcopy
from typing import Any

import monai
import numpy as np
import torch
from monai.data import MetaTensor, get_track_meta
from monai.transforms import MapTransform
from monai.utils import TraceKeys

from ....backends import Queue
from ....steps import Steps
from ....targets.grids import on_indices, spacing_of
from ....targets.tensors import to_tensor
from ....transforms.frame import Array
from ..releases import Releases
from ..scans import Refusal, Run, Volume

RELEASES = Releases("MONAI", monai.__version__, "1.4.0", "1.6.2")

ALONE = "image"
"""The key of an array form's one volume."""

Operation = dict[str, Any]
"""An entry of `applied_operations`."""


def operation(transform: Any, shape: tuple[int, ...], extra_info: Mapping[str, Any]) -> Operation:
    """What a transform records when it is applied to a volume of this shape."""
    info = {TraceKeys.ORIG_SIZE: shape, TraceKeys.LAZY: False, TraceKeys.EXTRA_INFO: extra_info}
    return {**transform.get_transform_info(), **info}


class Tracked(Volume):
    """A volume with what a MetaTensor keeps of it."""

    def __init__(self, name: str, given: Any, run: Run) -> None:
        self.has_meta = isinstance(given, MetaTensor)
        if isinstance(given, torch.Tensor) and type(given) not in (torch.Tensor, MetaTensor):
            raise Refusal(f"{name} is a {type(given).__name__}")
        self._given = given.as_tensor() if self.has_meta else given
        super().__init__(name, self._given, run.runner, run.notes)
        self.meta: dict[str, Any] = {}
        self.operations: list[Operation] = []
        self.affine: Array = np.eye(4)
        self.converted = False
        """Whether a transform has taken it, which makes it a tensor even if no voxel changes."""
        self._moved = False
        if self.has_meta:
            if given.pending_operations:
                raise Refusal(f"{name} has pending operations")
            if given.is_batch or given.affine.shape != (4, 4) or getattr(given, "spatial_ndim", 3) != 3:
                raise Refusal(f"{name} is a batch, or doesn't have three axes in space")
            self.meta = dict(given.meta)
            self.operations = list(given.applied_operations)
            self.affine = np.array(torch.as_tensor(given.affine).tolist())

    def __copy__(self) -> "Tracked":
        twin = super().__copy__()
        twin.meta = dict(self.meta)
        twin.operations = list(self.operations)
        return twin

    def convert(self) -> None:
        """Note that a transform has taken it."""
        self.converted = True
        self.has_meta = get_track_meta()
        self.changed |= not (torch.is_tensor(self._given) and self._given.is_contiguous())

    def move(self, steps: Steps, by: Any, indices: Array | None = None) -> None:
        """Add maps, which the affine follows. `indices` is their matrix on indices, where MONAI has computed it."""
        self.add(steps, type(by).__name__)
        self.affine = self.affine @ (on_indices(steps) if indices is None else indices)
        self._moved = True

    def record(self, applied: Operation) -> None:
        if applied[TraceKeys.TRACING]:
            self.operations.append(applied)

    def current_meta(self) -> dict[str, Any]:
        meta = {**self.meta, "affine": torch.from_numpy(self.affine.copy())}
        if self._moved and "pixdim" in meta and RELEASES.number >= (1, 6):
            pixdim = meta["pixdim"] = deepcopy(meta["pixdim"])
            pixdim[1:4] = torch.from_numpy(spacing_of(self.affine))
        return meta

    def result(self, queue: Queue) -> Any:
        """Complete once the queue has run. Voxels that nothing changed are the input's own, as in MONAI."""
        tensor = to_tensor(self.started(queue)) if self.changed else self._given
        if not self.has_meta:
            return tensor
        return MetaTensor(tensor, meta=self.current_meta(), applied_operations=self.operations)


class Sample:
    """A dict, one volume, or whatever else a member returned. `value` is out of date for the converted `volumes`."""

    def __init__(self, value: Any, run: Run) -> None:
        self.value = value
        self.run = run
        self.volumes: dict[Hashable, Tracked] = {}

    def __getitem__(self, key: Hashable) -> Tracked:
        if key not in self.volumes:
            if isinstance(self.value, Mapping) and key not in self.value:
                raise Refusal(f"the sample has no {key!r}")
            given = self.value[key] if isinstance(self.value, Mapping) else self.value
            self.volumes[key] = Tracked(str(key), given, self.run)
        return self.volumes[key]

    def keys_of(self, native: Any) -> list[Hashable]:
        """The keys of the volumes that a transform changes."""
        if isinstance(native, MapTransform) != isinstance(self.value, Mapping):
            raise Refusal(f"the sample is a {type(self.value).__name__}")
        if not isinstance(native, MapTransform):
            return [ALONE]
        if len(set(native.keys)) < len(native.keys):
            raise Refusal("its keys name one volume twice")
        return [key for key in native.keys if key in self.value or not native.allow_missing_keys]

    def volumes_of(self, native: Any) -> list[Tracked]:
        return [self[key] for key in self.keys_of(native)]

    def fork(self, keys: list[Hashable]) -> "Sample":
        """Another sample, for a transform that makes several by changing these keys. All else is copied."""
        twin = Sample({}, self.run)
        for key, value in self.value.items():
            if key in keys or (key in self.volumes and self.volumes[key].converted):
                twin.value[key] = value
                twin.volumes[key] = copy(self[key])
                twin.volumes[key].changed = True
            else:
                twin.value[key] = deepcopy(value)
        return twin

    def started(self, queue: Queue) -> Any:
        """Its value, which is complete once the queue has run."""
        results = {key: volume.result(queue) for key, volume in self.volumes.items() if volume.converted}
        if not results:
            return self.value
        return {**self.value, **results} if isinstance(self.value, Mapping) else results[ALONE]
