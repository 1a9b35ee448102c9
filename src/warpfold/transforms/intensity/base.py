"""What the intensity transforms share: the volume's own units, and a choice of channels."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeVar

from ...arguments import Parser, dataclass, integer, optional, sequence
from ...steps import Canvas, Encoding, Keep, Layer, Math, Pixel, Steps, Value, clip, formula, line, volumetric
from .. import reading
from ..colour.normalize import UNBOUNDED
from ..fields import Flag, Probability
from ..frame import Frame
from ..rng import Rng
from ..volumes.base import VolumeTransform

T = TypeVar("T")
Channels = Annotated[tuple[int, ...] | Any, optional(sequence(integer(0)))]


@formula(clamps=False)
def _into_range(xp: Math, value: Value, factor: Value, offset: Value) -> Value:
    """A line that is clamped to 0..1."""
    return clip(xp, value * factor + offset)


def in_own_units(steps: Steps, encoding: Encoding, to_float: bool = False) -> Steps:
    """Wrap steps so that they act on the whole volume, and see its stored numbers as unbounded floats.

    The result has the volume's type again, or is float32 with `to_float`.
    """
    is_plain = not (encoding.bounded or encoding.integer) and encoding.dtype.itemsize >= 4
    if (is_plain and (encoding is UNBOUNDED or not to_float)) or not (steps or to_float):
        return volumetric(steps)
    span, low = encoding.span, encoding.low
    back = Pixel(_into_range if encoding.bounded else line, 1 / span, -low / span, encoding=encoding)
    unbounded = [Pixel(line, span, low, encoding=UNBOUNDED), *steps]
    return volumetric(unbounded if to_float else [*unbounded, back])


@formula("linear", clamps=False)
def _replace(xp: Math, value: Value, changed: Value, chosen: Value) -> Value:
    return xp.where(chosen > 0.0, changed, value)


def channel_by_channel(each: Sequence[Steps | None]) -> Steps:
    """Take each channel through its entry of `each`, as a volume of one channel. None leaves a channel alone."""
    if len(each) == 1 or not any(each):
        return each[0] or []
    kept = Keep("each channel")
    channels = range(len(each))
    replaced = [
        Pixel(_replace, Layer(kept, steps, channel), tuple([float(other == channel) for other in channels]))
        for channel, steps in enumerate(each)
        if steps
    ]
    return [kept, *replaced]


def per_channel(values: Sequence[float | None], neutral: float) -> tuple[float, ...]:
    """Make a formula's parameter from a number for each channel. Where that is None, the channel gets `neutral`."""
    return tuple([neutral if value is None else value + 0.0 for value in values])


def are_left_alone(values: Sequence[float | None]) -> bool:
    return all(value is None for value in values)


def check_channels(chosen: Sequence[int] | None, count: int) -> Sequence[int]:
    """Return the chosen channels, or all if `chosen` is None. Raise if the volume lacks one."""
    if chosen and max(chosen) >= count:
        raise ValueError(f"a volume of {count} channel{'s' * (count > 1)} has no channel {max(chosen)}")
    return range(count) if chosen is None else chosen


def labels_of(frame: Frame) -> Layer:
    """The call's `mask3d` as it stands, as a layer. Raise if the call has none."""
    if (labels := frame.labels()) is None:
        raise ValueError("needs mask3d")
    return labels


class IntensityTransform(VolumeTransform):
    _to_float = False
    """Whether the result is float32, whatever the input's type."""

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return in_own_units(self._change(rng, canvas, frame), frame.encoding, self._to_float)

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        """Draw the steps, which see the volume's stored numbers as unbounded floats."""
        raise NotImplementedError


@dataclass
class _ByChannel(IntensityTransform):
    """The base of the transforms that draw for each channel of a volume.

    Args:
        channels: The indices of the channels that may change. None means all.
        p_per_channel: The probability that each of those changes.
        per_channel: Whether each channel gets a draw of its own.
    """

    _: KW_ONLY
    channels: Channels = None
    p_per_channel: Probability = 1.0
    per_channel: Flag = True

    def _each(self, rng: Rng, frame: Frame, name: str, read: Parser, draw: Callable[[], T]) -> list[T | None]:
        """A draw for each channel, or None for one that is left alone."""
        allowed = check_channels(self.channels, frame.channels)
        shared = draw()
        chosen = [c in allowed and rng.random() < self.p_per_channel for c in range(frame.channels)]
        drawn = [(draw() if self.per_channel else shared) if changes else None for changes in chosen]
        return rng.named(name, drawn, read=lambda value: reading.each(optional(read), frame.channels)(value))


ChannelTransform = _ByChannel
"""`channels` may change, each with chance `p_per_channel`. Without `per_channel` they share one draw."""
