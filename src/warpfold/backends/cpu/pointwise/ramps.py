"""Clamped linear formulas of one channel, in a row, are one *ramp*: `clip(value * slope + base, low, high)`.

Its numbers are found before the pass, in native code, since a formula may read a statistic.
"""

from ....jit.llvm.values import F32, I32, POINTER, Traced
from ....plan import Colour
from ....steps import Formula, clip
from ..parameters import Kinds, Parameters, packed
from ..program import Program
from ..stage import Code, stage

_BYTES = 16


def reserve_ramp(program: Program, channels: int) -> int:
    """Return where each channel's numbers will be."""
    return program.reserve(channels * _BYTES)


def add_to_ramp(program: Program, ramps: int, earlier: int, colour: Colour) -> None:
    """`earlier` is how many formulas the ramp has already."""
    step, channels = colour.step, colour.channels
    kinds, words = packed(step, channels, list(map(program.slot, colour.slots)))
    program.before.append(extend_ramp(step.formula, kinds)(ramps, earlier, channels, step.seed, *words))


def ramp_of(ramps: Traced, channel: Traced | int) -> list[Traced]:
    return [(ramps + channel * _BYTES + word * 4).load(F32) for word in range(4)]


@stage
def extend_ramp(code: Code, formula: Formula, kinds: Kinds) -> None:
    """By one more formula. It declares how many came before."""
    ramps, earlier, channels, code.seed = code.parameter(POINTER), *code.parameters(2), code.parameter().to(I32)
    parameters = Parameters(code, kinds, channels)
    for channel in code.range(0, channels):
        code.channel, values = channel.to(I32), parameters.of_channel(channel)
        black, white = (code.constant(formula.function(code, code.constant(end), *values)) for end in (0, 1))
        slope, base, low, high = ramp_of(ramps, channel)
        gain, first = white - black, earlier == 0
        ends = [clip(code, end * gain + black) for end in (low, high)]
        longer = slope * gain, base * gain + black, code.minimum(*ends), code.maximum(*ends)
        for word, numbers in enumerate(zip((gain, black, 0.0, 1.0), longer)):
            (ramps + channel * _BYTES + word * 4).store(code.where(first, *numbers))


@stage
def apply_ramp(code: Code) -> None:
    ramps, channels = code.parameter(POINTER), code.parameter()
    for channel in code.range(0, channels):
        slope, base, low, high = ramp_of(ramps, channel)
        for index, lanes in code.wide_vectors():
            plane = code.plane(channel, index)
            plane.store(clip(code, plane.load(F32, lanes) * slope + base, low, high))
