"""What SmaugLab's transforms share: chances for a batch, and what follows each change of intensities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from ...arguments import integer, sequence
from ...steps import Canvas, Keep, Layer, Math, Pixel, Statistic, Step, Steps, Survey, Value, formula
from ..containers import Container, Transforms
from ..fields import Flag, Probability
from ..frame import Array, Frame
from ..intensity.base import IntensityTransform, channel_by_channel, check_channels, labels_of
from ..intensity.statistics import GREATEST, LEAST, MEAN, STD, measures, restored
from ..rng import Rng, mix

ChannelList = Annotated[tuple[int, ...] | Any, sequence(integer(0))]


@lru_cache(maxsize=256)
def _shared_seed(batch_seed: int, name: str, count: int) -> int:
    return mix(batch_seed, (name, count))


def shared_generator(frame: Frame, name: str) -> Rng:
    """The same for every sample of a batch, and another each time that this name asks."""
    counts = vars(frame).setdefault("shared_draws", {})
    counts[name] = count = counts.get(name, 0) + 1
    return Rng(_shared_seed(frame.batch_seed, name, count))


@dataclass(kw_only=True)
class _Batched(IntensityTransform):
    """Under `same_on_batch` its generator draws alike for all samples. That one's children are each sample's own."""

    p: Probability = 1.0
    p_batch: Probability = 1.0
    same_on_batch: Flag = False

    @property
    def _decides(self) -> bool:  # type: ignore[override]
        return self.p > 0  # one that can't fire is then passed over without a generator

    def _offer(self, rng: Rng, frame: Frame) -> None:
        if self.same_on_batch or self.p_batch < 1:
            shared = shared_generator(frame, type(self).__name__)
            if shared.random() >= self.p_batch:
                return
            rng = rng.beside(shared) if self.same_on_batch else rng
        if rng.random() < self.p:
            self._fire(rng, frame)


Batched = _Batched


@dataclass
class RandomChooseGPU(Container):
    """A bucket of SmaugLab's: each member has its own chance, in a `random_order` or as listed.

    With `same_on_batch`, all the samples of a batch enter it together, and share the order and the chances.
    """

    transforms: Transforms
    random_order: Flag = True
    same_on_batch: Flag = False
    p: Probability = 1.0

    _decides = True

    def _offer(self, rng: Rng, frame: Frame) -> None:
        rng = rng.beside(shared_generator(frame, "bucket")) if self.same_on_batch else rng
        if rng.random() < self.p:
            self._fire(rng, frame)

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        members: list[tuple[int, Any]] = list(enumerate(self.transforms))
        for place, member in rng.shuffled(members) if self.random_order else members:
            if rng.random() < member.p:
                own, shares = rng.child(place), getattr(member, "same_on_batch", False)
                member._fire(own.beside(shared_generator(frame, type(member).__name__)) if shares else own, frame)


class Known(NamedTuple):
    """A channel's statistics, on the host."""

    mean: float
    std: float
    low: float
    high: float


def knowing(then: Callable[[Known], Steps]) -> Steps:
    def measured(*results: Array) -> Steps:
        return then(Known(*(float(result[0]) for result in results)))

    return [Survey([MEAN, STD, LEAST, GREATEST], measured)]


class Span(NamedTuple):
    """The same where its extremes are enough."""

    low: float
    high: float


def spanning(then: Callable[[Span], Steps]) -> Steps:
    return [Survey([LEAST, GREATEST], lambda low, high: then(Span(float(low[0]), float(high[0]))))]


@dataclass(kw_only=True)
class _ByChannel(_Batched):
    apply_to_channel: ChannelList = (0,)

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        chosen = check_channels(self.apply_to_channel, frame.channels)
        each = [self._channel(rng, rng.child(c), canvas, frame) if c in chosen else None for c in range(frame.channels)]
        return channel_by_channel(each)

    def _channel(self, rng: Rng, own: Rng, canvas: Canvas, frame: Frame) -> Steps:
        """For a volume of one channel. `own` is this sample's, even under `same_on_batch`."""
        raise NotImplementedError


ByChannel = _ByChannel


@formula("linear", clamps=False)
def blend(xp: Math, value: Value, other: Value, share: Value) -> Value:
    return value + (other - value) * share


def _any_marked(xp: Math, labels: Value, weights: Value) -> Value:
    marked = labels[0] * weights[0]
    for label, weight in zip(labels[1:], weights[1:]):
        marked = xp.maximum(label * weight, marked)
    return xp.where(marked > 0.0, 1.0, 0.0)


@formula("stepped", mixes=True, clamps=False)
def _marked(xp: Math, _: Value, labels: Value) -> Value:
    return _any_marked(xp, labels, [1.0] * len(labels))


@formula("stepped", mixes=True, clamps=False)
def _gate(xp: Math, changed: Value, before: Value, labels: Value, weights: Value, inside: Value) -> Value:
    return xp.where(_any_marked(xp, labels, weights) == inside, changed[0], before[0])


@dataclass(kw_only=True)
class _Gated(_ByChannel):
    """`in_seg` and `out_seg` are the chances of keeping the change only inside the foreground, or only outside it.

    `mix_in_out` first drops each channel of the mask from the foreground, with a chance of a half.
    """

    in_seg: Probability = 0.0
    out_seg: Probability = 0.0
    mix_in_out: Flag = False

    def _channel(self, rng: Rng, own: Rng, canvas: Canvas, frame: Frame) -> Steps:
        inside, outside = rng.random() < self.in_seg, rng.random() < self.out_seg
        steps = self._finished(rng, own, canvas)
        if inside == outside:
            return steps
        labels, kept = labels_of(frame), Keep()
        weights = [float(not self.mix_in_out or own.random() < 0.5) for _ in range(labels.form.channels)]

        def gated(covers_all: bool) -> Steps:
            counted = (0.0 if covers_all else weights[0], *weights[1:])
            return [kept, *steps, Pixel(_gate, Layer(kept), labels, counted, float(inside))]

        if labels.form.channels == 1:
            return gated(False)
        return [Survey([Statistic("min")], lambda least: gated(least[0] > 0), [Pixel(_marked, labels)])]

    def _finished(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        return self._curve(rng, own, canvas)

    def _curve(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        raise NotImplementedError


Gated = _Gated


def retaining(steps: Steps) -> Steps:
    """Any Keep comes first. A Measure's value doesn't outlast a Survey, so around one the statistics go by the host."""
    if Survey in map(type, steps):
        return knowing(lambda known: [*steps, *restored(known.mean, known.std)])
    keeps: list[Step] = [step for step in steps if type(step) is Keep]
    return [*keeps, *measures(MEAN, STD), *steps[len(keeps) :], *restored(MEAN, STD)]


@dataclass(kw_only=True)
class _Retaining(_Gated):
    """With `retain_stats`, the channel gets its mean and deviation back."""

    retain_stats: Flag = False

    def _finished(self, rng: Rng, own: Rng, canvas: Canvas) -> Steps:
        steps = self._mixed(self._curve(rng, own, canvas), own)
        return retaining(steps) if self.retain_stats and steps else steps

    def _mixed(self, steps: Steps, own: Rng) -> Steps:
        return steps


Retaining = _Retaining


@dataclass(kw_only=True)
class _Mixing(_Retaining):
    """With chance `mix_prob`, a random share of the original is blended back in."""

    mix_prob: Probability = 0.0

    def _mixed(self, steps: Steps, own: Rng) -> Steps:
        if not steps or own.random() >= self.mix_prob:
            return steps
        return [kept := Keep(), *steps, Pixel(blend, Layer(kept), own.random())]


Mixing = _Mixing
