"""Passes, on whole arrays. Positions don't depend on the image, so they are always NumPy's, in float64."""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import and_, mul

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
    Value,
    View,
    clip,
    expanded,
)
from ...steps.form import saturation
from ...steps.matrix import is_projective, rows
from ...steps.memory import Device, Pixels, device_of
from ...steps.numpy_math import XP, Array, warp_positions
from ...steps.parameters import Parameter, Stored
from ...steps.sampling import KERNELS, best_class, coverage, first_tap, fold, linear_taps
from ..driver import drive, needs_driver
from .filters import filtered
from .numpy_ops import NUMPY, NumPyOps
from .tables import binned, computed, histogram, ringed


def run(steps: Steps, form: Form, options: Options, source: Pixels, destination: Pixels | None) -> None:
    """Run one job. See `driver.Backend` for the arguments."""
    steps = expanded(steps)
    if needs_driver(steps, options):
        drive(run, steps, form, options, source, destination)
        return
    ops = _ops_for(device_of(source if destination is None else destination))
    passes = _Passes(ops)
    passes.keep(View(*made_up_origins(Begin(form, options))[1:], form), source)
    # Formulas compute both sides of a `where`, and pixels that a fill then covers.
    with np.errstate(all="ignore"):
        for pass_ in plan(steps, form, options):
            for item in pass_.preceding:
                if isinstance(item, Recall):
                    source = passes.source_of(item.layer)
                    passes.keep(item.layer.view, source)
                else:
                    passes.tabulate(item)
            selected = pass_.selects
            pixels = passes.pixels(pass_, source, selected)
            for operation in pass_.operations:
                if type(operation) is Measurement:
                    passes.measure(operation, pixels)
            if pass_.stores:
                source = pixels if selected else passes.encode(pixels, pass_.result.encoding)
                if selected and pass_.result.encoding.integer:
                    source = source.view(ops.cast(0, pass_.result.encoding.dtype).dtype)
                if pass_.kept_at:
                    passes.keep(View(pass_.kept_at[0], pass_.kept_at[1:], pass_.result), source)
    if destination is not None:
        # Write through a new view. Autograd treats a view as a leaf if it is older than its tensor's first write.
        destination[None][...] = source


def _ops_for(device: Device) -> NumPyOps:
    if device is None:
        return NUMPY
    from .torch_ops import TorchOps

    return TorchOps(device)


def _locate(place: Place, bases: list[list[Array]]) -> list[Array]:
    """Return each output pixel's position at this place, as an array for each axis.

    `bases` comes from `_bases`. Axes that don't depend on each other stay one-dimensional, and broadcast.
    """
    base, matrix = place
    zero = np.zeros((1,) * len(bases[base]))
    *position, w = (sum((m * p for m, p in zip(row, bases[base]) if m), zero) + row[-1] for row in rows(matrix))
    return [np.where(w > 0, p / w, -np.inf) for p in position] if is_projective(matrix) else position


