"""A pass that goes through the tile: its sampler, and then a stage for each operation."""

from dataclasses import dataclass

from ...plan import Bend, Colour, Measurement, Operation, Paint, Pass
from ...steps import Canvas, Fixed, Layer
from .memory import transfer
from .memory.surface import Surface, strided
from .parameters import packed
from .pointwise import paint
from .pointwise.colour import colour
from .pointwise.ramps import add_to_ramp, apply_ramp, reserve_ramp
from .program import PLACED, STORE, UNPLACED, Program
from .reduce.measures import add_measure
from .resample.border_coverage import MOST_BORDERS, add_painting, add_slabs, reserve_table
from .resample.floats import FloatOutput
from .resample.places import Places
from .resample.samplers import interpolate, load, only_loads, reaches
from .stage import SPAN


def follows_on(pass_: Pass, *surfaces: Surface | None) -> bool:
    """Whether the rows of these surfaces follow without gaps."""
    return all(surface.place[2] == surface.place[1] * pass_.result.canvas[0] for surface in surfaces if surface)


def joined(pass_: Pass) -> Pass:
    """Return the pass with each slice as one long row. A call of a stage costs as much as a few dozen pixels do."""
    width, height, *_ = pass_.result.canvas
    source, result = (
        form._replace(canvas=(width * height, 1, *form.canvas[2:])) for form in (pass_.source, pass_.result)
    )
    return pass_._replace(source=source, result=result)


