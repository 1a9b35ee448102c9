"""The libraries that can be fused, and the protocol that the adapter of each one follows.

Throughout, the *original* or `native` is the other library's object, and its *owner* is that library. To run *natively*
is to be run by the owner's code, without a translation.
"""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol

from ...backends import Runner
from ...compose import Compose
from ...compose.stream import Stream
from ...transforms.base import Transform
from ...transforms.frame import Array
from .settings import library_of

Foreign = Any
"""A transform, container or module of another library. Those libraries are optional, so their types can't be named."""

_OF_VOLUMES = "batchgeneratorsv2", "monai", "torchio", "smauglab"
OWNERS = "torchvision", "timm", "kornia", "albumentations", *_OF_VOLUMES
"""The libraries' top-level modules. The package of the same name in `adapters` is a `Library`, or has one as `ADAPTER`.
"""


class Fused(Protocol):
    """Runs a translation. It takes the same arguments as the original, and can be pickled if the original can."""

    transform: Transform

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Say what runs natively and why, and list the passes if given a call's arguments.

        `check` reads the lines "NAME runs natively: REASON" and "this call runs natively: REASON".
        """


class Injected(NamedTuple):
    """The original and the translation of one transform, with the same parameters injected into both.

    `check` calls each as it would call the transform, and compares the results.
    """

    native: Callable[..., Any]
    fused: Callable[..., Any]
    exact: bool = True
    """False if some randomness could not be injected, such as the noise of each pixel."""
    differences: Mapping[str, str] = {}
    """Maps "image", "mask", "boxes", "keypoints" or "other" to the reason why that target differs on purpose.

    An entry for "rounding" doubles the tolerance for the picture.
    """


class Library(Protocol):
    """What an adapter provides. It may also have:

    stand_in_methods(native): the subclass of `StandIn` for this object. `fused` then returns an `Engine`.
    RESULTS: the names of attributes in which the library records its last call, so that they are no edits.
    settings_in_list(native): the arguments of Compose that a member of a list brings with it.
    generators(transform): the global generators, by the names in `seed_from`, that the original draws from.
    seed_of(native): for a library whose objects hold their generators, a seed that follows those.
    notes(native): further lines for `explain()`.
    """

    RULES: Mapping[str, Any]

    def translate(self, native: Foreign) -> Transform:
        """Return a transform or container for use in any Compose. Its native parts are `Untranslated`."""

    def fused(self, native: Foreign, transform: Transform, options: Mapping[str, Any]) -> Fused:
        """Return the engine that runs `transform`, the translation of `native`. `options` are as for Compose."""

    def members(self, native: Foreign) -> list[Any] | None:
        """Return a container's members, each callable as the container is, or None for a single transform."""

    def injected(self, native: Foreign, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
        """Force the transform to fire, draw parameters for this call, and inject them into both versions."""

    def call_for(self, native: Foreign, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return arguments with which the pipeline takes this RGB array, with a mask and boxes if it accepts them."""


def runner_and_stream(options: Mapping[str, Any]) -> tuple[Runner, Stream | None]:
    """Check the options of `fuse` as Compose does, and return their runner and, if there is a seed, its stream."""
    checked = Compose([], **options)
    return checked._pipeline().settings.runner, None if checked.seed is None else checked._stream


@cache
def library(name: str) -> Library:
    """Import the adapter for the library of this name."""
    package = importlib.import_module(f"..adapters.{name}", __package__)
    return getattr(package, "ADAPTER", package)


def owner_of(native: Foreign) -> str | None:
    """Name the library that the object's class, or a base class, comes from. torch's Sequential goes by its members."""
    if type(native) is getattr(sys.modules.get("torch.nn"), "Sequential", None):
        owners = set(map(owner_of, native))
        if "kornia" in owners:
            return "kornia"
        return "torchvision" if owners & {"torchvision", "timm"} else None
    if isinstance(native, type):
        return None
    roots = map(library_of, type(native).__mro__)
    owner = next((root for root in roots if root in OWNERS), None)
    return _kornia_adapter(native) if owner == "kornia" else owner


def holds_volumes(native: Foreign) -> bool:
    return owner_of(native) in (*_OF_VOLUMES, "kornia3d")


def _kornia_adapter(native: Foreign) -> str:
    """Choose between Kornia's two adapters. Any augmentation of volumes sends the whole pipeline to "kornia3d"."""
    base_3d = sys.modules["kornia"].augmentation.AugmentationBase3D
    modules = native.modules() if hasattr(native, "modules") else ()
    return "kornia3d" if any(isinstance(module, base_3d) for module in modules) else "kornia"


def foreign(function: str, given: object) -> TypeError:
    """Return the error for an argument of `function` that is no pipeline of a known library."""
    return TypeError(f"{function}: expected a pipeline of {', '.join(OWNERS)}, or a list, not {given!r}")
