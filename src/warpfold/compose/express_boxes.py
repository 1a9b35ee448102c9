"""The boxes of an express call. Their route is taped like a plan, and native code carries them along it."""

import struct
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ..backends.cpu import boxes as native
from ..backends.cpu.dispatch import MOST_TAPES, PATIENCE
from ..backends.cpu.tape import END, Tape
from ..steps import Canvas, Steps
from ..steps.matrix import is_projective
from ..targets import BboxParams
from ..targets.box_formats import FORMATS, FROM_CORNERS
from ..targets.boxes import OVERHANG
from ..targets.clipping import TOLERANCE
from ..targets.following import follow
from ..targets.params import least_share
from ..targets.rows import Rows
from ..targets.shapes import upright_window
from ..targets.tables import Labels, Table

_MATRICES = {name: np.stack([own, FROM_CORNERS[name]]).tobytes() for name, (_, own) in FORMATS.items()}
_pack = struct.Struct(native.GIVEN + "256s2d").pack


class BoxTapes:
    """For one structure of steps, and one setting of `check_each_transform`."""

    def __init__(self) -> None:
        self._tapes, self._misses, self._is_possible = b"", 0, True

    def carry(
        self, data: Mapping[str, Any], params: BboxParams, canvas: Canvas, numbers: bytes, steps: Callable[[], Steps]
    ) -> dict[str, Any] | None:
        """The boxes and their label fields, unless the ordinary call must see to them."""
        if not self._is_possible:
            return None
        try:
            table = Table("bboxes", data["bboxes"], 4, finite=False)
            labels = Labels(data, params.label_fields or (), "bboxes", {})
        except (TypeError, ValueError):
            return None
        rows, kept = np.ascontiguousarray(table.numbers), native.MISSED
        results, sources = np.empty((len(rows), 4)), np.empty(len(rows), np.int64)
        if self._tapes:
            overhang = np.inf if params.clip or params.filter_invalid_bboxes else OVERHANG
            door = TOLERANCE, overhang, FORMATS[params.format][0]
            limits = params.min_area, params.min_width, params.min_height, params.max_accept_ratio or 0
            arrays = len(rows), id(rows), id(results), id(sources)
            given = _pack(*arrays, *door, least_share(params), *limits, _MATRICES[params.format], *canvas)
            kept = native.carrier()(self._tapes, given + numbers)
        if kept == native.MISSED:
            self._misses += 1
            if not self._misses % PATIENCE and self._misses <= MOST_TAPES * PATIENCE:
                tape = _record(steps(), canvas, params.check_each_transform)
                self._tapes, self._is_possible = (tape or b"") + (self._tapes or END), tape is not None
        if kept < 0:
            return None
        sources = sources[:kept]
        return {"bboxes": table.hand_back(results[:kept], sources), **labels.select(Rows((), sources, sources))}


def _record(steps: Steps, canvas: Canvas, cuts: bool) -> bytes | None:
    """None unless there is one route, on which boxes stay quadrilaterals and meet only the edges of canvases."""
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
    if route.holes or route.sieves or route.ellipse or is_projective(route.matrix):
        return None
    return native.finished(tape, size, route.matrix, upright_window(route), route.bounds)
