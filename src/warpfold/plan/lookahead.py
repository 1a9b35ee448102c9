"""The first phase. It goes backwards through the steps, and notes beside each what the later ones mean for it."""

from dataclasses import dataclass

from ..jit import INPUT, OUTPUT, Lists, Note, Phase
from ..steps import (
    BoxFilter,
    Branch,
    Encoding,
    Erase,
    Keep,
    Map,
    Matrix,
    Measure,
    Pixel,
    Recall,
    Statistic,
    Step,
    Tabulate,
)
from ..steps.flattening import Scope, parts_of
from ..steps.form import MAX_SIDE
from ..steps.matrix import IDENTITY, multiply
from .awaiting import Awaited, Readers
from .masks import for_mask
from .narrowing import Reading, read_before, whole
from .passes import Begin, Finish
from .rules import Cause, Later, blends, magnifies
from .split import AnnotatedStep, Splitting, Started
from .statistics import PAIRS, derivable, keeps_statistics


@dataclass(frozen=True)
class Start:
    """The state in which planning starts. It takes the Finish, which is the last item and so the first to come."""

    def take(self, finish: Finish, lists: Lists) -> Phase:
        lists.push(OUTPUT, finish)
        options = finish.options
        dims = finish.dims
        magnified = Cause(int(options.magnified), Note("a later transform"))
        return Lookahead(
            finish.encoding if options.mask else None, IDENTITY[dims], whole(dims), magnified, magnified, Awaited()
        )


@dataclass
class Lookahead:
    """The state of the first phase: what is known of the steps after the one in hand."""

    mask: Encoding | None
    """The array's encoding if it is a mask, and otherwise None."""
    onwards: Matrix
    """The later maps composed: from the output to the canvas here."""
    reading: Reading
    """The part of the canvas here that later steps read."""
    magnified: Cause
    """Whether a later step `magnifies`."""
    magnified_outside: Cause
    """Whether a step does that comes after this whole list."""
    awaited: Awaited
    interpolates: int = 0
    """1 if a later map has a kernel."""
    follow: int = 0
    """1 if any step follows that is neither a Measure nor a Tabulate."""
    measures_next: bool = False
    """Whether the next step is a Measure."""
    wanted: tuple[tuple[str, str], ...] = ()
    """The PAIRS of statistics from which later ones can be derived."""
    keeps: int = 0
    """See `Later.keeps`."""

    def take(self, item: Step | Begin, lists: Lists) -> Phase:
        if type(item) is Begin:
            lists.push(OUTPUT, Started(item, self.awaited.slots))
            return Splitting.of(item)
        if type(item) is Scope:
            self.awaited.change_scope(item)
        elif isinstance(item, Step) and (step := for_mask(item, self.mask) if self.mask else item):
            self._take_step(step, lists)
        return self

    def _take_step(self, step: Step, lists: Lists) -> None:
        if type(step) is Branch:
            for part in parts_of(step):
                lists.push(INPUT, part)
        elif type(step) is Measure:
            lists.push(OUTPUT, self._measure(step))
        elif type(step) is Keep:
            self._keep(step, lists)
        elif type(step) is Recall:
            lists.push(OUTPUT, self._recall(step))
        elif type(step) is not BoxFilter:
            lists.push(OUTPUT, self._step(step))

    def _keep(self, step: Keep, lists: Lists) -> None:
        """Pass a Keep on, or drop it if nothing reads it."""
        bindings, readers = self.awaited.bind(step)
        if bindings.defines:
            self.magnified = self.magnified | readers.magnified
            self.keeps = 1 + readers.resample
            self._start_anew(follow=1)
            lists.push(OUTPUT, AnnotatedStep(step, Later(self.magnified, 0, keeps=self.keeps), (), bindings))

    def _recall(self, step: Recall) -> AnnotatedStep:
        """Annotate a Recall. The steps before it work on another picture, so the later ones mean nothing for them."""
        bindings, _ = self.awaited.bind(step, Readers(self.interpolates, self.magnified))
        self.magnified = self.magnified_outside
        self.keeps = 0
        self.wanted = ()
        self._start_anew(follow=0)
        return AnnotatedStep(step, Later(self.magnified, 0), (), bindings)

    def _start_anew(self, follow: int) -> None:
        """Forget the later maps, none of which can be composed with a map before this point."""
        dims = len(self.reading.spans)
        self.onwards = IDENTITY[dims]
        self.reading = whole(dims)
        self.interpolates = 0
        self.measures_next = False
        self.follow = follow

    def _step(self, step: Step) -> AnnotatedStep:
        later = Later(self.magnified, self.interpolates)
        slots: tuple[int, ...] = ()
        if type(step) is Map:
            self._check(step)
            self.onwards = multiply(step.matrix, self.onwards)
            self.reading = read_before(step, self.reading)
            if step.kernel:
                self.interpolates = 1
                later = Later(self.magnified, 1, self.onwards, self.reading if blends(step) else None)
        elif type(step) is Pixel or type(step) is Tabulate:
            read = *step.kinds, getattr(step, "last", None)
            slots = tuple([self.awaited.slot_to_read(kind) for kind in read if type(kind) is Statistic])
        if type(step) not in (Map, Pixel, Erase) or (type(step) is Pixel and step.formula.aside):
            self.reading = whole(len(self.reading.spans))
        if magnifies(step):
            self.magnified = Cause(1, Note(step.by))
        if not keeps_statistics(step):
            self.wanted = ()
        if type(step) is not Tabulate:
            self.follow = 1
        self.measures_next = False
        self.keeps = 0
        return AnnotatedStep(step, later, slots, self.awaited.bind(step)[0])

    def _check(self, step: Map) -> None:
        canvas = step.canvas
        dims = len(self.reading.spans)
        if len(canvas) != dims or any(side < 1 for side in canvas):
            raise ValueError(f"{step.by}: a picture of {dims} axes can't have the canvas {canvas[::-1]}")
        if any(side > MAX_SIDE for side in canvas):
            raise ValueError(f"{step.by}: a side of the canvas {canvas[::-1]} is over {MAX_SIDE}")

    def _measure(self, step: Measure) -> AnnotatedStep:
        """Annotate a Measure.

        Each gets a slot of its own. After a pass that only measures, the next pass runs the same formulas again, so the
        statistics that they read must not have been overwritten.
        """
        slot = self.awaited.slot_to_write(step.statistic)
        later = Later(self.magnified, self.interpolates, follow=self.follow)
        if not self.measures_next:
            spare = self.awaited.new_slots(2 * len(self.wanted))
            later = later._replace(ends_measures=True, wanted=self.wanted, spare=spare, keeps=self.keeps)
        if pair := derivable(step):
            self.wanted = tuple([other for other in PAIRS if other == pair or other in self.wanted])
        self.measures_next = True
        self.reading = whole(len(self.reading.spans))
        return AnnotatedStep(step, later, (slot,), self.awaited.bind(step)[0])
