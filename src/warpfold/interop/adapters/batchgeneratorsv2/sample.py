"""A call of batchgeneratorsv2: its volumes, and the generators that its draws follow."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from importlib import metadata
from typing import Any, TypeVar

import numpy as np
import torch

from ....backends import Queue
from ....targets.arrays.tensors import to_tensor
from ....transforms.frame import Array
from ....transforms.rng import Rng, mix
from ...fusing.releases import Releases
from ...fusing.seeding import call_seeded, draw_from_torch
from ..scans import Refusal, Run, Volume
from .scalars import draw_scalar, is_fixed

_INSTALLED = next((own.version for own in metadata.distributions(name="batchgeneratorsv2")), "an unknown release")
RELEASES = Releases("batchgeneratorsv2", _INSTALLED, "0.3.2", "0.3.6")

_OTHER_TARGETS = "regression_target", "keypoints", "bbox"

T = TypeVar("T")


def channels_named(named: Sequence[int], volume: Volume) -> list[int]:
    """The indices of these channels, of which negative ones count from the end."""
    count = volume.form.channels
    if not all(-count <= channel < count for channel in named):
        raise Refusal(f"it names a channel that {volume.name} lacks")
    return [channel % count for channel in named]


class Sample:
    """The targets of one call. A 2D target is held as a volume of one slice."""

    def __init__(self, value: dict[str, Any], run: Run) -> None:
        self.value = value
        self.run = run
        self.volumes: dict[str, Volume] = {}
        self.in_plane = False
        """Whether a Convert3DTo2DTransform is pending, which makes the slices count as channels."""
        self.dims = 3
        """The number of spatial axes that the tensors behind `volumes` have."""
        self._given = {id(own): own for own in value.values() if torch.is_tensor(own)}
        self._numpy_seed = 0

    # The library draws some numbers from NumPy's global generator and others from torch's. Each of our draws follows
    # the same generator, so it is fixed by the same seeding, and differs between workers where the library's does.

    @cached_property
    def numpy_rng(self) -> Rng:
        seed = self.run.next_seed()
        self._numpy_seed = int(np.random.random() * 2**53) if seed is None else seed
        return Rng(self._numpy_seed)

    @cached_property
    def torch_rng(self) -> Rng:
        """It also follows any earlier draw from NumPy, since nnU-Net's workers all have the same state of torch's."""
        seed = self.run.next_seed()
        return Rng(mix(self._numpy_seed, draw_from_torch() if seed is None else seed))

    def scalar(self, setting: Any) -> float:
        """A draw of a setting that `is_scalar`."""
        return float(np.ravel(setting)[0]) if is_fixed(setting) else draw_scalar(self.numpy_rng, setting)

    def chance(self, probability: float) -> bool:
        return probability >= 1 or (probability > 0 and self.torch_rng.random() < probability)

    def volume(self, name: str, in_plane: bool = False) -> Volume:
        """The volume under this name. `in_plane` says whether the transform can take slices that count as channels."""
        if self.in_plane and not in_plane:
            raise Refusal("the slices count as channels")
        if name not in self.volumes:
            given: Any = self.value.get(name)
            if type(given) is not torch.Tensor or (name == "image" and given.dtype != torch.float32):
                raise Refusal(f"{name} is not a{' float32' * (name == 'image')} tensor")
            dims = given.ndim - 1
            if dims not in (2, 3):
                raise Refusal(f"{name} is not channels of two or three axes")
            if self.volumes and dims != self.dims:
                raise Refusal("the image and the segmentation don't have the same axes")
            if dims == 2 and ("nchannels_img" in self.value or "nchannels_seg" in self.value):
                raise Refusal("the slices count as channels")
            self.volumes[name] = Volume(
                name, given.unsqueeze(1) if dims == 2 else given, self.run.runner, self.run.notes
            )
            self.dims = dims
        return self.volumes[name]

    def axes(self, named: Iterable[int]) -> list[int]:
        """The axes of a volume that these spatial axes of the library's tensors are."""
        axes = [int(axis) + 3 - self.dims for axis in named]
        if not all(3 - self.dims <= axis < 3 for axis in axes):
            raise Refusal(f"it names an axis that an image of {self.dims} axes lacks")
        return axes

    def padded(self, each_axis: Sequence[T], neutral: T) -> tuple[T, ...]:
        """A value for each axis of a volume, from one for each spatial axis of the library's tensors."""
        return (neutral, *each_axis) if self.dims == 2 else tuple(each_axis)

    def tensor(self, pixels: Any) -> Any:
        """A volume's result as the library holds it."""
        return to_tensor(pixels[:, 0] if self.dims == 2 else pixels)

    def computed(self, name: str) -> Any:
        """Run a volume's pending steps, and return its tensor, which is never the caller's."""
        volume = self.volumes.pop(name)
        if volume.changed or self.is_given(name):
            result = volume.started(queue := Queue(self.run.runner))
            queue.run(torch.get_num_threads())
            self.value[name] = self.tensor(result)
        return self.value[name]

    def with_slice_twice(self, name: str) -> Volume:
        """The volume of a 2D target without pending steps, with its slice repeated in no further memory.

        The quick sampler of slices needs a source that has two. The next step must be a map onto one slice.
        """
        twice = self.value[name].unsqueeze(1).expand(-1, 2, -1, -1)
        self.volumes[name] = Volume(name, twice, self.run.runner, self.run.notes)
        return self.volumes[name]

    def host_volume(self, name: str) -> Volume:
        """The volume, if its voxels can be changed as an array."""
        volume, given = self.volume(name), self.value[name]
        if not given.is_cpu or given.requires_grad:
            raise Refusal(f"{name} {'requires a gradient' if given.is_cpu else 'is not on the CPU'}")
        return volume

    def writable(self, name: str) -> Array:
        """The computed voxels of a `host_volume`, in the library's shape. Writing to them changes the sample."""
        return self.computed(name).numpy()

    def moving(self, in_plane: bool = False) -> list[Volume]:
        """The volumes that a spatial transform moves."""
        for name in _OTHER_TARGETS:
            if self.value.get(name) is not None:
                raise Refusal(f"it was given {name}")
        return [self.volume(name, in_plane) for name in ("image", "segmentation") if self.value.get(name) is not None]

    def drawn_by(self, native: Any) -> dict[str, Any]:
        """The library's own draw, which looks at no more of the image than its shape."""
        image = self.volume("image", in_plane=True)
        channels, (depth, *plane) = image.form.channels, image.shape
        shape = (channels * depth, *plane) if self.in_plane or self.dims == 2 else (channels, depth, *plane)
        return self.seeded(lambda: native.get_parameters(image=torch.empty(()).expand(shape)))

    def seeded(self, draw: Callable[[], T]) -> T:
        """Call a function that draws from the global generators, which then follow any `seed=`."""
        return call_seeded(self.run.next_seed(), draw)

    def finished(self) -> dict[str, Any]:
        """Its value, with the pending steps run."""
        queue = Queue(self.run.runner)
        results = {name: self.tensor(own.started(queue)) for name, own in self.volumes.items() if own.changed}
        queue.run(torch.get_num_threads())
        self.value = {**self.value, **results}
        self.volumes = {}
        if self.in_plane:
            from batchgeneratorsv2.transforms.utils.pseudo2d import Convert3DTo2DTransform

            self.value = Convert3DTo2DTransform()(**self.value)
            self.in_plane = False
        return self.value

    def call(self, native: Any, reason: str | None) -> None:
        """Many of the library's transforms write to their input, so they get copies of the caller's tensors."""
        self.value = {name: own.clone() if self._is_borrowed(name) else own for name, own in self.value.items()}
        value = self.finished()
        self.value = self.run.natively(native, reason, lambda: native(**value))

    def is_given(self, name: str) -> bool:
        """Whether the tensor under this name is the caller's own."""
        return id(self.value[name]) in self._given

    def _is_borrowed(self, name: str) -> bool:
        return self.is_given(name) and not (name in self.volumes and self.volumes[name].changed)
