"""Mixing each image of a batch with the one before it, and their labels alike."""

import math
import sys
from collections.abc import Callable, Mapping
from copy import copy
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, optional
from ...steps import Layer, Math, Pixel, Steps, Value, formula
from ...steps.parameters import address_of
from ...targets.arrays.tensors import is_tensor, to_array, to_tensor
from .. import reading
from ..fields import Probability
from ..frame import Array, Drawn, Frame
from ..interface import DualTransform
from ..layers import towards
from ..rng import Rng
from .fields import Params
from .geometry_ops import in_box


def _labels_getter(value: Any) -> Any:
    if not (callable(value) or value == "default"):
        raise ValueError(f"expected 'default' or a function of the call's dict, not {value!r}")
    return value


def soft_labels(labels: Any, num_classes: int | None, share: float) -> Any:
    """Mix a batch's labels: `share` of each row, and the rest from the row before it.

    Class indices are first made one-hot, in float32. A tensor gives a tensor, and anything else an array.
    """
    if is_tensor(labels) and not labels.is_cpu:
        return _soft_on_device(labels, num_classes, share)
    rows = to_array("labels", labels) if is_tensor(labels) else np.asarray(labels)
    if rows.ndim not in (1, 2) or rows.dtype.kind not in ("iu" if rows.ndim == 1 else "biuf"):
        raise ValueError(f"labels are class indices or rows of probabilities, not {rows.dtype} {rows.shape}")
    if rows.ndim == 1:
        if num_classes is None:
            raise ValueError("labels that are class indices need num_classes")
        if len(rows) and not 0 <= rows.min() <= rows.max() < num_classes:
            raise ValueError(f"the labels run from {rows.min()} to {rows.max()}, but num_classes is {num_classes}")
        mixed = np.zeros((len(rows), num_classes), np.float32)
        places = np.arange(len(rows))
        mixed[places, rows] = share
        mixed[places, rows[places - 1]] += 1 - share
    else:
        if num_classes not in (None, rows.shape[1]):
            raise ValueError(f"the labels have {rows.shape[1]} columns, but num_classes is {num_classes}")
        rows = rows if rows.dtype.kind == "f" else rows.astype(np.float32)
        mixed = rows * share + np.roll(rows, 1, axis=0) * (1 - share)
    return to_tensor(mixed) if is_tensor(labels) else mixed


def _soft_on_device(labels: Any, num_classes: int | None, share: float) -> Any:
    """`soft_labels` for a tensor on a device. Checking the indices would make the host wait, so torch does that."""
    if labels.ndim == 1 and num_classes and not labels.is_floating_point():
        labels = sys.modules["torch"].nn.functional.one_hot(labels.long(), num_classes)
    if labels.ndim != 2 or num_classes not in (None, labels.shape[1]):
        raise ValueError(f"labels are indices, with num_classes, or rows of that many numbers, not {labels.shape}")
    rows = labels if labels.is_floating_point() else labels.float()
    return rows * share + rows.roll(1, 0) * (1 - share)


def _end_to_end(arrays: list[Array]) -> Array:
    """All the arrays' values in one flat array. It is a view if they lie so in memory, as those of one batch do."""
    first = arrays[0]
    start = address_of(first)
    size = first.nbytes
    if all(array.flags.c_contiguous and address_of(array) == start + k * size for k, array in enumerate(arrays)):
        return np.lib.stride_tricks.as_strided(first, (len(arrays) * first.size,), (first.itemsize,))
    return np.concatenate(arrays, axis=None)


