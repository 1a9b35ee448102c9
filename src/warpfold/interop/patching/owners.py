"""Which classes of each library are patched, and how the libraries differ. Nothing here imports one."""

import importlib
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

from . import records, seedings
from .translation import Translation, VolumeTranslation


@dataclass(frozen=True)
class Owner:
    """A library whose containers are patched: its name in summaries, the module that exports them, and their names."""

    title: str
    module: str
    containers: tuple[str, ...]

    method: ClassVar[str] = "__call__"
    warm_up: ClassVar[int] = 16
    """How many first calls of a container run as before. One that is built for a single call is never translated."""

    def holder(self, kind: type) -> type:
        """Return the class whose method is replaced for this class of container."""
        return kind

    def hook_records(self, module: ModuleType) -> None:
        """Watch the attributes in which the library records its last call, and its generator's seeding."""

    def translated(self, container: Any) -> Translation:
        return Translation(container)

    def generator_state(self, container: Any) -> Hashable:
        """Return what fixes the container's next draw, or None if a fused call draws the original's numbers."""
        return None

    def last_seeding(self, container: Any) -> object:
        """Return a value that changes whenever the program seeds that generator, or gets ready to rewind it."""
        return None


class _Torchvision(Owner):
    def hook_records(self, module: ModuleType) -> None:
        seedings.hook_torch()

    def generator_state(self, container: Any) -> Hashable:
        # The seed, the position and the first words of the Mersenne Twister.
        return sys.modules["torch"].default_generator.get_state().numpy().tobytes()[:64]

    def last_seeding(self, container: Any) -> object:
        return seedings.count, sys.modules["torch"].default_generator.initial_seed()


class _Albumentations(Owner):
    def hook_records(self, module: ModuleType) -> None:
        records.hook_albumentations(module)

    def translated(self, container: Any) -> Translation:
        return importlib.import_module(".for_albumentations", __package__).ComposeTranslation(container)

    def generator_state(self, container: Any) -> Hashable:
        return hash(container.py_random.getstate()[1]) if hasattr(container, "py_random") else None

    def last_seeding(self, container: Any) -> object:
        return getattr(container, "py_random", None)  # seeding replaces it


class _Kornia(Owner):
    method = "forward"  # its `__call__` converts inputs and outputs, and keeps the picture for `show`

    def hook_records(self, module: ModuleType) -> None:
        records.hook_kornia(module)

    def translated(self, container: Any) -> Translation:
        return importlib.import_module(".for_kornia", __package__).SequentialTranslation(container)


class _Volumes(Owner):
    warm_up = 0  # its translation is only an outline, and a worker may get just a few volumes

    def translated(self, container: Any) -> Translation:
        return VolumeTranslation(container)


class _TorchIO(_Volumes):
    def holder(self, kind: type) -> type:
        """Return the base that defines `__call__`.

        The adapter recognises a transform that draws its chance as usual by its sharing that method with the base.
        """
        return next(base for base in kind.__mro__ if self.method in vars(base))


_TORCHVISION = "Compose", "RandomApply", "RandomChoice", "RandomOrder"
OWNERS = (
    _Torchvision("torchvision", "torchvision.transforms", _TORCHVISION),
    _Torchvision("torchvision v2", "torchvision.transforms.v2", _TORCHVISION),
    _Albumentations("Albumentations", "albumentations", ("Compose",)),
    _Kornia("Kornia", "kornia.augmentation", ("AugmentationSequential", "ImageSequential")),
    _Volumes("MONAI", "monai.transforms", ("Compose", "OneOf")),
    _TorchIO("TorchIO", "torchio", ("Compose", "OneOf")),
)
