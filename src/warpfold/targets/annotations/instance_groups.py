"""Instance groups: boxes that own masks, polygons, oriented boxes or skeletons.

Each box is fitted to the most detailed shape that its object has, and an object's targets survive or go together.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...steps import Canvas, Steps
from ...steps.lazy import lazy
from ..aliases import Array, Given
from ..arrays.rasters import TensorOutput
from ..geometry.clipping import Shape, rectangle
from ..geometry.following import follow
from ..geometry.shapes import outlines
from .box_formats import Floats
from .boxes import Boxes
from .instances import Instances, visible_box
from .oriented import OrientedBoxes
from .outlines import OutlinedInstances
from .params import BboxParams, within_limits
from .polygons import Polygons
from .rows import Rows
from .skeletons import Skeletons

Member = Polygons | Instances | OrientedBoxes | Skeletons
"""A target that belongs to the boxes, with an entry for each."""

_RICHEST_FIRST = Polygons, Instances, OrientedBoxes


class _Fit(NamedTuple):
    """The surviving objects: their boxes, rows and outlines, and their masks if the fit had to move those."""

    boxes: Floats
    rows: Rows
    canvas: Canvas
    shapes: list[Shape]
    masks: Array | None


class InstanceGroups(Boxes):
    """Boxes together with the `members` that they own."""

    def __init__(self, name: str, given: Given, params: BboxParams, canvas: Canvas, members: Sequence[Member]) -> None:
        super().__init__(name, given, params, canvas)
        self.members = members
        self._instances = next((member for member in members if isinstance(member, Instances)), None)

    @lazy
    def _richest(self) -> tuple[list[Shape], list[Member | None]]:
        """For each object, its outline and the member that gave it. A mask's outline is the box around it."""
        shapes: list[Shape] = [[] for _ in range(len(self.table))]
        givers: list[Member | None] = [None] * len(shapes)
        offered = [*self.members, *(each.polygons for each in self.members if isinstance(each, OutlinedInstances))]
        for kind in _RICHEST_FIRST:
            member: Any = next((member for member in offered if isinstance(member, kind)), None)
            if member is not None and not all(shapes):
                for row, shape in enumerate(_around(member.boxes) if kind is Instances else member.shapes):
                    if shape and not shapes[row]:
                        shapes[row] = shape
                        givers[row] = member
        for row, shape in zip(self.sources.tolist(), outlines(self.corners)):
            shapes[row] = shapes[row] or shape
        return shapes, givers

    def after(self, steps: Steps) -> tuple[Floats, Rows, Canvas]:
        return self._fit(steps, None)[:3]

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        boxes, rows, canvas, _, masks = fit = self._fit(steps, tensor_output)
        result = {self.name: self.written(boxes, rows, canvas)}
        for member in self.members:
            if isinstance(member, Skeletons):
                result[member.name] = member.written(member.moved(rows))
            elif isinstance(member, Instances):
                is_moved = member is self._instances and masks is not None
                moved = masks if is_moved else self._moved(member, fit, steps, tensor_output)
                result[member.name] = member.stack.hand_back(moved, tensor_output)
            elif isinstance(member, Polygons):
                result[member.name] = member.written(self._carried(member, fit), rows)
            else:
                result[member.name] = member.written(self._carried(member, fit), rows, canvas)
        return result, rows

    def _moved(self, member: Instances, fit: _Fit, steps: Steps, tensor_output: TensorOutput | None) -> Array:
        if isinstance(member, OutlinedInstances):
            return member.moved(fit.rows, steps, fit.canvas, tensor_output, self._carried(member.polygons, fit))[0]
        return member.moved(fit.rows, steps, fit.canvas, tensor_output)[0]

    def _carried(self, member: Polygons | OrientedBoxes, fit: _Fit) -> list[Shape]:
        """Return a member's shapes for the surviving rows. The fit has them already if it used only this member."""
        givers = self._richest[1]
        if all(givers[row] is member for row in fit.rows.sources.tolist()):
            return fit.shapes
        return fit.rows.carry(member.shapes).shapes

    def _fit(self, steps: Steps, tensor_output: TensorOutput | None) -> _Fit:
        """Carry each object's most detailed shape through the steps, fit its box, and apply the limits."""
        given, givers = self._richest
        instances = self._instances
        masks = None
        if not any(givers):
            return _Fit(*super().after(steps), [], None)
        routes, canvas = follow(steps, self.canvas, self.params.check_each_transform)
        rows = Rows.product(routes, self.sources).filtered(given)
        boxes, shares, shapes = rows.carry(given)
        seen = (shares > 0).nonzero()[0]
        rows = rows.where(seen)
        boxes = boxes[seen]
        shares = shares[seen]
        if instances and instances in givers:
            masks, views = instances.moved(rows, steps, canvas, tensor_output)
            for place, (route_index, row) in enumerate(zip(rows.route_indices.tolist(), rows.sources.tolist())):
                if givers[row] is instances:
                    boxes[place] = visible_box(views[place], routes[route_index])
                    least = self.params.min_visibility
                    shares[place] = boxes[place, 2] > 0 and (
                        not least or instances.is_visible(row, routes[route_index], shares[place], least)
                    )
        keep = within_limits(self.params, boxes, shares)
        masks = masks if masks is None or keep.all() else masks[keep]
        return _Fit(boxes[keep], rows.where(keep), canvas, [shapes[place] for place in seen[keep]], masks)


def _around(boxes: Sequence[Sequence[int]]) -> list[Shape]:
    """Return each box as a shape. A box of zeros, which stands for an empty mask, has no parts."""
    return [[rectangle(*box)] if any(box) else [] for box in boxes]
