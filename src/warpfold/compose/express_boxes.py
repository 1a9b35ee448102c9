"""The boxes of an express call. Their route is taped like a plan, and native code carries them along it.

That code also serves an ordinary call, which finds the route in Python.
"""

import struct
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from operator import add
from typing import Any

import numpy as np

from ..backends.cpu import boxes as native
from ..backends.cpu.dispatch import MOST_TAPES, PATIENCE
from ..backends.cpu.replay import READS_ARRAYS
from ..backends.cpu.tape import END, Tape, constant
from ..steps import Canvas, Steps
from ..steps.matrix import is_projective
from ..targets import BboxParams
from ..targets.box_formats import FORMATS, FROM_CORNERS, Floats, Indices
from ..targets.boxes import OVERHANG
from ..targets.clipping import TOLERANCE
from ..targets.following import follow
from ..targets.params import least_share
from ..targets.routes import Route
from ..targets.rows import Rows
from ..targets.shapes import upright_window
from ..targets.tables import Labels, Table

_MATRICES = {name: np.stack([own, FROM_CORNERS[name]]).tobytes() for name, (_, own) in FORMATS.items()}
_pack_table, _pack_sample = struct.Struct(native.TABLE).pack, struct.Struct(native.SAMPLE).pack


class BoxTapes:
    """For one structure of steps, and one setting of `check_each_transform`."""

    def __init__(self) -> None:
        self.tapes, self._misses, self._is_possible = END, 0, True

    def learn(self, canvas: Canvas, cuts: bool, steps: Callable[[], Steps]) -> None:
        """From a draw that no tape fitted."""
        self._misses += 1
        if self._is_possible and not self._misses % PATIENCE and self._misses <= MOST_TAPES * PATIENCE:
            tape = _record(steps(), canvas, cuts)
            self.tapes, self._is_possible = (tape or b"") + self.tapes, tape is not None


class BoxTable:
    """The boxes and label fields of a sample, or of many in a row."""

    def __init__(self, data: Mapping[str, Any], params: BboxParams) -> None:
        """Raises TypeError or ValueError for what the ordinary call must see to."""
        self._table = Table("bboxes", data["bboxes"], 4, finite=False)
        self._labels = Labels(data, params.label_fields or (), "bboxes", {})
        self._packed, self._rows, self._results, self._sources = _packed(self._table.numbers, params)
        self.cuts = params.check_each_transform

    def carry(self, tapes: BoxTapes, width: int, height: int, numbers: bytes) -> int:
        """As one sample. Return how many survive, or MISSED or REFUSED."""
        return native.carrier()(tapes.tapes, _pack_sample(0, len(self._rows), width, height) + numbers, self._packed, 0)

    def carry_all(self, tapes: Iterable[BoxTapes], numbers: Iterable[bytes], *samples: Iterable[int]) -> list[int]:
        """`samples` are the columns of `native.SAMPLE`. The counts of survivors add up."""
        inputs = list(map(add, map(_pack_sample, *samples), numbers))
        return native.carry_all([own.tapes for own in tapes], inputs, self._packed)

    def survivors(self, count: int) -> dict[str, Any]:
        sources = self._sources[:count]
        boxes = self._table.hand_back(self._results[:count], sources)
        return {"bboxes": boxes, **self._labels.select(Rows((), sources, sources))}


def _packed(numbers: Floats, params: BboxParams) -> tuple[bytes, Floats, Floats, Indices]:
    """`native.TABLE`, and its three arrays, which must outlive it."""
    rows = np.ascontiguousarray(numbers)
    arrays = rows, np.empty((len(rows), 4)), np.empty(len(rows), np.int64)
    overhang = np.inf if params.clip or params.filter_invalid_bboxes else OVERHANG
    door = TOLERANCE, overhang, FORMATS[params.format][0]
    limits = params.min_area, params.min_width, params.min_height, params.max_accept_ratio or 0
    return _pack_table(*map(id, arrays), *door, least_share(params), *limits, _MATRICES[params.format]), *arrays


def _is_plain(route: Route) -> bool:
    """Whether boxes stay quadrilaterals on it, and meet only the edges of canvases."""
    if route.before or route.holes or route.sieves or route.ellipse:
        return False
    return route.axes == 2 and not is_projective(route.matrix) and len(route.bounds) <= native.MOST_PLANES


def carried(
    numbers: Floats, params: BboxParams, canvas: Canvas, route: Route, size: Canvas
) -> tuple[Floats, Indices] | None:
    """A `Carrier`."""
    if not READS_ARRAYS or not _is_plain(route):
        return None
    table, rows, results, sources = _packed(numbers, params)
    tapes = constant(2, *native.program(size, route.matrix, upright_window(route), route.bounds)) + END
    kept = native.carrier()(tapes, _pack_sample(0, len(rows), *canvas), table, 0)
    return (results[:kept], sources[:kept]) if kept >= 0 else None


def _record(steps: Steps, canvas: Canvas, cuts: bool) -> bytes | None:
    """None unless there is one route, which is plain."""
    if any(
        getattr(step, "warp", None) or getattr(step, "border", None) not in (None, "constant", "replicate")
        for step in steps
    ):
        return None
    tape = Tape([*canvas, *(number for step in steps for number in step.numbers)])
    inputs = iter(tape.inputs[2:])
    steps = [step.renumbered(tuple(islice(inputs, len(step.numbers)))) for step in steps]
    try:
        (route,), size = follow(steps, tuple(tape.inputs[:2]), cuts)
    except ValueError:
        return None
    if not _is_plain(route):
        return None
    return tape.finish(*native.program(size, route.matrix, upright_window(route), route.bounds))
