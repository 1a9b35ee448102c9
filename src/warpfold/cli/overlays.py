"""Labels, drawn over a picture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ..targets import BboxParams
from ..targets.annotations.box_formats import to_corners
from .pictures import CELL

_COLOURS = np.array(
    [(255, 64, 64), (0, 230, 118), (41, 121, 255), (255, 234, 0), (213, 0, 249), (0, 229, 255), (255, 145, 0)], np.uint8
)


def _colour(index: float) -> tuple[int, ...]:
    return tuple(_COLOURS[int(index) % len(_COLOURS)].tolist())


def in_pixels(item: Mapping[str, Any], params: BboxParams | None, ids: Sequence[int]) -> dict[str, Any]:
    """Return an item's labels as `overlaid` takes them. An object's id picks its colour, as a joint's index does."""
    size = item["image"].shape[1::-1]
    boxes = to_corners(np.asarray(item["bboxes"], float), params.format, size) if params and "bboxes" in item else ()
    rings = [(ring, row) for row, shape in zip(ids, item.get("polygons", ())) for ring in shape]
    rings += [(np.reshape(corners, (4, 2)) * size, row) for row, corners in zip(ids, item.get("obboxes", ()))]
    joints = [
        (x, y, joint)
        for skeleton in item.get("keypoints", ())
        for joint, (x, y, seen) in enumerate(skeleton)
        if seen > 0
    ]
    labels: dict[str, Any] = {
        "bboxes": [(*box, row) for row, box in zip(ids, boxes)],
        "keypoints": joints,
        "rings": rings,
    }
    if len(masks := item.get("masks", ())):
        labels["mask"] = np.where(np.any(masks, axis=0), np.take(ids, np.argmax(masks, axis=0)) + 1, 0)
    return {**labels, **{name: item[name] for name in ("mask", "label") if name in item}}


def tinted(image: NDArray[np.uint8], mask: np.ndarray) -> NDArray[np.uint8]:
    """Return the image with a colour for each id of the mask blended in. Where the mask is 0, it stays as it is."""
    mask = mask.reshape(*image.shape[:2], -1)[..., 0].astype(np.int64)
    return np.where(mask[..., None] != 0, image // 2 + _COLOURS[(mask - 1) % len(_COLOURS)] // 2, image)


def overlaid(image: NDArray[np.uint8], labels: Mapping[str, Any]) -> NDArray[np.uint8]:
    """Return the image at the size of a cell, with its labels drawn on it.

    It is shrunk first, so that lines stay sharp. The last column of a box or keypoint picks its colour.
    """
    cell = Image.fromarray(tinted(image, labels["mask"]) if "mask" in labels else image)
    cell.thumbnail((CELL, CELL))
    x_scale, y_scale = cell.width / image.shape[1], cell.height / image.shape[0]
    pen = ImageDraw.Draw(cell)
    for left, top, right, bottom, index in labels["bboxes"]:
        x, y = round(left * x_scale), round(top * y_scale)
        far = max(round(right * x_scale) - 1, x), max(round(bottom * y_scale) - 1, y)
        pen.rectangle((x, y, *far), outline=_colour(index), width=2)
    for ring, index in labels.get("rings", ()):
        pen.polygon((ring * (x_scale, y_scale)).ravel().tolist(), outline=_colour(index))
    if "label" in labels:
        pen.text((4, 2), str(labels["label"]), "white", stroke_width=1, stroke_fill="black")
    for column, row, index in labels["keypoints"]:
        x, y = int((column + 0.5) * x_scale), int((row + 0.5) * y_scale)
        pen.ellipse((x - 4, y - 4, x + 4, y + 4), fill=_colour(index), outline="black")
    return np.asarray(cell)
