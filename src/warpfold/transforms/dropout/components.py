"""The connected pieces of a mask. It works on runs of a row, of which a mask has far fewer than pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


class Components:
    """Pixels are connected if they touch, even at a corner, and are equal and not 0. The mask is channels last."""

    def __init__(self, mask: NDArray[Any]) -> None:
        self.shape = height, width = mask.shape[:2]
        begins = np.ones((height, width), bool)
        np.not_equal(mask[:, 1:, 0], mask[:, :-1, 0], out=begins[:, 1:])
        for channel in range(1, mask.shape[2]):
            begins[:, 1:] |= mask[:, 1:, channel] != mask[:, :-1, channel]
        starts = np.flatnonzero(begins)
        rows, columns = np.divmod(starts, width)
        values = mask[rows, columns]

        self._all_lengths = np.diff(starts, append=height * width)
        self._set = runs = np.flatnonzero(values.any(axis=1))
        self._starts, self._lengths = starts[runs], self._all_lengths[runs]
        # A spare column keeps the end of a row from touching the start of the next.
        upper, lower = _touching(self._starts + rows[runs], self._lengths, width + 1)
        same = (values[runs[upper]] == values[runs[lower]]).all(axis=1)
        roots = _roots(len(runs), upper[same], lower[same])
        is_root = roots == np.arange(len(runs))
        self.count = int(np.count_nonzero(is_root))
        self._owners = (np.cumsum(is_root) - 1)[roots]

    def areas(self) -> Indices:
        return np.bincount(self._owners, self._lengths, self.count).astype(np.intp)

    def picture(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each piece in its own of these values, on zeros."""
        of_runs = np.zeros(len(self._all_lengths), values.dtype)
        of_runs[self._set] = values[self._owners]
        return np.repeat(of_runs, self._all_lengths).reshape(self.shape)

    def pixels(self, ranks: Indices) -> tuple[Indices, Indices]:
        """The rows and columns at these ranks, counting through the pixels of the first piece, then the second, ..."""
        order = np.argsort(self._owners, kind="stable")
        ends = np.cumsum(self._lengths[order])
        found = np.searchsorted(ends, ranks, side="right")
        runs = order[found]
        return np.divmod(self._starts[runs] + self._lengths[runs] - (ends[found] - ranks), self.shape[1])


def _touching(starts: Indices, lengths: Indices, stride: int) -> tuple[Indices, Indices]:
    """Each pair of a run and one in the next row that it touches."""
    ends = starts + lengths
    first = np.searchsorted(ends, starts + stride)
    counts = np.searchsorted(starts, ends + stride, side="right") - first
    upper = np.repeat(np.arange(len(starts)), counts)
    return upper, np.arange(len(upper)) + (first + counts - np.cumsum(counts))[upper]


def _roots(count: int, a: Indices, b: Indices) -> Indices:
    """For each of so many nodes, the least that the edges from `a` to `b` connect it to."""
    roots = np.arange(count)
    while len(a):
        np.minimum.at(roots, np.maximum(a, b), np.minimum(a, b))
        while ((above := roots[roots]) != roots).any():
            roots = above
        a, b = roots[a], roots[b]
        apart = a != b
        a, b = a[apart], b[apart]
    return roots
