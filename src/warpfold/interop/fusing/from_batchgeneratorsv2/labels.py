"""The library's transforms that read or change the segmentation alone."""

from copy import copy
from functools import cache, lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np
import torch

from ....backends import Queue
from ....steps import Canvas, Encoding, Formula, Map, Math, Pixel, Value, formula
from ....steps.memory import axis_moved
from ....transforms.frame import Array
from ....transforms.intensity.normalising import masked
from ....transforms.volumes.maps import Style, resize, scaled_shape
from ....transforms.volumes.ties import with_ties_of
from ..scans import Refusal, Rule, Settings, Volume
from .sample import Sample, channels_named


_BYTES = Encoding.raw(np.dtype(np.uint8))


def exact_labels(sample: Sample) -> Volume:
    """The segmentation, if formulas see each of its labels exactly."""
    labels = sample.volume("segmentation")
    if labels.dtype.char not in "bBhf":
        raise Refusal(f"float32 can't hold every label of {labels.dtype}")
    return labels


def _mask_image(native: Any, sample: Sample) -> None:
    if len(native.apply_to_channels):
        image, labels = sample.volume("image"), sample.volume("segmentation")
        if image.shape != labels.shape:
            raise Refusal("the volumes differ in size")
        chosen = channels_named(native.apply_to_channels, image)
        flags = tuple([float(channel in chosen) for channel in range(image.form.channels)])
        layer = labels.layer(*channels_named([native.channel_idx_in_seg], labels))
        image.add([Pixel(masked, layer, 0.0, float(native.set_outside_to), flags)], type(native).__name__)


@formula("stepped", clamps=False)
def _relabel(xp: Math, label: Value, old: Value, new: Value) -> Value:
    return xp.where(label == old, new, label)


def _remove_label(native: Any, sample: Sample) -> None:
    if sample.value.get("segmentation") is None:
        return
    labels = exact_labels(sample)
    if not labels.holds(native.label_value) or not labels.holds(native.set_to):
        raise Refusal(f"{labels.dtype} can't hold its label_value or set_to")
    channels = range(labels.form.channels)
    chosen = channels if native.segmentation_channels is None else channels_named(native.segmentation_channels, labels)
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
    scales = [own if isinstance(own, tuple | list) else (own,) * sample.dims for own in native.ds_scales]
    if any(len(own) != sample.dims for own in scales):
        raise Refusal(f"its ds_scales are not for {sample.dims} axes")
    computed = bool(labels.steps) or not sample.is_given("segmentation")
    labels.settle()
    queue, levels = Queue(sample.run.runner), []
    for own in scales:
        scale = sample.padded(own, 1)
        if scale == (1, 1, 1) and computed:
            levels.append(sample.tensor(axis_moved(labels.source, -1, 0)))
        else:
            level = copy(labels)
            level.add([_shrink(labels.form.canvas, scale)], type(native).__name__)
            levels.append(sample.tensor(level.started(queue)))
    queue.run()
    del sample.volumes["segmentation"]
    sample.value["segmentation"] = levels


@cache
def _in_regions(channel: int) -> Formula:
    @formula("stepped", mixes=True, clamps=False)
    def in_regions(xp: Math, channels: Value, *regions: Value) -> Value:
        found = [reduce(or_, [channels[channel] == label for label in region]) for region in regions]
        return [xp.where(own, 1.0, 0.0) for own in found]

    return in_regions


def _regions(native: Any, sample: Sample) -> None:
    if sample.value.get("segmentation") is None:
        return
    labels = exact_labels(sample)
    (channel,) = channels_named([native.channel_in_seg], labels)
    regions = [tuple(map(float, region.tolist())) for region in native.regions]
    step = Pixel(_in_regions(channel), *regions, channels=len(regions), encoding=_BYTES)
    labels.add([step], type(native).__name__)
    # A formula's result can't be stored as booleans.
    sample.value["segmentation"] = sample.computed("segmentation").view(torch.bool)


def _are_regions(regions: Any) -> bool:
    return len(regions) > 0 and all(torch.is_tensor(own) and own.ndim == 1 and own.numel() for own in regions)


RULES = {
    "MaskImageTransform": Rule(_mask_image, Settings("apply_to_channels channel_idx_in_seg set_outside_to")),
    "RemoveLabelTransform": Rule(_remove_label, Settings("label_value set_to segmentation_channels")),
    "ConvertSegmentationToRegionsTransform": Rule(_regions, Settings("channel_in_seg", regions=_are_regions)),
    "DownsampleSegForDSTransform": Rule(_pyramid, Settings("ds_scales")),
}
