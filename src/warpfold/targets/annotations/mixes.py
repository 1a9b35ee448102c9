"""What a Mix means for objects: pieces of this sample, other samples, and their rows joined."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...steps import Canvas, Map, Mix, Piece, Step, Steps, named
from ...steps.matrix import scales_and_shifts, translation
from ..aliases import Given
from ..arrays.rasters import Raster
from ..arrays.tensors import is_tensor, to_tensor
from ..io.files import ImageFile


class OtherSample(NamedTuple):
    """Another sample, with the steps that take it, as if it were alone, to the output."""

    sample: Mapping[str, Any]
    canvas: Canvas
    steps: Steps


def other_samples(steps: Steps) -> Iterator[OtherSample]:
    """Yield each other sample of which a Mix among the steps takes a piece."""
    for place, mix in enumerate(steps):
        if type(mix) is Mix:
            later = list(map(without_other_samples, steps[place + 1 :]))
            for piece in mix.pieces:
                if piece.sample is not None:
                    alone = Mix(mix.canvas, [Piece(piece.corner, piece.steps)])
                    alone.by = mix.by
                    yield OtherSample(piece.sample, _canvas(piece.sample, mix.by), [alone, *later])


def _canvas(sample: Mapping[str, Any], by: str) -> Canvas:
    picture = sample.get("image", sample.get("mask"))
    if type(picture) is ImageFile:
        return picture.info.size
    return Raster(f"{by}: another sample's image", picture, "image" not in sample, None, lazy=True).form.canvas


def without_other_samples(step: Step) -> Step:
    """Return a Mix without the pieces of other samples, and any other step as it is."""
    if type(step) is not Mix:
        return step
    return named([Mix(step.canvas, [piece for piece in step.pieces if piece.sample is None])], step.by)[0]


def pieces_of_this_sample(mix: Mix) -> list[Piece]:
    """Return the pieces that show this sample.

    Tiles that are still neighbours are merged into one, so that their seam cuts no object.
    """
    shown = [piece for piece in mix.pieces if piece.sample is None]
    for piece in shown:
        named(piece.steps, mix.by)
    if len(shown) == 1:
        return shown
    pieces = []
    tiles = defaultdict(list)
    for piece in shown:
        x, y = piece.corner
        crop = piece.steps[0] if len(piece.steps) == 1 else None
        if type(crop) is Map and not crop.warp and not crop.border:
            scales, (left, top) = scales_and_shifts(crop.matrix) or ((), (0, 0))
            if scales == (1, 1):
                tiles[left - x, top - y].append([x, y, x + crop.canvas[0], y + crop.canvas[1]])
                continue
        pieces.append(piece)
    for (dx, dy), boxes in tiles.items():
        for x0, y0, x1, y1 in _merged(_merged(boxes, 0), 1):
            pieces.append(Piece((x0, y0), [Map(translation((x0 + dx, y0 + dy)), (x1 - x0, y1 - y0))]))
    return pieces


def _merged(boxes: list[list[int]], axis: int) -> list[list[int]]:
    """Return the boxes, with those that continue each other along the axis merged."""
    merged: list[list[int]] = []
    for box in sorted(boxes, key=lambda box: (box[1 - axis], box[axis])):
        if merged and merged[-1][axis + 2] == box[axis] and merged[-1][1 - axis :: 2] == box[1 - axis :: 2]:
            merged[-1][axis + 2] = box[axis + 2]
        else:
            merged.append(box)
    return merged


def joined(name: str, given: Given, others: Sequence[Given], pictures: bool) -> Given:
    """Append the rows of other samples to this one's, in the kind of container that this one has.

    `pictures` says that the rows are masks or polygons, which stay arrays inside a list.
    """
    others = [other for other in others if len(other)]
    if not others:
        return given
    if isinstance(given, list | tuple):
        rows = [*given]
        for other in others:
            rows.extend(other if pictures or isinstance(other, list | tuple) else other.tolist())
        return tuple(rows) if isinstance(given, tuple) else rows
    first = np.asarray(given)
    try:
        parts = [np.asarray(other) for other in others]
        table = np.concatenate([first, *parts] if len(first) else parts)
    except ValueError:
        raise ValueError(f"{name}: the rows of another sample have another shape than this one's") from None
    if table.dtype != first.dtype and table.dtype.kind + first.dtype.kind in ("ff", "ii", "iu", "ui", "uu"):
        narrow = table.astype(first.dtype)
        table = narrow if table.dtype.kind == "f" or (narrow == table).all() else table
    return to_tensor(table, given if pictures else None) if is_tensor(given) else table
