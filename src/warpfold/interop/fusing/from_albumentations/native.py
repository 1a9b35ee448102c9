"""Running one of Albumentations' objects as itself, between passes."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any

import albumentations

from ....transforms.frame import Drawn, Frame
from ....transforms.rng import Rng
from ..rules import Untranslated


def walk(native: Any) -> Iterator[Any]:
    """The object, and all that it holds."""
    yield native
    for member in native.transforms if isinstance(native, albumentations.BaseCompose) else ():
        yield from walk(member)


def _overrides(native: Any, *hooks: str) -> bool:
    return any(getattr(type(native), hook, None) is not getattr(albumentations.BasicTransform, hook) for hook in hooks)


@contextmanager
def drawing_from(rng: Rng, native: Any) -> Iterator[None]:
    """Its own generators would ignore the pipeline's seed, and repeat in each worker."""
    kept = [(each, each.random_generator, each.py_random) for each in walk(native) if hasattr(each, "py_random")]
    generators = rng.numpy(), random.Random(rng.seed())
    for each, *_ in kept:
        each.random_generator, each.py_random = generators
    try:
        yield
    finally:
        for each, *own in kept:
            each.random_generator, each.py_random = own


class Native(Untranslated):
    """It gets every target in Albumentations' inner formats, as it would inside its own Compose."""

    _own_hooks = True

    def __init__(self, native: Any, reason: str) -> None:
        super().__init__(native, reason)
        self.p = getattr(native, "p", 1.0)
        self._decides = _overrides(native, "__call__", "should_apply") or native.replay_mode

    @property
    def targets_as_params(self) -> list[str]:
        return list(getattr(self.native, "available_keys", ()))

    def _offer(self, rng: Rng, frame: Frame) -> None:
        self._fire(rng, frame, force=False)

    def _fire(self, rng: Rng, frame: Frame, force: bool = True) -> None:
        data, drawn = frame.contents.open(), Drawn(self, copy(rng), frame.form, frame.depth)
        with drawing_from(rng, self.native):
            if self._decides or _overrides(self.native, "apply_with_params"):
                results = self.native(**data, **{"force_apply": True} if force else {})
            else:
                results = self._applied(data)
        if stays := all(isinstance(each, albumentations.ImageOnlyTransform) for each in walk(self.native)):
            results = {name: value for name, value in results.items() if not _is_label(data.roles.get(name))}
        moved = data.commit(self._name, results, moves=not stays and any(map(_is_label, map(data.roles.get, results))))
        if frame.log is not None:
            frame.log.append(drawn._replace(steps=None if moved else ()))

    def _applied(self, data: Any) -> Mapping[str, Any]:
        """What its `__call__` does, but reading only the targets that it changes, since each read ends a pass."""
        native = self.native
        if missing := [name for name in native.targets_as_params if name not in data]:
            raise ValueError(f"{self._name}: the call lacks {', '.join(missing)}")
        params = native.update_transform_params(params=native.get_params(), data=data)
        native.params = params = {**params, **native.get_params_dependent_on_data(params=params, data=data)}
        methods = {name: native.targets.get(data.roles.get(name, name)) for name in data}
        return {name: apply(data[name], **params) for name, apply in methods.items() if apply and _holds(data[name])}


def _is_label(role: str | None) -> bool:
    return role is not None and not role.startswith(("image", "volume"))


def _holds(target: Any) -> bool:
    return target is not None and not (isinstance(target, list | tuple) and not target)
