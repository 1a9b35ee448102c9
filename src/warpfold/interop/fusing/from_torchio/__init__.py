"""TorchIO. A call takes a Subject, an Image, or a tensor or array of one intensity image."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
import torchio

from ....transforms.base import Transform
from ....transforms.containers import OneOf, Sequential
from ....transforms.frame import Array
from ..props import scan_of
from ..rules import Settings
from ..scans import Case, Dialect, Refusal, Volume
from ..scans.dialect import seeded
from .rules import RULES

_ALONE = "default_image_name"


def _shallow(mapping: Any) -> Any:
    """TorchIO's own copies are deep, and its attributes mirror its keys."""
    twin = dict.__new__(type(mapping))
    dict.update(twin, mapping)
    vars(twin).update(vars(mapping))
    return twin


def _images(value: Any) -> Mapping[str, Any]:
    if isinstance(value, torchio.Subject):
        return value.get_images_dict(intensity_only=False)
    if not isinstance(value, torchio.Image | torch.Tensor | np.ndarray):
        raise Refusal(f"the sample is a {type(value).__name__}")
    return {_ALONE: value}


class _TorchIO(Dialect):
    owner, RULES = "torchio", RULES

    def names(self, settings: Settings, case: Case) -> list[Any]:
        images = _images(case.value)
        if len({case[name].shape for name in images}) > 1 and type(settings) not in (
            torchio.Resample,
            torchio.ToCanonical,
        ):
            raise Refusal("the images differ in size")
        kinds = torchio.IntensityTransform, torchio.LabelTransform
        wanted = [is_label for is_label, other in zip((False, True), kinds[::-1]) if not isinstance(settings, other)]
        names = [name for name in images if case[name].is_label in wanted and name not in (settings.exclude or ())]
        return [name for name in names if settings.include is None or name in settings.include]

    def read(self, value: Any, name: Any) -> tuple[Any, Any, bool]:
        image = _images(value)[name]
        if not isinstance(image, torchio.Image):
            return image, None, False
        return image.data, image.affine, image[torchio.TYPE] != torchio.INTENSITY

    def written(self, value: Any, results: Mapping[Any, tuple[Any, Volume]]) -> Any:
        def replaced(old: Any, tensor: Any, volume: Volume) -> Any:
            if not isinstance(old, torchio.Image):
                return tensor if torch.is_tensor(old) else tensor.numpy()
            new = _shallow(old)
            new[torchio.DATA], new[torchio.AFFINE] = tensor, volume.affine
            return new

        if not isinstance(value, torchio.Subject):
            return replaced(value, *results[_ALONE]) if results else value
        subject = _shallow(value)
        subject.update(
            {
                name: replaced(value[name], *results[name]) if name in results else _shallow(image)
                for name, image in _images(value).items()
            }
        )
        subject.applied_transforms = list(value.applied_transforms)
        subject.update_attributes()
        return subject

    def members(self, native: Any) -> list[Any] | None:
        if (
            type(native) not in (torchio.Compose, torchio.OneOf)
            or self.refusal(native)
            or native.include
            or native.exclude
        ):
            return None
        return list(native.transforms if type(native) is torchio.Compose else native.transforms_dict)

    def container(self, native: Any, inside: list[Transform]) -> Transform:
        if type(native) is torchio.Compose:
            return Sequential(inside, native.probability)
        weights = native.transforms_dict.values()
        return OneOf([Sequential([own], weight) for own, weight in zip(inside, weights)], native.probability)

    def chance(self, native: Any) -> float:
        return native.probability

    def certain(self, native: Any) -> Any:
        twin = deepcopy(native)
        twin.probability = 1
        return twin

    def refusal(self, native: Any) -> Any:
        return "keep" if native.keep else None

    def overheard(self, native: Any, seed: int, value: Any) -> tuple[Callable[..., Any], Any, Any]:
        """A Subject's history holds the arguments of the draw."""
        twin = self.certain(native) if isinstance(native, torchio.transforms.Transform) else native
        if isinstance(value, torch.Tensor | np.ndarray):
            value = torchio.ScalarImage(tensor=value)
        subject = torchio.Subject({_ALONE: value}) if isinstance(value, torchio.Image) else value
        subject.clear_history()
        history = seeded(seed, twin, subject).applied_transforms
        return partial(seeded, seed, twin), twin, history[-1][1] if history else {}

    def call_for(self, native: Any, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        volume, labels, affine = scan_of(photo)
        image, label = torchio.ScalarImage(tensor=volume, affine=affine), torchio.LabelMap(tensor=labels, affine=affine)
        return (torchio.Subject(image=image, label=label),), {}


DIALECT = _TorchIO()
