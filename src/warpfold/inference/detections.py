"""Outputs that list objects: boxes with scores and classes, and perhaps a skeleton and a mask for each."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from ..arguments import flag, integer, number, one_of, optional, parsed
from ..steps import Canvas
from ..steps.memory import Pixels, device_of, empty, type_of
from ..targets.aliases import Array, Given
from ..targets.annotations.sides import Pairs, pairs_of, swap
from .clusters import MARGIN, Cluster, clusters, outwards
from .outputs import Merger, Output, as_floats, index_pairs, joints_back, library_of, like, on_host, plain
from .tiles import Cells, Tile, slices_of
from .views import DrawnView


class Detections(Output):
    """An output of objects. For each picture, the model gives a dict as torchvision's do, or a table as YOLO's do.

    A dict has "boxes" and "scores", and may have "labels", "keypoints", "masks" and any other arrays with a row for
    each box. A table's rows are a box, a score, a class and any further columns. Boxes are (x0, y0, x1, y1) in pixels
    of the model's input, or (x0, y0, z0, x1, y1, z1) in a volume. The result has the same form, by falling score.

    Args:
        merge: "nms" keeps the best box of each object. "wbf" averages its boxes, weighted by their scores, and gives it
            the mean of the views' scores, in which a view that missed it counts as 0.
        iou: Boxes show the same object if their intersection over union is greater than this.
        by_class: If False, boxes of different classes are merged too, under the class of the best.
        pairs: A list of the (left, right) classes that trade places in a mirrored view.
        joint_pairs: A list of the (left, right) joints of "keypoints". A mirrored view of those is an error without it.
        origin: With "corner", "keypoints" are continuous, like the boxes. With "center" they are pixel indices.
    """

    def __init__(
        self,
        *,
        merge: Literal["nms", "wbf"] = "nms",
        iou: float = 0.5,
        by_class: bool = True,
        pairs: Pairs = (),
        joint_pairs: Pairs | None = None,
        origin: Literal["center", "corner"] = "corner",
    ) -> None:
        self.merge = parsed("Detections: merge", one_of("nms", "wbf"), merge)
        self.iou = parsed("Detections: iou", number(0, 1), iou)
        self.by_class = parsed("Detections: by_class", flag, by_class)
        self.pairs = parsed("Detections: pairs", pairs_of(integer()), pairs)
        self.joint_pairs = parsed("Detections: joint_pairs", optional(index_pairs), joint_pairs)
        self.origin = parsed("Detections: origin", one_of("center", "corner"), origin)

    def merger(self, canvas: Canvas) -> Merger:
        return _Objects(self, canvas)

    def batched(self, results: Sequence[Given]) -> Given:
        return list(results)


def _columns(found: Given, sides: int) -> dict[str, Pixels]:
    """Check one picture's objects, and return them as a dict. A box has this many `sides`."""
    if not isinstance(found, Mapping):
        table = as_floats(plain(found))
        if table.ndim != 2 or table.shape[1] < sides + 2:
            raise ValueError(f"expected rows of a box, a score and a class, not the shape {tuple(table.shape)}")
        further = table[:, sides + 2 :]
        return {"boxes": table[:, :sides], "scores": table[:, sides], "labels": table[:, sides + 1], "rest": further}
    if "boxes" not in found or "scores" not in found:
        raise ValueError(f"expected the keys 'boxes' and 'scores', not {list(found)}")
    columns = {name: parsed(name, plain, column) for name, column in found.items()}
    count = tuple(columns["boxes"].shape[:1])
    shapes = {"boxes": (*count, sides), "scores": count, "labels": count}
    for name, column in columns.items():
        shape = tuple(column.shape)
        if shape[:1] != count or (count != (0,) and shape != shapes.get(name, shape)):
            raise ValueError(f"{name}: expected the shape {shapes.get(name, (*count, ...))}, not {shape}")
    return columns


