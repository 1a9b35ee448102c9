"""The objects of a call: all its tables of boxes, keypoints and polygons, with their label fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...steps import Canvas, Steps
from ..aliases import Array
from ..arrays.rasters import TensorOutput
from ..kinds import GEOMETRIC_TABLES
from .boxes import Boxes, Carrier
from .cameras import Intrinsics
from .instance_groups import InstanceGroups
from .instances import Instances, Mover
from .keypoints import Keypoints
from .mixes import joined, other_samples
from .oriented import OrientedBoxes
from .outlines import OutlinedInstances, Outlines
from .params import BboxParams, KeypointParams
from .polygons import Polygons
from .sides import Pairs, plain_label
from .skeletons import Skeletons, are_skeletons
from .tables import Labels
from .volume_boxes import VolumeBoxes

OBJECTS = "bboxes", "obboxes", "polygons", "keypoints"
OWNABLE = "masks", "obboxes", "polygons", "keypoints"
"""The targets that belong to the boxes when `BboxParams.label_fields` names them."""


class Objects:
    """Reads and checks a call's objects, and gives them as they stand after any steps."""

    per_frame: Sequence[str] = ()
    """The keys that have an entry for each frame of a clip. Only `ClipObjects` has any."""

    def __init__(
        self,
        data: Mapping[str, Any],
        roles: Mapping[str, str],
        bbox_params: BboxParams | None,
        keypoint_params: KeypointParams | None,
        canvas: Canvas,
        volume: Canvas | None = None,
        sided: Mapping[str, Pairs] | None = None,
        move: Mover | None = None,
        carrier: Carrier | None = None,
    ) -> None:
        """`roles` has the role of each key of `data` that holds objects.

        `volume` is the canvas of keypoints that have a z, if the call has a volume. `move` is needed for masks.
        """
        self.roles = roles
        self._params = (bbox_params, keypoint_params)
        self._carrier = carrier
        self._canvas = canvas
        self._volume = volume
        self._sided = sided or {}
        self._move = move
        fields = bbox_params.label_fields or () if bbox_params else ()
        self._owned = [field for field in fields if field in roles]
        self._members: dict[str, Any] = {name: self._read(name, data) for name in self._owned}
        self._tables = {name: self._read(name, data) for name in roles if name not in self._owned}
        self._labels: dict[str, Labels] = {}
        for name in self._owned:
            if "bboxes" not in roles:
                raise ValueError(f"{name}: it is among the boxes' label_fields, but no bboxes were passed")
            if len(data[name]) != len(data["bboxes"]):
                raise ValueError(f"{name}: {len(data[name])} rows for {len(data['bboxes'])} rows of bboxes")
        if fields:
            self._label(
                data, [field for field in fields if field not in self._owned], ("bboxes", "obboxes", "bboxes3d")
            )
        if keypoint_params and keypoint_params.label_fields:
            self._label(data, keypoint_params.label_fields, ("bboxes" if "keypoints" in self._owned else "keypoints",))

    @property
    def takes_packed(self) -> bool:
        """Whether `hand_back` takes Packed steps, and mostly leaves them so."""
        return self._carrier is not None and all(type(table) in (Boxes, Keypoints) for table in self._tables.values())

    def _read(self, name: str, data: Mapping[str, Any]) -> Any:
        """Check the table under this key, and return it as the class for its role."""
        role = self.roles[name]
        given = data[name]
        canvas = self._canvas
        boxes, points = self._params
        if role == "bboxes" and boxes:
            if name == role and self._owned:
                return InstanceGroups(name, given, boxes, canvas, list(self._members.values()))
            return Boxes(name, given, boxes, canvas, self._carrier)
        if role == "obboxes" and boxes:
            return OrientedBoxes(name, given, boxes, canvas)
        if role == "keypoints" and points:
            if name in self._owned or are_skeletons(given):
                owner = boxes.label_fields or () if boxes and name in self._owned else ()
                fields = [field for field in (*(points.label_fields or ()), *owner) if field not in self.roles]
                return Skeletons(name, given, points, canvas, data.get(fields[0]) if fields else None)
            canvas = self._volume if self._volume and "z" in points.format else canvas
            return Keypoints(name, given, points, canvas, self._carrier)
        if role == "intrinsics":
            return Intrinsics(name, given, canvas)
        if role == "bboxes3d":
            return VolumeBoxes(name, given, boxes, self._volume)
        if role == "polygons":
            return Polygons(name, given, canvas)
        if role == "masks" and self._move:
            if isinstance(given, Outlines):
                return OutlinedInstances(name, given, canvas, self._move)
            return Instances(name, given, canvas, self._move, self._sided.get(name, ()))
        argument = "keypoint_params" if role == "keypoints" else "bbox_params"
        raise ValueError(f"{name}: Compose needs {argument} to know their format")

    def _label(self, data: Mapping[str, Any], fields: Sequence[str], roles: Sequence[str]) -> None:
        """Attach the label fields to the first table of these roles that has rows."""
        names = [name for role in roles for name in self._tables if self.roles[name] == role]
        if name := next((name for name in names if len(data[name])), names[0] if names else None):
            fields = [*self._labels[name].fields, *fields] if name in self._labels else fields
            self._labels[name] = Labels(data, fields, name, self._sided)

    def hand_back(
        self, steps: Steps, volume_steps: Steps | None = None, tensor_output: TensorOutput | None = None
    ) -> dict[str, Any]:
        """Return each table and label field after the steps, in the form that it was given.

        The rows of other samples, which a Mix brings in, come last. Keypoints with a z follow `volume_steps`.
        """
        result = self._after(steps, volume_steps, tensor_output)
        if others := [
            objects._after(their_steps, None, tensor_output) for objects, their_steps in self._other_samples(steps)
        ]:
            for name, these in result.items():
                pictures = self.roles.get(name) in ("masks", "polygons")
                result[name] = joined(name, these, [other[name] for other in others if name in other], pictures)
        return result

    def _after(self, steps: Steps, volume_steps: Steps | None, tensor_output: TensorOutput | None) -> dict[str, Any]:
        """Return what `hand_back` does, without the rows of other samples."""
        result = {}
        for name, table in self._tables.items():
            their_steps = volume_steps if volume_steps is not None and len(table.canvas) == 3 else steps
            try:
                tables, rows = table.hand_back(their_steps, tensor_output)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from error
            result.update(tables)
            if name in self._labels:
                result.update(self._labels[name].select(rows))
        return result

    def _other_samples(self, steps: Steps) -> list[tuple["Objects", Steps]]:
        """Return the objects of each other sample in the steps, with the steps that take them to the output."""
        found = []
        for sample, canvas, their_steps in other_samples(steps):
            roles = {
                name: role
                for name, role in self.roles.items()
                if role not in GEOMETRIC_TABLES and sample.get(name) is not None and len(sample[name])
            }
            try:
                objects = Objects(sample, roles, *self._params, canvas, None, self._sided, self._move, self._carrier)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{their_steps[0].by}: another sample's {error}") from None
            found.append((objects, their_steps))
        return found

    def _gathered(self, steps: Steps, name: str, ask: Callable[["Objects", Any, Steps], Any]) -> list[Any]:
        """Return `ask(objects, table, steps)` for the table of this name, in this sample and in the others."""
        samples = [(self, steps), *self._other_samples(steps)] if name in self.roles else []
        return [
            ask(objects, objects._tables.get(name) or objects._members[name], their_steps)
            for objects, their_steps in samples
            if name in objects.roles
        ]

    def select_frames(self, frames: Sequence[int], count: int) -> None:
        """Go on with these of a clip's `count` frames. Only camera matrices may differ between them."""
        for table in self._tables.values():
            if isinstance(table, Intrinsics):
                table.select_frames(frames, count)

    def boxes_after(self, steps: Steps) -> Array | None:
        found = self._gathered(steps, "bboxes", lambda _, boxes, their_steps: boxes.corners_after(their_steps))
        return np.concatenate(found) if found else None

    def box_labels_after(self, steps: Steps) -> list[Any] | None:
        """Return a label for each box of `boxes_after`: its fifth column, or else its first label field."""
        found = self._gathered(steps, "bboxes", Objects._box_labels)
        if all(labels is None for labels in found):
            return None
        return [plain_label(label) for labels in found for label in labels or ()]

    def keypoints_after(self, steps: Steps) -> Array | None:
        found = self._gathered(steps, "keypoints", lambda _, points, their_steps: points.positions_after(their_steps))
        return np.concatenate(found) if found else None

    def _box_labels(self, boxes: Boxes, steps: Steps) -> list[Any] | None:
        rows = boxes.after(steps)[1]
        column = boxes.table.first_further(rows.sources)
        if column is None and boxes.name in self._labels:
            return next(map(list, self._labels[boxes.name].select(rows).values()), None)
        return column
