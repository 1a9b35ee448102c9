"""Finding the boxes that show the same object. A box is a low corner and then a high one, in any number of axes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..targets.annotations.box_formats import Floats, Indices
from ..targets.geometry.routes import Flags

MARGIN = 2.0
"""A box that ends within this many pixels of a tile's edge is taken to be cut by that edge."""


class Cluster(NamedTuple):
    """The rows of one object, best first. `whole` are those among them that no tile's edge has cut."""

    rows: Indices
    whole: Indices


def outwards(dims: int) -> Floats:
    """Return for each side of a box the direction in which it grows."""
    return np.repeat([-1.0, 1.0], dims)


def _volumes(reaches: Floats) -> Floats:
    dims = reaches.shape[-1] // 2
    return np.maximum(reaches[..., :dims] + reaches[..., dims:], 0).prod(axis=-1)


def _overlaps(reach: Floats, cut: Flags, reaches: Floats, cuts: Flags) -> Floats:
    """Return how well one box matches each of the others, from 0 to 1. For two whole boxes that is their IoU.

    For a cut box and a whole one, it is the share of the cut box that lies in the other. Two cut boxes are each
    trimmed to the other's cut sides, and it is the share of the smaller that lies in the larger.

    A box's *reach* is the box with its low corner negated, so that an intersection is a minimum.
    """
    shared = _volumes(np.minimum(reach, reaches))
    are_cut = cuts.any(axis=1)
    if not cut.any():
        return shared / np.where(are_cut, _volumes(reaches), _volumes(reaches) + _volumes(reach) - shared)
    # With the margin, parts in tiles that only touch still overlap.
    first = reach + cut * MARGIN
    others = reaches + cuts * MARGIN
    common = np.minimum(first, others)
    smaller = np.minimum(_volumes(np.where(cuts, common, first)), _volumes(np.where(cut, common, others)))
    return np.where(are_cut, _volumes(common) / np.maximum(smaller, 1e-30), shared / _volumes(reach))


def clusters(boxes: Floats, cuts: Flags, scores: Floats, classes: Floats, threshold: float) -> Iterator[Cluster]:
    """Yield the objects by falling score. Without cut boxes, their first rows are those that greedy NMS keeps.

    `cuts` flags the sides of each box at which its tile ended. A cut box gathers further parts of its object until no
    part is left, or until it meets a whole box, which then stands for the object. Every box must have an area.
    """
    dims = boxes.shape[1] // 2
    order = np.argsort(-scores, kind="stable")
    cuts = cuts[order]
    classes = classes[order]
    reaches = boxes[order] * outwards(dims)
    lefts = -reaches[:, 0] - 2 * MARGIN
    rights = reaches[:, dims] + 2 * MARGIN
    is_whole = cuts.sum(axis=1) == 0
    free = np.ones(len(order), bool)
    for best in range(len(order)):
        if not free[best]:
            continue
        free[best] = False
        rows = np.array([best])
        reach, cut = reaches[best], cuts[best]
        while True:
            near = np.flatnonzero(free & (lefts < reach[dims]) & (rights > -reach[0]) & (classes == classes[best]))
            matches = near[_overlaps(reach, cut, reaches[near], cuts[near]) > threshold]
            is_last = not len(matches) or not cut.any()
            whole = matches[is_whole[matches]]
            if len(whole) and not is_last:
                # A part may lie in the boxes of several objects. It belongs to the one that it fills best.
                trimmed = np.where(cut, np.minimum(reach, reaches[whole]), reaches[whole])
                matches = whole[[_overlaps(reach, cut & False, trimmed, cuts[whole]).argmax()]]
            free[matches] = False
            rows = np.union1d(rows, matches)
            if is_last:
                break
            parts = matches if len(whole) else rows
            reach, cut = reaches[parts].max(axis=0), cuts[parts].all(axis=0)
        yield Cluster(order[rows], order[rows[is_whole[rows]]])
