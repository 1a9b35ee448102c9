"""What a transform that runs alone owes to the pipeline that has called it through Python."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..transforms.base import Transform
from ..transforms.container_base import Container, keys_read_by, leaves
from ..transforms.containers import Sequential
from ..transforms.interface import DualTransform, ImageOnlyTransform
from ..transforms.members import Host

_LABELS = "bboxes", "keypoints"


def settings_in(host: Host, transform: Transform) -> dict[str, Any]:
    """The arguments of the pipeline that runs the transform."""
    options = {name: value for name, value in (host.options or {}).items() if name != "sided_ids"}
    if host.options is None and hasattr(transform, "antialias") and isinstance(transform, Container):
        options = {
            name: getattr(transform, name) for name in ("fuse", "backend", "antialias", "value_range", "sided_ids")
        }
    return options


def without_labels(transform: Transform, data: dict[str, Any]) -> dict[str, Any]:
    """Take out of `data`, and return, the keys that must reach the host as they came."""
    host = getattr(transform, "_host", None)
    names = []
    if host and isinstance(transform, ImageOnlyTransform):
        roles = transform._target_roles
        names = [name for name in data if roles.get(name, name) in _LABELS and name not in transform.targets_as_params]
    if host and host.options is None:  # in Albumentations these are the user's, and mean nothing to a transform
        names += [name for name in ("key", "out") if data.get(name) is not None]
    return {name: data.pop(name) for name in names}


def refuse_what_needs_formats(transform: Transform, host: Host, data: Mapping[str, Any]) -> None:
    """Raise if the transform would need the labels as the user wrote them, which the host doesn't pass on."""
    advice = "; make it a direct member of warpfold's Compose, without hooks"
    holder = object.__new__(Sequential)
    vars(holder)["transforms"] = [transform]
    for key in keys_read_by(holder) if host.processors else ():
        for item in data[key] if isinstance(data.get(key), list | tuple) else ():
            if isinstance(item, Mapping) and any(len(item.get(name, ())) for name in host.processors):
                raise ValueError(f"{type(transform).__name__}: it can't read the labels in {key} here{advice}")
    for leaf in leaves(transform):
        if any(isinstance(label, str) for label in getattr(leaf, "bbox_labels", None) or ()):
            raise ValueError(f"{type(leaf).__name__}: it can't find bbox_labels by their names here{advice}")
        if host.options and host.options["sided_ids"] and isinstance(leaf, DualTransform):
            raise ValueError(f"{type(leaf).__name__}: it can't swap sided_ids here{advice}")


def within_picture(
    data: Mapping[str, Any], host: Host, roles: Mapping[str, str], for_member: bool = False
) -> dict[str, Any]:
    """Return `data` with its boxes clipped, and without the labels that the host's limits drop for being outside.

    `for_member` says that a built-in transform gets them next, which takes no labels outside the picture.
    """
    results = dict(data)
    for name, rows in data.items():
        processor = host.processors.get(roles.get(name, name))
        if not processor or not isinstance(rows, np.ndarray) or not len(rows):
            continue
        params = processor.params
        if not (for_member or params.check_each_transform):
            continue
        if roles.get(name, name) == "bboxes":
            # Albumentations has clipped them if it checks each transform. Boxes in another format then stay an error.
            if host.options is not None or not params.check_each_transform or not for_member:
                results[name] = _clipped(rows, params.min_visibility)
        elif params.remove_invisible:
            results[name] = _inside(rows, _canvas_of(data))
    return results


def _clipped(boxes: NDArray[Any], min_visibility: float) -> NDArray[Any]:
    clipped = boxes.copy()
    clipped[:, :4] = boxes[:, :4].clip(0, 1)
    area, left = (np.maximum(rows[:, 2:4] - rows[:, :2], 0).prod(axis=1) for rows in (boxes, clipped))
    return clipped[(left > 0) & (left >= area * min_visibility)]


def _canvas_of(data: Mapping[str, Any]) -> tuple[int, ...]:
    """The (width, height) of the call's pictures."""
    for name, leading in (("image", 0), ("images", 1), ("volume", 1), ("volumes", 2), ("mask", 0)):
        if (picture := data.get(name)) is not None:
            return (np.shape(picture)[leading:][:2] if not hasattr(picture, "dim") else picture.shape[-2:])[::-1]
    raise TypeError("image: missing; keypoints need a picture")


def _inside(points: NDArray[Any], canvas: tuple[int, ...]) -> NDArray[Any]:
    """The points that either library counts as inside. Albumentations' picture ends half a pixel later than ours."""
    points = points[((points[:, :2] >= -0.5) & (points[:, :2] < canvas)).all(axis=1)]
    points[:, :2] = np.minimum(points[:, :2], np.subtract(canvas, 0.501))
    return points


def returned_to(host: Host, points: Any) -> Any:
    """Albumentations drops a keypoint in the first half of the first pixel, so that one goes to the pixel's centre."""
    processor = host.processors.get("keypoints")
    if host.options is None and processor and processor.params.remove_invisible and isinstance(points, np.ndarray):
        points[:, :2] = np.maximum(points[:, :2], 0)
    return points
