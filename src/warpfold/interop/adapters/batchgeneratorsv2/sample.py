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
from ..scans import Original, Refusal, Run, Volume
from .scalars import draw_scalar, is_fixed

_INSTALLED = next((found.version for found in metadata.distributions(name="batchgeneratorsv2")), "an unknown release")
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
        self._given = {id(tensor): tensor for tensor in value.values() if torch.is_tensor(tensor)}
        self._numpy_seed = 0

    # The library draws some numbers from NumPy's global generator and others from torch's. Each of our draws follows
    # the same generator, so it is fixed by the same seeding, and differs between workers where the library's does.

    @cached_property
    def numpy_rng(self) -> Rng:
        """A generator for the numbers that the library draws from NumPy."""
        seed = self.run.next_seed()
        self._numpy_seed = int(np.random.random() * 2**53) if seed is None else seed
        return Rng(self._numpy_seed)

    @cached_property
    def torch_rng(self) -> Rng:
        """A generator for the numbers that the library draws from torch.

        It also follows any earlier draw from NumPy, since nnU-Net's workers all have the same state of torch's
        generator.
        """
        seed = self.run.next_seed()
        return Rng(mix(self._numpy_seed, draw_from_torch() if seed is None else seed))

    def scalar(self, setting: Any) -> float:
        """A draw of a setting that `is_scalar`."""
        return float(np.ravel(setting)[0]) if is_fixed(setting) else draw_scalar(self.numpy_rng, setting)

    def chance(self, probability: float) -> bool:
        """Return True with this probability. Nothing is drawn if it is 0 or 1."""
        return probability >= 1 or (probability > 0 and self.torch_rng.random() < probability)

    def volume(self, name: str, in_plane: bool = False) -> Volume:
        """The volume under this name. `in_plane` says whether the transform can take slices that count as channels."""
        if self.in_plane and not in_plane:
            raise Refusal("the slices count as channels")
        if name not in self.volumes:
            given: Any = self.value.get(name)
            if type(given) is not torch.Tensor or (name == "image" and given.dtype != torch.float32):
                raise Refusal(f"{name} is not a {'float32 tensor' if name == 'image' else 'tensor'}")
            dims = given.ndim - 1
            if dims not in (2, 3):
                raise Refusal(f"{name} is not channels of two or three axes")
            if self.volumes and dims != self.dims:
                raise Refusal("the image and the segmentation don't have the same axes")
            if dims == 2 and ("nchannels_img" in self.value or "nchannels_seg" in self.value):
                raise Refusal("the slices count as channels")
            voxels = given.unsqueeze(1) if dims == 2 else given
            self.volumes[name] = Volume(name, voxels, self.run.runner, self.run.notes)
            self.dims = dims
        return self.volumes[name]

    def axes(self, named: Iterable[int]) -> list[int]:
        """Convert spatial axes of the library's tensors to axes of a volume."""
        axes = [int(axis) + 3 - self.dims for axis in named]
        if not all(3 - self.dims <= axis < 3 for axis in axes):
            raise Refusal(f"it names an axis that an image of {self.dims} axes lacks")
        return axes

    def padded(self, each_axis: Sequence[T], neutral: T) -> tuple[T, ...]:
        """A value for each axis of a volume, from one for each spatial axis of the library's tensors."""
        return (neutral, *each_axis) if self.dims == 2 else tuple(each_axis)

    def tensor(self, pixels: Any) -> torch.Tensor:
        """A volume's result as the library holds it."""
        return to_tensor(pixels[:, 0] if self.dims == 2 else pixels)

    def computed(self, name: str) -> torch.Tensor:
        """Run a volume's pending steps, and return its tensor, which is never the caller's."""
        volume = self.volumes.pop(name)
        if volume.changed or self.is_given(name):
            queue = Queue(self.run.runner)
            result = volume.started(queue)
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
        """The volume under this name. It is refused unless its voxels can be changed as an array."""
        volume = self.volume(name)
        given = self.value[name]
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

    def drawn_by(self, native: Original) -> dict[str, Any]:
        """The library's own draw, which looks at no more of the image than its shape."""
        image = self.volume("image", in_plane=True)
        channels = image.form.channels
        depth, *plane = image.shape
        shape = (channels * depth, *plane) if self.in_plane or self.dims == 2 else (channels, depth, *plane)
        return self.seeded(lambda: native.get_parameters(image=torch.empty(()).expand(shape)))

    def seeded(self, draw: Callable[[], T]) -> T:
        """Call a function that draws from the global generators, which then follow any `seed=`."""
        return call_seeded(self.run.next_seed(), draw)

    def finished(self) -> dict[str, Any]:
        """Run the pending steps, and return the call's dict."""
        queue = Queue(self.run.runner)
        results = {name: self.tensor(volume.started(queue)) for name, volume in self.volumes.items() if volume.changed}
        queue.run(torch.get_num_threads())
        self.value = {**self.value, **results}
        self.volumes = {}
        if self.in_plane:
            from batchgeneratorsv2.transforms.utils.pseudo2d import Convert3DTo2DTransform

            self.value = Convert3DTo2DTransform()(**self.value)
            self.in_plane = False
        return self.value

    def call(self, native: Original, reason: str | None) -> None:
        """Run the library's own transform.

        Many of those write to their input, so it gets copies of the caller's tensors.
        """
        self.value = {
            name: target.clone() if self._is_borrowed(name) else target for name, target in self.value.items()
        }
        value = self.finished()
        self.value = self.run.natively(native, reason, lambda: native(**value))

    def is_given(self, name: str) -> bool:
        """Whether the tensor under this name is the caller's own."""
        return id(self.value[name]) in self._given

    def _is_borrowed(self, name: str) -> bool:
        """Whether the tensor is the caller's, and would still be so after the pending steps."""
        return self.is_given(name) and not (name in self.volumes and self.volumes[name].changed)
