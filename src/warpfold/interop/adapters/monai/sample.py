"""A sample of MONAI: volumes or pictures with their metadata and their record of applied operations."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy, deepcopy
from typing import Any

import monai
import numpy as np
import torch
from monai.data import MetaTensor, get_track_meta
from monai.transforms import MapTransform
from monai.utils import TraceKeys

from ....backends import Queue
from ....steps import Filter, Measure, Readback, Steps
from ....targets.arrays.grids import on_indices, spacing_of
from ....targets.arrays.tensors import to_tensor
from ....transforms.frame import Array
from ...fusing.releases import Releases
from ..scans import Original, Refusal, Run, Volume
from .caching import plain_tensor, readable, with_attributes

RELEASES = Releases("MONAI", monai.__version__, "1.4.0", "1.6.2")

ALONE = "image"
"""The key of an array form's one volume."""

Operation = dict[str, Any]
"""An entry of `applied_operations`."""


def operation(transform: Original, shape: tuple[int, ...], extra_info: Mapping[str, Any]) -> Operation:
    """The record that a transform makes when it is applied to a volume of this shape."""
    info = {TraceKeys.ORIG_SIZE: shape, TraceKeys.LAZY: False, TraceKeys.EXTRA_INFO: extra_info}
    return {**transform.get_transform_info(), **info}


def nested(name: str, shape: tuple[int, ...], extra_info: Mapping[str, Any], holder: Original) -> Operation:
    """The record of a transform of this name, which the `holder` makes for one call and then drops."""
    return {**operation(holder, shape, extra_info), TraceKeys.CLASS_NAME: name, TraceKeys.DO_TRANSFORM: True}


def _resized(matrix: Array, size: int) -> Array:
    """A homogeneous matrix with axes added or left out at the end."""
    if len(matrix) == size:
        return matrix
    result = np.eye(size)
    axes = min(len(matrix), size) - 1
    result[:axes, :axes] = matrix[:axes, :axes]
    result[:axes, -1] = matrix[:axes, -1]
    return result


def _on_picture_indices(steps: Steps) -> Array:
    """`on_indices` for the maps of a picture, which that function takes for the last two axes of a volume."""
    return on_indices(steps)[1:, 1:]


class Tracked(Volume):
    """A volume, or a picture of the shape (channels, height, width), with what a MetaTensor keeps of it."""

    def __init__(self, name: str, given: Any, run: Run) -> None:
        self.has_meta = isinstance(given, MetaTensor)
        if isinstance(given, torch.Tensor) and type(given) not in (torch.Tensor, MetaTensor):
            raise Refusal(f"{name} is a {type(given).__name__}")
        self.name = name
        self.runner = run.runner
        self.notes = run.notes
        self.hold(plain_tensor(given) if self.has_meta else given)
        self.converted = False
        """Whether a transform has taken it, which makes it a tensor even if no voxel changes."""
        self._moved = False
        self._is_cropped = False
        axes = len(self.shape)
        if not self.has_meta:
            given = MetaTensor(torch.empty((0,) * (axes + 1)))
        elif given.pending_operations:
            raise Refusal(f"{name} has pending operations")
        self._attributes = vars(given)
        self.meta: dict[str, Any] = dict(given.meta)
        self.operations: list[Operation] = list(given.applied_operations)
        self.affine: Array = np.array(torch.as_tensor(given.affine).tolist(), float)
        fits = self.affine.shape in ((4, 4), (axes + 1, axes + 1)) and getattr(given, "spatial_ndim", 3) >= axes
        if given.is_batch or not fits:
            raise Refusal(f"{name} is a batch, or its affine doesn't have its {axes} axes in space")

    def hold(self, given: Any) -> None:
        """Start anew from these voxels, with no pending steps."""
        is_picture = getattr(given, "ndim", None) == 3
        voxels = readable(given)
        super().__init__(self.name, voxels[:, None] if is_picture else voxels, self.runner, self.notes)
        if is_picture:  # the samplers of pictures are faster than those of a volume of one slice
            self.source = self.source[0]
            self.start = self.form = self.form._replace(canvas=self.form.canvas[:2])
        self._given = given

    def __copy__(self) -> "Tracked":
        twin = super().__copy__()
        twin.meta = dict(self.meta)
        twin.operations = list(self.operations)
        return twin

    @property
    def is_tensor(self) -> bool:
        """Whether the next transform would be given a tensor."""
        return self.converted or torch.is_tensor(self._given)

    def _is_ready(self) -> bool:
        """Whether MONAI would hand on the held voxels without a copy."""
        return torch.is_tensor(self._given) and (self._is_cropped or self._given.is_contiguous())

    def convert(self) -> None:
        """Note that a transform has taken the volume, which MONAI then converts to a tensor or a MetaTensor."""
        self.converted = True
        self.has_meta = get_track_meta()
        self.changed |= not self._is_ready()

    def change(self, steps: Steps, by: object) -> None:
        """Make the volume float32, and add the steps of the transform `by`."""
        if steps := [*self.floats(), *steps]:
            self.add(steps, type(by).__name__)

    def move(self, steps: Steps, by: object, indices: Array | None = None) -> None:
        """Add maps, which the affine follows. `indices` is their matrix on indices, where MONAI has computed it."""
        if indices is None:
            indices = on_indices(steps) if len(self.shape) == 3 else _on_picture_indices(steps)
        self.add(steps, type(by).__name__)
        self.follow(indices)

    def follow(self, indices: Array) -> None:
        """Move the affine by a matrix from the new indices to the old."""
        self.affine = self.affine @ _resized(indices, len(self.affine))
        self._moved = True

    def narrow(self, box: Sequence[slice]) -> bool:
        """Crop without a copy, as MONAI does, if no step is pending. Returns whether it did."""
        if self.changed or not self._is_ready():
            return False
        self.hold(self._given[(slice(None), *box)])
        self._is_cropped = True
        return True

    def settle_costly(self) -> None:
        """Run the pending steps if any reads more than its own voxel, since each patch or probe would repeat that."""
        if any(isinstance(step, Measure | Readback | Filter) for step in self.steps):
            self.settle()

    def in_slices(self, index: Any) -> Array:
        """As `at`, where a picture counts as a volume of one slice."""
        self.settle_costly()
        return self.at(index) if len(self.shape) == 3 else self.at(slice(None))[None][index]

    def tensor(self, queue: Queue) -> Any:
        """The voxels, which are complete once the queue has run.

        If nothing changed they are the input's, as in MONAI.
        """
        return to_tensor(self.started(queue) if self.changed else self._given)

    def record(self, applied: Operation) -> None:
        """Add a record to the applied operations, if its transform traces."""
        if applied[TraceKeys.TRACING]:
            self.operations.append(applied)

    def current_meta(self) -> dict[str, Any]:
        """The metadata, with the affine and the spacing as they stand."""
        meta = {**self.meta, "affine": torch.from_numpy(self.affine.copy())}
        if self._moved and "pixdim" in meta and RELEASES.number >= (1, 6):
            pixdim = meta["pixdim"]
            spacing = spacing_of(self.affine)
            pixdim = meta["pixdim"] = deepcopy(pixdim)
            pixdim[1:4] = spacing if isinstance(pixdim, np.ndarray) else torch.from_numpy(spacing)
        return meta

    def result(self, queue: Queue) -> Any:
        """The tensor or MetaTensor that MONAI would return. Its voxels are complete once the queue has run."""
        if not self.has_meta:
            return self.tensor(queue)
        records = {"_meta": self.current_meta(), "_applied_operations": self.operations, "_pending_operations": []}
        return with_attributes(self.tensor(queue), {**self._attributes, **records})