def _bases(pass_: Pass) -> list[list[Array]]:
    """Return the positions from which places start: the output's pixel centres, and then the result of each bend."""
    grid = np.meshgrid(*(np.arange(size) + 0.5 for size in reversed(pass_.result.canvas)), indexing="ij", sparse=True)
    bases = [list(reversed(grid))]
    for bend in [operation for operation in reversed(pass_.operations) if type(operation) is Bend]:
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
    """Runs the passes of one job, and holds what they leave for later ones. The plan's addresses serve as keys."""

    def __init__(self, ops: NumPyOps) -> None:
        self.ops = ops
        self.xp = ops.xp
        self.measured: dict[int, Pixels] = {}
        """The statistics, by slot."""
        self.accumulators: dict[int, Array] = {}
        """The results of Histograms and Bins, by offset."""
        self.tables: dict[int, Table] = {}
        """The computed tables, by address."""
        self.pictures: dict[tuple[int, tuple[int, ...], int], Pixels] = {}
        """The kept pictures, by address, strides and number of channels."""

    def keep(self, view: View, pixels: Pixels) -> None:
        """Hold a picture under its view, and each of its channels under the view of that channel."""
        for channel in range(view.form.channels):
            self.pictures[(*view.channel(channel)[:2], 1)] = pixels[..., channel : channel + 1]
        self.pictures[(*view[:2], view.form.channels)] = pixels

    def source_of(self, layer: Layer) -> Pixels:
        return self.pictures[(*layer.view[:2], layer.form.channels)] if type(layer.source) is View else layer.source

    def _table(self, parameter: Parameter) -> Parameter:
        """Return a computed table's entries, or any other parameter as it is."""
        return self.tables[parameter.numbers[0]] if isinstance(parameter, Stored) else parameter

    def tabulate(self, tabulation: Tabulation) -> None:
        step = tabulation.step
        counts = (self.accumulators[offset] for offset, _ in tabulation.accumulators)
        statistics = (float(self.ops.get(self.measured[slot])[0]) for slot in tabulation.slots)
        given: list[Parameter] = []
        for parameter in step.parameters:
            if type(parameter) is Statistic:
                given.append(next(statistics))
            elif type(parameter) in (Histogram, Bins):
                given.append(next(counts))
            else:
                given.append(self._table(parameter))
        self.tables[tabulation.address] = computed(step, tabulation.rows, given, next(statistics, None))

    def pixels(self, pass_: Pass, source: Pixels, selects: bool) -> Pixels:
        """Return the pass's result: values as formulas see them, or as they are stored if the pass `selects`."""
        box = tuple(slice(start, start + size) for start, size in zip(pass_.corner, pass_.source.canvas))
        source = source[box[::-1]]
        source = self.ops.bits(source) if selects else self.decode(source, pass_.source.encoding)
        if step := pass_.filter:
            if type(step) is Dense and step.table:
                step = Dense(self.tables[step.address].values.reshape(step.sizes[::-1]))
            source = filtered(self.ops, source, step)
        bases = _bases(pass_)
        pixels = self.sample(pass_, source, _locate(pass_.place, bases))
        pixels = self.ops.broadcast(pixels, (*pass_.result.canvas[::-1], source.shape[-1]))
        for operation in pass_.operations:
            if isinstance(operation, Paint):
                pixels = self.paint(operation, pixels, _locate(operation.place, bases), selects)
            elif isinstance(operation, Colour):
                pixels = self.colour(operation, pixels, _locate(operation.place, bases) if operation.place else [])
        return pixels

    def decode(self, stored: Pixels, encoding: Encoding) -> Pixels:
        """Convert stored values to the float32 that formulas see."""
        # The span is an array, since torch divides by a plain number through its reciprocal.
        span = self.ops.put(np.array([encoding.span], np.float32))
        return (self.ops.cast(self.ops.put(stored), np.float32) - encoding.low) / span

    def encode(self, seen: Pixels, encoding: Encoding) -> Pixels:
        stored = seen * encoding.span + encoding.low
        if encoding.integer:
            stored = clip(self.xp, self.xp.floor(stored + 0.5), *saturation(encoding.dtype))
        return self.ops.cast(stored, encoding.dtype)

    def sample(self, pass_: Pass, source: Pixels, position: Sequence[Array]) -> Pixels:
        ops = self.ops
        xp = self.xp
        sizes = pass_.source.canvas
        if pass_.kernel in (None, "nearest"):
            indices = (fold(XP, p, size, pass_.border).astype(np.intp) for p, size in zip(position, sizes))
            return source[tuple(map(ops.put, indices))[::-1]]
        if pass_.kernel == "best_class":
            taps = [linear_taps(XP, p, size, pass_.border) for p, size in zip(position, sizes)][::-1]
            corners = list(itertools.product(*([(near, 1 - share), (far, share)] for near, far, share in taps)))
            labels = [source[tuple(ops.put(index.astype(np.intp)) for index, _ in corner)] for corner in corners]
            votes = [ops.put(reduce(mul, [weight for _, weight in corner])[..., None]) for corner in corners]
            return best_class(xp, labels, votes)
        kernel = KERNELS[pass_.kernel or ""]
        axes = []
        for p, size, width in zip(map(ops.put, position), sizes, pass_.widths):
            first = first_tap(xp, p, kernel.reach(width))
            centres = [first + tap for tap in range(kernel.taps(width))]
            weights = [kernel.weight(xp, abs(centre - p), width) for centre in centres]
            total = sum(weights)
            # Past a horizon there is no position. What is sampled there is painted over, and must spoil no gradient.
            shares = [xp.where(total > 0.0, weight / total, 0.0) for weight in weights]
            cells = [ops.cast(fold(xp, centre, size, pass_.border), np.intp) for centre in centres]
            axes.append(list(zip(cells, shares)))
        pixels: Pixels = 0.0
        for corner in itertools.product(*reversed(axes)):
            cell, factors = zip(*corner)
            pixels = ops.cast(pixels + source[cell] * reduce(mul, factors)[..., None], np.float32)
        return pixels

    def paint(self, paint: Paint, pixels: Pixels, position: Sequence[Array], selects: bool) -> Pixels:
        values: Pixels = np.array(paint.values, paint.encoding.dtype)
        values = self.ops.bits(values) if selects else self.decode(values, paint.encoding)
        if paint.edges is None:
            inside = reduce(and_, [(p >= 0) & (p < size) for p, size in zip(position, paint.size)])
            return self.xp.where(self.ops.put((inside == paint.hole)[..., None]), values, pixels)
        shares = [coverage(XP, p, size, 1 / edge) for p, size, edge in zip(position, paint.size, paint.edges)]
        kept = self.ops.put(reduce(mul, shares).astype(np.float32)[..., None])
        return self.xp.where(kept > 0, pixels * kept + values * (1 - kept), values)

    def colour(self, colour: Colour, pixels: Pixels, position: Sequence[Array]) -> Pixels:
        ops = self.ops
        step = colour.step
        mixes = colour.step.formula.mixes
        layers = iter(colour.layers)
        slots = iter(colour.slots)

        def given(parameter: Parameter) -> Value:
            if type(parameter) is Layer:
                layer = self.pixels(next(layers), self.source_of(parameter), selects=False)
                return _channels(layer) if mixes else layer
            if type(parameter) is Statistic:
                value = self.measured[next(slots)]
                return value[0] if mixes else value
            return ops.argument(self._table(parameter), as_list=mixes)

        xp = ops.math([ops.put(p[..., None].astype(np.float32)) for p in position], colour.channels, step.seed)
        result = step.formula.function(xp, _channels(pixels) if mixes else pixels, *map(given, step.parameters))
        if mixes and isinstance(result, list):
            result = ops.concatenate([ops.broadcast(value, (*pixels.shape[:-1], 1)) for value in result])
        result = ops.broadcast(result, (*pixels.shape[:-1], step.channels or colour.channels))
        return ops.cast(clip(xp, result) if colour.clamp else result, np.float32)

    def measure(self, measurement: Measurement, pixels: Pixels) -> None:
        step = measurement.step
        statistic = measurement.step.statistic
        get = self.ops.get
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
                result = self.ops.reduce(statistic.kind, values.reshape(-1, columns))
        if step.into is not None:
            step.into[...] = result if isinstance(result, np.ndarray) else get(result)
        if isinstance(statistic, Statistic):
            self.measured[measurement.slot] = result
        elif step.into is None:
            self.accumulators[measurement.slot] = result
