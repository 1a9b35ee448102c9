"""Polygons, in pixels. An object is a ring or a list of rings, and a ring is points or flat x, y, x, y..."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...steps import Canvas, Steps
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..arrays.tensors import is_tensor, to_tensor
from ..geometry.clipping import Shape, area, extent, inside, signed_area
from ..geometry.following import follow
from .box_formats import Floats
from .rows import Rows


class _Spelling(NamedTuple):
    """How the caller wrote one object, so that its result can be written in the same way."""

    parts: bool
    """Whether the object is a list of rings."""
    flat: bool
    """Whether a ring is x, y, x, y... and not a list of points."""
    like: Given
    """One of its rings, whose container and type the results take."""


class Polygons:
    """The polygons of a call. `shapes` has each object's rings, clipped to the canvas."""

    def __init__(self, name: str, given: Given, canvas: Canvas) -> None:
        self.name = name
        self.canvas = canvas
        if isinstance(given, str) or not (isinstance(given, Sequence) or hasattr(given, "ndim")):
            raise TypeError(f"{name}: expected a list with the rings of each object, not {type(given).__name__}")
        self.shapes: list[Shape] = []
        self._spellings: list[_Spelling] = []
        for row, entry in enumerate(given):
            try:
                self._read(entry)
            except (TypeError, ValueError, LookupError) as error:
                raise ValueError(f"{name}: row {row} is not a ring of points, or a list of rings: {error}") from None
        if min(canvas) > 4 and any(self.shapes) and all(max(extent(shape)) <= 1 for shape in self.shapes):
            raise ValueError(
                f"{name}: they all lie in the first pixel; polygons are in pixels, whatever the boxes' format"
            )

    def _read(self, entry: Given) -> None:
        entry = _plain(entry)
        # A ring's first member is a number or a point. Anything else is a ring itself.
        parts = np.shape(entry[0]) not in ((), (2,)) if len(entry) else not hasattr(entry, "ndim")
        shape: Shape = []
        rings = list(map(_plain, entry)) if parts else [entry]
        for ring in rings:
            points = np.asarray(ring).astype(np.float64)
            if points.size % 2 or points.shape[1:] not in ((), (2,)) or not np.isfinite(points).all():
                raise ValueError(f"it has the shape {points.shape}, or holds NaN or infinity")
            if points.size >= 6 and area([polygon := points.reshape(-1, 2).tolist()]):
                shape.append(polygon)
        self.shapes.append(inside(shape, self.canvas))
        like = rings[0] if rings else []
        self._spellings.append(_Spelling(parts, np.ndim(like) == 1, like))

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        """Return polygons that no boxes own. Each object keeps its row, and its copies become further parts."""
        routes = follow(steps, self.canvas)[0]
        sources = np.arange(len(self.shapes))
        carried = Rows.product(routes, sources).carry(self.shapes).shapes
        shapes = [[part for shape in carried[row :: len(sources)] for part in shape] for row in sources.tolist()]
        rows = Rows.product(routes[:1], sources)
        return {self.name: self.written(shapes, rows)}, rows

    def written(self, shapes: Sequence[Shape], rows: Rows) -> list[Any]:
        """Return the shapes of these rows, each written as its object was given."""
        result = []
        for shape, row in zip(shapes, rows.sources.tolist()):
            spelling = self._spellings[row]
            rings = [np.array(part) for part in shape]
            written = [_spelt(ring, spelling) for ring in (rings if spelling.parts else [_bridged(rings)])]
            result.append(written if spelling.parts else written[0])
        return result


def _plain(ring: Given) -> Given:
    """Drop the middle axis of one of OpenCV's contours, which are shaped (points, 1, 2)."""
    return ring[:, 0] if getattr(ring, "shape", ())[1:] == (1, 2) else ring


def _spelt(ring: Floats, spelling: _Spelling) -> Given:
    _, flat, like = spelling
    ring = ring.ravel() if flat else ring
    if not hasattr(like, "ndim"):
        return ring.tolist()
    dtype = np.asarray(like).dtype
    ring = ring.astype(dtype if dtype.kind == "f" else np.float32)
    return to_tensor(ring) if is_tensor(like) else ring


def _bridged(rings: list[Floats]) -> Floats:
    """Join the rings into one, which goes to each further ring and back by the shortest way, and so gains no area."""
    whole = rings[0] if rings else np.empty((0, 2))
    for ring in rings[1:]:
        ring = ring if signed_area(ring.tolist()) * signed_area(whole.tolist()) > 0 else ring[::-1]
        distances = ((whole[:, None] - ring) ** 2).sum(axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        whole = np.concatenate((whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]))
    return whole
