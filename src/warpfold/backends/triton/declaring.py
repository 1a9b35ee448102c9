"""Which operations a pipeline's kernels hold, so that they compile once, before the first batch.

Formulas, filters, measures and tables don't depend on the steps around them, so planning a few draws finds them all.
Samplers, paints and stores do. They are small, and are declared for every combination of what the draws' maps ask for.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product, repeat
from typing import NamedTuple

from ...jit import evaluate
from ...jit.traces import Link
from ...plan import PHASES, Begin, Options, Start, items_of, mask_steps
from ...plan.statistics import derivable, of_each_channel
from ...steps import (
    Branch,
    Coarse,
    Erase,
    Filter,
    Form,
    Histogram,
    Keep,
    Map,
    Measure,
    Pixel,
    Resampled,
    Statistic,
    Step,
    Steps,
    expanded,
    form_after,
    line,
    named,
)
from ...steps.matrix import is_projective
from ...steps.nesting import has_boundary, nested_steps
from ...steps.sampling import KERNELS, SELECTING
from .kernels import counts, filters, measures, paint, places, samplers
from .kernels.operation import FAMILIES, Operation, Packer, operation_of
from .kernels.surface import SEEN, storing
from .schedule import count_of, origins, start


class Draw(NamedTuple):
    """A job without its pixels."""

    steps: Steps
    form: Form
    options: Options
    members: Sequence[int] = ()
    """For each step, the index of the pipeline's member that drew it. It is empty if that is not known."""


class Kernels:
    """The operations of one pipeline's kernels."""

    def __init__(self) -> None:
        self.families: Sequence[frozenset[Operation]] = [frozenset()] * len(FAMILIES)
        self.codes: frozenset[int] = frozenset()

    def declare(self, draws: Iterable[tuple[Steps, Form, Options, Sequence[int]]], codes: Iterable[int] = ()) -> None:
        """Add all that draws like these can need, and the operations with these codes. A draw has a Draw's fields."""
        runs = [run for draw in draws for run in _runs(Draw(*draw))]
        deriving = _deriving(runs)
        found = {*self.codes, *codes, *_planned(runs), *(code for run in deriving for code in _planned([run]))}
        runs += deriving
        for is_mask in (False, True):
            needs = _Needs([run for run in runs if run.options.mask == is_mask], is_mask)
            found.update(packer.code for packer in needs.packers())
        operations = list(map(operation_of, found))
        self.families = [
            frozenset(operation for operation in operations if operation.family == family) for family in FAMILIES
        ]
        self.codes = frozenset(found)


def _runs(draw: Draw) -> Iterator[Draw]:
    """Split a draw into the runs of steps between its boundaries. A mask's runs have the mask's form of each step."""
    form, options = draw.form, draw.options
    run: list[Step] = []
    members: list[int] = []
    for drawn, member in zip(draw.steps, draw.members or repeat(0)):
        for step in mask_steps([drawn], draw.form.encoding) if options.mask else expanded([drawn]):
            if has_boundary(step):
                yield Draw(run, form, options, members)
                form = form_after([*run, step], form)
                run, members = [], []
            else:
                run.append(step)
                members.append(member)
    yield Draw(run, form, options, members)


def _with_forms(draw: Draw) -> Iterator[tuple[Step, Form]]:
    """Yield each step, with the form that it receives."""
    form = draw.form
    for step in draw.steps:
        yield step, form
        form = form_after([step], form)


def _deriving(runs: Sequence[Draw]) -> list[Draw]:
    """Make up runs in which each statistic is derived from an earlier one, as happens across linear steps."""
    found: dict[Hashable, Draw] = {}
    for run in runs:
        for step, form in _with_forms(run):
            if type(step) is Measure and (pair := derivable(step)):
                shift = Pixel(line, (1.0,) * form.channels, (0.0,) * form.channels)
                steps = named([*map(Measure, map(of_each_channel, pair)), shift, step, shift], step.by)
                found[step.statistic, _kind(form), run.options] = Draw(steps, form, run.options)
    return list(found.values())


def _planned(runs: Sequence[Draw]) -> Iterator[int]:
    """Plan the runs that bring a new kind of step, and yield the codes of the operations in their programs.

    A formula of floats takes no care of NaN in a pass that reads integers. So those runs are also planned step by step.
    """
    seen = set[Hashable]()
    for run in runs:
        kinds = {(step.structure, form[1:], run.options) for step, form in _with_forms(run)}
        if kinds <= seen:
            continue
        for fuse in {run.options.fuse, run.options.fuse and not run.form.encoding.integer}:
            place = (1,) * (len(run.form.canvas) + 2)
            begin = Begin(run.form, run.options._replace(fuse=fuse, mask=False), start, (place, place, False), origins)
            with suppress(ValueError):  # the real draws report what is wrong
                records = evaluate(Start(), items_of(begin, run.steps), PHASES + 1)
                yield from (words[0].value & 0xFFFFFFFF for _, words in records if type(words[0]) is Link)
                seen |= kinds


