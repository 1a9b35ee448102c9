"""Lists that mix the libraries of pictures, our own transforms and plain functions."""

from collections.abc import Iterator, Mapping, Sequence, Sized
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
from .libraries import holds_volumes, library, owner_of
from .rules import Untranslated, notes_on
from .seeding import call_seeded, globally_seeded


class Function(Untranslated):
    """Takes an image and returns one. It gets the kind of image that the call would return at that point."""

    def __init__(self, function: Any) -> None:
        super().__init__(function, "it is a plain function of the image")
        self._name = getattr(function, "__name__", self._name)

    def _fire(self, rng: Rng, frame: Frame) -> None:
        data, drawn = frame.contents.open(), Drawn(self, copy(rng), frame.form, frame.depth)
        sample, results = data.sample, {}
        for raster, own in zip(sample.rasters, sample.frames):
            if isinstance(raster, Stack) and not raster.is_mask:
                raise ValueError(f"{self._name}: a plain function takes one image, not {raster.name}")
            if not raster.is_mask:
                if sample.notes is not None:
                    sample.current(raster, "the next transform is an opaque function")
                image = raster.hand_back(sample.moved(raster, own, own.tensor_output), own.tensor_output)
                results[raster.name] = call_seeded(self.seed_from(rng), self.native, image)
        if data.commit(self._name, results, moves=False) and len(data.roles) > len(results):
            raise ValueError(f"{self._name}: it changed the image's size, which the other targets can't follow")
        for raster in sample.rasters:
            if isinstance(results.get(raster.name), np.ndarray):
                raster.library, raster.device = "numpy", None
        if frame.log is not None:
            frame.log.append(drawn)


def flattened(members: Sequence[Any]) -> Iterator[Any]:
    for member in members:
        yield from flattened(member) if isinstance(member, list | tuple) else [member]


def _translated(place: int, member: Any) -> Transform:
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


def _asked(member: Any, question: str) -> Any:
    """What one of the optional functions of its library says about it."""
    function = getattr(library(owner), question, None) if (owner := owner_of(member)) else None
    return function(member) if function else ()


def _settings(members: Sequence[Any]) -> dict[str, Any]:
    """What a Compose among the members says about the whole call."""
    found: dict[str, Any] = {}
    for place, member in enumerate(members):
        if isinstance(member, Compose):
            own = {name: value for name in WHOLE_CALL if (value := getattr(member, name)) != getattr(Compose, name)}
        else:
            own = dict(_asked(member, "settings_in_list"))
        if isinstance(member, ReplayCompose) or getattr(member, "save_applied_params", False):
            raise ValueError(f"fuse: item {place} records its draws, which only a whole pipeline can")
        for name, value in own.items():
            if found.setdefault(name, value) != value:
                raise ValueError(f"fuse: item {place} has other {name} than an earlier one")
    return found


def _generators(members: Sequence[Any], transforms: Sequence[Transform]) -> list[str]:
    """The global generators that the members' originals draw from."""
    found: set[str] = set()
    for member, transform in zip(members, transforms):
        if (owner := owner_of(member)) and hasattr(library(owner), "generators"):
            found |= library(owner).generators(transform)  # type: ignore[attr-defined]
    return sorted(found)


def _holds_generators(member: Any) -> bool:
    return isinstance(member, Transform) or hasattr(member, "py_random")


class FusedList(Engine):
    """Boxes are (x0, y0, x1, y1) and keypoints (x, y), in pixels, unless a Compose in the list has other formats.

    Without a seed, its draws follow all that its members' do. Where those are global generators, each call takes its
    key from them.
    """

    _generators: Sequence[str] = ()
    _process: Stream | None = None
    """It stays at its first draw, which sets ranks and workers apart as a member with unseeded generators would."""

    def __init__(self, members: Sequence[Any], options: Mapping[str, Any]) -> None:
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
    if len(args) > 1 or data.keys() - {"key", "out"}:
        raise TypeError("fuse: call a list with one image, or with every target by name")
    return {"image": args[0], **data}
