"""What SmaugLab's transforms share: chances for a batch, and what follows each change of intensities."""

import math
from itertools import takewhile
from typing import Annotated, Any

from ...arguments import dataclass, integer, sequence
from ...steps import Canvas, Keep, Layer, Math, Measure, Pixel, Statistic, Steps, Value, formula
from ..container_base import Container, Transforms
from ..fields import Flag, Probability
from ..frame import Frame
from ..intensity.base import IntensityTransform, channel_by_channel, check_channels, labels_of
from ..intensity.statistics import MEAN, STD, measures, restored
from ..layers import towards
from ..rng import Rng

ChannelList = Annotated[tuple[int, ...] | Any, sequence(integer(0))]


def _shared(rng: Rng, frame: Frame) -> Rng:
    """The generator of the same place in the pipeline that all the samples of a batch have in common."""
    return rng.retraced(frame.batch_generator())


@dataclass(kw_only=True)
class _Batched(IntensityTransform):
    """The base of SmaugLab's transforms.

    Under `same_on_batch` its generator draws alike for all samples. The children of that generator still differ
    from sample to sample.

    Args:
        p: The probability that the transform is applied to a sample.
        p_batch: The probability that any sample of a batch gets that chance.
        same_on_batch: Whether the samples of a batch share the decision and the parameters.
    """

    p: Probability = 1.0
    p_batch: Probability = 1.0
    same_on_batch: Flag = False

    @property
    def _decides(self) -> bool:  # type: ignore[override]
        return self.p > 0  # one that can't fire is then passed over without a generator

    def _offer(self, rng: Rng, frame: Frame) -> None:
        if self.same_on_batch or self.p_batch < 1:
            shared = _shared(rng, frame)
            if shared.random() >= self.p_batch:
                return
            rng = rng.beside(shared) if self.same_on_batch else rng
        if rng.random() < self.p:
            self._fire(rng, frame)


Batched = _Batched


@dataclass
class RandomChooseGPU(Container):
    """A bucket of SmaugLab's: apply each member with its own probability.

    Args:
        random_order: Shuffle the members first.
        same_on_batch: Whether all the samples of a batch enter it together, and share the order and the decisions.
    """

    transforms: Transforms
    random_order: Flag = True
    same_on_batch: Flag = False
    p: Probability = 1.0

    _decides = True

    def _offer(self, rng: Rng, frame: Frame) -> None:
        rng = rng.beside(_shared(rng, frame)) if self.same_on_batch else rng
        if rng.random() < self.p:
            self._fire(rng, frame)

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        members: list[tuple[int, Any]] = list(enumerate(self.transforms))
        for place, member in rng.shuffled(members) if self.random_order else members:
            if rng.random() < member.p:
                member_rng = rng.child(place)
                if getattr(member, "same_on_batch", False):
                    member_rng = member_rng.beside(_shared(member_rng, frame))
                member._fire(member_rng, frame)


