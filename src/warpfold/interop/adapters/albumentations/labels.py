"""Moving boxes and keypoints by Albumentations' rules, which move, clip and filter them after each transform.

The frame's log says which transform drew each step, and `_RULES` says how labels follow that transform. Through warps,
holes, mixes and borders that repeat the picture, labels follow warpfold's rules; see differences.py.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ....steps import Canvas, Erase, Map, Matrix, Mix, Step, Steps
from ....steps.matrix import IDENTITY, axis_aligned, invert, multiply, scales_and_shifts, translation
from ....targets import Objects
from ....targets.annotations.box_formats import Floats, Indices
from ....targets.annotations.boxes import Boxes
from ....targets.annotations.keypoints import Keypoints
from ....targets.annotations.params import within_limits
from ....targets.annotations.rows import Rows
from ....targets.geometry.routes import Route, mapped
from ....transforms import geometry
from ....transforms.base import Transform
from ....transforms.container_base import leaves
from ....transforms.frame import Frame

_TURN = np.radians(np.arange(360))
_OUTLINES = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]), (np.array([np.cos(_TURN), np.sin(_TURN)]) + 1) / 2
"""Points on a box and on its inscribed ellipse, as shares of the width and of the height."""


class _LabelRule(NamedTuple):
    """The ways in which one of Albumentations' transforms moves labels otherwise than most."""

    anticlockwise: bool = False
    """Whether it counts a keypoint's angle anticlockwise."""
    corners_are_indices: bool = False
    """Whether it takes the corners of a box for the indices of pixels, and not for their edges."""
    scaled_side: Callable[[Canvas], int] | None = None
    """Chooses the side of the canvas whose scale it applies to both coordinates of a keypoint."""


_USUAL = _LabelRule()
_RULES: dict[type, _LabelRule] = {
    **dict.fromkeys(
        [geometry.Affine, geometry.Rotate, geometry.SafeRotate, geometry.ShiftScaleRotate],
        _LabelRule(anticlockwise=True),
    ),
    geometry.Perspective: _LabelRule(corners_are_indices=True),
    geometry.LongestMaxSize: _LabelRule(scaled_side=max),
    geometry.SmallestMaxSize: _LabelRule(scaled_side=min),
}


def _rule_of(transform: Transform | None) -> _LabelRule:
    """Look up the rule of a transform, or of the one that it wraps."""
    while transform is not None and transform._restyles is not None:
        transform = transform._restyles
    return _RULES.get(type(transform), _USUAL)


class _History:
    """Says which transform drew each step of one call. `track_draws` sets its attributes."""

    frame: Frame | None = None
    first_members: Sequence[Transform] = ()
    """The pipeline's first member, unless it has none."""

    def moves(self, steps: Steps) -> Iterator[tuple[Transform | None, list[Any]]]:
        """Yield each transform that moved or hid labels, with the steps by which it did."""
        log = self.frame.log or () if self.frame else ()
        draw_of = {id(step): place for place, drawn in enumerate(log) for step in drawn.steps or ()}
        moving = [step for step in steps if type(step) in (Map, Mix) or (type(step) is Erase and step.hides)]
        for place, group in groupby(moving, lambda step: draw_of.get(id(step))):
            yield None if place is None else log[place].transform, list(group)

    def is_first(self, transform: Transform | None) -> bool:
        """Whether the transform is the pipeline's first member, or lies within that."""
        return any(leaf is transform for member in self.first_members for leaf in leaves(member))


def _is_plain(step: Step) -> bool:
    """Whether the step is only a matrix, with a border that shows no copies of objects."""
    return type(step) is Map and not step.warp and step.border in (None, "constant", "replicate")


def _rows(sources: Indices) -> Rows:
    """Describe a result whose rows come from these rows of the input, with none mirrored."""
    return Rows.product([Route(IDENTITY[2], [], [])], sources)


