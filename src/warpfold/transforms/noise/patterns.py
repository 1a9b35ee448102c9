"""Pieces for the layers that transforms draw for themselves."""

from ...steps import Canvas, Map, Math, Value, formula
from ...steps.matrix import axis_aligned
from ...steps.noise import normal


@formula("noise", clamps=False)
def white_noise(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    return normal(xp, xp.position) * std + mean


@formula("linear")
def add_layer(xp: Math, value: Value, layer: Value, strength: Value) -> Value:
    return layer * strength + value


def enlarged(coarse: Canvas, canvas: Canvas) -> list[Map]:
    if coarse == canvas:
        return []
    scales = [small / large for small, large in zip(coarse, canvas)]
    return [Map(axis_aligned(scales, (0.0, 0.0)), canvas, "linear", "nearest", "replicate")]
