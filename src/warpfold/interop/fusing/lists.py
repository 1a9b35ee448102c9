"""Fusing a list, which may mix the transforms of the 2D libraries, our own transforms and plain functions."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from copy import copy
from typing import Any

import numpy as np

from ...compose import Compose, ReplayCompose
from ...compose.compose import WHOLE_CALL
from ...compose.stream import Stream
from ...runtime import ROLES
from ...targets import BboxParams, KeypointParams, Stack
from ...transforms.base import Transform
from ...transforms.containers import Sequential
from ...transforms.frame import Drawn, Frame
from ...transforms.rng import Rng, mix
from .engine import Engine, seed_from
from .libraries import Foreign, holds_volumes, library, owner_of
from .rules import Untranslated, notes_on
from .seeding import call_seeded, globally_seeded


class Function(Untranslated):
    """A plain function from an image to an image. It is given the kind of image that the call would return there."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__(function, "it is a plain function of the image")
        self._name = getattr(function, "__name__", self._name)

    def _fire(self, rng: Rng, frame: Frame) -> None:
        data = frame.contents.open()
        drawn = Drawn(self, copy(rng), frame.form, frame.depth)
        sample = data.sample
        results = {}
        for raster, its_frame in zip(sample.rasters, sample.frames):
            if isinstance(raster, Stack) and not raster.is_mask:
                raise ValueError(f"{self._name}: a plain function takes one image, not {raster.name}")
            if not raster.is_mask:
                if sample.notes is not None:
                    sample.current(raster, "the next transform is an opaque function")
                output = its_frame.tensor_output
                image = raster.hand_back(sample.moved(raster, its_frame, output), output)
                results[raster.name] = call_seeded(self.seed_from(rng), self.native, image)
        if data.commit(self._name, results, moves=False) and len(data.roles) > len(results):
            raise ValueError(f"{self._name}: it changed the image's size, which the other targets can't follow")
        for raster in sample.rasters:
            if isinstance(results.get(raster.name), np.ndarray):
                raster.library = "numpy"
                raster.device = None
        if frame.log is not None:
            frame.log.append(drawn)


def flattened(members: Sequence[Foreign]) -> Iterator[Any]:
    """Yield the members of nested lists and tuples, in order."""
    for member in members:
        yield from flattened(member) if isinstance(member, list | tuple) else [member]


def _translated(place: int, member: Foreign) -> Transform:
    if isinstance(member, Transform):
        return member
    if holds_volumes(member):
        raise ValueError(f"fuse: item {place} takes another library's volumes, and can't be part of a list")
    if owner := owner_of(member):
        return library(owner).translate(member)
    if isinstance(member, type) or not callable(member):
        hint = "; add () to make one" if isinstance(member, type) else ""
        raise TypeError(f"fuse: item {place} is {member!r}, not a transform or a function{hint}")
    return Function(member)


def _asked(member: Foreign, question: str) -> Any:
    """Call the optional function named `question` of the member's adapter. Return () if there is no such function."""
    function = getattr(library(owner), question, None) if (owner := owner_of(member)) else None
    return function(member) if function else ()


def _settings(members: Sequence[Foreign]) -> dict[str, Any]:
    """Collect the arguments of Compose that members bring and that hold for the whole call, such as box formats."""
    found: dict[str, Any] = {}
    for place, member in enumerate(members):
        if isinstance(member, Compose):
            brought = {name: value for name in WHOLE_CALL if (value := getattr(member, name)) != getattr(Compose, name)}
        else:
            brought = dict(_asked(member, "settings_in_list"))
        if isinstance(member, ReplayCompose) or getattr(member, "save_applied_params", False):
            raise ValueError(f"fuse: item {place} records its draws, which only a whole pipeline can")
        for name, value in brought.items():
            if found.setdefault(name, value) != value:
                raise ValueError(f"fuse: item {place} has other {name} than an earlier one")
    return found


