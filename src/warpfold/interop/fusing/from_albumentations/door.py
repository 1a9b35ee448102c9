"""The stand-in for a pipeline or a lone transform of Albumentations."""

from collections.abc import Mapping
from contextlib import nullcontext
from copy import copy
from dataclasses import fields
from functools import partial
from typing import Any

import albumentations

from ....compose import Compose, ReplayCompose
from ....compose.batch import Member
from ....compose.moving import move
from ....compose.records import checked
from ....compose.replay import _Replay
from ....compose.sample import Sample
from ....compose.stream import Stream
from ....targets import BboxParams, KeypointParams
from ....transforms.base import Transform
from ....transforms.containers import leaves
from ....transforms.rng import Rng
from ..libraries import runner_and_stream
from ..rules import Untranslated, notes_on
from .differences import notes
from .labels import TheirObjects
from .native import drawing_from
from .translation import forced, refusal


def settings(native: Any) -> dict[str, Any]:
    """Those of its arguments that hold for the whole call, as our Compose takes them."""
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


def settings_in_list(native: Any) -> dict[str, Any]:
    found = {name: value for name, value in settings(native).items() if value and name != "is_check_shapes"}
    if isinstance(native, albumentations.ReplayCompose) or (refusal(native) and found.keys() - {"additional_targets"}):
        raise ValueError(f"fuse: a {type(native).__name__} with these settings can't be part of a list; fuse it alone")
    return found


class _Sample(Sample):
    def admit_objects(self, roles: Mapping[str, str]) -> None:
        pipeline, canvas = self.pipeline, self.rasters[0].form.canvas
        volume = next(((*raster.form.canvas, raster.depth) for raster in self.rasters if raster.depth), None)
        leaders = [leaf._name or type(leaf).__name__ for first in pipeline.transforms[:1] for leaf in leaves(first)]
        params = pipeline.bbox_params, pipeline.keypoint_params
        self.objects = TheirObjects(leaders, self.data, roles, *params, canvas, volume, None, partial(move, pipeline))


class _Member(_Sample, Member):
    express_objects = ()  # they keep Albumentations' rules

    def draw(self, seed: int, batch_seed: int) -> None:
        if self.pipeline.p < 1 and Rng(seed).random() >= self.pipeline.p:
            self.objects = None  # a Compose that doesn't fire doesn't filter either
        super().draw(seed, batch_seed)


class Fused:
    """Called as the original was. A call that we can't take goes to the original."""

    def __init__(self, native: Any, transform: Transform, options: Mapping[str, Any]) -> None:
        self.native, self.transform = native, transform
        self._notes = notes_on(transform) + ([] if isinstance(transform, Untranslated) else notes(native))
        self._pipeline = None if isinstance(transform, Untranslated) else _pipeline(native, transform, options)
        if self._pipeline is not None:
            self._pipeline._member = _Member
        self._strict = isinstance(native, albumentations.Compose) and native.strict
        # For the calls that go to the original. Without a seed of ours, they follow its own.
        _, self._stream = runner_and_stream(options)

    def __repr__(self) -> str:
        return f"fuse({self.native!r})"

    def __call__(self, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
        pipeline = self._pipeline
        if pipeline is None or args:
            return self._natively(*args, **data, **{"force_apply": True} if force_apply else {})
        if self._strict:
            self.native._validate_data(data)
        seed = pipeline._stream.next()
        try:
            if (express := pipeline._warm()) and express.call(seed, data):
                return data
            sample = _Sample(pipeline, data)
        except (TypeError, ValueError):
            return self._natively(force_apply=force_apply, **data)
        if pipeline.p < 1 and not force_apply and Rng(seed).random() >= pipeline.p:
            sample.objects = None  # a Compose that doesn't fire doesn't filter either
        pipeline._draw(seed, sample.frame, force_apply)
        sample.run(None)
        return data

    def _natively(self, /, *args: Any, **data: Any) -> dict[str, Any]:
        with drawing_from(Rng(self._stream.next()), self.native) if self._stream else nullcontext():
            return self.native(*args, **data)

    def batch(self, **data: Any) -> dict[str, Any]:
        """As `Compose.batch`."""
        if self._pipeline is None:
            raise ValueError(f"batch: {self.transform!r}, and takes one sample at a time")
        return self._pipeline.batch(**data)

    def explain(self, *args: Any, force_apply: bool = False, **data: Any) -> str:
        """What runs natively, and what differs on purpose; and, given a call's arguments, its passes."""
        if args:
            raise TypeError("explain: pass targets by name, as in explain(image=image)")
        lines = self._notes or ["Nothing runs natively."]
        if not data or self._pipeline is None:
            return "\n".join(lines)
        try:
            sample = _Sample(self._pipeline, data)
        except (TypeError, ValueError) as error:
            return f"This call runs natively: {error}"
        sample.notes = list(lines)
        self._pipeline._draw(self._pipeline._stream.peek(), sample.frame, force_apply)
        return sample.explain()

    def set_random_seed(self, seed: int | None) -> None:
        (self._pipeline or self.native).set_random_seed(seed)
        self._stream = self._stream and Stream(seed)

    def replay(self, saved_augmentations: Mapping[str, Any], **data: Any) -> dict[str, Any]:
        """Apply the draw that a fused ReplayCompose recorded to these targets."""
        if "__class_fullname__" in saved_augmentations and "draws" not in saved_augmentations:
            return albumentations.ReplayCompose.replay(saved_augmentations, **data)
        pipeline = Compose([_Replay(checked(saved_augmentations))], **settings(self.native))
        sample = _Sample(pipeline, data)
        pipeline._draw(0, sample.frame, True)
        sample.run(None)
        return data


def _pipeline(native: Any, transform: Any, options: Mapping[str, Any]) -> Compose:
    arguments = {**settings(native), **options, "seed": native.seed if options.get("seed") is None else options["seed"]}
    if not isinstance(transform, Compose):
        # The pipeline takes over its chance, which is what `force_apply` skips.
        alone = forced(copy(transform), 1.0)
        return Compose([alone], p=native.p if type(alone) is type(transform) else 1.0, **arguments)
    arguments.update(p=transform.p, save_applied_params=native.save_applied_params)
    if isinstance(native, albumentations.ReplayCompose):
        return ReplayCompose(transform.transforms, save_key=native.save_key, **arguments)
    return Compose(transform.transforms, **arguments)


def fused(native: Any, transform: Transform, options: Mapping[str, Any]) -> Fused:
    return Fused(native, transform, options)
