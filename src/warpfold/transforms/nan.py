"""Keeping NaN pixels through steps that would lose them, or spread them over the whole picture."""

from collections.abc import Callable

import numpy as np

from ..steps import Keep, Layer, Math, Pixel, Steps, Value, formula
from .frame import Array, Frame


@formula("stepped", clamps=False, replaces=True)
def _restore(xp: Math, value: Value, before: Value) -> Value:
    return xp.where(before != before, before, value)


def restoring_nan(steps: Steps, frame: Frame) -> Steps:
    """Return `steps`, wrapped so that the pixels that were NaN before them are NaN after them too."""
    if frame.encoding.integer:
        return steps
    kept = Keep("with NaN")
    return [kept, *steps, Pixel(_restore, Layer(kept))]


def around_nan(function: Callable[[Array], Array], pixels: Array) -> Array:
    """Apply a function of the whole picture, and keep NaN and infinite values out of it.

    The function sees the channel's mean in their place, and the result has them back.
    """
    if pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return function(pixels)
    axes = tuple(range(pixels.ndim - 1))
    means = pixels.sum(axes, float, where=finite) / np.maximum(finite.sum(axes), 1)
    return np.where(finite, function(np.where(finite, pixels, means.astype(pixels.dtype))), pixels)
