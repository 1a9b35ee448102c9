"""Boxes and keypoints by Albumentations' rules: moved, clipped and filtered after each transform.

Through warps, holes, mixes and borders that repeat the picture they go our own way; see differences.py.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ....steps import Canvas, Erase, Map, Matrix, Mix, Steps
from ....steps.matrix import IDENTITY, axis_aligned, invert, multiply, scales_and_shifts, translation
from ....targets import Objects
from ....targets.annotations.box_formats import Floats, Indices
from ....targets.annotations.boxes import Boxes
from ....targets.annotations.keypoints import Keypoints
from ....targets.annotations.params import within_limits
from ....targets.annotations.rows import Rows
from ....targets.geometry.routes import Route, mapped

_TURN = np.radians(np.arange(360))
_OUTLINES = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]), (np.array([np.cos(_TURN), np.sin(_TURN)]) + 1) / 2
"""Of a box and of its ellipse, as shares of the width and of the height."""
_ANTICLOCKWISE = "Affine", "Rotate", "SafeRotate", "ShiftScaleRotate"
"""These count a keypoint's angle anticlockwise, and the others clockwise."""
_ONE_FACTOR = {"LongestMaxSize": max, "SmallestMaxSize": min}
"""These scale both coordinates of a keypoint as they scale this side."""


def _by_transform(steps: Steps) -> Iterator[tuple[list[Any], bool]]:
    """Each transform's steps that matter to labels, and whether they are only matrices."""
    for _, own in groupby(steps, lambda step: id(step.by)):  # see translation.OwnName
        if moves := [step for step in own if type(step) in (Map, Mix) or (type(step) is Erase and step.hides)]:
            yield moves, all(map(_is_plain, moves))


def _is_plain(step: Any) -> bool:
    return type(step) is Map and not step.warp and step.border in (None, "constant", "replicate")


def _rows(sources: Indices) -> Rows:
    return Rows.product([Route(IDENTITY[2], [], [])], sources)


def _fitted(outlines: list[Floats]) -> Floats:
    return np.stack([*(axis.min(axis=1) for axis in outlines), *(axis.max(axis=1) for axis in outlines)], axis=1)


def _area(boxes: Floats) -> Floats:
    return np.maximum(boxes[:, 2] - boxes[:, 0], 0) * np.maximum(boxes[:, 3] - boxes[:, 1], 0)


class _Boxes(Boxes):
    """A box is fitted before it is clipped. After a second turn it also stays within its first outline."""

    leaders: Collection[str] = ()
    """The transforms that can come before the first filtering."""

    def after(self, steps: Steps) -> tuple[Floats, Rows, Canvas]:
        if any(type(step) is Map and len(step.canvas) == 3 for step in steps):
            return super().after(steps)
        boxes, sources, canvas, each = self.corners, self.sources, self.canvas, self.params.check_each_transform
        outlines: list[Floats] = []
        transforms = list(_by_transform(steps))
        if each and not (transforms and transforms[0][0][0].by in self.leaders):
            transforms.insert(0, ([], True))
        for moves, plain in transforms:
            if plain:
                boxes, outlines = self._moved(boxes, outlines, moves)
                canvas = moves[-1].canvas if moves else canvas
            else:
                params = replace(self.params, format="pascal_voc", clip=True, filter_invalid_bboxes=True)
                boxes, rows, canvas = Boxes(self.name, boxes, params, canvas).after(moves)
                sources, outlines = sources[rows.sources], []
            if each:
                boxes, keep = self._filtered(boxes, canvas)
                sources, outlines = sources[keep], [axis[keep] for axis in outlines]
        if not each:
            boxes, keep = self._filtered(boxes, canvas)
            sources = sources[keep]
        return boxes, _rows(sources), canvas

    @staticmethod
    def _moved(boxes: Floats, outlines: list[Floats], moves: list[Map]) -> tuple[Floats, list[Floats]]:
        for step in moves:
            forward = invert(step.matrix)
            if step.by == "Perspective":  # it takes the corners for pixel indices
                forward = multiply(translation((-0.5, -0.5)), multiply(forward, translation((0.5, 0.5))))
            turns, shares = step.kernel and not scales_and_shifts(forward), _OUTLINES[step.ellipse]
            own = [boxes[:, [i]] + (boxes[:, [i + 2]] - boxes[:, [i]]) * shares[i] for i in (0, 1)]
            boxes = _fitted(own := mapped(forward, own))
            outlines = mapped(forward, outlines) if outlines else own if turns else []
            if turns and outlines is not own:
                first = _fitted(outlines)
                boxes = np.hstack([np.maximum(boxes, first)[:, :2], np.minimum(boxes, first)[:, 2:]])
        return boxes, outlines

    def _filtered(self, boxes: Floats, canvas: Canvas) -> tuple[Floats, Any]:
        clipped = np.minimum(np.maximum(boxes, 0.0), canvas * 2)
        keep = within_limits(self.params, clipped, _area(clipped) / np.maximum(_area(boxes), 1e-12))
        return clipped[keep], keep


