"""All the objects of a dataset, as flat columns."""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..targets.annotations.box_formats import Floats
from ..targets.geometry.routes import Flags
from .columns import Ragged, Texts, numbers_in
from .report import REFUSED, REPAIRED, SKIPPED, Refusal, Report, shown

FARTHEST = 1e12
"""No coordinate is larger, so that cutting a polygon stays exact to a small part of a pixel."""
_ROUNDING = 1e-9
"""A box that sticks out by this fraction of the image, or less, does so only through our own arithmetic."""


def floats(values: Sequence[Any], what: str) -> "array[float]":
    """Convert numbers, or their texts, to finite floats. `what` names the field in a refusal."""
    try:
        numbers = array("d", map(float, values))
    except (TypeError, ValueError, OverflowError):
        raise Refusal(f"{what} holds something other than numbers", shown(values)) from None
    if not math.hypot(*numbers) < FARTHEST:
        raise Refusal(f"{what} holds NaN, infinity or a number over {FARTHEST:.0e}", shown(values))
    return numbers


def bounding_box(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float, float]:
    return min(xs, default=0), min(ys, default=0), max(xs, default=0), max(ys, default=0)


class Row(NamedTuple):
    """An object, in the units of its file."""

    image: int
    label: int
    line: int
    corners: Sequence[float]
    """The box, as (x0, y0, x1, y1)."""
    rings: Sequence[Sequence[float]] = ()
    """The polygons, each as flat x, y, x, y, and so on."""
    joints: Sequence[float] = ()
    """The x, y and visibility of each joint, flat."""
    runs: Sequence[int] = ()
    """The run lengths of a mask."""
    crowd: bool = False
    notes: str = ""
    """As JSON, whatever else the file says about the object."""


class Table:
    """A column for each field of `Row`. Rows stay in the order of reading, and `group` indexes them by image."""

    def __init__(self) -> None:
        self.images = array("i")
        self.labels = array("i")
        self.lines = array("I")
        self.corners = array("d")
        self.crowds = array("B")
        self.rings = Ragged("f")
        self.joints = Ragged("f")
        self.runs = Ragged("I")
        self.notes = Texts()
        self._first_rings = array("q", [0])

    def __len__(self) -> int:
        return len(self.images)

    def append(self, row: Row) -> None:
        self.images.append(row.image)
        self.labels.append(row.label)
        self.lines.append(row.line)
        self.corners.extend(row.corners)
        self.crowds.append(row.crowd)
        for ring in row.rings:
            self.rings.append(iter(ring))
        self._first_rings.append(len(self.rings))
        self.joints.append(iter(row.joints))
        self.runs.append(row.runs)
        self.notes.append(row.notes)

    def boxes(self) -> Floats:
        """Return a view of all boxes, as rows of (x0, y0, x1, y1)."""
        return numbers_in(self.corners).reshape(-1, 4)

    def ring_counts(self) -> NDArray[np.int64]:
        return np.diff(numbers_in(self._first_rings))

    def rings_of(self, row: int) -> list[NDArray[np.float32]]:
        return [self.rings[ring].reshape(-1, 2) for ring in range(*self._first_rings[row : row + 2])]

    def mend_boxes(
        self, sizes: np.ndarray | float, live: Flags, report: Report, place: Callable[[int], str]
    ) -> tuple[Flags, Flags]:
        """Clip the boxes to their images, whose (width, height) are `sizes`, and report the flaws of the `live` rows.

        Return the flags of the live rows that are sound, and of those that are refused.
        """
        boxes = self.boxes()
        reversed_ = live & (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
        flat = live & ~reversed_ & (boxes[:, 2:] == boxes[:, :2]).any(axis=1)
        overhangs = ((boxes[:, :2] < -_ROUNDING * sizes) | (boxes[:, 2:] > (1 + _ROUNDING) * sizes)).any(axis=1)
        for ends in (boxes[:, :2], boxes[:, 2:]):
            np.clip(ends, 0, sizes, out=ends)
        sound = live & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        for outcome, oddity, rows in (
            (REFUSED, "a box with a negative width or height", reversed_),
            (SKIPPED, "a box without area", flat),
            (SKIPPED, "a box wholly outside its image", live & ~sound & ~flat & ~reversed_),
            (REPAIRED, "a box that sticks out of its image, clipped", sound & overhangs),
        ):
            report.note_rows(outcome, oddity, np.flatnonzero(rows).tolist(), place)
        return sound, reversed_

    def group(self, kept_rows: Flags, kept_images: Flags) -> None:
        """Index the kept rows by image, for `rows_of`. From here on, images are numbered among those that are kept."""
        rows = np.flatnonzero(kept_rows)
        images = numbers_in(self.images)[rows]
        rows = rows[kept_images[images]]
        images = images[kept_images[images]]
        self.kept = rows[np.argsort(images, kind="stable")]
        self._bounds = np.append(0, np.bincount(images, minlength=len(kept_images))[kept_images].cumsum())

    def rows_of(self, image: int) -> NDArray[np.int64]:
        return self.kept[self._bounds[image] : self._bounds[image + 1]].copy()
