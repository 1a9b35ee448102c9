"""Choosing the stages of a filter."""

import math

import numpy as np

from ...plan import Pass
from ...steps import Filter, Matrix
from . import separable
from .machine import LANES
from .program import Program, round_up
from .surface import Surface, surface

_FLOAT32 = np.dtype(np.float32)


def filter_rows(program: Program, one: Pass, step: Filter, source: Surface, aligned: tuple[Matrix, Matrix]) -> Surface:
    """Add the stages that filter one row at a time, and return the surface in which every row is that one."""
    canvas, channels = one.source.canvas, one.source.channels
    scales, shifts = aligned
    tables: list[int] = []
    for axis in range(1, len(canvas)):
        length, weights = one.result.canvas[axis], step.weights[axis]
        table = program.reserve(separable.table_bytes(length, len(weights)))
        record = separable.tabulate_filter(step.border)(
            length, 0, scales[axis], shifts[axis], canvas[axis], table, len(weights), *weights
        )
        program.before.append(record)
        tables += table, len(weights)

    width, weights = canvas[0], step.weights[0]
    radius = len(weights) // 2
    start, stop = (
        min(max(math.floor(end), 0), width) for end in sorted((shifts[0], shifts[0] + scales[0] * one.result.canvas[0]))
    )
    read = (0, width) if step.border == "wrap" else (max(start - radius, 0), min(stop + radius, width))
    margin = round_up(radius, 16)
    stride = round_up(width + 2 * margin + LANES * separable.CONVOLVED_VECTORS, 16) * 4
    line, result = program.reserve(stride * channels) + margin * 4, program.reserve(stride * channels)
    program.rows.append(
        separable.blend_rows(source.layout, len(canvas), None)(*source.fields, line, stride, *read, *tables)
    )
    record = separable.convolve_line(step.border)(
        line, result, stride, channels, width, start, stop, len(weights), *weights
    )
    program.rows.append(record)
    return surface(result, _FLOAT32, 4, 0, 0, stride, channels)
