"""What all kinds of output share, and the few operations on them that differ between arrays and tensors."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from ..arguments import integer
from ..steps import Canvas
from ..steps.memory import Pixels, type_of
from ..targets.aliases import Array, Given
from ..targets.annotations.keypoints import twins
from ..targets.annotations.sides import Pairs, pairs_of
from ..targets.arrays.tensors import is_tensor
from .tiles import Tile

index_pairs = pairs_of(integer(0))


class Merger(Protocol):
    """Collects one output for one picture."""

    def add(self, value: Given, tile: Tile) -> None:
        """Take in what the model gave for this tile, without the batch's axis."""

    def result(self) -> Given: ...


class Output:
    """The base of the classes that say what one output of a model is, and how it is merged."""

    def merger(self, canvas: Canvas) -> Merger:
        """Start collecting for a picture of this size."""
        raise NotImplementedError

    def strides(self, dims: int) -> tuple[float, ...] | None:
        """Return the stride along each axis, x first, if it declares one."""
        return None

    def batched(self, results: Sequence[Given]) -> Given:
        """Join the results of a batch's pictures."""
        return stacked(results)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def library_of(values: Pixels) -> ModuleType:
    return sys.modules["torch"] if is_tensor(values) else np


def plain(values: Given) -> Pixels:
    """Check that it is an array or a tensor, and drop any subclass, whose metadata would not follow the maps."""
    if is_tensor(values):
        return values.as_subclass(sys.modules["torch"].Tensor).detach()
    if not isinstance(values, np.ndarray | np.generic):
        raise TypeError(f"expected a NumPy array or a tensor, not {type(values).__name__}")
    return np.asarray(values)


def stacked(items: Sequence[Pixels]) -> Pixels:
    return items[0][None] if len(items) == 1 else library_of(items[0]).stack(list(items))


def as_floats(values: Pixels) -> Pixels:
    """Return float64 as it is, and all else as float32. Sums of narrower floats would lose precision."""
    if type_of(values) == np.float64:
        return values
    return values.float() if is_tensor(values) else values.astype(np.float32, copy=False)


def on_host(values: Given) -> Array:
    """Return a copy as an array of float64."""
    values = plain(values)
    return np.array(values.cpu().double().numpy() if is_tensor(values) else values, np.float64)


def like(values: Array, model: Pixels) -> Pixels:
    """Return the array in the library and the type of `model`, and on its device."""
    if is_tensor(model):
        return sys.modules["torch"].as_tensor(values, dtype=model.dtype, device=model.device)
    return values.astype(model.dtype, copy=False)


def mirrored_order(pairs: Pairs, count: int) -> list[int]:
    """Return for each of `count` channels or joints the one that takes its place in a mirror."""
    if any(index >= count for pair in pairs for index in pair):
        raise ValueError(f"the pairs {list(pairs)} name an index past the {count} that the model gives")
    return twins("pairs", pairs, count).tolist()


def joints_back(joints: Array, tile: Tile, pairs: Pairs | None, origin: Any) -> Array:
    """Take skeletons to the picture. The last two axes count the joints, and their coordinates and further columns."""
    dims = len(tile.start)
    if joints.ndim < 2 or joints.shape[-1] < dims:
        raise ValueError(f"expected {dims} coordinates for each joint, not the shape {joints.shape}")
    shift = 0.5 if origin == "center" else 0.0
    joints = np.concatenate([tile.points_back(joints[..., :dims] + shift) - shift, joints[..., dims:]], axis=-1)
    if not tile.view.mirrors:
        return joints
    if pairs is None:
        raise ValueError(
            "a view is mirrored, so it needs the pairs of left and right joints; pass [] if there are none"
        )
    return joints[..., mirrored_order(pairs, joints.shape[-2]), :]
