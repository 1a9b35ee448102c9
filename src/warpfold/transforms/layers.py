"""Pieces for the layers that transforms make, and the formulas that read them. No label follows a layer."""

from ..steps import Canvas, Encoding, Keep, Layer, Map, Math, Pixel, Steps, Value, formula
from ..steps.matrix import axis_aligned
from ..steps.noise import normal


@formula("noise", clamps=False)
def white_noise(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    return normal(xp, xp.position) * std + mean


@formula("linear")
def add_layer(xp: Math, value: Value, layer: Value, strength: Value) -> Value:
    return layer * strength + value


@formula("linear", clamps=False)
def towards(xp: Math, value: Value, other: Value, share: Value) -> Value:
    return value + (other - value) * share


def _other(xp: Math, value: Value, other: Value) -> Value:
    return other


_REPLACE = {clamps: formula("linear", clamps=clamps, replaces=True)(_other) for clamps in (False, True)}


def unlabelled(steps: Steps, encoding: Encoding) -> Steps:
    """Take only the image through steps that end on the canvas where they began. Only integers cut overshoot off."""
    kept = Keep("unlabelled")
    return [kept, Pixel(_REPLACE[encoding.integer], Layer(kept, steps))]


def stretch(canvas: Canvas, size: Canvas, kernel: str = "linear") -> Map:
    return Map(axis_aligned([old / new for old, new in zip(canvas, size)], (0.0, 0.0)), size, kernel, None, "replicate")


def stretched(canvas: Canvas, size: Canvas, kernel: str = "linear") -> list[Map]:
    """No step if it has that size already."""
    return [] if canvas == size else [stretch(canvas, size, kernel)]
