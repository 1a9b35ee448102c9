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
from .passes import Begin, Finish, Measurement, Options, Story
from .rules import Cause, Group, Later, adds_detail
from .statistics import derivable, keeps_statistics, of_each_channel, stand_ins, stores_exactly

_STEPS, _ASIDE, _MEASURES, _SINCE = 2, 3, 4, 5
"""Lists: the steps of the pass being gathered, a formula that only its measures see, those measures, and the linear
steps since the image was last measured."""


class Written(NamedTuple):
    step: Step
    later: Later
    slots: tuple[int, ...]
    """Of the statistics that it reads, or of the one that it takes."""
    bindings: Bindings


class Started(NamedTuple):
    begin: Begin
    slots: int


@dataclass
class Splitting:
    options: Options
    group: Group
    detailed: Cause
    store: Store
    story: Note[Story] = Note(Story())  # noqa: RUF009
    aside: Group | None = None
    """The group with a formula that only the next measures see."""
    measuring: tuple[str, ...] | None = None
    """While measures are being gathered, the kinds of those that are plain and of each channel."""
    measuring_slots: tuple[int, ...] = ()
    known: tuple[str, ...] = ()
    """The kinds of statistic from which those here can be derived, through the steps in _SINCE."""
    known_slots: tuple[int, ...] = ()
    done: int = 0
    """1 once measures have ended the steps."""

    @staticmethod
    def of(begin: Begin) -> "Splitting":
        detailed = Cause(int(begin.options.detailed), Note("an earlier transform"))
        return Splitting(begin.options._replace(mask=False), Group.starting(begin.form), detailed, Store.of(begin))

    def take(self, item: Started | Written | Finish, lists: Lists) -> Phase:
        if type(item) is Started:
            lists.push(OUTPUT, Summary(*item))
        elif type(item) is Finish:
            if not self.done:
                self._end(lists, "the output is complete")
            lists.clear(_STEPS)
            lists.clear(_SINCE)
            lists.push(OUTPUT, item)
            return Lowering(self.options.antialias, self.group.form, self.store.size, self.store.tallies)
        elif isinstance(item, Written):
            self._write(item, lists)
            self.store.release(item.bindings)
        return self

    def _write(self, item: Written, lists: Lists) -> None:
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
        return bool(self.group.steps or not self.store.address)

    def _recall(self, step: Recall, bindings: Bindings, lists: Lists) -> None:
        """The steps that no pass has stored are dropped."""
        step, self.detailed = self.store.recall(step, bindings)
        lists.clear(_STEPS)
        lists.push(OUTPUT, step)
        self.group, self.story, self.done = Group.starting(step.layer.form), Note(Story()), 0
        self._forget(lists)

    def _add(self, step: Step, later: Later, slots: tuple[int, ...], lists: Lists, is_linear: bool) -> None:
        """`is_linear` says that the statistics after the step follow from those before it."""
        if reason := self._refusal(step, later):
            if self.options.fuse and later.reading and type(step) is Map:
                *crop, step = narrowed(step, later.reading, self.group.form.canvas) or (step,)
                for own in crop:
                    self._place(own, (), lists)
            self._end(lists, reason)
        if adds_detail(step):
            self.detailed = Cause(1, Note(step.by))
        if isinstance(step, Boundary):
            self.group, self.story = Group.starting(form_after([step], self.group.form)), Note(Story(before=step))
            self.store.address = 1  # the driver keeps its result as it is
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
        if isinstance(step, Boundary):
            reason: str | None = f"{step.by} {step.reason}"
        elif not self.options.fuse:
            reason = "fuse=False"
        else:
            reason = self.group.refuses(step, later, self.detailed, self.options.antialias)
        return reason if reason and self.group.steps else None

    def _place(self, step: Step, slots: tuple[int, ...], lists: Lists) -> Placed:
        lists.push(_STEPS, placed := Placed.into(self.group, step, slots))
        if step.by not in (story := self.story.value).names[-1:]:
            self.story = Note(story._replace(names=(*story.names, step.by)))
        return placed

    def _end(self, lists: Lists, reason: str, stores: bool = True, keeps: int = 0) -> None:
        """Hand the pass on. If it stores nothing, the next one starts with the same steps. `keeps` is as in Later."""
        group = self.aside or self.group
        kept_at = self.store.stored(group.form, keeps) if stores else ()
        lists.push(OUTPUT, Opening.of(group, stores, self.story.value._replace(reason=reason), kept_at))
        lists.copy(_STEPS, OUTPUT)
        if self.aside:
            lists.move(_ASIDE, OUTPUT)
        if self.measuring is not None:
            lists.move(_MEASURES, OUTPUT)
        lists.push(OUTPUT, Closing(group.form, group.kernel))
        if stores:
            lists.clear(_STEPS)
            self.group, self.story = Group.starting(group.form), Note(Story())

    def _is_worth_storing(self, later: Later) -> bool:
        """Storing saves doing the work twice, but would cost a later map its single interpolation."""
        group = self.group
        worth = group.rough.flag + group.computes * (1 - later.interpolates) if self.options.fuse else group.steps
        return bool(worth * later.follow)

    def _set_aside(self, step: Pixel, later: Later, slots: tuple[int, ...], lists: Lists) -> None:
        if self._is_worth_storing(later):
            self._end(lists, f"{step.by} needs a statistic of the whole image")
        self.aside = replace(self.group)
        lists.push(_ASIDE, Placed.into(self.aside, step, slots))
        self._forget(lists)

    def _forget(self, lists: Lists) -> None:
        self.known, self.known_slots = (), ()
        lists.clear(_SINCE)

    def _measure(self, step: Measure, later: Later, slot: int, bindings: Bindings, lists: Lists) -> None:
        if (pair := derivable(step)) and pair[0] in self.known:
            self._derive(step, pair, slot, lists)
        elif not isinstance(step.statistic, Statistic) and step.into is None:
            channels = (self.aside or self.group).form.channels
            self._gather(step, self.store.tally(step.statistic, channels, bindings), lists)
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
                [self._slot_of(kind, later.spare + place, step.by, lists) for place, kind in enumerate(self.known)]
            )
        keeps = later.keeps if not self.aside and later.keeps and self._must_store_to_keep else 0
        stores = not self.aside and bool(keeps or self._is_worth_storing(later))
        self._end(lists, f"{step.by} needs a statistic of the whole image", stores, keeps)
        self.aside, self.measuring, self.measuring_slots = None, None, ()

    def _gather(self, step: Measure, slot: int, lists: Lists) -> None:
        group, statistic = self.aside or self.group, step.statistic
        lists.push(_MEASURES, Measurement(step, slot, group.form, group.source.encoding.integer))
        self.measuring = self.measuring or ()
        if type(statistic) is Statistic and statistic.per_channel and not (statistic.of or step.numbers):
            self.measuring += (statistic.kind,)
            self.measuring_slots += (slot,)

    def _slot_of(self, kind: str, spare: int, by: str, lists: Lists) -> int:
        """Of that statistic of each channel, which is added to the pass's measures unless it is among them."""
        if kind not in (self.measuring or ()):
            self._gather(named([Measure(of_each_channel(kind))], by)[0], spare, lists)
        return self.measuring_slots[(self.measuring or ()).index(kind)]

    def _derive(self, step: Measure, pair: tuple[str, str], slot: int, lists: Lists) -> None:
        """Add a pass of two pixels, which takes the measure."""
        source = self.group.source
        group = Group.starting(source._replace(canvas=(1,) * len(source.canvas)))
        two, values = stand_ins(pair, len(source.canvas), step.by)
        first = [Placed.into(group, two, ())]
        group.form = self.group.form._replace(canvas=two.canvas)
        first.append(Placed.into(group, values, tuple([self.known_slots[self.known.index(kind)] for kind in pair])))
        lists.push(OUTPUT, Opening.of(group, False, Story(derives=True)))
        for placed in first:
            lists.push(OUTPUT, placed)
        lists.copy(_SINCE, OUTPUT)
        lists.push(OUTPUT, Measurement(step, slot, group.form, False))
        lists.push(OUTPUT, Closing(group.form, None))
