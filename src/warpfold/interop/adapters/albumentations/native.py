"""Running an untranslated Albumentations object between passes."""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any

import albumentations
import numpy as np

from ....targets.kinds import NO_HOOK
from ....transforms.frame import Drawn, Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from ...fusing.rules import Untranslated
from ...fusing.seeding import call_seeded
from .labels import tracking_kept
from .seeds import drawing_from, walk

_COLUMNS = {"bboxes": [0, 1, 2, 3], "keypoints": [0, 1, 3, 4]}
"""The columns of Albumentations' inner formats that hold a box's corners, and a keypoint's x, y, angle and size."""


def _overrides(native: Foreign, *hooks: str) -> bool:
    """Whether the object or its class replaces any of these methods of BasicTransform."""
    base = albumentations.BasicTransform
    replaced = (getattr(type(native), hook, None) is not getattr(base, hook, None) for hook in hooks)
    return any(replaced) or not vars(native).keys().isdisjoint(hooks)


class Native(Untranslated):
    """An object that Albumentations runs. It gets every target in the inner formats, as it would in its own Compose."""

    _calls_hooks = True

    def __init__(self, native: Foreign, reason: str) -> None:
        super().__init__(native, reason)
        self.p = getattr(native, "p", 1.0)
        self._decides = _overrides(native, "__call__", "should_apply") or getattr(native, "replay_mode", False)

    @property
    def targets_as_params(self) -> list[str]:
        return list(getattr(self.native, "available_keys", ()))

    def _offer(self, rng: Rng, frame: Frame) -> None:
        self._fire(rng, frame, force=False)

    def _fire(self, rng: Rng, frame: Frame, force: bool = True) -> None:
        data = frame.contents.open()
        drawn = Drawn(self, copy(rng), frame.form, frame.depth)
        with drawing_from(rng, self.native):
            results = call_seeded(self.seed_from(copy(rng)), self._results, data, force)
        if image_only := _is_image_only(self.native):
            results = {name: value for name, value in results.items() if not _is_label(data.roles.get(name))}
        has_labels = NO_HOOK in data.roles.values() or any(_is_label(data.roles.get(name)) for name in results)
        moves = has_labels and not image_only
        with tracking_kept(frame):
            moved = data.commit(self._name, results, moves=moves)
        if frame.log is not None:
            frame.log.append(drawn._replace(steps=None if moved else ()))

    def _results(self, data: Any, force: bool) -> Mapping[str, Any]:
        """Run the original, and return the targets that it changed."""
        if self._decides or _overrides(self.native, "apply_with_params"):
            return self.native(**data, **{"force_apply": True} if force else {})
        return self._applied(data)

    def _applied(self, data: Any) -> Mapping[str, Any]:
        """Do what the original's `__call__` does, but read only the targets that it changes: each read ends a pass."""
        native = self.native
        if missing := [name for name in native.targets_as_params if name not in data]:
            raise ValueError(f"{self._name}: the call lacks {', '.join(missing)}")
        params = native.update_transform_params(params=native.get_params(), data=data)
        native.params = params = {**params, **native.get_params_dependent_on_data(params=params, data=data)}
        methods = {name: native.targets.get(data.roles.get(name, name)) for name in data}
        return {
            name: apply(data[name], **params) for name, apply in methods.items() if apply and _is_present(data[name])
        }


class OtherRelease(Native):
    """An object of a release whose inner formats are unknown. In a list it is called through that release's Compose."""

    def __init__(self, native: Foreign, reason: str) -> None:
        super().__init__(native, reason)
        self._decides = True

    def _results(self, data: Any, force: bool) -> Mapping[str, Any]:
        tables = [name for name, role in data.roles.items() if role in _COLUMNS]
        if not tables or _is_image_only(self.native):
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
        """Wrap the original in a Compose for these tables. That reseeds its members, so it gets a copy."""
        boxes = albumentations.BboxParams("albumentations", label_fields=["bboxes_rows"])
        points = albumentations.KeypointParams(
            "xyas", label_fields=["keypoints_rows"], remove_invisible=False, angle_in_degrees=False
        )
        seed = {"seed": self.native.py_random.getrandbits(31)} if hasattr(self.native, "py_random") else {}
        params = boxes if "bboxes" in tables else None, points if "keypoints" in tables else None
        return albumentations.Compose([deepcopy(self.native)], *params, **seed)


def _is_image_only(native: Foreign) -> bool:
    return all(isinstance(each, albumentations.ImageOnlyTransform) for each in walk(native))


def _is_label(role: str | None) -> bool:
    return role is not None and not role.startswith(("image", "volume"))


def _is_present(target: object) -> bool:
    """Whether a target is present: neither None nor an empty list."""
    return target is not None and not (isinstance(target, list | tuple) and not target)