@dataclass(kw_only=True)
class _BatchMix(DualTransform):
    """The base of the transforms that mix each of `images` with the one before it.

    Args:
        alpha: Each image's own share is drawn from Beta(alpha, alpha), once for the batch.
        num_classes: The number of classes. Labels that are class indices need it.
        labels_getter: "default" for the call's key `labels`, or a function that picks the labels out of the call's
            dict.
    """

    alpha: Annotated[float, number(0, above=True)] = 1.0
    num_classes: Annotated[int | None, optional(integer(1))] = None
    labels_getter: Annotated[str | Callable[[Mapping[str, Any]], Any], _labels_getter] = "default"
    p: Probability = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._labels_key = "labels"  # where a strict Compose looks for the keys that a transform reads

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        return {"lam": rng.named("lam", float(rng.numpy().beta(self.alpha, self.alpha)), read=reading.SHARE)}

    def steps(self, params: Params, frame: Frame, other: Array) -> Steps:
        """The steps for an image, or for several that stand one above the other. `other` holds the one before each."""
        raise NotImplementedError

    def share(self, params: Params) -> float:
        """The share of its label that each image keeps."""
        return params["lam"]

    def _fire(self, rng: Rng, frame: Frame) -> None:
        """Each image has steps of its own, so the batch is computed here, and the pipeline goes on from it."""
        if self._changed:
            self._settle()
        rng, values = frame.noting(rng)
        if frame.log is not None:
            frame.log.append(Drawn(self, copy(rng), frame.form, frame.depth, params=values))
        try:
            self._mix(self.make_params(rng, frame), frame)
        except ValueError as error:
            raise ValueError(f"{type(self).__name__}: {error}") from error

    def _mix(self, params: Params, frame: Frame) -> None:
        """Replace the labels and the images of the call's sample with the mixed ones."""
        opened = frame.contents.open()
        for name, role in ({"chosen channels": ""} if opened is None else opened.roles).items():
            if role != "images":
                raise ValueError(f"mixes a batch, as in mix(images=batch, labels=labels), and can't mix {name}")
        sample = opened.sample
        key = self._find_labels(sample.data)
        labels = sample.data[key] = soft_labels(sample.data[key], self.num_classes, self.share(params))
        for batch, batch_frame in zip(sample.rasters, sample.frames):
            if len(batch.pixels) != len(labels):
                raise ValueError(f"{len(labels)} {key} for {len(batch.pixels)} {batch.name}")
            if batch_frame.canvas != frame.canvas:
                raise ValueError(f"the size of {batch.name} is {batch_frame.canvas[::-1]}, not {frame.canvas[::-1]}")
            if batch.device is not None:
                sample.remake(batch, lambda images, place: self.steps(params, frame, images[place - 1]))
            elif images := sample.current(batch, f"{type(self).__name__} mixes the finished images"):
                batch.pixels = self._mixed(params, frame, images)

    def _mixed(self, params: Params, frame: Frame, images: list[Array]) -> list[Array]:
        """Mix images on the host. Stacked one above the other they take two runs of the back end, however many.

        The first run mixes the first image with the last, and the second mixes all the others.
        """
        height, width, channels = shape = images[0].shape
        planar = images[0].strides[2] > images[0].strides[1]
        tall = _end_to_end([image.transpose(2, 0, 1) for image in images] if planar else images)
        tall = tall.reshape(-1, width, 1 if planar else channels)
        rows = len(tall) // len(images)
        mixed = []
        for receivers, other in (tall[:rows], tall[-rows:]), (tall[rows:], tall[:-rows]):
            if len(receivers):
                run = frame.compute(receivers, self.steps(params, frame, other))
                if planar:
                    mixed += list(run.reshape(-1, channels, height, width).transpose(0, 2, 3, 1))
                else:
                    mixed += list(run.reshape(-1, *shape))
        return mixed

    def _find_labels(self, data: Mapping[str, Any]) -> str:
        """The key under which the call holds the labels."""
        if not callable(self.labels_getter):
            if "labels" not in data:
                raise ValueError("needs the key 'labels', or a labels_getter")
            return "labels"
        labels = self.labels_getter(data)
        for key, value in data.items():
            if value is labels:
                return key
        raise ValueError("labels_getter must return one of the values that the call was given")


@dataclass(kw_only=True)
class MixUp(_BatchMix):
    """Blend each of `images` with the one before it, and `labels` alike.

    `labels` are class indices or rows of probabilities. They come back as such rows.
    """

    def steps(self, params: Params, frame: Frame, other: Array) -> Steps:
        return [Pixel(towards, Layer(other), 1 - params["lam"])]


@formula("stepped", clamps=False, positional=True, replaces=True)
def _paste(xp: Math, value: Value, other: Value, height: Value, *box: Value) -> Value:
    """Take `other` within the box, in each of the images of this height that stand one above the other."""
    x, y = xp.position[:2]
    return xp.where(in_box((x, y - xp.floor(y / height) * height), *box), other, value)


@dataclass(kw_only=True)
class CutMix(_BatchMix):
    """Paste a box into each of `images` from the one before it, and mix `labels` by area. See MixUp."""

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        width, height = frame.canvas
        reach = 0.5 * math.sqrt(1 - super().make_params(rng, frame)["lam"])
        x, y = rng.integer(0, width - 1), rng.integer(0, height - 1)
        across, down = int(reach * width), int(reach * height)
        box = max(x - across, 0), max(y - down, 0), min(x + across, width), min(y + down, height)
        x0, y0, x1, y1 = box = rng.named("box", box, read=reading.corner((width, height) * 2))
        if x0 > x1 or y0 > y1:
            raise ValueError(f"box: {box} ends before it starts")
        return {"box": box, "lam_adjusted": 1 - (x1 - x0) * (y1 - y0) / (width * height)}

    def steps(self, params: Params, frame: Frame, other: Array) -> Steps:
        return [Pixel(_paste, Layer(other), float(frame.canvas[1]), *map(float, params["box"]))]

    def share(self, params: Params) -> float:
        return params["lam_adjusted"]
