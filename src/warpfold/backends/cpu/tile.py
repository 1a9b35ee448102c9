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
from .resample.border_coverage import MOST_BORDERS, add_fences, add_painting, reserve_table
from .resample.floats import Target
from .resample.places import Places
from .resample.samplers import interpolate, load, only_loads, reaches
from .stage import SPAN


def follows_on(one: Pass, *surfaces: Surface | None) -> bool:
    """Whether the rows of these surfaces follow without gaps."""
    return all(own.place[2] == own.place[1] * one.result.canvas[0] for own in surfaces if own)


def joined(one: Pass) -> Pass:
    """The same pass, with each slice as one long row. A call of a stage costs as much as a few dozen pixels do."""
    width, height, *_ = one.result.canvas
    source, result = (form._replace(canvas=(width * height, 1, *form.canvas[2:])) for form in (one.source, one.result))
    return one._replace(source=source, result=result)


@dataclass
class Tile:
    places: Places
    canvas: Canvas
    has_ramps: bool
    """Only integers have. They are never NaN, which a ramp could take to the other end of the range."""
    placed: int
    """How many operations are still to come that need to know where their pixels are."""
    target: Target | None = None
    """The destination, if the sampler writes it itself."""
    stores_line: bool = False
    """Whether the pass's `final_line` is applied in storing."""
    is_joined: int = 0
    stacks: int = 0
    """1 if short rows may lie side by side in the tile."""
    ramp: int = 0
    """The address of the ramp that the last operations belong to, or 0."""
    ramp_length: int = 0
    table: tuple[int, int] = (0, 0)
    """For the next fences, unless its address is 0."""
    fill: Fixed[tuple[float, ...] | None] = None
    """That of the fences which are yet to be painted."""
    borders: int = 0

    @staticmethod
    def storing(program: Program, one: Pass, source: Surface, destination: Surface | None) -> "Tile":
        """Start a pass whose result goes to the destination, if it has one."""
        is_joined = one.keeps_rows_whole and follows_on(one, source, destination)
        one, counts, encoding = joined(one) if is_joined else one, one.counts, one.result.encoding
        factors, offsets = one.final_line
        scaling = [factor * encoding.span for factor in factors], [x * encoding.span + encoding.low for x in offsets]
        only_fences = not counts.paints + counts.colours + counts.measurements - counts.fences - counts.final_lines
        if destination and reaches(one, source, destination) and only_fences:
            tile = Tile.sampling(program, one, source, Target(*scaling, destination))
        else:
            tile = Tile.sampling(program, one, source)
            width, height, *_ = one.result.canvas
            tile.stacks = int(width * 2 <= SPAN and height >= 2 and follows_on(one, destination) and not counts.tiled)
            if destination:
                store = transfer.store(destination.layout)(*destination.fields, *scaling[0], *scaling[1])
                program.lists.write(STORE, [store])
        tile.stores_line, tile.is_joined = True, int(is_joined)
        return tile

    @staticmethod
    def sampling(program: Program, one: Pass, source: Surface, target: Target | None = None) -> "Tile":
        counts, channels = one.counts, one.source.channels
        tile = Tile(Places.of(program, one), one.result.canvas, one.source.encoding.integer, counts.placed, target)
        program.use_planes(channels)
        if only_loads(one):
            ramped = tile.has_ramps and bool(counts.first_is_ramp)
            tile.ramp = reserve_ramp(program, channels) if ramped else 0
            load(program, one, tile.places, source, tile.ramp if ramped else None)
        else:
            fenced = bool(counts.fences)
            tile.table = reserve_table(program, tile.canvas) if fenced else (0, 0)
            interpolate(
                program, one, tile.places, source, tile.table if fenced else (), target or Target.tile(channels)
            )
        program.flush()
        return tile

    def add(self, program: Program, operation: Operation) -> None:
        if type(operation) is Bend:
            self.places.add(program, operation, self.canvas)
        elif type(operation) is Paint and operation.is_fence:
            self._add_fence(program, operation)
        elif not (type(operation) is Colour and operation.is_final_line and self.stores_line):
            self.paint_fences(program)
            self._add_stage(program, operation)

    def _add_fence(self, program: Program, border: Paint) -> None:
        """Borders in a row that have one fill are painted together."""
        if self.fill and (self.fill != _seen(border) or self.borders == MOST_BORDERS):
            self.paint_fences(program)
        if not self.fill and not self.table[0]:
            self.table = reserve_table(program, self.canvas)
        add_fences(program, border)
        self.fill, self.borders = _seen(border), self.borders + 1
        self.placed, self.ramp = self.placed - 1, 0

    def paint_fences(self, program: Program) -> None:
        if self.fill:
            target = self.target or Target.tile(len(self.fill))
            add_painting(program, self.table, self.borders, self.canvas, self.fill, target)
            self.table, self.fill, self.borders = (0, 0), None, 0

    def _add_stage(self, program: Program, operation: Operation) -> None:
        if isinstance(operation, Measurement):
            add_measure(program, operation)
            program.flush(UNPLACED)
        elif isinstance(operation, Paint):
            route, kept, matrix = self.places.find(operation.place)
            edges, seen = operation.edges, _seen(operation)
            packer = paint.paint_tile(route, operation.hole, edges is not None)
            program.spans.append(packer(kept, *matrix, *operation.size, *edges or (), len(seen), *seen))
            program.flush()
            self.placed, self.ramp = self.placed - 1, 0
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
            self.ramp, self.ramp_length = reserve_ramp(program, operation.channels), 0
            program.spans.append(apply_ramp()(self.ramp, operation.channels))
        add_to_ramp(program, self.ramp, self.ramp_length, operation)
        self.ramp_length = self.ramp_length + 1

    def _add_formula(self, program: Program, operation: Colour) -> None:
        step, channels = operation.step, operation.channels
        results = step.channels or channels
        first, layers = max(channels, results), []
        program.use_planes(first)
        for layer, one in zip([own for own in step.parameters if type(own) is Layer], operation.layers):
            self._add_layer(program, layer, joined(one) if self.is_joined else one, first)
            layers.append((first, one.result.channels))
            first += one.result.channels
        route, place = None, tuple[float, ...]()
        if operation.place:
            route, kept, matrix = self.places.find(operation.place)
            place = (kept, *matrix)
        kinds, words = packed(step, channels, list(map(program.slot, operation.slots)), layers)
        counts = (channels, results) if step.formula.mixes else (0, 0)
        packer = colour(step.formula, kinds, operation.clamp, *counts, route)
        program.spans.append(packer(*place, channels, step.seed, *words))
        self.ramp = 0

    def _add_layer(self, program: Program, layer: Layer, one: Pass, first: int) -> None:
        source = strided(layer.view.address, one.source.encoding.dtype, layer.view.strides, one.source.channels)
        inner = program.aside()
        tile = Tile.sampling(inner, one, source)
        tile.is_joined = self.is_joined
        for operation in one.operations:
            tile.add(inner, operation)
        tile.paint_fences(inner)
        program.adopt(inner, first)

    def end(self, program: Program) -> None:
        self.paint_fences(program)
        if self.stacks and not (program.band > 1 and self.canvas[0] > program.span):
            program.end_stacked_pass(self.canvas)
        else:
            program.end_pass(self.canvas)


def _seen(operation: Paint) -> tuple[float, ...]:
    return tuple([(value - operation.encoding.low) / operation.encoding.span for value in operation.values])
