"""Background items, which leave out the keys of objects because their pictures show none."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...compose import Compose
from ...targets import OBJECTS


def declared_keys(pipelines: Sequence[Compose]) -> list[str]:
    """Return the keys of objects that the pipelines' `bbox_params` and `keypoint_params` declare."""
    keys: list[str] = []
    for pipeline in pipelines:
        if pipeline.bbox_params:
            keys.append("bboxes")
        if pipeline.keypoint_params:
            keys.append("keypoints")
        keys += pipeline._label_fields()
    return keys


def empty_tables(items: Iterable[Mapping[str, Any]], pipelines: Sequence[Compose]) -> dict[str, Any]:
    """Return a value with no rows, of the same kind, for each key under which an item has a row for each object."""
    roles = {name: role for pipeline in pipelines for name, role in pipeline._roles().items()}
    fields = {field for pipeline in pipelines for field in pipeline._label_fields()}
    tables: dict[str, Any] = {}
    for item in items:
        for name, value in item.items():
            if value is None or name in tables:
                continue
            if roles.get(name) == "masks":
                tables[name] = []  # an array would have the size of another item's picture
            elif roles.get(name) in OBJECTS or name in fields:
                tables[name] = value[:0] if getattr(value, "ndim", 0) else []
    return tables
