"""The second phase. It goes forwards through the steps, and gathers them into passes by the `rules`.

Pickles of version 1 look for `Options` in this module.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..jit import OUTPUT, Lists, Note, Phase
from ..steps import Boundary, Keep, Map, Measure, Pixel, Recall, Resampled, Statistic, Step, Tabulate, form_after, named
from .keeping import Bindings, Store
from .lowering import Closing, Lowering, Opening, Placed, Summary
from .narrowing import narrowed
from .passes import Begin, Explanation, Finish, Measurement, Options
from .rules import Cause, Group, Later, adds_detail
from .statistics import derivable, keeps_statistics, of_each_channel, stand_ins, stores_exactly

# The lists in which this phase collects items.
_STEPS = 2
"""The steps of the pass being gathered."""
_ASIDE = 3
"""A formula that only the pass's measures see."""
_MEASURES = 4
"""The pass's measures."""
_SINCE = 5
"""The linear steps since the image was last measured."""


class AnnotatedStep(NamedTuple):
    """A step, with what the first phase has found out about it."""

    step: Step
    later: Later
    slots: tuple[int, ...]
    """The slots of the statistics that it reads, or of the one that it takes."""
    bindings: Bindings


class Started(NamedTuple):
    """The first item of this phase. It has the job's Begin, and how many slots its statistics take."""

    begin: Begin
    slots: int


