"""Outputs that have a fixed number of values for the whole picture: the scores of classes, and one skeleton."""

from typing import Literal

import numpy as np

from ..arguments import one_of, optional, parsed
from ..steps import Canvas
from ..steps.memory import Pixels
from ..targets.aliases import Array, Given
from ..targets.annotations.sides import Pairs
from .outputs import (
    Merger,
    Output,
    as_floats,
    index_pairs,
    joints_back,
    library_of,
    like,
    mirrored_order,
    on_host,
    plain,
)
from .tiles import Tile


class Scores(Output):
    """An output that has no positions, such as a classifier's logits or an embedding. It is shaped (N, ...).

    Args:
        pairs: A list of the (left, right) entries of the last axis that trade places in a mirrored view.
        merge: "mean" weights all views and tiles equally. "max" and "min" take the extreme over them.
    """

    def __init__(self, *, pairs: Pairs = (), merge: Literal["mean", "max", "min"] = "mean") -> None:
        self.pairs = parsed("Scores: pairs", index_pairs, pairs)
        self.merge = parsed("Scores: merge", one_of("mean", "max", "min"), merge)

    def merger(self, canvas: Canvas) -> Merger:
        return _Reduction(self)


class _Reduction:
    def __init__(self, output: Scores) -> None:
        self._output = output
        self._merged: Pixels = None
        self._count = 0

    def add(self, value: Given, tile: Tile) -> None:
        scores = as_floats(plain(value))
        library = library_of(scores)
        if tile.view.mirrors and self._output.pairs:
            scores = scores[..., mirrored_order(self._output.pairs, scores.shape[-1] if scores.ndim else 0)]
        if not self._count:
            self._merged = scores * 1  # a copy, since a model may reuse its buffer
        elif scores.shape != self._merged.shape:
            raise ValueError(
                f"the model gave the shape {tuple(scores.shape)}, after {tuple(self._merged.shape)} before"
            )
        else:
            combine = {"mean": library.add, "max": library.maximum, "min": library.minimum}[self._output.merge]
            self._merged = combine(self._merged, scores)
        self._count += 1

    def result(self) -> Given:
        return self._merged / self._count if self._output.merge == "mean" else self._merged


class Keypoints(Output):
    """An output of one skeleton for each picture, shaped (N, K, 2), or (N, K, 3) with a score in the last column.

    A joint is (x, y) in pixels of the model's input, or (x, y, z) in a volume. Among the tiles of a view, the one with
    the best score gives the joint. The views' positions are then averaged, weighted by their scores, which must not be
    negative. The result's score is the views' mean. A joint of NaN counts as not found.

    Args:
        pairs: A list of the (left, right) joints that trade places in a mirrored view, which is an error without it.
        origin: With "center", coordinates are pixel indices. With "corner" they are continuous, like those of boxes.
    """

    def __init__(self, *, pairs: Pairs | None = None, origin: Literal["center", "corner"] = "center") -> None:
        self.pairs = parsed("Keypoints: pairs", optional(index_pairs), pairs)
        self.origin = parsed("Keypoints: origin", one_of("center", "corner"), origin)

    def merger(self, canvas: Canvas) -> Merger:
        return _Skeleton(self, len(canvas))


class _Skeleton:
    def __init__(self, output: Keypoints, dims: int) -> None:
        self._output = output
        self._dims = dims
        self._example: Pixels = None
        self._best: dict[int, Array] = {}
        """For each view, the best joints so far, with a score in the last column."""

    def add(self, value: Given, tile: Tile) -> None:
        dims = self._dims
        self._example = as_floats(plain(value))
        joints = on_host(value)
        if joints.ndim != 2 or joints.shape[1] not in (dims, dims + 1):
            raise ValueError(f"expected (joints, {dims}) or (joints, {dims + 1}) for each picture, not {joints.shape}")
        if joints.shape[1] == dims:
            if tile.view.index in self._best:
                raise ValueError("with tiles, joints need a score that tells which tile has found them")
            joints = np.column_stack([joints, np.ones(len(joints))])
        if (joints[:, dims] < 0).any():
            raise ValueError("a joint's score is negative, so it can't be a weight; apply a sigmoid in the model")
        joints[~np.isfinite(joints).all(axis=1)] = [np.nan] * dims + [0]
        joints = joints_back(joints, tile, self._output.pairs, self._output.origin)
        best = self._best.setdefault(tile.view.index, joints)
        better = joints[:, dims] > best[:, dims]
        best[better] = joints[better]

    def result(self) -> Given:
        positions, scores = np.split(np.stack(list(self._best.values())), [self._dims], axis=-1)
        # A joint that no view gives a score is at the plain mean.
        weights = np.where(scores.any(axis=0), scores, np.isfinite(positions))
        with np.errstate(invalid="ignore"):
            merged = (np.nan_to_num(positions) * weights).sum(axis=0) / weights.sum(axis=0)
        return like(np.hstack([merged, scores.mean(axis=0)])[:, : self._example.shape[1]], self._example)
