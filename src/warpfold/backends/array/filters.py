"""Filters, on whole arrays."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add

import numpy as np

from ...steps import Canvas, Coarse, Dense, Filter, Median, Shaped, Sparse, clamp
from ...steps.filters import joined, representative
from ...steps.memory import Pixels
from ...steps.numpy_math import XP, Array
from ...steps.sampling import fold
from .numpy_ops import NumPyOps

_MOST_SORTED = 1 << 22
"""The most values that a median filter sorts at once."""


def filtered(ops: NumPyOps, pixels: Pixels, step: Filter) -> Pixels:
    if isinstance(step, Coarse):
        for axis, count in enumerate(reversed(step.counts)):
            size = pixels.shape[axis]
            pixels = _taken(ops, pixels, axis, representative(np.arange(size), size, count))
        return pixels
    if isinstance(step, Median):
        return _median(ops, pixels, step)
    if isinstance(step, Shaped):
        at = _neighbours(ops, pixels, step.sizes, step.border)
        cells = np.argwhere(step.footprint).tolist()
        if step.operation == "mean":
            return reduce(add, map(at, cells)) / len(cells)
        return reduce(partial(joined, ops.xp, step.operation), map(at, cells))
    if isinstance(step, Dense | Sparse):
        total = _weighted(ops, pixels, step.kernel, step.border)
        return clamp(ops.xp, total) if step.clamps else total
    for axis, weights in enumerate(reversed(step.weights)):
        shape = [-1 if other == axis else 1 for other in range(len(step.sizes))]
        pixels = _weighted(ops, pixels, np.reshape(weights, shape), step.border)
    return pixels


def _taken(ops: NumPyOps, pixels: Pixels, axis: int, indices: Array) -> Pixels:
    return pixels[(slice(None),) * axis + (ops.put(indices.astype(np.intp)),)]


def _neighbours(ops: NumPyOps, pixels: Pixels, sizes: Canvas, border: str) -> Callable[[Sequence[int]], Pixels]:
    """Return a function that takes a cell of the neighbourhood, and gives the image shifted to that cell."""
    shape = pixels.shape
    for axis, size in enumerate(reversed(sizes)):
        if size > 1:
            centres = np.arange(shape[axis] + size - 1) - size // 2 + 0.5
            pixels = _taken(ops, pixels, axis, fold(XP, centres, shape[axis], border))
    return lambda cell: pixels[tuple(slice(start, start + side) for start, side in zip(cell, shape))]


def _weighted(ops: NumPyOps, pixels: Pixels, kernel: Array, border: str) -> Pixels:
    at = _neighbours(ops, pixels, kernel.shape[::-1], border)
    terms = (at(cell) * float(kernel[tuple(cell)]) for cell in np.argwhere(kernel).tolist())
    return sum(terms, ops.cast(ops.broadcast(0.0, pixels.shape), np.float32))


def _median(ops: NumPyOps, pixels: Pixels, step: Median) -> Pixels:
    """Filter a few rows at a time, since sorting copies each pixel once for each cell."""
    views = list(map(_neighbours(ops, pixels, step.sizes, step.border), np.ndindex(*step.sizes[::-1])))
    rows = max(_MOST_SORTED // (len(views) * math.prod(pixels.shape[1:])), 1)
    bands = [ops.median([view[top : top + rows] for view in views]) for top in range(0, len(pixels), rows)]
    return ops.concatenate([band.reshape(-1) for band in bands]).reshape(pixels.shape)