class Sample:
    """A dict, one volume, or whatever else a member returned. `value` is out of date for the converted `volumes`."""

    def __init__(self, value: Any, run: Run) -> None:
        self.value = value
        self.run = run
        self.volumes: dict[Hashable, Tracked] = {}
        self.is_lazy = False
        """Whether the transform that has it was called lazily."""

    def __getitem__(self, key: Hashable) -> Tracked:
        if key not in self.volumes:
            if isinstance(self.value, Mapping) and key not in self.value:
                raise Refusal(f"the sample has no {key!r}")
            given = self.value[key] if isinstance(self.value, Mapping) else self.value
            self.volumes[key] = Tracked(str(key), given, self.run)
        return self.volumes[key]

    def keys_of(self, native: Original) -> list[Hashable]:
        """The keys of the volumes that a transform changes."""
        if isinstance(native, MapTransform) != isinstance(self.value, Mapping):
            raise Refusal(f"the sample is a {type(self.value).__name__}")
        if not isinstance(native, MapTransform):
            return [ALONE]
        if len(set(native.keys)) < len(native.keys):
            raise Refusal("its keys name one volume twice")
        return [key for key in native.keys if key in self.value or not native.allow_missing_keys]

    def volumes_of(self, native: Original) -> list[Tracked]:
        return [self[key] for key in self.keys_of(native)]

    def alike(self, native: Original) -> list[Tracked]:
        """The volumes of a transform that draws once for all, which must then have one size."""
        volumes = self.volumes_of(native)
        if len({volume.shape for volume in volumes}) != 1:
            raise Refusal("the volumes differ in size" if volumes else "the sample has none of its keys")
        return volumes

    def fork(self, keys: list[Hashable]) -> "Sample":
        """Another sample, for a transform that makes several by changing these keys. All else is copied."""
        is_keyed = isinstance(self.value, Mapping)
        twin = Sample({} if is_keyed else self.value, self.run)
        for key, value in self.value.items() if is_keyed else [(ALONE, self.value)]:
            if key in keys or (key in self.volumes and self.volumes[key].converted):
                if is_keyed:
                    twin.value[key] = value
                self[key].settle_costly()
                twin.volumes[key] = copy(self[key])
                twin.volumes[key].changed = True
            else:
                twin.value[key] = deepcopy(value)
        return twin

    def started(self, queue: Queue) -> Any:
        """Queue the pending steps, and return the sample's value, which is complete once the queue has run."""
        results = {key: volume.result(queue) for key, volume in self.volumes.items() if volume.converted}
        if not results:
            return self.value
        return {**self.value, **results} if isinstance(self.value, Mapping) else results[ALONE]