def _fitted(outlines: list[Floats]) -> Floats:
    """Return the tightest box around each outline. `outlines` holds the x and the y of their points."""
    return np.stack([*(axis.min(axis=1) for axis in outlines), *(axis.max(axis=1) for axis in outlines)], axis=1)


def _area(boxes: Floats) -> Floats:
    return np.maximum(boxes[:, 2] - boxes[:, 0], 0) * np.maximum(boxes[:, 3] - boxes[:, 1], 0)


class _Boxes(Boxes):
    """Boxes that are fitted to their moved outline before they are clipped.

    After a second rotation, a box also stays within the outline that it had before the first.
    """

    history: _History

    def after(self, steps: Steps) -> tuple[Floats, Rows, Canvas]:
        if any(type(step) is Map and len(step.canvas) == 3 for step in steps):
            return super().after(steps)
        boxes = self.corners
        sources = self.sources
        canvas = self.canvas
        filters_each = self.params.check_each_transform
        outlines: list[Floats] = []
        transforms = list(self.history.moves(steps))
        # Albumentations filters after the pipeline's first member, even if that has moved nothing.
        if filters_each and not (transforms and self.history.is_first(transforms[0][0])):
            transforms.insert(0, (None, []))
        for transform, moves in transforms:
            if all(map(_is_plain, moves)):
                boxes, outlines = self._moved(boxes, outlines, moves, _rule_of(transform))
                canvas = moves[-1].canvas if moves else canvas
            else:
                params = replace(self.params, format="pascal_voc", clip=True, filter_invalid_bboxes=True)
                boxes, rows, canvas = Boxes(self.name, boxes, params, canvas).after(moves)
                sources = sources[rows.sources]
                outlines = []
            if filters_each:
                boxes, keep = self._filtered(boxes, canvas)
                sources = sources[keep]
                outlines = [axis[keep] for axis in outlines]
        if not filters_each:
            boxes, keep = self._filtered(boxes, canvas)
            sources = sources[keep]
        return boxes, _rows(sources), canvas

    @staticmethod
    def _moved(
        boxes: Floats, outlines: list[Floats], moves: list[Map], rule: _LabelRule
    ) -> tuple[Floats, list[Floats]]:
        """Move the boxes through plain maps. `outlines` follow the boxes from their first rotation on."""
        for step in moves:
            forward = invert(step.matrix)
            if rule.corners_are_indices:
                forward = multiply(translation((-0.5, -0.5)), multiply(forward, translation((0.5, 0.5))))
            turns = step.kernel and not scales_and_shifts(forward)
            shares = _OUTLINES[step.ellipse]
            outline = [boxes[:, [i]] + (boxes[:, [i + 2]] - boxes[:, [i]]) * shares[i] for i in (0, 1)]
            outline = mapped(forward, outline)
            boxes = _fitted(outline)
            if outlines:
                outlines = mapped(forward, outlines)
                if turns:
                    first = _fitted(outlines)
                    boxes = np.hstack([np.maximum(boxes, first)[:, :2], np.minimum(boxes, first)[:, 2:]])
            elif turns:
                outlines = outline
        return boxes, outlines

    def _filtered(self, boxes: Floats, canvas: Canvas) -> tuple[Floats, Any]:
        """Clip the boxes to the canvas. Return those that meet the limits, and a mask of which they are."""
        clipped = np.minimum(np.maximum(boxes, 0.0), canvas * 2)
        keep = within_limits(self.params, clipped, _area(clipped) / np.maximum(_area(boxes), 1e-12))
        return clipped[keep], keep


def _on_indices(step: Map, canvas: Canvas, rule: _LabelRule) -> tuple[Matrix, float]:
    """Return the matrix that keypoints follow, and where in its pixel an index lies: 0.5, or 0 under a resize."""
    if not step.legacy_nearest:
        return invert(step.matrix), 0.5
    if choose := rule.scaled_side:
        factor = choose(step.canvas) / choose(canvas)
        if all(round(old * factor) == new for old, new in zip(canvas, step.canvas)):
            return axis_aligned((factor, factor), (0.0, 0.0)), 0.0
    return invert(step.matrix), 0.0