def _on_indices(step: Map, canvas: Canvas) -> tuple[Matrix, float]:
    """The matrix that keypoints follow, and the place of an index inside its pixel. Resizes take it for the corner."""
    if not step.legacy_nearest:
        return invert(step.matrix), 0.5
    if choose := _ONE_FACTOR.get(step.by):
        factor = choose(step.canvas) / choose(canvas)
        if all(round(old * factor) == new for old, new in zip(canvas, step.canvas)):
            return axis_aligned((factor, factor), (0.0, 0.0)), 0.0
    return invert(step.matrix), 0.0


class _Keypoints(Keypoints):
    """An angle turns as the x axis does."""

    def after(self, steps: Steps) -> tuple[Floats, Rows]:
        if len(self.canvas) == 3 or any(type(step) is Map and len(step.canvas) == 3 for step in steps):
            return super().after(steps)
        numbers, sources, canvas = self.table.numbers.copy(), np.arange(len(self.table)), self.canvas
        for moves, plain in _by_transform(steps):
            if plain:
                for step in moves:
                    self._move(numbers, *_on_indices(step, canvas), -1 if step.by in _ANTICLOCKWISE else 1)
                    canvas = step.canvas
            else:
                numbers, rows = Keypoints(self.name, numbers, self.params, canvas).after(moves)
                numbers[:, self._columns] -= 0.5
                sources, canvas = sources[rows.sources], getattr(moves[-1], "canvas", canvas)
            if self.params.check_each_transform:
                numbers, sources = self._filtered(numbers, sources, canvas)
        numbers, sources = self._filtered(numbers, sources, canvas)
        numbers[:, self._columns] += 0.5
        return numbers, _rows(sources)

    def _move(self, numbers: Floats, forward: Matrix, centre: float, sense: int) -> None:
        letters, (a, b, _, c, d, *_) = self.params.format, forward
        numbers[:, self._columns] = np.transpose(mapped(forward, list(numbers.T[self._columns] + centre))) - centre
        if "s" in letters:
            numbers[:, letters.index("s")] *= max(math.hypot(a, c), math.hypot(b, d))
        if "a" in letters:
            column, turn = letters.index("a"), 360.0 if self.params.angle_in_degrees else math.tau
            angles = numbers[:, column] if a * d > b * c else -numbers[:, column]
            numbers[:, column] = (angles + sense * math.atan2(c, a) / math.tau * turn) % turn

    def _filtered(self, numbers: Floats, sources: Indices, canvas: Canvas) -> tuple[Floats, Indices]:
        if not self.params.remove_invisible:
            return numbers, sources
        places = numbers[:, self._columns]
        keep = ((places > -1e-9) & (places < canvas)).all(axis=1)
        return numbers[keep], sources[keep]


class TheirObjects(Objects):
    def __init__(self, leaders: Collection[str], *args: Any) -> None:
        self._leaders = leaders
        super().__init__(*args)

    def _read(self, name: str, data: Mapping[str, Any]) -> Any:
        role, (boxes, points) = self.roles[name], self._params
        if role == "bboxes" and boxes:
            table = _Boxes(name, data[name], boxes, self._canvas)
            table.leaders = self._leaders
            return table
        if role == "keypoints" and points:
            volume = self._volume if "z" in points.format else None
            return _Keypoints(name, data[name], points, volume or self._canvas)
        raise ValueError(f"{name}: only Albumentations knows what it does with them, without their format")
