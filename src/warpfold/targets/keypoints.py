"""Keypoints: their formats, and their way through the maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Checked, flag, integer, one_of, optional, sequence
from ..steps import Canvas, Steps
from ..steps.matrix import determinant
from .routes import TOLERANCE, Route, follow
from .tables import LabelFields, Table

Floats = NDArray[np.float64]


def _pairs(value: Any) -> tuple[tuple[int, int], ...]:
    pairs = sequence(sequence(integer(0), 2))(value)
    members = [index for pair in pairs for index in pair]
    if len(set(members)) < len(members):
        raise ValueError(f"a keypoint stands in two places in {pairs}")
    return pairs


@dataclass
class KeypointParams(Checked):
    """How `keypoints` are written: x, y, an angle `a` (anticlockwise on the screen), a size `s`, a depth `z`.

    With `origin="center"` coordinates are pixel indices, so (0, 0) is the first pixel's centre. With "corner" they
    are continuous, like those of boxes. `pairs` lists the rows that are each other's left and right: they trade
    coordinates when the picture is mirrored.
    """

    format: Annotated[str, one_of("xy", "yx", "xya", "xys", "xyas", "xysa", "xyz")]
    label_fields: LabelFields = None
    remove_invisible: Annotated[bool, flag] = True
    angle_in_degrees: Annotated[bool, flag] = True
    check_each_transform: Annotated[bool, flag] = True
    origin: Annotated[str, one_of("center", "corner")] = "center"
    pairs: Annotated[Sequence[tuple[int, int]] | None, optional(_pairs)] = None


class Keypoints:
    def __init__(
        self, name: str, data: Mapping[str, Any], params: KeypointParams, canvas: Canvas, labelled: bool
    ) -> None:
        self.params, self.canvas = params, canvas
        self.table = Table(name, data, len(params.format), params.label_fields if labelled else None)
        self._columns = [params.format.index(axis) for axis in "xy"]
        self._shift = 0.5 if params.origin == "center" else 0.0
        given = self.table.numbers[:, self._columns]
        self.points = given + self._shift
        outside = ((self.points < 0) | (given > canvas)).any(axis=1)
        if params.remove_invisible:
            cause = f"is outside the {canvas[1]}x{canvas[0]} image as {params.format!r}"
            self.table.refuse(outside, f"{cause}; fix `format`, or set remove_invisible=False")
        self._outside = outside
        self._twins = np.arange(len(given))
        for left, right in params.pairs or () if len(given) else ():
            if max(left, right) >= len(given):
                raise ValueError(f"{name}: the pair {(left, right)} names a row past the {len(given)} that were given")
            self._twins[[left, right]] = right, left

    def after(self, steps: Steps) -> tuple[Floats, NDArray[np.intp]]:
        """The surviving rows, with continuous coordinates, and the row whose labels each one carries."""
        routes, _ = follow(steps, self.canvas, self.params.check_each_transform)
        found, sources = [], []
        for route in routes:
            order = self._twins if determinant(route.matrix) < 0 else slice(None)
            keep = self._visible(route)[order]
            if route is routes[0] and not self.params.remove_invisible:
                keep[:] = True
            found.append(self._moved(route)[order][keep])
            sources.append(keep.nonzero()[0])
        return np.concatenate(found), np.concatenate(sources)

    def positions_after(self, steps: Steps) -> Floats:
        return self.after(steps)[0][:, self._columns]

    def hand_back(self, steps: Steps) -> dict[str, Any]:
        numbers, sources = self.after(steps)
        numbers[:, self._columns] -= self._shift
        return self.table.hand_back(numbers, sources)

    def _visible(self, route: Route) -> NDArray[np.bool_]:
        # An index such as 99.7 of 100 is valid input, although its centre lies a little past the edge.
        points = np.minimum(self.points, self.canvas)

        def within(planes: Any, margin: float) -> NDArray[np.bool_]:
            planes = np.array(planes)
            return (points @ planes[:, :2].T + planes[:, 2] >= margin).all(axis=1)

        visible = within(route.bounds, -TOLERANCE) & ~self._outside
        for hole in route.holes:
            visible &= ~within(hole, 0.0)
        return visible

    def _moved(self, route: Route) -> Floats:
        matrix, numbers, letters = np.reshape(route.matrix, (3, 3)), self.table.numbers.copy(), self.params.format
        homogeneous = self.points @ matrix[:, :2].T + matrix[:, 2]
        w = np.maximum(homogeneous[:, 2:], 1e-12)
        numbers[:, self._columns] = moved = homogeneous[:, :2] / w
        if "a" not in letters and "s" not in letters:
            return numbers
        jacobians = (matrix[:2, :2] - moved[:, :, None] * matrix[2, :2]) / w[:, :, None]
        if "s" in letters:
            numbers[:, letters.index("s")] *= np.linalg.norm(jacobians, 2, axis=(1, 2))
        if "a" in letters:
            column, turn = letters.index("a"), 360.0 if self.params.angle_in_degrees else 2 * np.pi
            angles = numbers[:, column] * (2 * np.pi / turn)
            dx, dy = np.einsum("nij,jn->in", jacobians, [np.cos(angles), -np.sin(angles)])
            numbers[:, column] = np.round(np.arctan2(-dy, dx) / (2 * np.pi), 12) % 1 * turn
        return numbers
