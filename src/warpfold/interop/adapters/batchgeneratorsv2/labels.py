"""The library's transforms that read or change the segmentation alone."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np
import torch

from ....steps import Encoding, Formula, Math, Pixel, Value, formula
from ....transforms.intensity.normalising import masked
from ..scans import Original, Refusal, Rule, Settings, Volume
from .sample import Sample, channels_named

_BYTES = Encoding.raw(np.dtype(np.uint8))


def exact_labels(sample: Sample) -> Volume:
    """The segmentation. It is refused if formulas, which work in float32, would not see each label exactly."""
    labels = sample.volume("segmentation")
    if labels.dtype.char not in "bBhf":
        raise Refusal(f"float32 can't hold every label of {labels.dtype}")
    return labels


def _mask_image(native: Original, sample: Sample) -> None:
    if len(native.apply_to_channels):
        image = sample.volume("image")
        labels = sample.volume("segmentation")
        if image.shape != labels.shape:
            raise Refusal("the volumes differ in size")
        chosen = channels_named(native.apply_to_channels, image)
        flags = tuple([float(channel in chosen) for channel in range(image.form.channels)])
        layer = labels.layer(*channels_named([native.channel_idx_in_seg], labels))
        image.add([Pixel(masked, layer, 0.0, float(native.set_outside_to), flags)], type(native).__name__)


@formula("stepped", clamps=False)
def _relabel(xp: Math, label: Value, old: Value, new: Value) -> Value:
    return xp.where(label == old, new, label)


def _remove_label(native: Original, sample: Sample) -> None:
    if sample.value.get("segmentation") is None:
        return
    labels = exact_labels(sample)
    if not labels.holds(native.label_value) or not labels.holds(native.set_to):
        raise Refusal(f"{labels.dtype} can't hold its label_value or set_to")
    channels = range(labels.form.channels)
    chosen = channels if native.segmentation_channels is None else channels_named(native.segmentation_channels, labels)
    new = tuple([float(native.set_to if channel in chosen else native.label_value) for channel in channels])
    labels.add([Pixel(_relabel, float(native.label_value), new)], type(native).__name__)


@lru_cache(maxsize=256)
def _kept(side: int, scale: float) -> Any:
    """The indices that the library's shrink keeps of an axis: a slice, or a list if they are unevenly spaced."""
    indices = torch.arange(side, dtype=torch.float32, device="cpu")[None, None]
    kept = torch.nn.functional.interpolate(indices, round(side * scale), mode="nearest-exact")[0, 0].long().tolist()
    step = max(kept[:2][-1] - kept[0], 1)
    return slice(kept[0], kept[-1] + 1, step) if kept == list(range(kept[0], kept[-1] + 1, step)) else kept


def _shrunk(labels: Any, scales: Sequence[float]) -> Any:
    """The tensor of labels, shrunk by these scales as the library's nearest mode does."""
    kept = list(map(_kept, labels.shape[1:], scales))
    if list not in map(type, kept):
        return labels[(slice(None), *kept)].clone(memory_format=torch.contiguous_format)
    for axis, indices in enumerate(kept, 1):
        labels = labels[(*[slice(None)] * axis, indices)]
    return labels.contiguous()


def _pyramid(native: Original, sample: Sample) -> None:
    """Make the levels of deep supervision. Each selects from the finished labels, which is quicker than a pass."""
    if sample.value.get("segmentation") is None:
        return
    sample.volume("segmentation")
    scales = [level if isinstance(level, tuple | list) else (level,) * sample.dims for level in native.ds_scales]
    if any(len(level) != sample.dims for level in scales):
        raise Refusal(f"its ds_scales are not for {sample.dims} axes")
    labels = sample.computed("segmentation")
    sample.value["segmentation"] = [
        labels if min(level) == 1 == max(level) else _shrunk(labels, level) for level in scales
    ]


@cache
def _in_regions(channel: int) -> Formula:
    """The formula that gives a channel for each region: 1 where this channel's label is one of the region's."""

    @formula("stepped", mixes=True, clamps=False)
    def in_regions(xp: Math, channels: Value, *regions: Value) -> Value:
        found = [reduce(or_, [channels[channel] == label for label in region]) for region in regions]
        return [xp.where(is_inside, 1.0, 0.0) for is_inside in found]

    return in_regions


def _regions(native: Original, sample: Sample) -> None:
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
    return len(regions) > 0 and all(
        torch.is_tensor(region) and region.ndim == 1 and region.numel() for region in regions
    )


RULES = {
    "MaskImageTransform": Rule(_mask_image, Settings("apply_to_channels channel_idx_in_seg set_outside_to")),
    "RemoveLabelTransform": Rule(_remove_label, Settings("label_value set_to segmentation_channels")),
    "ConvertSegmentationToRegionsTransform": Rule(_regions, Settings("channel_in_seg", regions=_are_regions)),
    "DownsampleSegForDSTransform": Rule(_pyramid, Settings("ds_scales")),
}