@dataclass(kw_only=True)
class _ByChannel(_Batched):
    """The base of SmaugLab's transforms that change each chosen channel apart.

    Args:
        apply_to_channel: The indices of the channels that change.
    """

    apply_to_channel: ChannelList = (0,)

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        chosen = check_channels(self.apply_to_channel, frame.channels)
        each = [self._channel(rng, rng.child(c), canvas, frame) if c in chosen else None for c in range(frame.channels)]
        return channel_by_channel(each)

    def _channel(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        """Draw the steps for one channel, as a volume of one channel.

        Under `same_on_batch`, `rng` draws alike for all samples of the batch, while `sample_rng` never does.
        """
        raise NotImplementedError


ByChannel = _ByChannel


def _any_marked(xp: Math, labels: Value, weights: Value) -> Value:
    """1 where any channel of the labels, times its weight, is above 0. Otherwise 0."""
    marked = labels[0] * weights[0]
    for label, weight in zip(labels[1:], weights[1:]):
        marked = xp.maximum(label * weight, marked)
    return xp.where(marked > 0.0, 1.0, 0.0)


@formula("stepped", mixes=True, clamps=False, aside=True, replaces=True)
def _marked(xp: Math, _: Value, labels: Value) -> Value:
    return _any_marked(xp, labels, [1.0] * len(labels))


@formula("stepped", mixes=True, clamps=False)
def _gate(
    xp: Math, changed: Value, before: Value, labels: Value, weights: Value, inside: Value, covered: Value
) -> Value:
    """Keep the changed value on one side of the foreground's edge, which `inside` picks, and the old on the other.

    If the mask's channels cover every voxel, `covered` is 1, and the first channel counts as background.
    """
    marked = _any_marked(xp, labels, [weights[0] * (1.0 - covered), *weights[1:]])
    return xp.where(marked == inside, changed[0], before[0])


_COVERED = Statistic("min", tag="covered")


def _measuring_first(steps: Steps) -> Steps:
    """The same steps, with the Measures at their start moved before the Keeps. One pass then stores and measures."""
    start = list(takewhile(lambda step: type(step) in (Keep, Measure), steps))
    return [*sorted(start, key=lambda step: type(step) is Keep), *steps[len(start) :]]


@dataclass(kw_only=True)
class _Gated(_ByChannel):
    """The base of SmaugLab's transforms whose change can be confined by the mask.

    Args:
        in_seg: The probability that the change is kept only inside the foreground. If `out_seg` is drawn too, it is
            kept everywhere.
        out_seg: The probability that the change is kept only outside the foreground.
        mix_in_out: First drop each channel of the mask from the foreground, with a probability of a half.
    """

    in_seg: Probability = 0.0
    out_seg: Probability = 0.0
    mix_in_out: Flag = False

    def _channel(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        inside = rng.named("in_seg", rng.random() < self.in_seg)
        outside = rng.named("out_seg", rng.random() < self.out_seg)
        steps = self._finished(rng, sample_rng, canvas, frame)
        if inside == outside:
            return _measuring_first(steps)
        labels = labels_of(frame)
        kept = Keep("ungated")
        count = labels.form.channels
        weights = tuple([1.0 - math.floor(sample_rng.random() * 2) if self.mix_in_out else 1.0 for _ in range(count)])
        weights = rng.named("label_weights", weights)
        covering = [Pixel(_marked, labels), Measure(_COVERED)] if count > 1 else []
        gate = Pixel(_gate, Layer(kept), labels, weights, float(inside), _COVERED if covering else 0.0)
        return [*covering, *_measuring_first([kept, *steps]), gate]

    def _finished(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        """Draw the whole change that the mask may confine: the curve, and what subclasses add to it."""
        return self._curve(rng, sample_rng, canvas, frame)

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        """Draw the transform's own change of one channel."""
        raise NotImplementedError


Gated = _Gated


@dataclass(kw_only=True)
class _Retaining(_Gated):
    """The base of SmaugLab's transforms that can restore a channel's statistics.

    Args:
        retain_stats: Give the channel its mean and standard deviation back.
    """

    retain_stats: Flag = False

    def _finished(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        steps = self._mixed(self._curve(rng, sample_rng, canvas, frame), sample_rng)
        return [*measures(MEAN, STD), *steps, *restored(MEAN, STD)] if self.retain_stats and steps else steps

    def _mixed(self, steps: Steps, sample_rng: Rng) -> Steps:
        """The steps, followed by any blend with the original."""
        return steps


Retaining = _Retaining


@dataclass(kw_only=True)
class _Mixing(_Retaining):
    """The base of SmaugLab's transforms that can blend the original back in.

    Args:
        mix_prob: The probability that a random share of the original is blended back in.
    """

    mix_prob: Probability = 0.0

    def _mixed(self, steps: Steps, sample_rng: Rng) -> Steps:
        if not steps or not sample_rng.named("mixed", sample_rng.random() < self.mix_prob):
            return steps
        kept = Keep("unmixed")
        return [kept, *steps, Pixel(towards, Layer(kept), sample_rng.named("mix_share", sample_rng.random()))]


Mixing = _Mixing
