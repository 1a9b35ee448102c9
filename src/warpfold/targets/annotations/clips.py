"""The objects of a clip, which has tables and label fields for each of its frames."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...steps import Mix, Steps, expanded
from ..aliases import Array
from ..arrays.rasters import TensorOutput
from .objects import Objects

Reader = Callable[[Mapping[str, Any], Mapping[str, str]], Objects]
"""`read(data, roles)` makes the objects of one picture."""


@contextmanager
def _blaming(frame: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"frame {frame}: {error}") from error


class ClipObjects:
    """Stands in for `Objects`. Each frame's objects take the same steps, and are kept or dropped by themselves."""

    takes_packed = False

    def __init__(
        self,
        data: Mapping[str, Any],
        roles: Mapping[str, str],
        per_frame: Collection[str],
        fields: Sequence[str],
        count: int | None,
        read: Reader,
    ) -> None:
        """`per_frame` names the tables that have an entry for each of `count` frames, as all label `fields` must."""
        if count is None:
            raise ValueError(f"{next(iter(per_frame))}: per_frame needs a clip, as in images=")
        self.roles = roles
        self.per_frame = [name for name in dict.fromkeys([*per_frame, *fields]) if data.get(name) is not None]
        for name in self.per_frame:
            if not hasattr(data[name], "__len__") or len(data[name]) != count:
                raise ValueError(f"{name}: expected an entry for each of the clip's {count} frames")
        shared = {name: role for name, role in roles.items() if name not in self.per_frame}
        if others := [name for name, role in shared.items() if role != "intrinsics"]:
            raise ValueError(f"{others[0]}: {self.per_frame[0]} is per_frame, so all objects of the call must be")
        self._shared = read(data, shared)
        self._frames = []
        for frame in range(count):
            with _blaming(frame):
                entries = {name: data[name][frame] for name in self.per_frame}
                self._frames.append(read(entries, {name: roles[name] for name in roles if name in entries}))

    def select_frames(self, frames: Sequence[int], count: int) -> None:
        """Go on with these of the clip's `count` frames."""
        self._shared.select_frames(frames, count)
        self._frames = [self._frames[frame] for frame in frames]

    def hand_back(
        self, steps: Steps, volume_steps: Steps | None = None, tensor_output: TensorOutput | None = None
    ) -> dict[str, Any]:
        """Return each table and label field after the steps, as a list with an entry for each frame."""
        for step in expanded(steps):
            if type(step) is Mix and any(piece.sample is not None for piece in step.pieces):
                raise ValueError(f"{self.per_frame[0]}: {step.by} can't add another sample's objects to a clip's")
        result = self._shared.hand_back(steps, volume_steps, tensor_output)
        for frame, objects in enumerate(self._frames):
            with _blaming(frame):
                for name, table in objects.hand_back(steps, volume_steps, tensor_output).items():
                    result.setdefault(name, []).append(table)
        return result

    def boxes_after(self, steps: Steps) -> Array | None:
        """Return the boxes of all frames, so that a crop which is guided by boxes respects their whole tracks."""
        return _joined([objects.boxes_after(steps) for objects in self._frames])

    def keypoints_after(self, steps: Steps) -> Array | None:
        return _joined([objects.keypoints_after(steps) for objects in self._frames])

    def box_labels_after(self, steps: Steps) -> list[Any] | None:
        found = [objects.box_labels_after(steps) for objects in self._frames]
        return None if found.count(None) == len(found) else [label for labels in found for label in labels or ()]


def _joined(tables: Sequence[Array | None]) -> Array | None:
    present = [table for table in tables if table is not None]
    return np.concatenate(present) if present else None
