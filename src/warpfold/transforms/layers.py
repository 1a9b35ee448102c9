"""Steps and formulas that make layers and read them.

A layer is a second picture that a formula reads beside the image. Masks, boxes and keypoints don't follow its steps.
"""

from ..steps import Canvas, Encoding, Keep, Layer, Map, Math, Pixel, Steps, Value, formula
from ..steps.matrix import axis_aligned
from ..steps.noise import normal


def blend(start: Value, end: Value, share: Value) -> Value:
    """Interpolate linearly: return `start` for a `share` of 0, and `end` for a `share` of 1."""
    return start + (end - start) * share


@formula("noise", clamps=False)
def white_noise(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    """Ignore the value, and return independent normal noise for each pixel and channel."""
    return normal(xp, xp.position) * std + mean


@formula("linear")
def add_layer(xp: Math, value: Value, layer: Value, strength: Value) -> Value:
    return layer * strength + value


@formula("linear", clamps=False)
def towards(xp: Math, value: Value, other: Value, share: Value) -> Value:
    """Move the value this `share` of the way to `other`."""
    return blend(value, other, share)


def _other(xp: Math, value: Value, other: Value) -> Value:
    return other


_REPLACE = {clamps: formula("linear", clamps=clamps, replaces=True)(_other) for clamps in (False, True)}


def unlabelled(steps: Steps, encoding: Encoding) -> Steps:
    """Return steps that take the image through `steps`, and leave masks, boxes and keypoints where they are.

    `steps` must end on the canvas where they began. Their overshoot is clamped only if the image is of integers.
    """
    kept = Keep("unlabelled")
    return [kept, Pixel(_REPLACE[encoding.integer], Layer(kept, steps))]


def stretch(canvas: Canvas, size: Canvas, kernel: str = "linear") -> Map:
    """Return the map that resizes a picture from `canvas` to `size`."""
    return Map(axis_aligned([old / new for old, new in zip(canvas, size)], (0.0, 0.0)), size, kernel, None, "replicate")


def stretched(canvas: Canvas, size: Canvas, kernel: str = "linear") -> list[Map]:
    """Return a list that holds `stretch(...)`, or an empty one if the picture has that size already."""
    return [] if canvas == size else [stretch(canvas, size, kernel)]
