"""A sample of TorchIO: its images, its history, and the copy that a transform makes of it."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
import torchio

from ....backends import Queue
from ....steps import Steps
from ....targets.arrays.tensors import to_tensor
from ....transforms.frame import Array
from ..scans import Original, Refusal, Run, Volume

_ALONE = "default_image_name"
"""What TorchIO calls an image that comes without a Subject."""


def fires(transform: Original) -> bool:
    """Take the transform's chance. TorchIO draws for it even where the probability is 1."""
    return bool(torch.rand(1).item() <= transform.probability)


def inherited(native: Original) -> dict[str, Any]:
    """The arguments that a random transform passes on to the fixed one that it draws."""
    return {name: getattr(native, name) for name in ("copy", "include", "exclude", "label_keys")}


def by_name(draws: Mapping["Image", Sequence[Any]], *arguments: str) -> dict[str, dict[str, Any]]:
    """The draws as a fixed transform takes them: for each argument, a dict from each image's name to its value."""
    return {
        argument: {image.name: draw[place] for image, draw in draws.items()} for place, argument in enumerate(arguments)
    }


class Image(Volume):
    """One image of a sample, with its affine and its pending steps."""

    def __init__(self, name: str, given: Any, run: Run) -> None:
        is_image = isinstance(given, torchio.Image)
        if is_image and not isinstance(given, torchio.ScalarImage | torchio.LabelMap):
            raise Refusal(f"{name} is neither a ScalarImage nor a LabelMap")
        voxels = given.data if is_image else given
        if torch.is_tensor(voxels) and (type(voxels) is not torch.Tensor or not voxels.is_cpu):
            raise Refusal(f"{name} is not a plain tensor on the CPU")
        super().__init__(name, voxels, run.runner, run.notes)
        if self.dtype.char in "?e":
            raise Refusal(f"{name} is {self.dtype}")
        self.affine: Array = given.affine if is_image else np.eye(4)
        self.is_label = isinstance(given, torchio.LabelMap)

    @property
    def spacing(self) -> list[float]:
        return torchio.data.io.get_rotation_and_spacing_from_affine(self.affine)[1].tolist()

    def voxels(self) -> Array:
        """The voxels as they stand, channels first. The pending steps are run."""
        return np.moveaxis(self.at(slice(None)), -1, 0)

    def kernel(self, native: Original) -> str:
        """The interpolation that the transform uses for this image."""
        return native.label_interpolation if self.is_label else native.image_interpolation

    def check_volumetric(self) -> None:
        if 1 in self.shape:
            raise Refusal(f"{self.name} is 2D")


def _images(value: Any) -> Mapping[str, Any]:
    """The images of a Subject by their names, or a lone image, tensor or array. Any other value has none."""
    if isinstance(value, torchio.Subject):
        return value.get_images_dict(intensity_only=False)
    return {_ALONE: value} if isinstance(value, torchio.Image | torch.Tensor | np.ndarray) else {}


def _loaded_voxels(image: Any) -> Any:
    """An image's tensor, or None if its file has not been read yet. A bare tensor or array is returned as it is."""
    return dict.get(image, torchio.DATA) if isinstance(image, torchio.Image) else image


class Sample:
    """As in TorchIO, transforms change `value` in place, after copying it unless they have `copy=False`."""

    def __init__(self, value: Any, run: Run) -> None:
        self.value = value
        self.run = run
        self._volumes: dict[str, Image] = {}
        self._borrowed: dict[int, Any] | None = None
        """By their ids, the voxels that a copy still shares with its original. None while `value` is no copy."""

    def copy(self) -> None:
        """Copy all but the voxels, most of which are about to be replaced."""
        if self._borrowed is None:
            value = self.finished()
            voxels = [_loaded_voxels(image) for image in _images(value).values()]
            self._borrowed = {id(loaded): loaded for loaded in voxels if loaded is not None}
            self.value = deepcopy(value, dict(self._borrowed))

    def images(self, native: Original = None, labels: bool | None = None) -> list[Image]:
        """The images that a transform includes, or all if there is none.

        With `labels=True` they are only the label maps, and with False only the intensity images.
        """
        given = _images(self.value)
        if not given:
            raise Refusal(f"the sample is a {type(self.value).__name__}")
        if len(set(map(id, given.values()))) < len(given):
            raise Refusal("the subject holds one image under two names")
        include, exclude = (native.include, native.exclude or ()) if native is not None else (None, ())
        names = [name for name in given if (include is None or name in include) and name not in exclude]
        names = [name for name in names if labels in (None, isinstance(given[name], torchio.LabelMap))]
        return [self._volume(name, given[name]) for name in names]

    def find(self, wanted: object) -> Image | None:
        """The image that has this name, or that is this object of TorchIO's."""
        for name, given in _images(self.value).items():
            matches = name == wanted if isinstance(wanted, str) else given is wanted
            if matches:
                return self._volume(name, given)
        return None

    def _volume(self, name: str, given: Any) -> Image:
        if name not in self._volumes:
            self._volumes[name] = Image(name, given, self.run)
        return self._volumes[name]

    def check_one_shape(self) -> None:
        if len({image.shape for image in self.images()}) > 1:
            raise Refusal("the images differ in size")

    def commit(self, transform: Original, steps: Mapping[Image, Steps]) -> None:
        """Add a fixed transform's steps, and enter it in the history, from which TorchIO repeats and inverts it."""
        for image, image_steps in steps.items():
            image.add(image_steps, transform.name)
        if isinstance(self.value, torchio.Subject):
            self.value.add_transform(transform, transform._get_reproducing_arguments())
        elif not isinstance(self.value, torchio.Image):
            for image in steps:
                image.affine = np.eye(4)  # a bare tensor keeps none from one transform to the next

    def commit_drawn(self, transform: Original, steps: Mapping[Image, Steps]) -> None:
        """`commit` a fixed transform that a random one made. TorchIO would call it, and so draw for its chance."""
        fires(transform)
        self.commit(transform, steps)

    def finished(self) -> Any:
        """Run the pending steps, and return the sample's value, which then shares no voxels with the original of a
        copy.
        """
        queue = Queue(self.run.runner)
        results = {name: to_tensor(image.started(queue)) for name, image in self._volumes.items() if image.changed}
        queue.run(torch.get_num_threads())
        for name, image in _images(self.value).items():
            borrowed = id(_loaded_voxels(image)) in (self._borrowed or ())
            if not isinstance(image, torchio.Image):
                if name in results:
                    self.value = results[name] if torch.is_tensor(image) else results[name].numpy()
                elif borrowed:
                    self.value = deepcopy(image)
            elif name in results:
                image.set_data(results[name])
                image.affine = self._volumes[name].affine
            elif borrowed:
                image.set_data(image.data.clone())
        self._volumes = {}
        self._borrowed = None
        return self.value

    def call(self, native: Original, reason: str | None) -> None:
        """Run TorchIO's own transform on the finished sample."""
        value = self.finished()
        self.value = self.run.natively(native, reason, lambda: native(value), seeded=True)
