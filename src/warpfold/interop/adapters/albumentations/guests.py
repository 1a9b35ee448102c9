"""Albumentations' objects as members of our containers. They run natively, between passes."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import albumentations
from albumentations.core.bbox_utils import BboxProcessor
from albumentations.core.keypoints_utils import KeypointsProcessor

from ....arguments import parsed
from ....runtime import Settings
from ....targets.kinds import hook_roles
from ....transforms.fields import KERNEL_CODES, interpolation
from ....transforms.frame import Frame
from ....transforms.members import Host, Member, Params, running
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from .engine import settings as settings_of
from .native import Native
from .seeds import walk
from .translation import RELEASES

_lending = threading.RLock()
"""A call lends attributes to objects that any pipeline may share, so threads take turns."""


def _unlock_in_child() -> None:
    global _lending
    _lending = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


class Guest(Native):
    """Stands for the object in the list of members. It has the object's class, and reads and sets its attributes."""

    def __init__(self, native: Foreign) -> None:
        name = type(native).__name__
        if RELEASES.refusal:
            raise TypeError(f"Albumentations' {name} can't be a member, since {RELEASES.refusal}")
        for each in walk(native):
            if isinstance(each, albumentations.ReplayCompose) or getattr(each, "deterministic", False):
                raise TypeError(f"{name} belongs to Albumentations' ReplayCompose; use warpfold's around it all")
        vars(self).update(vars(Native(native, "it is Albumentations' own object")))
        del vars(self)["p"]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.native)

    @property
    def p(self) -> float:  # type: ignore[override]
        return self.native.p

    @property
    def _host(self) -> Host | None:
        return running.host if id(self) in running.members else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.native, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            vars(self)[name] = value
        else:
            setattr(self.native, name, value)

    def __reduce_ex__(self, protocol: object) -> Any:
        return Guest, (self.native,)

    def __repr__(self) -> str:
        return f"albumentations.{self.native!r}"

    def get_transform_init_args(self) -> NoReturn:
        raise NotImplementedError(
            f"can't save Albumentations' own {self._name}; use warpfold's, or pickle the pipeline"
        )

    def _run_hooks(self, rng: Rng, frame: Frame, force: bool = True, params: Params | None = None) -> None:
        self._fire(rng, frame, params.get("force_apply", force) if params else force)

    def _fire(self, rng: Rng, frame: Frame, force: bool = True) -> None:
        with _lending, _as_member(self.native, frame.pipeline, frame.mask_kernel):
            Native._fire(self, rng, frame, force)
        if frame.log and not force:
            frame.log[-1] = frame.log[-1]._replace(params={"force_apply": False})


def _processors(settings: Settings) -> dict[str, Any]:
    """Albumentations' processors for our parameters. Its dropouts need them, and its containers filter by them."""
    processors: dict[str, Any] = {}
    if boxes := settings.bbox_params:
        names = "min_area", "min_visibility", "min_width", "min_height", "check_each_transform", "max_accept_ratio"
        params = albumentations.BboxParams("albumentations", **{name: getattr(boxes, name) for name in names})
        processors["bboxes"] = BboxProcessor(params, hook_roles(settings.additional_targets))
    if points := settings.keypoint_params:
        names = "format", "remove_invisible", "check_each_transform"  # type: ignore[assignment]
        params = albumentations.KeypointParams(**{name: getattr(points, name) for name in names})
        processors["keypoints"] = KeypointsProcessor(params, hook_roles(settings.additional_targets))
    return processors


def _check(each: Foreign, settings: Settings) -> None:
    """Refuse an object whose labels would go wrong in this pipeline."""
    if isinstance(each, albumentations.Mosaic) and (settings.bbox_params or settings.keypoint_params):
        raise ValueError("Mosaic: Albumentations' own can't bring labels into this pipeline; use warpfold's")
    if isinstance(each, albumentations.Compose) and each.main_compose:
        for name, value in settings_of(each).items():
            if name != "is_check_shapes" and value not in (None, getattr(settings, name)):
                raise ValueError(f"Compose: set {name} on the outermost pipeline, not on a nested one")


def _lent(each: Foreign, processors: Mapping[str, Any], roles: Mapping[str, str], kernel: str | None) -> dict[str, Any]:
    """The attributes that Albumentations' Compose would give to this member."""
    lent: dict[str, Any] = {"processors": processors, "_additional_targets": {**each._additional_targets, **roles}}
    if isinstance(each, albumentations.BaseCompose):
        filters = tuple(processor for processor in processors.values() if processor.params.check_each_transform)
        lent.update(check_each_transform=filters, main_compose=False, is_check_args=False, is_check_shapes=False)
        return {**lent, "_strict": False, "_base_seed": None}
    methods = each._key2func
    lent["_key2func"] = {**methods, **{name: methods[role] for name, role in roles.items() if role in methods}}
    if kernel and hasattr(each, "mask_interpolation"):
        name = parsed(f"{type(each).__name__}: mask_interpolation", interpolation, kernel)
        lent["mask_interpolation"] = int(KERNEL_CODES.codes[name])
    return lent


@contextmanager
def _as_member(native: Foreign, settings: Settings, kernel: str | None) -> Iterator[None]:
    """Set the object up as Albumentations' Compose would, for one call, so that it can still be used elsewhere."""
    processors = _processors(settings)
    roles = hook_roles(settings.additional_targets)
    kept = []
    try:
        for each in {id(each): each for each in walk(native)}.values():
            if isinstance(each, Member):  # ours again, inside their container
                lent = {"_lasting_host": Host(processors, {**settings.roles(), **roles}), "_may_be_member": True}
            else:
                _check(each, settings)
                lent = _lent(each, processors, roles, kernel)
            attributes = vars(each)
            kept.append((attributes, lent, {name: attributes[name] for name in lent if name in attributes}))
            attributes.update(lent)
        yield
    finally:
        for attributes, lent, former in kept:
            for name in lent:
                del attributes[name]
            attributes.update(former)
