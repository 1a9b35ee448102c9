"""Transforms that drop boxes, with their label fields and whatever else belongs to them."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from ...arguments import dataclass, integer, number, optional, sequence
from ...steps import BoxFilter, Canvas, Steps
from ...steps.form import MAX_SIDE
from ..fields import Probability, side
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from . import geometry_ops as geometry
from .fields import Parametrised, Params

_OVERLAPS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_MOST_TRIALS = 10_000
"""The most windows that are tried for one sample. Without the option of no crop, the search might never end."""

Box = Sequence[float]


def _is_centred_in(box: Box, left: int, top: int, right: int, bottom: int) -> bool:
    return 2 * left < box[0] + box[2] < 2 * right and 2 * top < box[1] + box[3] < 2 * bottom


def _area(x0: float, y0: float, x1: float, y1: float) -> float:
    return (x1 - x0) * (y1 - y0)


def _iou(box: Box, left: int, top: int, right: int, bottom: int) -> float:
    """The intersection over union of a box and a window that holds its centre, so that the two overlap."""
    shared = _area(max(box[0], left), max(box[1], top), min(box[2], right), min(box[3], bottom))
    return shared / (_area(*box) + _area(left, top, right, bottom) - shared)


@dataclass
class RandomIoUCrop(Parametrised, DualTransform):
    """SSD's crop: a window whose IoU with some bounding box reaches a random threshold.

    Boxes whose centre is outside the window are dropped. A sample without boxes is not cropped.

    Args:
        min_scale: The window's least side, as a share of the image's.
        max_scale: The window's greatest side, as a share of the image's.
        min_aspect_ratio: The window's least width over height.
        max_aspect_ratio: The window's greatest width over height.
        sampler_options: The thresholds to choose from, of which 1 means no crop. None means 0, 0.1, 0.3, 0.5, 0.7, 0.9
            and 1.
        trials: How many windows are tried before another threshold is drawn.
    """

    min_scale: Annotated[float, number(0, 1)] = 0.3
    max_scale: Annotated[float, number(0, 1, above=True)] = 1.0
    min_aspect_ratio: Annotated[float, number(0)] = 0.5
    max_aspect_ratio: Annotated[float, number(0, above=True)] = 2.0
    sampler_options: Annotated[Sequence[float] | None, optional(sequence(number(0)))] = None
    trials: Annotated[int, integer(1, _MOST_TRIALS)] = 40
    p: Probability = 1.0

    def _check(self) -> None:
        for name in ("scale", "aspect_ratio"):
            if getattr(self, f"min_{name}") > getattr(self, f"max_{name}"):
                raise ValueError(f"min_{name} is above max_{name}")
        if self.sampler_options == ():
            raise ValueError("sampler_options is empty")

    _readers: ClassVar = {**dict.fromkeys(("top", "left"), integer(0, MAX_SIDE)), "height": side, "width": side}

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        """Draw the window, and note which boxes are centred in it. The result is empty if there is no crop."""
        if (found := frame.boxes()) is None:
            raise ValueError("needs bboxes")
        boxes = found.tolist()
        width, height = frame.canvas
        smallest = int(width * self.min_scale) * int(height * self.min_scale)
        for _ in range(_MOST_TRIALS // self.trials):
            if (overlap := rng.choice(self.sampler_options or _OVERLAPS)) >= 1:
                break
            # An IoU is at most the ratio of the areas, which rules out most boxes before any trial.
            large = [box for box in boxes if _area(*box) >= overlap * smallest]
            if large and (window := self._search(rng, frame.canvas, large, overlap)):
                left, top, right, bottom = window
                box = {"top": top, "left": left, "height": bottom - top, "width": right - left}
                return {**box, "is_within_crop_area": [_is_centred_in(each, *window) for each in boxes]}
        return {}

    def _search(self, rng: Rng, canvas: Canvas, boxes: list[Box], overlap: float) -> tuple[int, int, int, int] | None:
        """Try random windows, and return the first whose IoU with a box that is centred in it reaches `overlap`."""
        full_width, full_height = canvas
        least = self.min_scale
        most = self.max_scale
        for _ in range(self.trials):
            width, height = int(full_width * rng.uniform(least, most)), int(full_height * rng.uniform(least, most))
            if width and height and self.min_aspect_ratio <= width / height <= self.max_aspect_ratio:
                left, top = int((full_width - width) * rng.random()), int((full_height - height) * rng.random())
                window = left, top, left + width, top + height
                if any(_is_centred_in(box, *window) and _iou(box, *window) >= overlap for box in boxes):
                    return window
        return None

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        if not params:
            return []
        left, top, width, height = params["left"], params["top"], params["width"], params["height"]
        return [
            BoxFilter(window=(left, top, left + width, top + height)),
            *geometry.crop(frame, left, top, width, height),
        ]


def _no_function(value: Any) -> Any:
    if value not in ("default", None):
        raise ValueError("expected 'default' or None; name the keys that go with the boxes in label_fields")
    return value


@dataclass
class SanitizeBoundingBoxes(DualTransform):
    """Drop the boxes that are too small at this point. An oriented box is measured by the upright box around it.

    Args:
        min_size: The least side, in pixels.
        min_area: The least area, in square pixels.
        labels_getter: "default" drops the entries of BboxParams' `label_fields` with the boxes. None says that there
            are none.
    """

    min_size: Annotated[float, number(1)] = 1.0
    min_area: Annotated[float, number(1)] = 1.0
    labels_getter: Annotated[str | None, _no_function] = "default"
    p: Probability = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if not (params := frame.pipeline.bbox_params):
            return []
        if self.labels_getter is None and params.label_fields:
            raise ValueError(f"labels_getter is None, but the label_fields {params.label_fields} go with the boxes")
        return [BoxFilter(self.min_size, self.min_area)]
