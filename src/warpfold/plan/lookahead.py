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
from .split import Splitting, Started, Written
from .statistics import PAIRS, derivable, keeps_statistics


@dataclass(frozen=True)
class Start:
    """The state in which planning starts."""

    def take(self, finish: Finish, lists: Lists) -> Phase:
        lists.push(OUTPUT, finish)
        options, dims = finish.options, finish.dims
        magnified = Cause(int(options.magnified), Note("a later transform"))
        return Lookahead(
            finish.encoding if options.mask else None, IDENTITY[dims], whole(dims), magnified, magnified, Awaited()
        )


@dataclass
class Lookahead:
    mask: Encoding | None
    """That of the array, if it is a mask."""
    onwards: Matrix
    """From the output to the canvas here."""
    reading: Reading
    magnified: Cause
    magnified_outside: Cause
    """By what follows all these steps."""
    awaited: Awaited
    interpolates: int = 0
    follow: int = 0
    """1 if any step follows that is no Measure."""
    measures_next: bool = False
    wanted: tuple[tuple[str, str], ...] = ()
    """The PAIRS of statistics from which later ones can be derived."""
    keeps: int = 0
    """As in Later."""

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
            for own in parts_of(step):
                lists.push(INPUT, own)
        elif type(step) is Measure:
            lists.push(OUTPUT, self._measure(step))
        elif type(step) is Keep:
            self._keep(step, lists)
        elif type(step) is Recall:
            lists.push(OUTPUT, self._recall(step))
        elif type(step) is not BoxFilter:
            lists.push(OUTPUT, self._step(step))

    def _keep(self, step: Keep, lists: Lists) -> None:
        """One that nothing reads is dropped."""
        bindings, readers = self.awaited.bind(step)
        if bindings.defines:
            self.magnified, self.keeps = self.magnified | readers.magnified, 1 + readers.resample
            self._start_anew(follow=1)
            lists.push(OUTPUT, Written(step, Later(self.magnified, 0, keeps=self.keeps), (), bindings))

    def _recall(self, step: Recall) -> Written:
        """The steps before it make another picture."""
        bindings, _ = self.awaited.bind(step, Readers(self.interpolates, self.magnified))
        self.magnified, self.keeps, self.wanted = self.magnified_outside, 0, ()
        self._start_anew(follow=0)
        return Written(step, Later(self.magnified, 0), (), bindings)

    def _start_anew(self, follow: int) -> None:
        """No map after this point is composed with one before it."""
        dims = len(self.reading.spans)
        self.onwards, self.reading, self.interpolates = IDENTITY[dims], whole(dims), 0
        self.measures_next, self.follow = False, follow

    def _step(self, step: Step) -> Written:
        later, slots = Later(self.magnified, self.interpolates), tuple[int, ...]()
        if type(step) is Map:
            self._check(step)
            self.onwards = multiply(step.matrix, self.onwards)
            self.reading = read_before(step, self.reading)
            if step.kernel:
                self.interpolates = 1
                later = Later(self.magnified, 1, self.onwards, self.reading if blends(step) else None)
        elif type(step) is Pixel or type(step) is Tabulate:
            read = *step.kinds, getattr(step, "last", None)
            slots = tuple([self.awaited.slot_for(own) for own in read if type(own) is Statistic])
        if type(step) not in (Map, Pixel, Erase) or (type(step) is Pixel and step.formula.aside):
            self.reading = whole(len(self.reading.spans))
        if magnifies(step):
            self.magnified = Cause(1, Note(step.by))
        if not keeps_statistics(step):
            self.wanted = ()
        if type(step) is not Tabulate:
            self.follow = 1
        self.measures_next, self.keeps = False, 0
        return Written(step, later, slots, self.awaited.bind(step)[0])

    def _check(self, step: Map) -> None:
        canvas, dims = step.canvas, len(self.reading.spans)
        if len(canvas) != dims or any(side < 1 for side in canvas):
            raise ValueError(f"{step.by}: a picture of {dims} axes can't have the canvas {canvas[::-1]}")
        if any(side > MAX_SIDE for side in canvas):
            raise ValueError(f"{step.by}: a side of the canvas {canvas[::-1]} is over {MAX_SIDE}")

    def _measure(self, step: Measure) -> Written:
        """Each has a slot of its own, since a pass that only measures leaves its formulas to be run once more."""
        slot, later = self.awaited.slot_of(step.statistic), Later(self.magnified, self.interpolates, follow=self.follow)
        if not self.measures_next:
            spare = self.awaited.new_slots(2 * len(self.wanted))
            later = later._replace(ends_measures=True, wanted=self.wanted, spare=spare, keeps=self.keeps)
        if pair := derivable(step):
            self.wanted = tuple([own for own in PAIRS if own == pair or own in self.wanted])
        self.measures_next, self.reading = True, whole(len(self.reading.spans))
        return Written(step, later, (slot,), self.awaited.bind(step)[0])
