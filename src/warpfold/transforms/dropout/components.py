"""The connected components of a mask, which are called pieces here.

The work is done on runs, which are stretches of equal pixels within a row. A mask has far fewer runs than pixels.
"""

import numpy as np
from numpy.typing import NDArray

from ..frame import Array

Indices = NDArray[np.intp]


class Components:
    """The pieces of a mask that is channels last.

    Two pixels are connected if they touch, even at a corner, and are equal and not 0.
    """

    def __init__(self, mask: Array) -> None:
        self.shape = height, width = mask.shape[:2]
        begins = np.ones((height, width), bool)
        np.not_equal(mask[:, 1:, 0], mask[:, :-1, 0], out=begins[:, 1:])
        for channel in range(1, mask.shape[2]):
            begins[:, 1:] |= mask[:, 1:, channel] != mask[:, :-1, channel]
        starts = np.flatnonzero(begins)
        rows, columns = np.divmod(starts, width)
        values = mask[rows, columns]

        self._all_lengths = np.diff(starts, append=height * width)
        self._nonzero_runs = runs = np.flatnonzero(values.any(axis=1))
        self._starts = starts[runs]
        self._lengths = self._all_lengths[runs]
        # A spare column keeps the end of a row from touching the start of the next.
        upper, lower = _touching(self._starts + rows[runs], self._lengths, width + 1)
        same = (values[runs[upper]] == values[runs[lower]]).all(axis=1)
        roots = _roots(len(runs), upper[same], lower[same])
        is_root = roots == np.arange(len(runs))
        self.count = int(np.count_nonzero(is_root))
        self._owners = (np.cumsum(is_root) - 1)[roots]

    def areas(self) -> Indices:
        return np.bincount(self._owners, self._lengths, self.count).astype(np.intp)

    def picture(self, values: Array) -> Array:
        """Return a picture in which piece i has `values[i]`, and the background is 0."""
        of_runs = np.zeros(len(self._all_lengths), values.dtype)
        of_runs[self._nonzero_runs] = values[self._owners]
        return np.repeat(of_runs, self._all_lengths).reshape(self.shape)

    def pixels(self, ranks: Indices) -> tuple[Indices, Indices]:
        """Return the rows and columns of the pixels at these ranks, which count through one piece after another."""
        order = np.argsort(self._owners, kind="stable")
        ends = np.cumsum(self._lengths[order])
        found = np.searchsorted(ends, ranks, side="right")
        runs = order[found]
        return np.divmod(self._starts[runs] + self._lengths[runs] - (ends[found] - ranks), self.shape[1])


def _touching(starts: Indices, lengths: Indices, stride: int) -> tuple[Indices, Indices]:
    """Return each pair of a run and a run in the next row that it touches, as two arrays of their indices."""
    ends = starts + lengths
    first = np.searchsorted(ends, starts + stride)
    counts = np.searchsorted(starts, ends + stride, side="right") - first
    upper = np.repeat(np.arange(len(starts)), counts)
    return upper, np.arange(len(upper)) + (first + counts - np.cumsum(counts))[upper]


def _roots(count: int, a: Indices, b: Indices) -> Indices:
    """Return, for each of `count` nodes, the least node that the edges from `a[i]` to `b[i]` connect it to."""
    roots = np.arange(count)
    while len(a):
        np.minimum.at(roots, np.maximum(a, b), np.minimum(a, b))
        while ((above := roots[roots]) != roots).any():
            roots = above
        a, b = roots[a], roots[b]
        apart = a != b
        a, b = a[apart], b[apart]
    return roots
