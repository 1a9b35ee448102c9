"""Consecutive clamped linear formulas of one channel merge into a *ramp*: `clip(value * slope + base, low, high)`.

The ramp's numbers are found before the pass, in native code, since a formula may read a statistic.
"""

from ....jit.llvm.values import F32, I32, POINTER, Traced
from ....plan import Colour
from ....steps import Formula, clip
from ..parameters import Kinds, Parameters, packed
from ..program import Program
from ..stage import Code, stage

_BYTES = 16
"""The size of one channel's slope, base, low and high."""


def reserve_ramp(program: Program, channels: int) -> int:
    """Reserve room for each channel's numbers, and return its address."""
    return program.reserve(channels * _BYTES)


def add_to_ramp(program: Program, ramps: int, earlier: int, colour: Colour) -> None:
    """Add the stage that merges a formula into the ramp, which has `earlier` formulas already."""
    step = colour.step
    channels = colour.channels
    kinds, words = packed(step, channels, list(map(program.slot, colour.slots)))
    program.before.append(extend_ramp(step.formula, kinds)(ramps, earlier, channels, step.seed, *words))


def ramp_of(ramps: Traced, channel: Traced | int) -> list[Traced]:
    """Load a channel's slope, base, low and high."""
    return [(ramps + channel * _BYTES + word * 4).load(F32) for word in range(4)]


@stage
def extend_ramp(code: Code, formula: Formula, kinds: Kinds) -> None:
    """Compose each channel's ramp with one more formula, or start the ramp if no formula came before."""
    ramps = code.parameter(POINTER)
    earlier, channels = code.parameters(2)
    code.seed = code.parameter().to(I32)
    parameters = Parameters(code, kinds, channels)
    for channel in code.range(0, channels):
        code.channel = channel.to(I32)
        values = parameters.of_channel(channel)
        black, white = (code.constant(formula.function(code, code.constant(end), *values)) for end in (0, 1))
        slope, base, low, high = ramp_of(ramps, channel)
        gain = white - black
        first = earlier == 0
        ends = [clip(code, end * gain + black) for end in (low, high)]
        longer = slope * gain, base * gain + black, code.minimum(*ends), code.maximum(*ends)
        for word, numbers in enumerate(zip((gain, black, 0.0, 1.0), longer)):
            (ramps + channel * _BYTES + word * 4).store(code.where(first, *numbers))


@stage
def apply_ramp(code: Code) -> None:
    ramps = code.parameter(POINTER)
    channels = code.parameter()
    for channel in code.range(0, channels):
        slope, base, low, high = ramp_of(ramps, channel)
        for index, lanes in code.wide_vectors():
            plane = code.plane(channel, index)
            plane.store(clip(code, plane.load(F32, lanes) * slope + base, low, high))
