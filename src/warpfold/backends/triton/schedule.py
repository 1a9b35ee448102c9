"""From a job's passes to its program. It must work on a tape's symbols too.

A program is its length, its bytes of scratch memory, the number of its *rounds*, and for each of them where it starts
and how many blocks it has. A round is what one launch does: a pass, or a layer or a filter's axis that a pass needs
first. It is a header and then records, up to a zero.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...plan import Colour, Paint, Pass
from ...steps import Bins, Canvas, Coarse, Encoding, Form, Layer
from ...steps.matrix import IDENTITY
from . import measures
from .filters import along_axes, filtered
from .formulas import colour, warped
from .kernel import ROWS, SIDE
from .operation import SCRATCH, Operation, Record
from .paint import paint
from .places import folded, is_precise
from .samplers import sample
from .surface import SEEN, Surface, store, strided

HEAD = 3
"""The words before the list of rounds."""
_MOST_CHANNELS = 4
"""A block has this many at most, unless a formula mixes them."""
_MOST_ROWS = 2**31 - ROWS


def _mixes(one: Pass) -> bool:
    colours = [own for own in one.operations if isinstance(own, Colour)]
    changes = any(own.step.formula.mixes or own.step.channels not in (None, own.channels) for own in colours)
    return changes or any(isinstance(own.statistic, Bins) or own.statistic.of for own in one.measures)


def _groups(channels: int, most: int = _MOST_CHANNELS) -> int:
    """Into how many equal groups the channels go."""
    return channels // max(count for count in range(1, most + 1) if not channels % count)


class Program:
    def __init__(self, passes: Sequence[Pass], source: Surface, destination: Surface, antialias: bool) -> None:
        self.tally = 0
        self.tallied: list[slice] = []
        """The bytes of each Measure in the tally, in their order."""
        self._rounds: list[tuple[Any, tuple[Any, ...], list[Record]]] = []
        self._measured: dict[Any, int] = {}
        # Passes store in two buffers by turns. What a pass needs only while it runs comes after those.
        stored = [one.result for one in passes[:-1] if one.stores]
        sizes = [max(map(_bytes, stored[turn::2]), default=0) for turn in range(2)]
        buffers, self.scratch = [0, sizes[0]], sum(sizes)
        for one in passes:
            self._top, target = sum(sizes), None
            if one is passes[-1] and one.stores:
                target = destination
            elif one.stores:
                target = _planar(buffers[0], one.result)
                buffers.reverse()
            selects = one.selects and target is not None and not target.brain
            self._add_pass(one, source, target, selects, antialias)
            source = target or source

    def _temporary(self, canvas: Canvas, channels: int) -> Surface:
        form, start = Form(canvas, channels, SEEN), self._top
        self._top = start + _bytes(form)
        self.scratch = max(self.scratch, self._top)
        return _planar(start, form)

    def _add_round(self, canvas: Canvas, channels: int, groups: int, records: list[Record]) -> None:
        rows, columns = math.prod(canvas[1:]), (canvas[0] + (SIDE - 1)) // SIDE
        blocks = (rows + (ROWS - 1)) // ROWS * columns * groups
        if max(rows, blocks) > _MOST_ROWS:
            raise ValueError(f"the canvas {canvas[::-1]} is too large for a GPU")
        self._rounds.append((blocks, (*canvas[:2], rows, columns, groups, channels // groups), records))

    def _add_pass(self, one: Pass, source: Surface, target: Surface | None, selects: bool, antialias: bool) -> None:
        canvas, channels, encoding = one.source
        halved = selects and encoding.dtype.itemsize == 8
        groups = 1 if _mixes(one) else _groups(channels, _MOST_CHANNELS >> halved)
        precise, source = is_precise(one), source._replace(encoding=encoding)
        records = [
            warped(bend, bend.warp, precise) if bend.warp else folded(bend.place, precise, bend.canvas, bend.border)
            for bend in one.bends
        ]
        if one.filter and not isinstance(one.filter, Coarse):
            (*earlier, last), corner = along_axes(one.filter), one.corner
            for part in earlier:
                own, between = _groups(channels), self._temporary(canvas, channels)
                reading = filtered(part, source, corner, canvas, (0, IDENTITY[len(canvas)]), channels // own)
                self._add_round(canvas, channels, own, [reading, store(between, channels // own, False)])
                source, corner = between, None
            records.append(filtered(last, source, corner, canvas, one.place, channels // groups))
        else:
            records.append(sample(one, source, channels // groups, selects, antialias))
        for operation in one.operations:
            if isinstance(operation, Paint):
                records.append(paint(operation, len(operation.values) // groups, precise, selects))
            else:
                layers = self._layers(operation)
                records.append(colour(operation, operation.channels // groups, precise, self._measured, layers))
        canvas, channels, _ = one.result
        for measure in one.measures:
            start = self._measured[measure.statistic] = self.tally
            self.tally += measures.size_of(measure.statistic, channels)
            self.tallied.append(slice(start, self.tally))
            records.append(measures.measure(measure.statistic, start, canvas, channels, channels // groups))
        if target:
            records.append(store(target, channels // groups, selects))
        self._add_round(canvas, channels, groups, records)

    def _layers(self, own: Colour) -> Iterator[tuple[Surface, int]]:
        for layer, one in zip((given for given in own.step.parameters if type(given) is Layer), own.layers):
            target = self._temporary(*one.result[:2])
            self._add_pass(one, strided(layer.address, layer.strides, layer.form.encoding), target, False, False)
            yield target, one.result.channels

    def operations(self) -> set[Operation]:
        return {record.operation for _, _, records in self._rounds for record in records}

    def words(self) -> tuple[str, list[Any]]:
        """The layout, with "f" for a float32 in a word's lower half, and the values."""
        head: list[Any] = [0, self.scratch, len(self._rounds)]
        start, layout, body = HEAD + 2 * len(self._rounds), "", list[Any]()
        for blocks, header, records in self._rounds:
            head += start + len(body), blocks
            body += *header, *(word for record in records for word in record.words), 0
            layout += "q" * len(header) + "".join(record.layout for record in records) + "q"
        head[0] = start + len(body)
        return "q" * start + layout, head + body


def _bytes(form: Form) -> Any:
    return (math.prod(form.canvas) * (form.channels * form.encoding.dtype.itemsize) + 255) // 256 * 256


def _planar(offset: int, form: Form) -> Surface:
    encoding: Encoding = form.encoding
    strides = [encoding.dtype.itemsize]
    for side in form.canvas:
        strides.append(strides[-1] * side)
    return Surface(offset + SCRATCH, tuple(strides), encoding)
