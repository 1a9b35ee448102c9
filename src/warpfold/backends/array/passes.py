"""Passes, on whole arrays. Positions don't depend on the image, so they are always NumPy's, in float64."""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import and_, mul
from typing import Any

import numpy as np

from ...plan import Begin, Bend, Colour, Measurement, Options, Paint, Pass, Place, Tabulation, made_up_origins, plan
from ...steps import (
    Bins,
    Dense,
    Encoding,
    Form,
    Histogram,
    Layer,
    Recall,
    Statistic,
    Steps,
    Table,
    View,
    clip,
    expanded,
)
from ...steps.matrix import is_projective, rows
from ...steps.memory import Pixels, device_of
from ...steps.numpy_math import XP, Array, warp_positions
from ...steps.parameters import Stored
from ...steps.sampling import KERNELS, best_class, coverage, first_tap, fold, linear_taps
from ..driver import drive, needs_driver
from .filters import filtered
from .library import NUMPY, NumPyLibrary
from .tables import binned, computed, histogram, ringed


def run(steps: Steps, form: Form, options: Options, source: Pixels, destination: Pixels | None) -> None:
    steps = expanded(steps)
    if needs_driver(steps, options):
        drive(run, steps, form, options, source, destination)
        return
    library = _library(device_of(source if destination is None else destination))
    passes = _Passes(library)
    passes.keep(View(*made_up_origins(Begin(form, options))[1:], form), source)
    # Formulas compute both sides of a `where`, and pixels that a fill then covers.
    with np.errstate(all="ignore"):
        for one in plan(steps, form, options):
            for item in one.preceding:
                if isinstance(item, Recall):
                    passes.keep(item.layer.view, source := passes.source_of(item.layer))
                else:
                    passes.tabulate(item)
            pixels = passes.pixels(one, source, selected := one.selects)
            for own in one.operations:
                if type(own) is Measurement:
                    passes.measure(own, pixels)
            if one.stores:
                source = pixels if selected else passes.encode(pixels, one.result.encoding)
                if selected and one.result.encoding.integer:
                    source = source.view(library.cast(0, one.result.encoding.dtype).dtype)
                if one.kept_at:
                    passes.keep(View(one.kept_at[0], one.kept_at[1:], one.result), source)
    if destination is not None:
        # Through a new view: autograd takes one for a leaf if it was made before its tensor was first written.
        destination[None][...] = source


def _library(device: Any) -> NumPyLibrary:
    if device is None:
        return NUMPY
    from .torch_library import TorchLibrary

    return TorchLibrary(device)


def _locate(place: Place, bases: list[list[Array]]) -> list[Array]:
    """Axes that don't depend on each other stay one-dimensional, and broadcast."""
    base, matrix = place
    one = np.ones((1,) * len(bases[base]))
    *position, w = (sum((m * p for m, p in zip(row, bases[base]) if m), 0 * one) + row[-1] for row in rows(matrix))
    return [np.where(w > 0, p / w, -np.inf) for p in position] if is_projective(matrix) else position


def _bases(one: Pass) -> list[list[Array]]:
    """The output's pixel centres, and where each bend sends them."""
    grid = np.meshgrid(*(np.arange(size) + 0.5 for size in reversed(one.result.canvas)), indexing="ij", sparse=True)
    bases = [list(reversed(grid))]
    for bend in [own for own in reversed(one.operations) if type(own) is Bend]:
        position = _locate(bend.place, bases)
        if bend.warp:
            dense = [p.astype(np.float32) for p in np.broadcast_arrays(*position)]
            bases.append([p.astype(float) for p in warp_positions(bend.warp, dense)])
        else:
            bases.append([fold(XP, p, size, bend.border) for p, size in zip(position, bend.canvas)])
    return bases


def _channels(pixels: Pixels) -> list[Pixels]:
    return [pixels[..., channel : channel + 1] for channel in range(pixels.shape[-1])]


