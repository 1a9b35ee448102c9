"""Hiding labelled objects, or parts of them."""

import warnings
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Steps
from .. import reading
from ..fields import IntegerPair, Probability, UnitRange, from_one
from ..frame import Array, Frame
from ..interface import DualTransform
from ..rng import Rng
from .components import Components
from .holes import MOST_HOLES, Hole, HoleFill, HoleMaskFill, erase, erase_drawn


def _mask(frame: Frame) -> Array | None:
    mask = frame.mask()
    if mask is not None and mask.shape[1::-1] != frame.canvas:
        raise ValueError(f"the mask's size is {mask.shape[:2]}, but the image's is {frame.canvas[::-1]}")
    return mask


@dataclass
class MaskDropout(DualTransform):
    """Fill random objects of the mask, in the image and the mask.

    An object is a connected piece of one value that is not 0.

    Args:
        max_objects: The number of objects that are filled.
    """

    max_objects: Annotated[IntegerPair, pair(integer(1), from_one)] = (1, 1)
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = 0
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if (mask := _mask(frame)) is None:
            raise ValueError("needs `mask`")
        pieces = Components(mask)
        if not pieces.count:
            return []
        order = rng.numpy().permutation(pieces.count)
        ranks = np.add(rng.named("object_ranks", order, read=reading.order(pieces.count)), 1)
        ranks[ranks > rng.named("num_objects", min(rng.integer(*self.max_objects), pieces.count))] = 0

        def draw(dtype: type) -> Array:
            return pieces.picture((ranks > 0 if dtype is np.uint8 else ranks).astype(dtype))

        return erase_drawn(rng, frame, draw, self.fill, self.fill_mask)


def _label(value: object) -> str | float:
    return value if isinstance(value, str) else number()(value)


@dataclass
class ConstrainedCoarseDropout(DualTransform):
    """Fill random boxes on each object of some classes.

    With neither a mask and `mask_indices` nor bounding boxes and `bbox_labels`, it warns and does nothing.

    Args:
        num_holes_range: The number of holes on each object.
        hole_height_range: A hole's height, as a share of its object's.
        hole_width_range: A hole's width, as a share of its object's.
        mask_indices: The values of the mask whose connected pieces are the objects. A piece's side counts as the root
            of its area.
        bbox_labels: A list of the labels, as numbers or strings, whose bounding boxes are the objects where
            `mask_indices` doesn't apply.
    """

    num_holes_range: Annotated[IntegerPair, pair(integer(1, MOST_HOLES))] = (1, 1)
    hole_height_range: UnitRange = (0.1, 0.1)
    hole_width_range: UnitRange = (0.1, 0.1)
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5
    mask_indices: Annotated[Any, optional(sequence(integer(1)))] = None
    bbox_labels: Annotated[Any, optional(sequence(_label))] = None

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        each = rng.integer(*self.num_holes_range)
        if self.mask_indices is not None and (mask := _mask(frame)) is not None:
            holes = self._on_pieces(rng, mask, each)
        elif self.bbox_labels is not None and (boxes := frame.boxes()) is not None:
            holes = self._in_boxes(rng, frame, boxes.tolist(), each)
        else:
            warnings.warn(
                "ConstrainedCoarseDropout does nothing without a mask and mask_indices, or bboxes and bbox_labels",
                stacklevel=2,
            )
            return []
        return erase(rng, frame, holes, self.fill, self.fill_mask)

    def _on_pieces(self, rng: Rng, mask: Array, each: int) -> list[Hole]:
        """Draw `each` holes on every piece of the mask that has a wanted value, centred on pixels of that piece."""
        height, width, channels = mask.shape
        wanted = np.zeros((height, width, 1), bool)
        for index in self.mask_indices:
            found = mask == index
            wanted |= found.any(axis=2, keepdims=True) if channels > 1 else found
        pieces = Components(wanted)
        _check_count(pieces.count, each)
        ranks = []
        halves = []
        before = 0
        for area in pieces.areas().tolist():
            for _ in range(each):
                ranks.append(before + rng.integer(0, area - 1))
                halves.append(self._size(rng, area**0.5 / 2, area**0.5 / 2))
            before += area
        rows, columns = pieces.pixels(np.array(ranks, np.intp))
        holes: list[Hole] = []
        for x, y, (wide, tall) in zip(columns.tolist(), rows.tolist(), halves):
            left, top = max(x - wide, 0), max(y - tall, 0)
            holes.append(((left, top), (min(x + wide, width) - left, min(y + tall, height) - top)))
        return holes

    def _in_boxes(self, rng: Rng, frame: Frame, boxes: list[list[float]], each: int) -> list[Hole]:
        """Draw `each` holes inside every box that has a wanted label."""
        labels = frame.box_labels() if boxes else []
        if labels is None:
            raise ValueError("bbox_labels needs boxes with labels: a fifth column, or label_fields")
        boxes = [box for box, label in zip(boxes, labels) if label in self.bbox_labels]
        _check_count(len(boxes), each)
        holes: list[Hole] = []
        for left, top, right, bottom in boxes:
            if right > frame.canvas[0] or bottom > frame.canvas[1]:
                raise ValueError(f"the boxes belong to a larger image than this one, of {frame.canvas[::-1]}")
            for _ in range(each):
                size = self._size(rng, right - left, bottom - top)
                holes.append(((int(rng.uniform(left, right - size[0])), int(rng.uniform(top, bottom - size[1]))), size))
        return holes

    def _size(self, rng: Rng, width: float, height: float) -> tuple[int, int]:
        return int(width * rng.uniform(*self.hole_width_range)), int(height * rng.uniform(*self.hole_height_range))


def _check_count(objects: int, each: int) -> None:
    if each > 1 and objects * each > 10 * MOST_HOLES:
        raise ValueError(f"{each} holes on each of {objects} objects are too many")