class _Needs:
    """The samplers, paints, stores and second rounds that some runs' steps ask for, each step taken by itself."""

    def __init__(self, runs: Sequence[Draw], is_mask: bool) -> None:
        self.is_mask = is_mask
        self.antialias = any(run.options.antialias for run in runs)
        self.forms: set[Form] = set()
        self.sampled: set[tuple[Form, str | None]] = set()
        """The forms that a pass may read through a map with a border, each with the map's kernel or None."""
        self.painted: set[tuple[Form, bool]] = set()
        """The forms that may be painted, each with whether the paint is a hole."""
        self.borders = {"constant"}
        self.projective = {False}
        self.bends = Counter[Hashable]()
        """For each member and kind of step, the most bends in one run. Their sum allows for all members at once."""
        self.mixes = False
        """Whether a pass may need all channels in each block."""
        self.others: set[Packer] = set()
        for run in runs:
            self._note(run)

    def _note(self, run: Draw) -> None:
        sources = {_kind(run.form)}
        bends = Counter[Hashable]()
        for (step, form), member in zip(_with_forms(run), run.members or repeat(0)):
            # No pass starts at a formula of floats, and none reaches back past a step that reads stored pixels.
            selects = type(step) is Resampled and step.kernel == "nearest"
            is_stored = isinstance(step, Filter | Keep | Branch) and not selects
            if type(step) is not Pixel or step.formula.aside or form.encoding.integer or not run.options.fuse:
                sources = {_kind(form)} if is_stored else sources | {_kind(form)}
            self.forms |= sources
            if type(step) is Resampled:
                down, up = step.maps(form.canvas)
                self._note_map(down, sources)
                self._note_map(up, sources := {_kind(form)})
                bends[member, Resampled] += not is_stored
            elif type(step) is Map and (step.kernel or step.border):
                self._note_map(step, sources)
                count = bool(step.warp) + bool(step.tie_periods) + (step.border not in (None, "constant"))
                bends[member, step.warp and step.warp.formula] += count
            if (type(step) is Map and step.border == "constant") or (type(step) is Erase and step.fill is not None):
                self.painted.add((_kind(form), type(step) is Erase))
            self.mixes |= type(step) is Pixel and step.formula.mixes
            for nested in nested_steps(step):
                self._note_second_round(nested, _kind(form))
        self.forms |= {_kind(run.form), _kind(form_after(run.steps, run.form))}
        self.bends |= bends

    def _note_map(self, step: Map, sources: Iterable[Form]) -> None:
        """Note a map's samplers. By chance any map may move only whole pixels, and then it has no kernel."""
        self.sampled.update(product(sources, {step.kernel, None}))
        self.borders.add(step.border or "constant")
        self.projective.add(is_projective(step.matrix))

    def _note_second_round(self, step: Step, form: Form) -> None:
        """Note the second round that a filter or a measure may take, since that depends on sizes."""
        if isinstance(step, Filter) and not isinstance(step, Coarse | Resampled):
            if filters.is_separable(step):
                self.others.add(filters.packer_of(step, SEEN))
            self.forms.add(filtered := form._replace(encoding=SEEN))
            self.sampled.add((filtered, None))
        elif type(step) is Measure and isinstance(step.statistic, Statistic):
            self.others.add(measures.folding(step.statistic))
        elif type(step) is Measure and isinstance(step.statistic, Histogram):
            self.others.add(counts.folding())

    def packers(self) -> Iterator[Packer]:
        """Yield the operations for every combination of what was noted."""
        yield from self.others
        kernels = {None, *(kernel for _, kernel in self.sampled)}
        blends = not kernels.isdisjoint(KERNELS)
        ways = (True,) if self.is_mask and not blends else (False, True)
        precisions = {kernel is not None and kernel in SELECTING for kernel in kernels}
        for form, selects in product(self.forms, ways):
            channel_counts = {count_of(form, selects)}
            if self.mixes and not selects:
                channel_counts.add(form.channels)
            for count in channel_counts:
                variant = len(form.canvas), count, form.encoding
                yield from (samplers.loading(*variant, selects), storing(*variant, False, selects))
                for kernel, border in product(kernels, self.borders):
                    if (form, kernel) in self.sampled and not (selects and kernel in KERNELS):
                        yield samplers.packer_of(*variant, border, kernel, selects, self.antialias)
                for hole, precise in product((False, True), precisions):
                    if (form, hole) in self.painted:
                        yield paint.painting(len(form.canvas), precise, count, hole, paint.unit(form.encoding, selects))
                if blends and (form, False) in self.painted:
                    yield paint.painting_softly(len(form.canvas), count)
        for dims, precise in product({len(form.canvas) for form in self.forms}, precisions):
            for base, projective in product(range(self.bends.total() + 1), self.projective):
                yield places.locating(dims, precise, base, projective)
            for base in range(self.bends.total()):
                yield places.keeping(dims, precise, base)
                yield from (places.folding(dims, precise, base, border) for border in self.borders)


def _kind(form: Form) -> Form:
    """Return the form with a canvas of ones, since no operation depends on the size."""
    return form._replace(canvas=(1,) * len(form.canvas))