class _Passes:
    def __init__(self, library: NumPyLibrary) -> None:
        self.library, self.xp = library, library.xp
        self.measured: dict[int, Pixels] = {}
        """By slot."""
        self.tallies: dict[int, Array] = {}
        """By offset."""
        self.tables: dict[int, Table] = {}
        self.pictures: dict[tuple[Any, ...], Pixels] = {}
        """Both by the places that the plan gives them."""

    def keep(self, view: View, pixels: Pixels) -> None:
        for channel in range(view.form.channels):
            self.pictures[(*view.channel(channel)[:2], 1)] = pixels[..., channel : channel + 1]
        self.pictures[(*view[:2], view.form.channels)] = pixels

    def source_of(self, layer: Layer) -> Pixels:
        return self.pictures[(*layer.view[:2], layer.form.channels)] if type(layer.source) is View else layer.source

    def _table(self, parameter: Any) -> Any:
        """A computed table's entries, or any other parameter as it is."""
        return self.tables[parameter.numbers[0]] if isinstance(parameter, Stored) else parameter

    def tabulate(self, tabulation: Tabulation) -> None:
        step, tallies = tabulation.step, (self.tallies[offset] for offset, _ in tabulation.tallies)
        statistics = (float(self.library.get(self.measured[slot])[0]) for slot in tabulation.slots)
        given = [
            next(statistics) if type(own) is Statistic else next(tallies) if type(own) in (Histogram, Bins) else own
            for own in map(self._table, step.parameters)
        ]
        self.tables[tabulation.address] = computed(step, tabulation.rows, given, next(statistics, None))

    def pixels(self, one: Pass, source: Pixels, selects: bool) -> Pixels:
        """As formulas see them, or as they are stored if the pass `selects`."""
        source = source[tuple(slice(start, start + size) for start, size in zip(one.corner, one.source.canvas))[::-1]]
        source = self.library.bits(source) if selects else self.decode(source, one.source.encoding)
        if step := one.filter:
            if type(step) is Dense and step.table:
                step = Dense(self.tables[step.address].values.reshape(step.sizes[::-1]))
            source = filtered(self.library, source, step)
        bases = _bases(one)
        pixels = self.sample(one, source, _locate(one.place, bases))
        pixels = self.library.broadcast(pixels, (*one.result.canvas[::-1], source.shape[-1]))
        for operation in one.operations:
            if isinstance(operation, Paint):
                pixels = self.paint(operation, pixels, _locate(operation.place, bases), selects)
            elif isinstance(operation, Colour):
                pixels = self.colour(operation, pixels, _locate(operation.place, bases) if operation.place else [])
        return pixels

    def decode(self, stored: Pixels, encoding: Encoding) -> Pixels:
        # As an array, since torch divides by a plain number through its reciprocal.
        span = self.library.put(np.array([encoding.span], np.float32))
        return (self.library.cast(self.library.put(stored), np.float32) - encoding.low) / span

    def encode(self, seen: Pixels, encoding: Encoding) -> Pixels:
        stored = seen * encoding.span + encoding.low
        if encoding.integer:
            limits = np.iinfo(encoding.dtype)
            stored = clip(self.xp, self.xp.floor(stored + 0.5), limits.min, limits.max)
        return self.library.cast(stored, encoding.dtype)

    def sample(self, one: Pass, source: Pixels, position: Sequence[Array]) -> Pixels:
        library, xp, sizes = self.library, self.xp, one.source.canvas
        if one.kernel in (None, "nearest"):
            indices = (fold(XP, p, size, one.border).astype(np.intp) for p, size in zip(position, sizes))
            return source[tuple(map(library.put, indices))[::-1]]
        if one.kernel == "best_class":
            taps = [linear_taps(XP, p, size, one.border) for p, size in zip(position, sizes)][::-1]
            corners = list(itertools.product(*([(near, 1 - share), (far, share)] for near, far, share in taps)))
            labels = [source[tuple(library.put(index.astype(np.intp)) for index, _ in own)] for own in corners]
            return best_class(xp, labels, [library.put(reduce(mul, [w for _, w in own])[..., None]) for own in corners])
        kernel = KERNELS[one.kernel or ""]
        axes = []
        for p, size, width in zip(map(library.put, position), sizes, one.widths):
            first = first_tap(xp, p, kernel.reach(width))
            centres = [first + tap for tap in range(kernel.taps(width))]
            weights = [kernel.weight(xp, abs(centre - p), width) for centre in centres]
            total = sum(weights)
            # Past a horizon there is no position. What is sampled there is painted over, and must spoil no gradient.
            shares = [xp.where(total > 0.0, weight / total, 0.0) for weight in weights]
            cells = [library.cast(fold(xp, centre, size, one.border), np.intp) for centre in centres]
            axes.append(list(zip(cells, shares)))
        pixels: Pixels = 0.0
        for corner in itertools.product(*reversed(axes)):
            cell, factors = zip(*corner)
            pixels = library.cast(pixels + source[cell] * reduce(mul, factors)[..., None], np.float32)
        return pixels

    def paint(self, paint: Paint, pixels: Pixels, position: Sequence[Array], selects: bool) -> Pixels:
        values: Any = np.array(paint.values, paint.encoding.dtype)
        values = self.library.bits(values) if selects else self.decode(values, paint.encoding)
        if paint.edges is None:
            inside = reduce(and_, [(p >= 0) & (p < size) for p, size in zip(position, paint.size)])
            return self.xp.where(self.library.put((inside == paint.hole)[..., None]), values, pixels)
        shares = [coverage(XP, p, size, 1 / edge) for p, size, edge in zip(position, paint.size, paint.edges)]
        kept = self.library.put(reduce(mul, shares).astype(np.float32)[..., None])
        return self.xp.where(kept > 0, pixels * kept + values * (1 - kept), values)

    def colour(self, colour: Colour, pixels: Pixels, position: Sequence[Array]) -> Pixels:
        library, step, mixes, layers = self.library, colour.step, colour.step.formula.mixes, iter(colour.layers)
        slots = iter(colour.slots)

        def given(parameter: Any) -> Any:
            if type(parameter) is Layer:
                layer = self.pixels(next(layers), self.source_of(parameter), selects=False)
                return _channels(layer) if mixes else layer
            if type(parameter) is Statistic:
                value = self.measured[next(slots)]
                return value[0] if mixes else value
            return library.argument(self._table(parameter), as_list=mixes)

        xp = library.math([library.put(p[..., None].astype(np.float32)) for p in position], colour.channels, step.seed)
        result = step.formula.function(xp, _channels(pixels) if mixes else pixels, *map(given, step.parameters))
        if mixes and isinstance(result, list):
            result = library.concatenate([library.broadcast(value, (*pixels.shape[:-1], 1)) for value in result])
        result = library.broadcast(result, (*pixels.shape[:-1], step.channels or colour.channels))
        return library.cast(clip(xp, result) if colour.clamp else result, np.float32)

    def measure(self, measurement: Measurement, pixels: Pixels) -> None:
        step, statistic, get = measurement.step, measurement.step.statistic, self.library.get
        if isinstance(statistic, Bins) and step.around:
            result = ringed(get(pixels), statistic, get(self.source_of(step.around))[..., 0], step.reach)
        elif isinstance(statistic, Bins):
            result = binned(get(pixels).reshape(-1, pixels.shape[-1]), statistic)
        else:
            values = statistic.of.function(self.xp, _channels(pixels)) if statistic.of else pixels
            if isinstance(statistic, Histogram):
                result = histogram(get(values), *statistic.tiles)
            else:
                columns = values.shape[-1] if statistic.per_channel else 1
                result = self.library.reduce(statistic.kind, values.reshape(-1, columns))
        if step.into is not None:
            step.into[...] = result if isinstance(result, np.ndarray) else get(result)
        if step.into is None or isinstance(statistic, Statistic):
            (self.measured if isinstance(statistic, Statistic) else self.tallies)[measurement.slot] = result