@dataclass
class Tile:
    """Writes a pass that goes through the tile. `storing` or `sampling` starts it, and `add` takes each operation."""

    places: Places
    canvas: Canvas
    has_ramps: bool
    """Whether formulas may merge into ramps. Only integers allow it: a ramp could take NaN to the range's other end."""
    placed: int
    """How many operations are still to come that need to know where their pixels are."""
    target: FloatOutput | None = None
    """The destination, if the sampler writes it itself."""
    stores_line: bool = False
    """Whether the pass's `final_line` is applied in storing."""
    is_joined: int = 0
    """1 if the pass is `joined`."""
    stacks: int = 0
    """1 if short rows may lie side by side in the tile."""
    ramp: int = 0
    """The address of the ramp that the last operations belong to, or 0."""
    ramp_length: int = 0
    """How many formulas that ramp has."""
    table: tuple[int, int] = (0, 0)
    """The coverage table for the next borders. Its address is 0 if none is reserved."""
    fill: Fixed[tuple[float, ...] | None] = None
    """The fill of the borders that are yet to be painted, or None if there are none."""
    borders: int = 0
    """How many borders those are."""

    @staticmethod
    def storing(program: Program, pass_: Pass, source: Surface, destination: Surface | None) -> "Tile":
        """Start a pass whose result goes to the destination, if it has one."""
        is_joined = pass_.keeps_rows_whole and follows_on(pass_, source, destination)
        pass_ = joined(pass_) if is_joined else pass_
        counts, encoding = pass_.counts, pass_.result.encoding
        factors, offsets = pass_.final_line
        scaling = [factor * encoding.span for factor in factors], [x * encoding.span + encoding.low for x in offsets]
        other_operations = counts.paints + counts.colours + counts.measurements - counts.coverages - counts.final_lines
        only_borders = not other_operations
        if destination and reaches(pass_, source, destination) and only_borders:
            tile = Tile.sampling(program, pass_, source, FloatOutput(*scaling, destination))
        else:
            tile = Tile.sampling(program, pass_, source)
            width, height, *_ = pass_.result.canvas
            tile.stacks = int(width * 2 <= SPAN and height >= 2 and follows_on(pass_, destination) and not counts.tiled)
            if destination:
                store = transfer.store(destination.layout)(*destination.fields, *scaling[0], *scaling[1])
                program.lists.write(STORE, [store])
        tile.stores_line = True
        tile.is_joined = int(is_joined)
        return tile

    @staticmethod
    def sampling(program: Program, pass_: Pass, source: Surface, target: FloatOutput | None = None) -> "Tile":
        """Start a pass with its sampler, which writes to the tile unless a `target` is given."""
        counts = pass_.counts
        channels = pass_.source.channels
        tile = Tile(
            Places.of(program, pass_), pass_.result.canvas, pass_.source.encoding.integer, counts.placed, target
        )
        program.use_planes(channels)
        if only_loads(pass_):
            ramped = tile.has_ramps and bool(counts.first_is_ramp)
            tile.ramp = reserve_ramp(program, channels) if ramped else 0
            load(program, pass_, tile.places, source, tile.ramp if ramped else None)
        else:
            has_coverage = bool(counts.coverages)
            tile.table = reserve_table(program, tile.canvas) if has_coverage else (0, 0)
            interpolate(
                program,
                pass_,
                tile.places,
                source,
                tile.table if has_coverage else (),
                target or FloatOutput.tile(channels),
            )
        program.flush()
        return tile

    def add(self, program: Program, operation: Operation) -> None:
        if type(operation) is Bend:
            self.places.add(program, operation, self.canvas)
        elif type(operation) is Paint and operation.has_coverage:
            self._queue_border(program, operation)
        elif not (type(operation) is Colour and operation.is_final_line and self.stores_line):
            self.paint_borders(program)
            self._add_stage(program, operation)

    def _queue_border(self, program: Program, border: Paint) -> None:
        """Queue a border with soft, straight edges. Consecutive borders that have one fill are painted together."""
        if self.fill and (self.fill != _seen(border) or self.borders == MOST_BORDERS):
            self.paint_borders(program)
        if not self.fill and not self.table[0]:
            self.table = reserve_table(program, self.canvas)
        add_slabs(program, border)
        self.fill = _seen(border)
        self.borders = self.borders + 1
        self.placed = self.placed - 1
        self.ramp = 0

    def paint_borders(self, program: Program) -> None:
        """Add the stages that paint the queued borders, if there are any."""
        if self.fill:
            target = self.target or FloatOutput.tile(len(self.fill))
            add_painting(program, self.table, self.borders, self.canvas, self.fill, target)
            self.table = (0, 0)
            self.fill = None
            self.borders = 0

    def _add_stage(self, program: Program, operation: Operation) -> None:
        if isinstance(operation, Measurement):
            add_measure(program, operation)
            program.flush(UNPLACED)
        elif isinstance(operation, Paint):
            map_kind, kept, matrix = self.places.find(operation.place)
            edges = operation.edges
            seen = _seen(operation)
            packer = paint.paint_tile(map_kind, operation.hole, edges is not None)
            program.spans.append(packer(kept, *matrix, *operation.size, *edges or (), len(seen), *seen))
            program.flush()
            self.placed = self.placed - 1
            self.ramp = 0
        elif isinstance(operation, Colour):
            if self.has_ramps and operation.is_ramp:
                self._extend_ramp(program, operation)
            else:
                self._add_formula(program, operation)
            is_placed = bool(operation.place or operation.layers)
            program.flush(PLACED if is_placed or self.placed else UNPLACED)
            self.placed = self.placed - is_placed

    def _extend_ramp(self, program: Program, operation: Colour) -> None:
        if not self.ramp:
            self.ramp = reserve_ramp(program, operation.channels)
            self.ramp_length = 0
            program.spans.append(apply_ramp()(self.ramp, operation.channels))
        add_to_ramp(program, self.ramp, self.ramp_length, operation)
        self.ramp_length = self.ramp_length + 1

    def _add_formula(self, program: Program, operation: Colour) -> None:
        step = operation.step
        channels = operation.channels
        results = step.channels or channels
        first = max(channels, results)
        layers = []
        program.use_planes(first)
        for layer, pass_ in zip(
            [parameter for parameter in step.parameters if type(parameter) is Layer], operation.layers
        ):
            self._add_layer(program, layer, joined(pass_) if self.is_joined else pass_, first)
            layers.append((first, pass_.result.channels))
            first += pass_.result.channels
        map_kind = None
        place = tuple[float, ...]()
        if operation.place:
            map_kind, kept, matrix = self.places.find(operation.place)
            place = (kept, *matrix)
        kinds, words = packed(step, channels, list(map(program.slot, operation.slots)), layers)
        counts = (channels, results) if step.formula.mixes else (0, 0)
        packer = colour(step.formula, kinds, operation.clamp, *counts, map_kind)
        program.spans.append(packer(*place, channels, step.seed, *words))
        self.ramp = 0

    def _add_layer(self, program: Program, layer: Layer, pass_: Pass, first: int) -> None:
        """Add the stages that bring a layer's pixels to the tile's planes from `first` on."""
        source = strided(layer.view.address, pass_.source.encoding.dtype, layer.view.strides, pass_.source.channels)
        inner = program.aside()
        tile = Tile.sampling(inner, pass_, source)
        tile.is_joined = self.is_joined
        for operation in pass_.operations:
            tile.add(inner, operation)
        tile.paint_borders(inner)
        program.adopt(inner, first)

    def end(self, program: Program) -> None:
        self.paint_borders(program)
        if self.stacks and not (program.band > 1 and self.canvas[0] > program.span):
            program.end_stacked_pass(self.canvas)
        else:
            program.end_pass(self.canvas)


def _seen(operation: Paint) -> tuple[float, ...]:
    """Return the paint's values as formulas see them."""
    return tuple([(value - operation.encoding.low) / operation.encoding.span for value in operation.values])
