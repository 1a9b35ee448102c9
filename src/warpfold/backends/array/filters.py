"""Filters, on whole arrays."""

import math

import numpy as np

from ...steps import Coarse, Dense, Filter, Median, Shaped, clip
from ...steps.filters import extended, neighbours, representative
from ...steps.numpy_math import XP, Array


def filtered(pixels: Array, step: Filter) -> Array:
    if isinstance(step, Coarse):
        axes = zip(pixels.shape, reversed(step.counts))
        return pixels[np.ix_(*(representative(np.arange(size), size, count) for size, count in axes))]
    if isinstance(step, Shaped):
        return step.of(pixels)
    if isinstance(step, Median):
        return _median(pixels, step)
    if isinstance(step, Dense):
        total, views = np.zeros_like(pixels), neighbours(pixels, step)
        for cell in zip(*step.kernel.nonzero()):
            total += views[cell] * float(step.kernel[cell])
        return clip(XP, total) if step.clamps else total
    for axis, weights in enumerate(reversed(step.weights)):
        padded, total = extended(pixels, axis, len(weights) // 2, step.border), np.zeros_like(pixels)
        for tap, weight in enumerate(weights):
            total += padded[(slice(None),) * axis + (slice(tap, tap + pixels.shape[axis]),)] * weight
        pixels = total
    return pixels


def _median(pixels: Array, step: Median) -> Array:
    """A row at a time, since sorting copies each pixel once for each cell."""
    views, cells, result = neighbours(pixels, step), math.prod(step.sizes), np.empty_like(pixels)
    for row in np.ndindex(pixels.shape[:-2]):
        values = views[(..., *row, slice(None), slice(None))].reshape(cells, *pixels.shape[-2:])
        result[row] = np.partition(values, cells // 2, axis=0)[cells // 2]
    return result
