"""Filters, on whole arrays."""

import numpy as np

from ...steps import Filter
from ...steps.numpy_math import XP, Array
from ...steps.sampling import fold


def filtered(pixels: Array, step: Filter) -> Array:
    for axis, weights in enumerate(reversed(step.weights)):
        size = pixels.shape[axis]
        first = np.arange(size) + 0.5 - len(weights) // 2
        total = np.zeros_like(pixels)
        for tap, weight in enumerate(weights):
            total += pixels.take(fold(XP, first + tap, size, step.border).astype(np.intp), axis) * weight
        pixels = total
    return pixels