def _generators(members: Sequence[Foreign], transforms: Sequence[Transform]) -> list[str]:
    """Name the global generators that the members' originals draw from."""
    found: set[str] = set()
    for member, transform in zip(members, transforms):
        if (owner := owner_of(member)) and hasattr(library(owner), "generators"):
            found |= library(owner).generators(transform)  # type: ignore[attr-defined]
    return sorted(found)


def _holds_generators(member: Foreign) -> bool:
    """Whether the member has generators of its own, as our transforms and Albumentations' do."""
    return isinstance(member, Transform) or hasattr(member, "py_random")


class FusedList(Engine):
    """The engine of a list.

    Boxes are (x0, y0, x1, y1) and keypoints (x, y), in pixels, unless a Compose in the list has other formats. Without
    a seed, whatever fixes the members' draws fixes the list's. If members draw from global generators, each call takes
    its key from those.
    """

    _generators: Sequence[str] = ()
    _process: Stream | None = None
    """A stream that never advances. Its first seed differs between ranks and workers, as unseeded generators do."""

    def __init__(self, members: Sequence[Foreign], options: Mapping[str, Any]) -> None:
        transforms = [_translated(place, member) for place, member in enumerate(members)]
        formats = {"bbox_params": BboxParams("pascal_voc"), "keypoint_params": KeypointParams("xy")}
        self.transform = Sequential(transforms, 1)
        self._pipeline = Compose(transforms, **{**formats, **options, **_settings(members)})
        self._pipeline._checks_range = any(isinstance(member, Transform) for member in members)
        self._notes = notes_on(self.transform) or ["Nothing runs natively."]
        for member in members:
            self._notes += _asked(member, "notes")
        self._holders = list(filter(_holds_generators, members))
        if options["seed"] is not None:
            self.resume(Stream(options["seed"]))
            return
        self._generators = _generators(members, transforms)
        self._process = Stream(0) if self._holders else None
        self.reseed()

    def reseed(self) -> None:
        seeded = [member for member in self._holders if getattr(member, "seed", None) is not None]
        holders = seeded if self._generators or seeded else self._holders
        seeds = [_asked(member, "seed_of") if owner_of(member) else getattr(member, "seed", None) for member in holders]
        known = [seed for seed in seeds if isinstance(seed, int)]
        self.resume(Stream(mix(0, known)) if known else None)

    def resume(self, stream: Stream | None) -> None:
        self._stream = stream
        if stream is not None and not self._generators:
            self._pipeline._stream = stream

    def _key(self, advances: bool = True) -> int:
        """Draw the key of one call from the global generators, mixed with the list's own seed."""
        key = seed_from(self._generators)
        if self._stream is not None:
            return key ^ (self._stream.next() if advances else self._stream.peek())
        return key if self._process is None else key ^ self._process.peek()

    def __repr__(self) -> str:
        return f"fuse({self.transform.transforms!r})"  # type: ignore[attr-defined]

    def __call__(self, *args: Any, **data: Any) -> Any:
        if self._generators and data.get("key") is None:
            data["key"] = self._key()
        return self._pipeline(**_named(args, data))["image"] if args else self._pipeline(**data)

    def batch(self, **data: Any) -> dict[str, Any]:
        if self._generators and data.get("keys") is None:
            roles = {**ROLES, **(self._pipeline.additional_targets or {})}
            count = next((len(data[name]) for name in roles if isinstance(data.get(name), Sized)), 0)
            key = self._key()
            data["keys"] = [(key, place) for place in range(count)]
        return self._pipeline.batch(**data)

    def explain(self, *args: Any, **data: Any) -> str:
        passes = []
        if args or data:
            with globally_seeded(None):
                if self._generators and data.get("key") is None:
                    data["key"] = self._key(advances=False)
                passes.append(self._pipeline.explain(**_named(args, data) if args else data))
        return "\n".join([*self._notes, "Boxes and keypoints follow warpfold's own rules.", *passes])


def _named(args: tuple[Any, ...], data: dict[str, Any]) -> dict[str, Any]:
    """Turn a call with one positional image into keyword arguments."""
    if len(args) > 1 or data.keys() - {"key", "out"}:
        raise TypeError("fuse: call a list with one image, or with every target by name")
    return {"image": args[0], **data}
