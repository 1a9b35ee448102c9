"""A call of batchgeneratorsv2: its volumes, and the generators that its draws follow."""

from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np
import torch

from ....backends import Queue
from ....targets.tensors import to_tensor
from ....transforms.rng import Rng, mix
from ..releases import Releases
from ..scans import Refusal, Run, Volume
from ..seeding import draw_from_torch

_INSTALLED = next((own.version for own in metadata.distributions(name="batchgeneratorsv2")), "an unknown release")
RELEASES = Releases("batchgeneratorsv2", _INSTALLED, "0.3.2", "0.3.6")

_OTHER_TARGETS = "regression_target", "keypoints", "bbox"


class Sample:
    def __init__(self, value: dict[str, Any], run: Run) -> None:
        self.value = value
        self.run = run
        self.volumes: dict[str, Volume] = {}
        self.in_plane = False
        """Whether a Convert3DTo2DTransform is pending, which makes the slices count as channels."""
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

    def volume(self, name: str, in_plane: bool = False) -> Volume:
        """The volume under this name. `in_plane` says whether the transform can take slices that count as channels."""
        if self.in_plane and not in_plane:
            raise Refusal("the slices count as channels")
        if name not in self.volumes:
            given: Any = self.value.get(name)
            if type(given) is not torch.Tensor or (name == "image" and given.dtype != torch.float32):
                raise Refusal(f"{name} is not a{' float32' * (name == 'image')} tensor")
            self.volumes[name] = Volume(name, given, self.run.runner, self.run.notes)
        return self.volumes[name]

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
        shape = (channels * depth, *plane) if self.in_plane else (channels, depth, *plane)
        return native.get_parameters(image=torch.empty(()).expand(shape))

    def finished(self) -> dict[str, Any]:
        """Its value, with the pending steps run."""
        queue = Queue(self.run.runner)
        results = {name: to_tensor(own.started(queue)) for name, own in self.volumes.items() if own.changed}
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

    def _is_borrowed(self, name: str) -> bool:
        return id(self.value[name]) in self._given and not (name in self.volumes and self.volumes[name].changed)
