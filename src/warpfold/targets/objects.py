"""All the objects of a call."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ..steps import Canvas, Steps
from .boxes import BboxParams, Boxes
from .keypoints import KeypointParams, Keypoints

OBJECTS = "bboxes", "keypoints"


class Objects:
    def __init__(
        self,
        data: Mapping[str, Any],
        roles: Mapping[str, str],
        bbox_params: BboxParams | None,
        keypoint_params: KeypointParams | None,
        canvas: Canvas,
    ) -> None:
        """`roles` has the role of each key of `data` that holds objects."""
        self.roles = roles
        self._tables: dict[str, Boxes | Keypoints] = {}
        for name, role in roles.items():
            if role == "bboxes" and bbox_params:
                self._tables[name] = Boxes(name, data, bbox_params, canvas, labelled=name == role)
            elif role == "keypoints" and keypoint_params:
                self._tables[name] = Keypoints(name, data, keypoint_params, canvas, labelled=name == role)
            else:
                argument = "bbox_params" if role == "bboxes" else "keypoint_params"
                raise ValueError(f"{name}: Compose needs {argument} to know their format")

    def hand_back(self, steps: Steps) -> dict[str, Any]:
        """Each table and label field after the steps, as it was passed."""
        return {name: value for table in self._tables.values() for name, value in table.hand_back(steps).items()}

    def boxes_after(self, steps: Steps) -> NDArray[Any] | None:
        boxes = self._tables.get("bboxes")
        return boxes.after(steps)[0] if boxes else None

    def box_labels_after(self, steps: Steps) -> list[Any] | None:
        boxes = self._tables.get("bboxes")
        if not isinstance(boxes, Boxes):
            return None
        rows, *fields = (
            boxes.hand_back(steps)["bboxes"],
            *map(boxes.hand_back(steps).get, boxes.params.label_fields or ()),
        )
        labels = [row[4] for row in rows] if len(rows) and len(rows[0]) > 4 else fields[0] if fields else None
        return None if labels is None else [label.item() if hasattr(label, "item") else label for label in labels]

    def keypoints_after(self, steps: Steps) -> NDArray[Any] | None:
        points = self._tables.get("keypoints")
        return points.positions_after(steps) if isinstance(points, Keypoints) else None
