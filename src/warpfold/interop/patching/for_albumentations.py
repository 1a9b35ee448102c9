"""A patched Compose of Albumentations."""

import warnings
from typing import Any

from ...compose.stream import Stream
from ..adapters.albumentations.differences import differences
from ..adapters.albumentations.seeds import walk
from ..fusing.releases import NativeWarning
from . import records
from .translation import Declined, Translation

_KINDS = {"bboxes": "boxes", "keypoints": "keypoints", "mask": "mask", "masks": "mask"}
"""For each role of a target, the key under which `differences` describes it."""


class _SeedsFromCompose(Stream):
    """Takes each call's seed from the Compose's generator, so that seeding, copying or pickling it has its effect."""

    def __init__(self, compose: Any) -> None:
        super().__init__(0)
        self._compose = compose

    def next(self) -> int:
        return self._compose.py_random.getrandbits(63)


class ComposeTranslation(Translation):
    """Fuses the calls of a Compose, as long as the program could not tell its labels or records from the original's."""

    def __init__(self, container: Any) -> None:
        generator = getattr(container, "py_random", None)
        state = generator and generator.getstate()
        super().__init__(container)
        if generator:
            generator.setstate(state)  # building the engine drew a seed from it, which is not used here
        self._has_run = False
        if self.refusal:
            return
        self._members = set(map(id, walk(self.proxy)))
        differing = differences(self.proxy)
        roles = {**{role: role for role in _KINDS}, **container.additional_targets}
        self._differing = {
            name: differing[kind] for name, role in roles.items() if (kind := _KINDS.get(role)) in differing
        }
        self.refusal = _refusal(container) or differing.get("other")
        self.engine.resume(_SeedsFromCompose(self.proxy))
        records.recorders.add(self)

    def before_reading(self, holder: Any) -> None:
        """If the program reads a member's `params`, stop fusing, and warn if those are stale."""
        if id(holder) not in self._members:
            return
        self.refusal = _refusal(self.proxy)
        if self._has_run:
            stale = f"{type(holder).__name__}.params is not that of the last call, which was fused"
            warnings.warn(f"{stale}. Later calls run natively, and fill it in.", NativeWarning, stacklevel=4)

    def forget_call(self) -> None:
        self._has_run = False

    def call(self, container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for name, reason in self._differing.items():
            if (labels := kwargs.get(name)) is not None and len(labels):
                raise Declined(f"its {name} would differ, since in warpfold's {reason}")
        self._has_run = True
        return self.engine(*args, **kwargs)


def _refusal(compose: Any) -> str | None:
    """Return why this Compose must run as before, if it must."""
    if not compose.main_compose:
        return "it is inside another Compose"
    if compose.save_applied_params:
        return "with save_applied_params it returns Albumentations' own record"
    for member in walk(compose):
        if member in records.inspected:
            return f"the program reads the params of its {type(member).__name__}"
    return None
