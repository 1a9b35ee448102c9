"""The first phase. It goes backwards through the steps, and notes beside each what the later ones mean for it."""

from dataclasses import dataclass

from ..jit import OUTPUT, Lists, Note, Phase
from ..steps import Encoding, Erase, Fixed, Map, Matrix, Measure, Pixel, Sieve, Statistic, Step
from ..steps.form import MAX_SIDE
from ..steps.matrix import IDENTITY, multiply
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
        return Lookahead(finish.encoding if options.mask else None, IDENTITY[dims], whole(dims), magnified)


@dataclass
class Lookahead:
    mask: Encoding | None
    """That of the array, if it is a mask."""
    onwards: Matrix
    """From the output to the canvas here."""
    reading: Reading
    magnified: Cause
    interpolates: int = 0
    follow: int = 0
    """1 if any step follows that is no Measure."""
    measures_next: bool = False
    wanted: tuple[tuple[str, str], ...] = ()
    """The PAIRS of statistics from which later ones can be derived."""
    awaited: Fixed[tuple[Statistic, ...]] = ()
    """The statistics that later formulas read."""
    awaited_slots: tuple[int, ...] = ()
    slots: int = 0
    """How many have been given out."""

    def take(self, item: Step | Begin, lists: Lists) -> Phase:
        if type(item) is Begin:
            lists.push(OUTPUT, Started(item, self.slots))
            return Splitting.of(item)
        assert isinstance(item, Step)
        step = for_mask(item, self.mask) if self.mask else item
        if type(step) is Measure:
            lists.push(OUTPUT, self._measure(step))
        elif step and type(step) is not Sieve:
            lists.push(OUTPUT, self._step(step))
        return self

    def _step(self, step: Step) -> Written:
        later, slots = Later(self.magnified, self.interpolates), tuple[int, ...]()
        if type(step) is Map:
            self._check(step)
            self.onwards = multiply(step.matrix, self.onwards)
            self.reading = read_before(step, self.reading)
            if step.kernel:
                self.interpolates = 1
                later = Later(self.magnified, 1, self.onwards, self.reading if blends(step) else None)
        elif type(step) is Pixel:
            slots = tuple([self._await(own) for own in step.kinds if type(own) is Statistic])
        if type(step) not in (Map, Pixel, Erase) or (type(step) is Pixel and step.formula.aside):
            self.reading = whole(len(self.reading.spans))
        if magnifies(step):
            self.magnified = Cause(1, Note(step.by))
        if not keeps_statistics(step):
            self.wanted = ()
        self.measures_next, self.follow = False, 1
        return Written(step, later, slots)

    def _check(self, step: Map) -> None:
        canvas, dims = step.canvas, len(self.reading.spans)
        if len(canvas) != dims or any(side < 1 for side in canvas):
            raise ValueError(f"{step.by}: a picture of {dims} axes can't have the canvas {canvas[::-1]}")
        if any(side > MAX_SIDE for side in canvas):
            raise ValueError(f"{step.by}: a side of the canvas {canvas[::-1]} is over {MAX_SIDE}")

    def _await(self, statistic: Statistic) -> int:
        if statistic not in self.awaited:
            self.awaited += (statistic,)
            self.awaited_slots += (self._new_slots(1),)
        return self.awaited_slots[self.awaited.index(statistic)]

    def _new_slots(self, count: int) -> int:
        self.slots = self.slots + count
        return self.slots - count

    def _measure(self, step: Measure) -> Written:
        """Each has a slot of its own, since a pass that only measures leaves its formulas to be run once more."""
        if step.statistic in self.awaited:
            place = self.awaited.index(step.statistic)
            slot = self.awaited_slots[place]
            self.awaited = self.awaited[:place] + self.awaited[place + 1 :]
            self.awaited_slots = self.awaited_slots[:place] + self.awaited_slots[place + 1 :]
        else:
            slot = self._new_slots(1)
        later = Later(self.magnified, self.interpolates, follow=self.follow)
        if not self.measures_next:
            later = later._replace(ends_measures=True, wanted=self.wanted, spare=self._new_slots(2 * len(self.wanted)))
        if pair := derivable(step):
            self.wanted = tuple([own for own in PAIRS if own == pair or own in self.wanted])
        self.measures_next, self.reading = True, whole(len(self.reading.spans))
        return Written(step, later, (slot,))