class _Keypoints(Keypoints):
    """Keypoints whose angle turns as the x axis does."""

    history: _History

    def after(self, steps: Steps) -> tuple[Floats, Rows]:
        if len(self.canvas) == 3 or any(type(step) is Map and len(step.canvas) == 3 for step in steps):
            return super().after(steps)
        numbers = self.table.numbers.copy()
        sources = np.arange(len(self.table))
        canvas = self.canvas
        for transform, moves in self.history.moves(steps):
            if all(map(_is_plain, moves)):
                rule = _rule_of(transform)
                for step in moves:
                    self._move(numbers, *_on_indices(step, canvas, rule), -1 if rule.anticlockwise else 1)
                    canvas = step.canvas
            else:
                numbers, rows = Keypoints(self.name, numbers, self.params, canvas).after(moves)
                numbers[:, self._columns] -= 0.5
                sources = sources[rows.sources]
                canvas = getattr(moves[-1], "canvas", canvas)
            if self.params.check_each_transform:
                numbers, sources = self._filtered(numbers, sources, canvas)
        numbers, sources = self._filtered(numbers, sources, canvas)
        numbers[:, self._columns] += 0.5
        return numbers, _rows(sources)

    def _move(self, numbers: Floats, forward: Matrix, centre: float, sense: int) -> None:
        """Move the keypoints in place. `centre` is from `_on_indices`. `sense` is -1 for anticlockwise angles."""
        letters = self.params.format
        a, b, _, c, d, *_ = forward
        numbers[:, self._columns] = np.transpose(mapped(forward, list(numbers.T[self._columns] + centre))) - centre
        if "s" in letters:
            numbers[:, letters.index("s")] *= max(math.hypot(a, c), math.hypot(b, d))
        if "a" in letters:
            column = letters.index("a")
            turn = 360.0 if self.params.angle_in_degrees else math.tau
            angles = numbers[:, column] if a * d > b * c else -numbers[:, column]
            numbers[:, column] = (angles + sense * math.atan2(c, a) / math.tau * turn) % turn

    def _filtered(self, numbers: Floats, sources: Indices, canvas: Canvas) -> tuple[Floats, Indices]:
        if not self.params.remove_invisible:
            return numbers, sources
        places = numbers[:, self._columns]
        keep = ((places > -1e-9) & (places < canvas)).all(axis=1)
        return numbers[keep], sources[keep]


class TheirObjects(Objects):
    """A call's boxes and keypoints, which follow Albumentations' rules."""

    def __init__(self, *args: Any) -> None:
        self.history = _History()
        super().__init__(*args)

    def _read(self, name: str, data: Mapping[str, Any]) -> _Boxes | _Keypoints:
        table: _Boxes | _Keypoints
        role = self.roles[name]
        boxes, points = self._params
        if role == "bboxes" and boxes:
            table = _Boxes(name, data[name], boxes, self._canvas)
        elif role == "keypoints" and points:
            volume = self._volume if "z" in points.format else None
            table = _Keypoints(name, data[name], points, volume or self._canvas)
        else:
            raise ValueError(f"{name}: only Albumentations knows what it does with them, without their format")
        table.history = self.history
        return table


def _history_of(frame: Frame) -> _History | None:
    objects = getattr(frame.contents, "objects", None)
    return objects.history if isinstance(objects, TheirObjects) else None


def track_draws(frame: Frame, first_members: Sequence[Transform]) -> None:
    """If the call has boxes or keypoints, make the frame log each transform's steps, and show them that log."""
    if history := _history_of(frame):
        history.frame = frame
        history.first_members = first_members
        if frame.log is None:
            frame.log = []
            frame.logs_values = False


@contextmanager
def tracking_kept(frame: Frame) -> Iterator[None]:
    """Keep tracking draws across a native transform, whose results the call reads into new tables."""
    history = _history_of(frame)
    yield
    if history:
        track_draws(frame, history.first_members)
