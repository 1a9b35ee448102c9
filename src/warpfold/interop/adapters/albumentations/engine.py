"""Running a translated pipeline, or a lone transform, of Albumentations."""

from collections.abc import Mapping
from copy import copy
from dataclasses import fields
from typing import Any

import albumentations

from ....compose import Compose, ReplayCompose
from ....compose.records import checked
from ....compose.replay import _Replay
from ....compose.stream import Stream
from ....runtime import Sample
from ....targets import BboxParams, KeypointParams
from ....transforms.base import Transform
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ...fusing.engine import NO_GAIN, Engine, may_defer
from ...fusing.libraries import Foreign, runner_and_stream
from ...fusing.rules import Untranslated, notes_on, translated_names, untranslated
from ...fusing.seeding import globally_seeded
from .differences import notes
from .labels import TheirObjects, track_draws
from .ranges import names_in_range, out_of_range
from .seeds import drawing_from, seed_of, walk
from .translation import RELEASES, forced, refusal


def settings(native: Foreign) -> dict[str, Any]:
    """Return the original's arguments that hold for the whole call, as our Compose takes them."""
    if not isinstance(native, albumentations.Compose):
        return {"additional_targets": dict(native._additional_targets) or None, "is_check_shapes": False}
    found = {"additional_targets": dict(native.additional_targets) or None, "is_check_shapes": native.is_check_shapes}
    for argument, kind, target in (
        ("bbox_params", BboxParams, "bboxes"),
        ("keypoint_params", KeypointParams, "keypoints"),
    ):
        if target in native.processors:
            theirs = vars(native.processors[target].params)
            found[argument] = kind(**{field.name: theirs[field.name] for field in fields(kind) if field.name in theirs})
    return found


def settings_in_list(native: Foreign) -> dict[str, Any]:
    """Return the settings that a member brings to a list, or refuse a member whose settings a list can't follow."""
    found: dict[str, Any]
    if RELEASES.refusal:
        targets = getattr(native, "_additional_targets", None) or getattr(native, "additional_targets", None)
        formats = native.processors if isinstance(native, albumentations.Compose) else None
        found = {"additional_targets": targets, "formats": formats}
    else:
        found = settings(native)
    found = {name: value for name, value in found.items() if value and name != "is_check_shapes"}
    if isinstance(native, albumentations.ReplayCompose) or (refusal(native) and found.keys() - {"additional_targets"}):
        raise ValueError(f"fuse: a {type(native).__name__} with these settings can't be part of a list; fuse it alone")
    return found


class _TheirRules(Compose):
    """A Compose that moves boxes and keypoints by Albumentations' rules, and accepts floats outside 0..1."""

    _checks_range = False
    _objects = property(lambda self: TheirObjects)
    _is_plain = property(lambda self: self.p == 1 and not self._records and not self.save_applied_params)

    def _draw(self, seed: int, frame: Frame, force: bool) -> None:
        if self.p < 1 and not force and Rng(seed).random() >= self.p:
            # A Compose that doesn't fire doesn't filter the labels either.
            frame.contents.objects = None  # type: ignore[attr-defined]
        track_draws(frame, self.transforms[:1])
        super()._draw(seed, frame, force)


class _TheirReplay(_TheirRules, ReplayCompose):
    """A ReplayCompose with Albumentations' rules."""


_Member = Sample
"""Pickles of version 1 name this class, though nothing reads their instance of it."""


def _uneven_targets(native: Foreign) -> set[str]:
    """Name the additional targets that only some members know, as after an edit. Ours would move them with all."""
    common = native._additional_targets
    uneven = set()
    for each in walk(native):
        if isinstance(each, albumentations.BasicTransform):
            expected = {name: role for name, role in common.items() if role in each.available_keys}
            uneven |= {name for name, _ in expected.items() ^ each._additional_targets.items()}
    return uneven


_VIEWING = frozenset(["NoOp", "ToTensorV2"])
_COPYING = _VIEWING | {"HorizontalFlip", "VerticalFlip", "CenterCrop", "RandomCrop", "Crop", "InvertImg"}


def _is_gainless(transform: Transform) -> bool:
    """Whether fusing would gain nothing: the translated members only view the image, or only copy it beside a native
    one.
    """
    return (_COPYING if untranslated(transform) else _VIEWING).issuperset(translated_names(transform))


