"""The stage that selects, among the pixels around each position, the value with the most linear weight."""

import itertools

from llvmlite import ir

from ...steps.sampling import NEAREST_BONUS, linear_taps
from .positions import AXIS_BYTES, Positions, Route
from .stage import SPAN, Code, stage
from .traced import F64, I32, I64, Traced, every, pack, product, total
from .transfer import Units


@stage
def vote(code: Code, route: Route, border: str, item: int, near: bool) -> None:
    """Labels are compared as bits. Nearly all positions lie within one label, and only the others are weighed."""
    positions, kind = Positions(code, route), ir.IntType(8 * item)
    sizes = positions.sizes()
    source, destination, planes = Units(code), Units(code), code.parameter()
    origin = code.parameter()  # as for `pick`
    offsets, fractions = code.stack(SPAN * 8), code.stack(AXIS_BYTES * route.dims)
    for index in code.vectors():
        distances = []
        for axis, (position, size) in enumerate(zip(positions.at(index), sizes)):
            cell, _, share = linear_taps(code, position, size, border)
            (fractions + axis * AXIS_BYTES + index * 8).store(share)
            distances.append(cell * source.strides[axis].to(F64))
        (offsets + index * 8).store(total(distances).to(I32 if near else I64).to(I64))

    corners = list(itertools.product((0, 1), repeat=route.dims))
    steps = [code.where(size > 1.0, stride, 0) for size, stride in zip(sizes, source.strides)]
    apart = [total(step * far for step, far in zip(steps, corner)) for corner in corners]

    def winner(labels: list[Traced], index: Traced) -> Traced:
        shares = []
        for axis, fars in enumerate(zip(*corners)):
            fraction = (fractions + axis * AXIS_BYTES + index * 8).load(F64)
            shares.append(pack([fraction if far else 1.0 - fraction for far in fars]))
        weights, together = product(shares), pack(labels)
        scores = weights * NEAREST_BONUS
        for lane, label in enumerate(labels):
            scores = scores + code.where(together == label, weights[lane], 0.0)
        best, most = labels[0], scores[0]
        for lane, label in enumerate(labels[1:], 1):
            best, most = code.where(scores[lane] > most, label, best), code.maximum(scores[lane], most)
        return best

    for plane in code.range(0, planes):
        reads, writes = source.at(plane), destination.at(plane, code.x * origin, code.y, code.z)
        for index in code.range(0, code.count):
            cell, written = reads + (offsets + index * 8).load(I64), writes + index * destination.strides[0]
            labels = [(cell + distance).load(kind) for distance in apart]
            written.store(labels[0])
            with code.when(~every(label == labels[0] for label in labels[1:])):
                written.store(winner(labels, index))
