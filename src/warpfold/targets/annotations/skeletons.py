"""Skeletons: keypoints shaped (objects, joints, 3). A joint that leaves keeps its slot, and gets a visibility of 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...steps import Canvas, Steps
from ..aliases import Given
from ..arrays.rasters import TensorOutput
from ..arrays.tensors import is_tensor, to_array, to_tensor
from ..geometry.following import follow
from .box_formats import Floats
from .empty import Empty
from .keypoints import Points, twins
from .params import KeypointParams
from .rows import Rows
from .sides import Pairs, plain_label


def are_skeletons(given: Given) -> bool:
    """Return whether the keypoints have three axes, and not the two of a table."""
    if hasattr(given, "ndim"):
        return given.ndim == 3
    try:
        return np.ndim(given[0][0]) > 0
    except (TypeError, LookupError, ValueError):
        return False


class Skeletons:
    def __init__(self, name: str, given: Given, params: KeypointParams, canvas: Canvas, labels: Given = None) -> None:
        """`labels` choose each row's pairs, where `params` has them by label."""
        self.name = name
        self.given = given
        self.params = params
        self.canvas = canvas
        if params.format not in ("xy", "yx"):
            raise ValueError(f"{name}: a skeleton's joints are 'xy' or 'yx' and a visibility, not {params.format!r}")
        try:
            array = to_array(name, given) if is_tensor(given) else np.asarray(given)
            joints = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name}: expected numbers of the shape (objects, joints, 3): {error}") from None
        if not len(joints) and joints.ndim != 3:
            joints = np.empty((0, 0, 3))
        if joints.ndim != 3 or joints.shape[2] != 3:
            raise ValueError(f"{name}: expected the shape (objects, joints, 3), not {joints.shape}")
        self.joints = joints
        self._dtype = array.dtype if array.dtype.kind == "f" else np.dtype(np.float32)
        self._columns = [params.format.index(axis) for axis in "xy"]
        self._points = Points(joints[..., self._columns], params, canvas)
        self._labelled = (joints[..., 2] > 0) & self._points.known
        self._twins = np.empty(joints.shape[:2], np.intp)
        self._lacks_pairs = np.zeros(len(joints), bool)
        if isinstance(params.pairs, Mapping):
            self._pair_by_label(params.pairs, labels)
        else:
            self._twins[:] = twins(name, params.pairs, joints.shape[1])
            self._lacks_pairs[:] = params.pairs is None

    def _pair_by_label(self, pairs: Mapping[Any, Pairs], labels: Given) -> None:
        count = len(self.joints)
        length = self.joints.shape[1]
        if count and (labels is None or len(labels) != count):
            raise ValueError(f"{self.name}: pairs by label need a label field with a label for each skeleton")
        for row, label in enumerate(labels if count else ()):
            row_pairs = pairs.get(plain_label(label))
            self._twins[row] = twins(self.name, row_pairs, length)
            self._lacks_pairs[row] = row_pairs is None and self._labelled[row].any()

    def after(self, steps: Steps) -> tuple[Floats, Rows]:
        """Return the joints and the rows: every skeleton in its place, then each further copy with a visible joint."""
        routes, _ = follow(steps, self.canvas, self.params.check_each_transform, self._points.positions)
        count = len(self.joints)
        joints = self.moved(Rows.product(routes, np.arange(count)))
        rows = Rows.slotted(routes, (joints[..., 2] > 0).any(axis=1).reshape(len(routes), count), True)
        return joints[rows.route_indices * count + rows.sources], rows

    def positions_after(self, steps: Steps) -> Floats:
        joints = self.after(steps)[0]
        return joints[joints[..., 2] > 0][:, self._columns] + self._points.shift

    def hand_back(self, steps: Steps, tensor_output: TensorOutput | None) -> tuple[dict[str, Any], Rows]:
        joints, rows = self.after(steps)
        return {self.name: self.written(joints)}, rows

    def moved(self, rows: Rows) -> Floats:
        """Return the joints of these rows at the end of their routes, with left and right swapped in a mirror."""
        points = self._points
        result = self.joints[rows.sources]
        for route, places in rows.by_route():
            joints = result[places]
            sources = rows.sources[places]
            labelled = self._labelled[sources]
            moved, visible, _ = route.carry(points.positions[sources][labelled], points.probes[sources][labelled])
            visibility = joints[labelled][:, 2] * (visible & points.inside[sources][labelled])
            joints[labelled] = np.column_stack((moved[:, self._columns] - points.shift, visibility))
            joints[..., 2] *= points.known[sources]
            if route.mirrors and self._lacks_pairs[sources].any():
                raise ValueError(
                    "the picture is mirrored, so KeypointParams needs the `pairs` of a skeleton's left and right "
                    "joints; pass pairs=[] if it has none, or a dict with those of each label"
                )
            if route.mirrors:
                joints = joints[np.arange(len(joints))[:, None], self._twins[sources]]
            result[places] = joints
        return result

    def written(self, joints: Floats) -> Given:
        """Return the joints in the caller's container and type."""
        given = self.given
        joints = joints.astype(self._dtype)
        if hasattr(given, "ndim"):
            return to_tensor(joints) if is_tensor(given) else joints
        if not len(joints):
            return Empty(row=joints.shape[1:])
        if is_tensor(given[0]):
            return list(map(to_tensor, joints))
        return list(joints) if isinstance(given[0], np.ndarray) else joints.tolist()
