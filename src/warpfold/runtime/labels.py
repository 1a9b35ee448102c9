"""Moving plain boxes and keypoints natively, along the route that traces find from the steps' words."""

import ctypes
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import add
from typing import Any

import numpy as np

from ..backends.cpu import dispatch
from ..backends.cpu.labels import carrying
from ..jit.library import pointers_to
from ..jit.symbols import Untraceable
from ..jit.traces import packed
from ..jit.workspace import workspaces
from ..steps import BoxFilter, Canvas, Erase, Map, Mix, Packed, Step, Steps, expanded
from ..steps.matrix import translation
from ..targets import BboxParams, KeypointParams
from ..targets.annotations.box_formats import FORMATS, FROM_CORNERS, Floats, Indices
from ..targets.annotations.boxes import OVERHANG
from ..targets.annotations.keypoints import NUDGE, twins
from ..targets.annotations.mixes import pieces_of_this_sample
from ..targets.annotations.params import least_share
from ..targets.annotations.rows import Rows
from ..targets.annotations.skeletons import are_skeletons
from ..targets.annotations.tables import Labels, Table
from .label_routes import Entering, Leaving, Selecting

Params = BboxParams | KeypointParams

_MATRICES = {name: np.stack([matrix, FROM_CORNERS[name]]).tobytes() for name, (_, matrix) in FORMATS.items()}
_pack_table = struct.Struct(carrying.TABLE).pack
_pack_sample = struct.Struct(carrying.SAMPLE).pack
_pack_box_rules = struct.Struct(carrying.BOX_RULES).pack
_pack_point_rules = struct.Struct(carrying.POINT_RULES).pack
_ARGUMENTS = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_char_p
"""The types of `carry(sample, workspace, table, place, dry, route)`. It only reads the three that are bytes."""


class _Rows:
    """Rows of coordinates for native code to move, with room for the survivors and for the row that each came from.

    It raises ValueError for keypoints that only `targets` can move.
    """

    def __init__(self, numbers: Floats, params: Params, format: str) -> None:
        native = dispatch.native()
        self.encoder = native.encoder
        self.library = native.library
        self.rows = np.ascontiguousarray(numbers)
        self.kind = (params.check_each_transform, type(params) is not BboxParams)
        self.results = np.empty(numbers.shape)
        self.sources = np.empty(len(numbers), np.int64)
        if not (names := self.library.derived.get(self.kind)):
            items = Selecting(), Entering((0, 0), *self.kind), Leaving()
            names = self.library.derived[self.kind] = self.library.address, *map(self.encoder.fingerprint, items)
        if isinstance(params, BboxParams):
            self.function = carrying.carry_boxes
            rules = _box_rules(params, format)
        else:
            self.function = carrying.carry_points
            rules = self._point_rules(params)
        self.table = _pack_table(id(self.rows), id(self.results), id(self.sources), *names) + rules

    def _point_rules(self, params: KeypointParams) -> bytes:
        if len(params.format) != 2 or isinstance(params.pairs, Mapping):
            raise ValueError("they have more than a position")
        self._twins = twins("keypoints", params.pairs, len(self.rows)) if params.pairs else None
        shift = 0.5 * (params.origin == "center")
        pairs = id(self._twins) if params.pairs else 0
        return _pack_point_rules(shift, NUDGE, params.format.index("x"), not params.remove_invisible, pairs)

    def carry(self, width: int, height: int, words: bytes, dry: bool = False, route: bytes | None = None) -> int:
        """Move the rows as one sample's. Return how many survive, or MISSED or REFUSED.

        If `dry`, it only looks for the route, and returns the interpreter's status. A `route` is one that Python made.
        """
        entry = self.library.entry(self.function, *_ARGUMENTS, holds_gil=True)
        sample = _pack_sample(len(words), 0, len(self.rows), width, height) + words
        return entry(sample, workspaces.current.address, self.table, 0, dry, route)


def _box_rules(params: BboxParams, format: str) -> bytes:
    overhang = np.inf if params.clip or params.filter_invalid_bboxes else OVERHANG
    limits = least_share(params), params.min_area, params.min_width, params.min_height, params.max_accept_ratio or 0
    return _pack_box_rules(overhang, FORMATS[format][0], *limits, _MATRICES[format])


class LabelTable(_Rows):
    """The "bboxes" or "keypoints" of one sample, or of many samples joined, with their label fields."""

    def __init__(self, name: str, data: Mapping[str, Any], params: Params) -> None:
        if name == "keypoints" and are_skeletons(data[name]):
            raise ValueError("they are skeletons")
        self._table = Table(name, data[name], 4 if name == "bboxes" else 2, finite=False)
        self._labels = Labels(data, params.label_fields, name, {}) if params.label_fields else None
        super().__init__(self._table.numbers, params, params.format)

    def carry_all(self, words: Sequence[bytes], *samples: Iterable[int]) -> list[int]:
        """Move the rows of many samples. `samples` are the remaining columns of `carrying.SAMPLE`.

        Return for each sample the count of survivors up to and including it, or MISSED or REFUSED.
        """
        listed = list(map(add, map(_pack_sample, map(len, words), *samples), words))
        arguments = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p
        entry = self.library.entry(carrying.carry_list, *arguments, holds_gil=True)
        ends = (ctypes.c_int64 * len(listed))()
        carry = self.library.function(self.function)[0].value
        entry(pointers_to(listed), workspaces.current.address, self.table, len(listed), carry, ends)
        return ends[:]

    def survivors(self, count: int) -> dict[str, Any]:
        """Return the first `count` results and their label fields by name, in the form that they were given."""
        sources = self.sources[:count]
        fields = self._labels.select(Rows.unrouted(sources)) if self._labels else {}
        return {self._table.name: self._table.hand_back(self.results[:count], sources), **fields}


def _for_labels(steps: Steps, cuts: bool) -> list[Step]:
    """Return the steps that affect labels. A Mix with one piece of this sample becomes its steps and a shift."""
    kept: list[Step] = []
    for step in steps:
        if type(step) is Mix and cuts and len(pieces := pieces_of_this_sample(step)) == 1:
            (x, y), piece_steps, *_ = pieces[0]
            kept += *_for_labels(piece_steps, cuts), Map(translation((-x, -y)), step.canvas)
        elif type(step) in (Packed, Map, Erase, Mix, BoxFilter):
            kept.append(step)
    return kept


def carried(
    numbers: Floats, params: Params, canvas: Canvas, steps: Steps, format: str
) -> tuple[Floats, Indices] | None:
    """Move rows natively, as a `Carrier`. Return the survivors and their rows' indices, or None to decline."""
    with suppress(Untraceable, ValueError):  # `targets` then moves them in Python
        rows = _Rows(numbers, params, format)
        steps = _for_labels(steps, params.check_each_transform)
        if len(canvas) != 2 or (words := rows.encoder.words(steps, False)) is None:
            return None
        width, height = canvas
        if (kept := rows.carry(width, height, words)) == carrying.MISSED:
            outcome = rows.library.complete(
                lambda: rows.carry(width, height, words, dry=True),
                lambda: (Selecting(), [Entering(canvas, *rows.kind), *expanded(steps), Leaving()], carrying.PHASES),
                strict=True,
            )
            kept = rows.carry(width, height, words, route=packed(outcome) if isinstance(outcome, list) else None)
        if kept >= 0:
            return rows.results[:kept], rows.sources[:kept]
    return None