class _Objects:
    """Gathers the objects of all tiles on the picture, and merges them at the end."""

    def __init__(self, output: Detections, canvas: Canvas) -> None:
        self._output = output
        self._canvas = canvas
        self._is_table = False
        self._views: dict[int, DrawnView] = {}
        self._parts: list[dict[str, Pixels]] = []
        """The objects of each tile that has any, in the model's types. Masks are still those of the tile."""
        self._empty: dict[str, Pixels] = {}
        """The same for a tile without objects."""
        self._numbers: list[Array] = []
        """For each object: its box, which of its sides are cut, its score and its class."""
        self._origins: list[tuple[Tile, int, int]] = []
        """For each object: its tile, the index of its part, and its row there."""

    def add(self, value: Given, tile: Tile) -> None:
        output = self._output
        dims = len(self._canvas)
        self._is_table = not isinstance(value, Mapping)
        self._views[tile.view.index] = tile.view
        columns = _columns(value, 2 * dims)
        given = on_host(columns["boxes"]).reshape(-1, 2 * dims)
        scores = on_host(columns["scores"]).reshape(-1)
        labels = on_host(columns["labels"]).reshape(-1) if "labels" in columns else np.zeros(len(given))
        if not (np.isfinite(given).all() and np.isfinite(scores).all()) or (given[:, dims:] < given[:, :dims]).any():
            raise ValueError("expected finite scores, and boxes that list their low corner and then their high one")
        if output.merge == "wbf" and (scores < 0).any():
            raise ValueError("a score is negative, so it can't be a weight; apply a sigmoid in the model")
        if tile.view.mirrors and output.pairs and "labels" in columns:
            columns["labels"] = like(swap("labels", labels, output.pairs), columns["labels"])
        if "keypoints" in columns and len(given):
            joints = joints_back(on_host(columns["keypoints"]), tile, output.joint_pairs, output.origin)
            columns["keypoints"] = like(joints, as_floats(columns["keypoints"]))
        boxes = tile.boxes_back(given)
        # Pushing the cut sides out shows which sides of the box they have become on the picture.
        is_cut = (tile.inner_edges() - given) * outwards(dims) < MARGIN
        cuts = abs(tile.boxes_back(given + is_cut * outwards(dims)) - boxes) > 1e-6
        boxes = np.clip(boxes, 0, self._canvas * 2)
        kept = np.flatnonzero((boxes[:, dims:] > boxes[:, :dims]).all(axis=1))
        part = {name: column[kept.tolist()] for name, column in columns.items()}
        if not len(kept):
            self._empty = part
            return
        self._origins += [(tile, len(self._parts), row) for row in range(len(kept))]
        self._parts.append(part)
        self._numbers.append(np.column_stack([boxes, cuts, scores, labels * output.by_class])[kept])

    def result(self) -> Given:
        sides = 2 * len(self._canvas)
        numbers = np.concatenate([np.empty((0, 2 * sides + 2)), *self._numbers])
        boxes = numbers[:, :sides]
        scores = numbers[:, -2]
        found = list(clusters(boxes, numbers[:, sides:-2] > 0, scores, numbers[:, -1], self._output.iou))
        merged = np.array([self._box(cluster, boxes, scores) for cluster in found]).reshape(-1, sides)
        best = np.array([cluster.rows[0] for cluster in found], np.intp)
        final = scores[best] if self._output.merge == "nms" else self._mean_scores(found, merged, scores)
        order = np.argsort(-final, kind="stable")
        found = [found[index] for index in order]
        # A whole box has the better skeleton. The class is that of the best score.
        shown = [int((*cluster.whole, *cluster.rows)[0]) for cluster in found]
        parts = self._parts or [self._empty]
        columns = {}
        for name, first in parts[0].items():
            if name in ("boxes", "scores"):
                columns[name] = like((merged if name == "boxes" else final)[order], as_floats(first))
            elif name == "masks":
                columns[name] = self._masks(found, first)
            else:
                rows = best[order].tolist() if name == "labels" else shown
                columns[name] = library_of(first).concatenate([part[name] for part in parts])[rows]
        return library_of(columns["boxes"]).column_stack(list(columns.values())) if self._is_table else columns

    def _box(self, cluster: Cluster, boxes: Array, scores: Array) -> Array:
        if not len(cluster.whole):
            directions = outwards(len(self._canvas))
            return (boxes[cluster.rows] * directions).max(axis=0) * directions
        if self._output.merge == "nms":
            return boxes[cluster.whole[0]]
        return np.average(boxes[cluster.whole], axis=0, weights=scores[cluster.whole] + 1e-30)

    def _mean_scores(self, found: Sequence[Cluster], boxes: Array, scores: Array) -> Array:
        """Return each object's mean score over the views that show its centre, or that found it."""
        centres = list(np.mean(np.split(boxes, 2, axis=1), axis=0).T)
        best = np.zeros((len(self._views), len(found)))
        shown = np.array([self._views[index].shows(centres) for index in range(len(best))])
        for column, cluster in enumerate(found):
            views = [self._origins[row][0].view.index for row in cluster.rows]
            np.maximum.at(best[:, column], views, scores[cluster.rows])
            shown[views, column] = True
        return best.sum(axis=0) / shown.sum(axis=0)

    def _masks(self, found: Sequence[Cluster], example: Pixels) -> Pixels:
        """Return each object's mask on the picture: that of its best whole box, or else the union of its parts."""
        dims = len(self._canvas)
        cells = Cells.over(self._canvas, (1,) * dims)
        lead = tuple(example.shape[1:-dims])
        result = empty((len(found), *lead, *self._canvas[::-1]), type_of(example), device_of(example))
        result[...] = 0
        kernel = "linear" if type_of(example).kind == "f" else "nearest"
        for target, cluster in zip(result, found):
            for row in cluster.whole[:1] if len(cluster.whole) else cluster.rows:
                tile, part, place = self._origins[row]
                mask = self._parts[part]["masks"][place]
                if lead not in ((), (1,)) or tuple(mask.shape) != (*lead, *tile.size[::-1]):
                    raise ValueError(f"masks: expected the input's size, {tile.size[::-1]}, not {tuple(mask.shape)}")
                window = tile.window(cells)
                moved = tile.output_back(mask[0] if lead else mask, cells.stride, cells, window, kernel)
                for share in tile.shares(cells, window):
                    moved *= like(share > 0, moved)
                index = ..., *slices_of(window)
                target[index] = library_of(moved).maximum(target[index], moved)
        return result
