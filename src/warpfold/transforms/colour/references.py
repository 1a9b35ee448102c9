"""The other image that a domain adaptation imitates."""

import os
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from ...arguments import optional, sequence
from ...steps import Map, Steps, named
from ...steps.matrix import IDENTITY
from ...targets import Raster
from ...targets.io.files import read_deep_rgb
from .. import reading
from ..fields import Key
from ..frame import Array, Frame
from ..rng import Rng
from .holders import HoldsArrays


def read_rgb_image(source: Any) -> Any:
    """Read an image file as upright RGB. Anything but a path is taken to be an image, and returned as it is."""
    return read_deep_rgb(source) if isinstance(source, str | os.PathLike) else source


def _reader(value: Any) -> Callable[[Any], Any]:
    if not callable(value):
        raise TypeError(f"expected a function, not {value!r}")
    # Pipelines that were built in Albumentations carry its default, which does the same.
    theirs = getattr(value, "__module__", None) == "albumentations.augmentations.utils"
    return read_rgb_image if theirs and value.__name__ == "read_rgb_image" else value


Sources = Annotated[Sequence[Any] | None, optional(sequence(lambda source: source))]
Reader = Annotated[Callable[[Any], Any] | None, optional(_reader)]


def _named_place(rng: Rng, count: int) -> int:
    return rng.named("reference_index", rng.integer(0, count - 1), read=reading.index(count))


class Adaptation(HoldsArrays):
    """The base of the transforms that make an image resemble a reference.

    Args:
        reference_images: A list of paths or images to choose the reference from, if the call passes none.
        read_fn: The function that turns an entry of `reference_images` into an array.
        metadata_key: The key under which the call may pass a list of images to choose the reference from.
    """

    reference_images: Sources
    read_fn: Reader
    metadata_key: Key

    _assumes_range = True

    def _check(self) -> None:
        if self.reference_images and self.read_fn is None:
            raise ValueError("reference_images need a read_fn")

    def _reference(self, rng: Rng, frame: Frame) -> Raster:
        """Choose a reference at random, and return it checked and in the host's memory."""
        given = frame.data.get(self.metadata_key)
        if given is not None and (not isinstance(given, Sequence) or isinstance(given, str)):
            raise ValueError(f"{self.metadata_key} must be a list of images, not {type(given).__name__}")
        if given:
            image = given[_named_place(rng, len(given))]
        elif self.reference_images and self.read_fn:
            image = self.read_fn(self.reference_images[_named_place(rng, len(self.reference_images))])
        else:
            raise ValueError(f"needs a list of images, as {self.metadata_key}= in the call or as reference_images")
        declared = frame.pipeline.value_range
        name = f"{type(self).__name__}'s reference"
        reference = Raster(name, image, False, declared if isinstance(declared, tuple) else None)
        if reference.form.channels != frame.channels:
            raise ValueError(f"the reference has {reference.form.channels} channels, but the image {frame.channels}")
        reference.pixels = reference.on_host()
        return reference


def computed(frame: Frame, reference: Raster, steps: Steps) -> Array:
    """Take the reference through the steps now, and return the pixels."""
    return frame.contents.compute(reference.pixels, reference.form, named(steps, reference.name))


def measured(frame: Frame, reference: Raster, measuring: Callable[[Callable[..., Steps]], Steps]) -> list[Array]:
    """Run the steps `measuring(then)` on the reference, and return the measurements that they pass to `then`."""
    found: list[Array] = []

    def keep(*results: Array) -> Steps:
        found.extend(results)
        return []

    # The crop to one pixel spares a copy that nobody wants.
    computed(frame, reference, [*measuring(keep), Map(IDENTITY[2], (1, 1))])
    return found
