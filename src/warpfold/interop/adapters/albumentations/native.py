"""Running one of Albumentations' objects as itself, between passes."""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any

import albumentations
import numpy as np

from ....transforms.frame import Drawn, Frame
from ....transforms.rng import Rng
from ...fusing.rules import Untranslated
from ...fusing.seeding import call_seeded
from .seeds import drawing_from, walk

_COLUMNS = {"bboxes": [0, 1, 2, 3], "keypoints": [0, 1, 3, 4]}
"""Of the inner formats: a box's corners, and a keypoint's x, y, angle and size."""


def _overrides(native: Any, *hooks: str) -> bool:
    base = albumentations.BasicTransform
    replaced = (getattr(type(native), hook, None) is not getattr(base, hook, None) for hook in hooks)
    return any(replaced) or not vars(native).keys().isdisjoint(hooks)


class Native(Untranslated):
    """It gets every target in Albumentations' inner formats, as it would inside its own Compose."""

    _calls_hooks = True

    def __init__(self, native: Any, reason: str) -> None:
        super().__init__(native, reason)
        self.p = getattr(native, "p", 1.0)
        self._decides = _overrides(native, "__call__", "should_apply") or getattr(native, "replay_mode", False)

    @property
    def targets_as_params(self) -> list[str]:
        return list(getattr(self.native, "available_keys", ()))

    def _offer(self, rng: Rng, frame: Frame) -> None:
        self._fire(rng, frame, force=False)

    def _fire(self, rng: Rng, frame: Frame, force: bool = True) -> None:
        data, drawn = frame.contents.open(), Drawn(self, copy(rng), frame.form, frame.depth)
        with drawing_from(rng, self.native):
            results = call_seeded(self.seed_from(copy(rng)), self._results, data, force)
        if stays := all(isinstance(each, albumentations.ImageOnlyTransform) for each in walk(self.native)):
            results = {name: value for name, value in results.items() if not _is_label(data.roles.get(name))}
        moved = data.commit(self._name, results, moves=not stays and any(map(_is_label, map(data.roles.get, results))))
        if frame.log is not None:
            frame.log.append(drawn._replace(steps=None if moved else ()))

    def _results(self, data: Any, force: bool) -> Mapping[str, Any]:
        if self._decides or _overrides(self.native, "apply_with_params"):
            return self.native(**data, **{"force_apply": True} if force else {})
        return self._applied(data)

    def _applied(self, data: Any) -> Mapping[str, Any]:
        """What its `__call__` does, but reading only the targets that it changes, since each read ends a pass."""
        native = self.native
        if missing := [name for name in native.targets_as_params if name not in data]:
            raise ValueError(f"{self._name}: the call lacks {', '.join(missing)}")
        params = native.update_transform_params(params=native.get_params(), data=data)
        native.params = params = {**params, **native.get_params_dependent_on_data(params=params, data=data)}
        methods = {name: native.targets.get(data.roles.get(name, name)) for name in data}
        return {name: apply(data[name], **params) for name, apply in methods.items() if apply and _holds(data[name])}


class OtherRelease(Native):
    """An object of a release whose inner formats are unknown. In a list it is called through that release's Compose."""

    def __init__(self, native: Any, reason: str) -> None:
        super().__init__(native, reason)
        self._decides = True

    def _results(self, data: Any, force: bool) -> Mapping[str, Any]:
        tables = [name for name, role in data.roles.items() if role in _COLUMNS]
        if not tables or all(isinstance(each, albumentations.ImageOnlyTransform) for each in walk(self.native)):
            return self.native(**{name: data[name] for name in data if name not in tables})
        if renamed := set(tables) - set(_COLUMNS):
            raise ValueError(f"{self._name}: it can't be given {', '.join(renamed)} in a list; fuse its pipeline")
        given = {name: data[name] for name in data}
        for name in tables:
            given[name] = data[name][:, _COLUMNS[name]].tolist()
            given[f"{name}_rows"] = list(range(len(data[name])))
        results = self._composed(tables)(**given)
        for name in tables:
            rows = data[name][np.array(results.pop(f"{name}_rows"), np.intp)]
            rows[:, _COLUMNS[name]] = np.reshape(results[name], (-1, 4))
            results[name] = rows
        return results

    def _composed(self, tables: list[str]) -> Any:
        """A Compose changes its members and seeds them anew, so it gets a copy, and a seed from the original."""
        boxes = albumentations.BboxParams("albumentations", label_fields=["bboxes_rows"])
        points = albumentations.KeypointParams(
            "xyas", label_fields=["keypoints_rows"], remove_invisible=False, angle_in_degrees=False
        )
        seed = {"seed": self.native.py_random.getrandbits(31)} if hasattr(self.native, "py_random") else {}
        params = boxes if "bboxes" in tables else None, points if "keypoints" in tables else None
        return albumentations.Compose([deepcopy(self.native)], *params, **seed)


def _is_label(role: str | None) -> bool:
    return role is not None and not role.startswith(("image", "volume"))


def _holds(target: Any) -> bool:
    return target is not None and not (isinstance(target, list | tuple) and not target)