@dataclass
class Splitting:
    """The state of the second phase."""

    options: Options
    group: Group
    detailed: Cause
    """Whether an earlier step `adds_detail`."""
    store: Store
    explanation: Note[Explanation] = Note(Explanation())  # noqa: RUF009
    aside: Group | None = None
    """The group with a formula added that only the next measures see."""
    measuring: tuple[str, ...] | None = None
    """The kinds of the plain per-channel statistics among the measures being gathered. None if there is no measure."""
    measuring_slots: tuple[int, ...] = ()
    known: tuple[str, ...] = ()
    """The kinds of per-channel statistic that were measured before the steps in _SINCE. Others follow from them."""
    known_slots: tuple[int, ...] = ()
    done: int = 0
    """1 once measures have ended the steps."""

    @staticmethod
    def of(begin: Begin) -> "Splitting":
        detailed = Cause(int(begin.options.detailed), Note("an earlier transform"))
        return Splitting(begin.options._replace(mask=False), Group.starting(begin.form), detailed, Store.of(begin))

    def take(self, item: Started | AnnotatedStep | Finish, lists: Lists) -> Phase:
        if type(item) is Started:
            lists.push(OUTPUT, Summary(*item))
        elif type(item) is Finish:
            if not self.done:
                self._end(lists, "the output is complete")
            lists.clear(_STEPS)
            lists.clear(_SINCE)
            lists.push(OUTPUT, item)
            return Lowering(self.options.antialias, self.group.form, self.store.size, self.store.accumulator_size)
        elif isinstance(item, AnnotatedStep):
            self._take_step(item, lists)
            self.store.release(item.bindings)
        return self

    def _take_step(self, item: AnnotatedStep, lists: Lists) -> None:
        step, later, slots, bindings = item
        if type(step) is Keep:
            self._keep(step, later, bindings, lists)
        elif type(step) is Recall:
            self._recall(step, bindings, lists)
        elif type(step) is Tabulate:
            lists.push(OUTPUT, self.store.tabulation(step, slots, bindings))
        elif type(step) is Measure:
            self._measure(self.store.resolved(step, bindings), later, slots[0], bindings, lists)
        elif type(step) is Pixel and step.formula.aside:
            self._set_aside(self.store.resolved(step, bindings), later, slots, lists)
        else:
            self._add(self.store.resolved(step, bindings), later, slots, lists, keeps_statistics(step))

    def _keep(self, step: Keep, later: Later, bindings: Bindings, lists: Lists) -> None:
        if self._must_store_to_keep:
            self._end(lists, f"{step.by} reads the image at several places", keeps=later.keeps)
        self.store.keep(bindings, self.group.form, self.detailed)

    @property
    def _must_store_to_keep(self) -> bool:
        """Whether the image as it stands does not yet lie at an address that the planner knows."""
        return bool(self.group.steps or not self.store.address)

    def _recall(self, step: Recall, bindings: Bindings, lists: Lists) -> None:
        """Start a pass from the recalled picture. The steps that no pass has stored are dropped."""
        step, self.detailed = self.store.recall(step, bindings)
        lists.clear(_STEPS)
        lists.push(OUTPUT, step)
        self.group = Group.starting(step.layer.form)
        self.explanation = Note(Explanation())
        self.done = 0
        self._forget(lists)

    def _add(self, step: Step, later: Later, slots: tuple[int, ...], lists: Lists, is_linear: bool) -> None:
        """Add a step to the pass, or end the pass and start the next with it.

        `is_linear` says that the statistics after the step follow from those before it.
        """
        if reason := self._refusal(step, later):
            if self.options.fuse and later.reading and type(step) is Map:
                parts = narrowed(step, later.reading, self.group.form.canvas)
                if parts:
                    crop, step = parts
                    self._place(crop, (), lists)
            self._end(lists, reason)
        if adds_detail(step):
            self.detailed = Cause(1, Note(step.by))
        if isinstance(step, Boundary):
            self.group = Group.starting(form_after([step], self.group.form))
            self.explanation = Note(Explanation(before=step))
            self.store.address = 1  # anything but 0: the driver stores a boundary's result, so a Keep needs no pass
        elif type(step) is Resampled:
            down, up = step.maps(self.group.form.canvas)
            self._place(down, (), lists)
            self._end(lists, f"{step.by} loses resolution on purpose")
            self._place(up, (), lists)
            self.group.rough = Cause(1, Note(step.by))
        else:
            placed = self._place(step, slots, lists)
            if self.known and is_linear:
                lists.push(_SINCE, placed)
        if self.known and not is_linear:
            self._forget(lists)

    def _refusal(self, step: Step, later: Later) -> str | None:
        """Return why the pass must end before this step, or None."""
        if isinstance(step, Boundary):
            reason: str | None = f"{step.by} {step.reason}"
        elif not self.options.fuse:
            reason = "fuse=False"
        else:
            reason = self.group.refuses(step, later, self.detailed, self.options.antialias)
        return reason if reason and self.group.steps else None

    def _place(self, step: Step, slots: tuple[int, ...], lists: Lists) -> Placed:
        lists.push(_STEPS, placed := Placed.into(self.group, step, slots))
        if step.by not in (explanation := self.explanation.value).names[-1:]:
            self.explanation = Note(explanation._replace(names=(*explanation.names, step.by)))
        return placed

    def _end(self, lists: Lists, reason: str, stores: bool = True, keeps: int = 0) -> None:
        """Hand the pass on to the next phase. If it stores nothing, the next pass starts with the same steps.

        `keeps` is as in Later.
        """
        group = self.aside or self.group
        kept_at = self.store.stored(group.form, keeps) if stores else ()
        lists.push(OUTPUT, Opening.of(group, stores, self.explanation.value._replace(reason=reason), kept_at))
        lists.copy(_STEPS, OUTPUT)
        if self.aside:
            lists.move(_ASIDE, OUTPUT)
        if self.measuring is not None:
            lists.move(_MEASURES, OUTPUT)
        lists.push(OUTPUT, Closing(group.form, group.kernel))
        if stores:
            lists.clear(_STEPS)
            self.group = Group.starting(group.form)
            self.explanation = Note(Explanation())

    def _is_worth_storing(self, later: Later) -> bool:
        """Whether a pass that ends in measures should also store its result.

        Storing saves running its steps again, but would cost a later map its single interpolation.
        """
        group = self.group
        worth = group.rough.flag + group.computes * (1 - later.interpolates) if self.options.fuse else group.steps
        return bool(worth * later.follow)

    def _set_aside(self, step: Pixel, later: Later, slots: tuple[int, ...], lists: Lists) -> None:
        """Add a formula that only the next measures see."""
        if self._is_worth_storing(later):
            self._end(lists, f"{step.by} needs a statistic of the whole image")
        self.aside = replace(self.group)
        lists.push(_ASIDE, Placed.into(self.aside, step, slots))
        self._forget(lists)

    def _forget(self, lists: Lists) -> None:
        """Forget the known statistics, since later ones no longer follow from them."""
        self.known = ()
        self.known_slots = ()
        lists.clear(_SINCE)

    def _measure(self, step: Measure, later: Later, slot: int, bindings: Bindings, lists: Lists) -> None:
        """Derive the statistic or add it to the pass's measures. After the last of a run of Measures, end the pass."""
        if (pair := derivable(step)) and pair[0] in self.known:
            self._derive(step, pair, slot, lists)
        elif not isinstance(step.statistic, Statistic) and step.into is None:
            channels = (self.aside or self.group).form.channels
            self._gather(step, self.store.allocate_counts(step.statistic, channels, bindings), lists)
        else:
            self._gather(step, slot, lists)
        if not later.ends_measures:
            return
        self.done = 1 - later.follow
        if self.measuring is None:
            return
        self._forget(lists)
        if self.options.fuse and not self.aside and stores_exactly(self.group.form.encoding):
            self.known = tuple([kind for pair in later.wanted for kind in pair])
            self.known_slots = tuple(
                [self._slot_of(kind, later.spare + index, step.by, lists) for index, kind in enumerate(self.known)]
            )
        keeps = later.keeps if not self.aside and later.keeps and self._must_store_to_keep else 0
        stores = not self.aside and bool(keeps or self._is_worth_storing(later))
        self._end(lists, f"{step.by} needs a statistic of the whole image", stores, keeps)
        self.aside = None
        self.measuring = None
        self.measuring_slots = ()

    def _gather(self, step: Measure, slot: int, lists: Lists) -> None:
        """Add a Measure to those that the pass takes."""
        group = self.aside or self.group
        statistic = step.statistic
        lists.push(_MEASURES, Measurement(step, slot, group.form, group.source.encoding.integer))
        self.measuring = self.measuring or ()
        if type(statistic) is Statistic and statistic.per_channel and not (statistic.of or step.numbers):
            self.measuring += (statistic.kind,)
            self.measuring_slots += (slot,)

    def _slot_of(self, kind: str, spare: int, by: str, lists: Lists) -> int:
        """Return the slot of this per-channel statistic. If the pass doesn't take it yet, it now does, into `spare`."""
        if kind not in (self.measuring or ()):
            self._gather(named([Measure(of_each_channel(kind))], by)[0], spare, lists)
        return self.measuring_slots[(self.measuring or ()).index(kind)]

    def _derive(self, step: Measure, pair: tuple[str, str], slot: int, lists: Lists) -> None:
        """Take the measure in a pass over two pixels that stand in for the image. See `statistics`."""
        source = self.group.source
        group = Group.starting(source._replace(canvas=(1,) * len(source.canvas)))
        two_pixels, values = stand_ins(pair, len(source.canvas), step.by)
        first = [Placed.into(group, two_pixels, ())]
        group.form = self.group.form._replace(canvas=two_pixels.canvas)
        first.append(Placed.into(group, values, tuple([self.known_slots[self.known.index(kind)] for kind in pair])))
        lists.push(OUTPUT, Opening.of(group, False, Explanation(derives=True)))
        for placed in first:
            lists.push(OUTPUT, placed)
        lists.copy(_SINCE, OUTPUT)
        lists.push(OUTPUT, Measurement(step, slot, group.form, False))
        lists.push(OUTPUT, Closing(group.form, None))
