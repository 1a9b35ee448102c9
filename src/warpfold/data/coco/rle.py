"""COCO's run-length masks: the lengths of alternating runs of 0 and 1, down the columns.

In the text form, a run after the third is written as its difference from the run two before. Each number takes groups
of five bits, lowest first and in two's complement. A character is 48 + the group, + 32 if another group follows.
"""

import numpy as np
from numpy.typing import NDArray

Runs = NDArray[np.int64]

_MOST_GROUPS = 7
"""So many groups of five bits hold any difference of 32-bit lengths."""
_SHIFTS = np.arange(_MOST_GROUPS) * 5


def from_text(text: str) -> Runs:
    """Decode the text form. The caller must check that no run is negative, and that they add up to the mask's size."""
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    if not text.isascii() or not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] > 31:
        raise ValueError("its text is cut short, or has characters that the format lacks")
    ends = np.flatnonzero(codes < 32)
    groups = np.diff(ends, prepend=-1)
    if groups.max() > _MOST_GROUPS:
        raise ValueError("a run is longer than any image")
    starts = ends + 1 - groups
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - starts.repeat(groups)), starts)
    runs -= (codes[ends] >> 4) << 5 * groups
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def to_text(runs: Runs) -> str:
    values = runs.copy()
    values[3:] -= runs[1:-2]
    rests = values[:, None] >> _SHIFTS
    follows = (rests < -16) | (rests > 15)
    written = np.ones_like(follows)
    written[:, 1:] = follows[:, :-1]
    return (48 + (rests & 31) + 32 * follows)[written].astype(np.uint8).tobytes().decode()


def from_mask(mask: np.ndarray) -> Runs:
    pixels = (mask != 0).ravel("F")
    return np.diff(np.flatnonzero(np.diff(pixels, prepend=False)), prepend=0, append=len(pixels))


def to_mask(runs: np.ndarray, width: int, height: int) -> NDArray[np.uint8]:
    return (np.arange(len(runs)) & 1).astype(np.uint8).repeat(runs).reshape(width, height).T


def corners(runs: Runs, height: int) -> tuple[int, int, int, int]:
    """Return the box (x0, y0, x1, y1) around the mask's ones, or zeros if it has none, without making the mask."""
    ends = runs.cumsum()[1::2]
    lengths = runs[1::2]
    if not lengths.any():
        return 0, 0, 0, 0
    (x0, y0), (x1, y1) = (np.divmod(offsets[lengths > 0], height) for offsets in (ends - lengths, ends - 1))
    top, bottom = (0, height) if (x0 != x1).any() else (int(y0.min()), int(y1.max()) + 1)
    return int(x0[0]), top, int(x1[-1]) + 1, bottom
