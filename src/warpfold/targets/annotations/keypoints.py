"""Keypoints: their formats, and their way through the maps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...steps import Canvas, Steps, expanded
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..geometry.following import follow
from ..geometry.routes import Flags, Route
from .box_formats import Floats, Indices
from .boxes import Carrier
from .params import KeypointParams
from .rows import Rows
from .sides import Pairs
from .tables import Table

NUDGE = 1e-5
"""How far a point's *probe* lies from it, in pixels. The probe decides whether the point is visible."""


class Points:
    """Keypoints at continuous positions, in two or three dimensions.

    `inside` flags those on the input's canvas, and `known` those whose coordinates are finite.
    """

    def __init__(self, given: Floats, params: KeypointParams, canvas: Canvas) -> None:
        self.shift = 0.5 if params.origin == "center" else 0.0
        positions = given + self.shift
        self.inside: Any = ((positions >= 0) & (given <= canvas)).all(axis=-1)
        self.known: Any = np.isfinite(given).all(axis=-1)
        self.positions = np.where(np.isfinite(positions), positions, 0.0)
        # A point on an edge belongs to the pixel after it. An index such as 99.7 of 100 belongs to the last pixel.
        self.probes = np.minimum(self.positions + NUDGE, np.subtract(canvas, NUDGE))


def twins(name: str, pairs: Pairs | None, count: int) -> Indices:
    """Return for each keypoint the index of the one whose place it takes in a mirror."""
    order = np.arange(count)
    if not pairs or not count:
        return order
    for left, right in pairs:
        if max(left, right) >= count:
            raise ValueError(f"{name}: the pair {(left, right)} names a keypoint past the {count} that were given")
        order[left] = right
        order[right] = left
    return order


class Keypoints:
    """A table with a row for each keypoint."""

    def __init__(
        self, name: str, given: Given, params: KeypointParams, canvas: Canvas, carrier: Carrier | None = None
    ) -> None:
        """If the canvas has a depth, z is moved too."""
        self.name = name
        self.params = params
        self.canvas = canvas
        self._carrier = carrier
        self.table = Table(name, given, len(params.format), finite=False)
        self._columns = [params.format.index(axis) for axis in "xyz"[: len(canvas)]]
        self._points = Points(self.table.numbers[:, self._columns], params, canvas)
        if params.remove_invisible and not self._points.inside.all():
            size = "x".join(map(str, canvas[::-1]))
            what = "image" if len(canvas) == 2 else "volume"
            cause = f"is outside the {size} {what} as {params.format!r}; fix `format`, or set remove_invisible=False"
            self.table.refuse(~self._points.inside & self._points.known, cause)
        if isinstance(params.pairs, Mapping):
            raise ValueError(f"{name}: pairs by label are for skeletons, which are shaped (objects, joints, 3)")
        self._twins = twins(name, params.pairs, len(self.table))

    def after(self, steps: Steps) -> tuple[Floats, Rows]:
        """Return the surviving keypoints, with continuous coordinates, and their rows."""
        routes, _ = follow(steps, self.canvas, self.params.check_each_transform, self._points.positions)
        numbers, visible = map(np.array, zip(*map(self._moved, routes)))
        rows = Rows.slotted(routes, visible, not self.params.remove_invisible)
        return numbers[rows.route_indices, rows.sources], rows

    def positions_after(self, steps: Steps) -> Floats:
        """Return the continuous (x, y) of each surviving keypoint whose position is known."""
        points = self.after(steps)[0][:, self._columns[:2]]
        return points[np.isfinite(points).all(axis=1)]

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        if self._carrier and (
            done := self._carrier(self.table.numbers, self.params, self.canvas, steps, self.params.format)
        ):
            return {self.name: self.table.hand_back(*done)}, Rows.unrouted(done[1])
        numbers, rows = self.after(expanded(steps))
        numbers[:, self._columns] -= self._points.shift
        return {self.name: self.table.hand_back(numbers, rows.sources)}, rows

    def _moved(self, route: Route) -> tuple[Floats, Flags]:
        """Return all keypoints at the end of one route, with their angles and sizes, and which are visible."""
        points = self._points
        numbers = self.table.numbers.copy()
        letters = self.params.format
        moved, visible, jacobians = route.carry(points.positions, points.probes, "a" in letters or "s" in letters)
        numbers[:, self._columns] = np.where(points.known[:, None], moved, np.nan)
        if jacobians is not None and "s" in letters:
            numbers[:, letters.index("s")] *= np.linalg.norm(jacobians, 2, axis=(1, 2))
        if jacobians is not None and "a" in letters:
            column = letters.index("a")
            turn = 360.0 if self.params.angle_in_degrees else 2 * np.pi
            angles = numbers[:, column] * (2 * np.pi / turn)
            dx, dy = np.einsum("nij,jn->in", jacobians, [np.cos(angles), -np.sin(angles)])
            numbers[:, column] = np.round(np.arctan2(-dy, dx) / (2 * np.pi), 12) % 1 * turn
        visible &= points.inside
        if self.params.pairs and route.mirrors:
            return numbers[self._twins], visible[self._twins]
        return numbers, visible