class Fused(Engine):
    """The engine for Albumentations. It gives the original any call that it can't take. Either way a call uses one
    draw.
    """

    _seeded = False
    _their_keys: frozenset[str] = frozenset()
    """A call with one of these keys goes to the original."""
    _in_range: tuple[str, ...] = ()
    """The names of the targets whose floats must lie in 0..1."""
    _may_defer = False

    def __init__(self, native: Foreign, transform: Transform, options: Mapping[str, Any]) -> None:
        self.native = native
        self.transform = transform
        self._notes = notes_on(transform)
        self._pipeline: Compose | None = None
        _, self._stream = runner_and_stream(options)
        self._seeded = self._stream is not None
        if isinstance(transform, Untranslated):
            return
        self._notes += notes(native)
        self._pipeline = _pipeline(native, transform, options)
        self._strict = isinstance(native, albumentations.Compose) and native.strict
        self._their_keys = frozenset({"applied_transforms", *_uneven_targets(native)})
        self._in_range = names_in_range(native)
        self._has_natives = bool(untranslated(transform))
        records = isinstance(native, albumentations.ReplayCompose) or getattr(native, "save_applied_params", False)
        self._may_defer = may_defer(options) and not records and _is_gainless(transform)
        self.resume(self._stream or Stream(seed_of(native)))

    @property
    def _defers(self) -> bool:
        """Whether the original takes every call, since none would gain.

        An original with a `seed` never does, since that must give the same draws as the same seed of `fuse`.
        """
        return self._may_defer and not self.strict and getattr(self.native, "seed", None) is None

    def resume(self, stream: Stream | None) -> None:
        if self._pipeline is None:
            self._stream = stream if self._seeded else None
        elif stream is not None:
            self._stream = self._pipeline._stream = stream

    def reseed(self) -> None:
        if self._stream is not None or self._pipeline is not None:
            self.resume(Stream(seed_of(self.native)))

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        pipeline = self._pipeline
        if pipeline is None:
            return self._natively(None, self._next_seed(), args, data)
        if self._may_defer and self._defers:
            # Members that run natively still draw from our stream, since their own generators repeat in each worker.
            return self._natively(None, pipeline._stream.next() if self._has_natives else None, args, data)
        if args:
            return self.native(*args, **data)  # the original raises its own error for positional arguments
        seed = pipeline._stream.next()
        if reason := self._reason(data):
            return self._natively(reason, seed, args, data)
        force_apply = data.pop("force_apply", False)
        if self._strict:
            self.native._validate_data(data)
        try:
            compiled = pipeline._pipeline()
            if (bound := compiled.warm()) and bound.call(seed, data):
                return data
            sample = Sample(compiled.settings, data)
        except (TypeError, ValueError) as error:
            reason = str(error)
        else:
            compiled.draw(seed, sample, force_apply)
            sample.run(None)
            return data
        return self._natively(reason, seed, args, {**data, "force_apply": force_apply})

    def _reason(self, data: Mapping[str, Any]) -> str | None:
        """Return the reason why the original must take a call that our pipeline would accept, or None."""
        if self._their_keys.isdisjoint(data):
            return out_of_range(data, self._in_range)
        names = ", ".join(sorted(self._their_keys.intersection(data)))
        return f"it was given {names}, which not all of its members treat alike"

    def _natively(self, reason: str | None, seed: int | None, args: tuple[Any, ...], data: dict[str, Any]) -> Any:
        """Run the call with the original, whose generators are derived from the seed if there is one."""
        if seed is None:
            return self.hand_over(reason, None, args, data)
        with drawing_from(Rng(seed), self.native):
            return self.hand_over(reason, seed if self._seeded else None, args, data)

    def batch(self, **data: Any) -> dict[str, Any]:
        if self._pipeline is None:
            raise ValueError(f"batch: {self.transform!r}, and takes one sample at a time")
        if reason := self._reason(data):
            raise ValueError(f"batch: {reason}, so it takes one sample at a time")
        return self._pipeline.batch(**data)

    def explain(self, *args: Any, force_apply: bool = False, **data: Any) -> str:
        """Say what runs natively and what differs on purpose, and list the passes if given a call's arguments."""
        if args:
            raise TypeError("explain: pass targets by name, as in explain(image=image)")
        lines = self._notes or ["Nothing runs natively."]
        if not data or self._pipeline is None:
            return "\n".join(lines)
        if self._defers:
            return "\n".join([*self._notes, f"This call runs natively: {NO_GAIN}"])
        if reason := self._reason(data):
            return f"This call runs natively: {reason}"
        try:
            sample = Sample(self._pipeline._pipeline().settings, data)
        except (TypeError, ValueError) as error:
            return f"This call runs natively: {error}"
        sample.notes = list(lines)
        with globally_seeded(None):
            return self._pipeline._pipeline().explain(self._pipeline._stream.peek(), sample, force_apply)

    def set_random_seed(self, seed: int | None) -> None:
        self.native.set_random_seed(seed)
        self.reseed()

    def replay(self, saved_augmentations: Mapping[str, Any], **data: Any) -> dict[str, Any]:
        """Apply the draw that a fused ReplayCompose recorded to these targets."""
        if "__class_fullname__" in saved_augmentations and "draws" not in saved_augmentations:
            return albumentations.ReplayCompose.replay(saved_augmentations, **data)
        return _TheirRules([_Replay(checked(saved_augmentations))], **settings(self.native))(**data)


def _pipeline(native: Foreign, transform: Any, options: Mapping[str, Any]) -> Compose:
    """Build the Compose that runs a translation."""
    arguments = {**settings(native), **options}
    if not isinstance(transform, Compose):
        # The pipeline takes over the lone transform's probability, so that `force_apply` skips it.
        alone = forced(copy(transform), 1.0)
        return _TheirRules([alone], p=native.p if type(alone) is type(transform) else 1.0, **arguments)
    arguments.update(p=transform.p, save_applied_params=native.save_applied_params)
    if isinstance(native, albumentations.ReplayCompose):
        return _TheirReplay(transform.transforms, save_key=native.save_key, **arguments)
    return _TheirRules(transform.transforms, **arguments)


def fused(native: Foreign, transform: Transform, options: Mapping[str, Any]) -> Fused:
    return Fused(native, transform, options)
