"""The library's transforms that read or change the segmentation alone."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from ....backends import Queue
from ....steps import Canvas, Map, Math, Pixel, Value, formula
from ....steps.memory import axis_moved
from ....targets.tensors import to_tensor
from ....transforms.frame import Array
from ....transforms.intensity.normalising import masked
from ....transforms.volumes.maps import Style, resize, scaled_shape
from ....transforms.volumes.ties import with_ties_of
from ..scans import Refusal, Rule, Settings, Volume
from .sample import Sample


def _channels(named: Sequence[int], volume: Volume) -> list[int]:
    count = volume.form.channels
    if not all(-count <= channel < count for channel in named):
        raise Refusal(f"it names a channel that {volume.name} lacks")
    return [channel % count for channel in named]


def _mask_image(native: Any, sample: Sample) -> None:
    if len(native.apply_to_channels):
        image, labels = sample.volume("image"), sample.volume("segmentation")
        if image.shape != labels.shape:
            raise Refusal("the volumes differ in size")
        chosen = _channels(native.apply_to_channels, image)
        flags = tuple([float(channel in chosen) for channel in range(image.form.channels)])
        layer = labels.layer(*_channels([native.channel_idx_in_seg], labels))
        image.add([Pixel(masked, layer, 0.0, float(native.set_outside_to), flags)], type(native).__name__)


@formula("stepped", clamps=False)
def _relabel(xp: Math, label: Value, old: Value, new: Value) -> Value:
    return xp.where(label == old, new, label)


def _remove_label(native: Any, sample: Sample) -> None:
    if sample.value.get("segmentation") is None:
        return
    labels = sample.volume("segmentation")
    if labels.dtype.char not in "bBhf":
        raise Refusal(f"float32 can't hold every label of {labels.dtype}")
    if not labels.holds(native.label_value) or not labels.holds(native.set_to):
        raise Refusal(f"{labels.dtype} can't hold its label_value or set_to")
    channels = range(labels.form.channels)
    chosen = channels if native.segmentation_channels is None else _channels(native.segmentation_channels, labels)
    new = tuple([float(native.set_to if channel in chosen else native.label_value) for channel in channels])
    labels.add([Pixel(_relabel, float(native.label_value), new)], type(native).__name__)


@lru_cache(maxsize=64)
def _shrink(canvas: Canvas, scales: tuple[float, ...]) -> Map:
    def chosen_by_torch(axis: int, source_axis: int, indices: Array) -> Array:
        """Its "nearest-exact" computes in float32."""
        scale = np.float32(canvas[2 - axis]) / np.float32(len(indices))
        return np.floor((np.arange(len(indices), dtype=np.float32) + np.float32(0.5)) * scale)

    return with_ties_of(resize(canvas, scaled_shape(canvas[::-1], scales), Style("nearest")), chosen_by_torch)


def _pyramid(native: Any, sample: Sample) -> None:
    if sample.value.get("segmentation") is None:
        return
    labels = sample.volume("segmentation")
    scales = [tuple(own) if isinstance(own, tuple | list) else (own,) * 3 for own in native.ds_scales]
    if any(len(own) != 3 for own in scales):
        raise Refusal("its ds_scales are not for three axes")
    computed = bool(labels.steps)
    labels.settle()
    queue, levels = Queue(sample.run.runner), []
    for scale in scales:
        if scale == (1, 1, 1) and computed:
            levels.append(to_tensor(axis_moved(labels.source, -1, 0)))
        else:
            level = copy(labels)
            level.add([_shrink(labels.form.canvas, scale)], type(native).__name__)
            levels.append(to_tensor(level.started(queue)))
    queue.run()
    del sample.volumes["segmentation"]
    sample.value = {**sample.value, "segmentation": levels}


RULES = {
    "MaskImageTransform": Rule(_mask_image, Settings("apply_to_channels channel_idx_in_seg set_outside_to")),
    "RemoveLabelTransform": Rule(_remove_label, Settings("label_value set_to segmentation_channels")),
    "DownsampleSegForDSTransform": Rule(_pyramid, Settings("ds_scales")),
}
