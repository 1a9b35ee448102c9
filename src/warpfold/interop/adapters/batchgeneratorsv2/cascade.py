"""A cascade's second stage: the first stage's labels become channels of the image, and are then spoilt at random."""

import math
from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np
import torch

from ....backends import Queue
from ....steps import Math, Pixel, Shaped, Value, formula
from ....transforms.frame import Array
from ..scans import Original, Refusal, Rule, Settings, Volume
from .labels import exact_labels
from .sample import Sample, channels_named
from .scalars import is_number, is_scalar

_MODULE = "batchgeneratorsv2.transforms.nnunet.random_binary_operator"
_OPERATIONS: dict[str, tuple[Any, ...]] = {
    "binary_dilation_torch": ("maximum",),
    "binary_erosion_torch": ("minimum",),
    "binary_closing_torch": ("maximum", "minimum"),
    "binary_opening_torch": ("minimum", "maximum"),
}
"""The steps of morphology for each of the library's operators."""


@formula("stepped", mixes=True, clamps=False)
def _with_one_hot(xp: Math, channels: Value, labels: Value, listed: Value) -> Value:
    return [*channels, *(xp.where(labels[0] == label, 1.0, 0.0) for label in listed)]


def _one_hot(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    labels = exact_labels(sample)
    if image.shape != labels.shape:
        raise Refusal("the volumes differ in size")
    if not all(map(labels.holds, native.all_labels)):
        raise Refusal(f"{labels.dtype} can't hold its all_labels")
    (source,) = channels_named([native.source_channel_idx], labels)
    # The library compares the indices as they are written, so a negative one removes nothing.
    kept = [channel for channel in range(labels.form.channels) if channel != native.source_channel_idx]
    computed = sample.computed("segmentation")
    layer = sample.volume("segmentation").layer(source)
    listed = tuple(map(float, native.all_labels))
    step = Pixel(_with_one_hot, layer, listed, channels=image.form.channels + len(listed))
    image.add([step], type(native).__name__)
    del sample.volumes["segmentation"]
    # Either way the labels are copied, since the image's step is yet to read them.
    sample.value["segmentation"] = computed[kept] if native.remove_channel_from_source else computed.clone()


def _with_copied_channels(native: Original) -> Any:
    """A copy of the transform with its own `channel_idx`.

    The library shuffles that list in place, which would make a seeded draw depend on the earlier ones.
    """
    twin = copy(native)
    twin.channel_idx = list(native.channel_idx)
    return twin


def _chosen_channels(native: Original, sample: Sample) -> list[int]:
    return [channel for channel in sample.numpy_rng.shuffled(native.channel_idx) if sample.chance(native.p_per_label)]


def _footprint(radius: float, dims: int) -> Array:
    """The library's ball or disc, centred in a box with odd sides. A radius that is not whole may give even ones."""
    from skimage.morphology import ball, disk

    make: Any = ball if dims == 3 else disk
    cells = make(radius, dtype=bool)
    return np.pad(cells, [(1 - side % 2, 0) for side in cells.shape]).reshape(-1, *[cells.shape[-1] | 1] * 2)


def _morphed(sample: Sample, mask: Array, operator: Any, radius: float, by: str) -> Array:
    """A boolean mask after one of the library's operators.

    The library lets nothing grow in from outside. For a ball, a repeating border comes to the same.
    """
    footprint = _footprint(radius, sample.dims)
    as_bytes = mask.view(np.uint8).reshape(1, *sample.padded(mask.shape, 1))
    volume = Volume("a channel of image", torch.from_numpy(as_bytes), sample.run.runner, sample.run.notes)
    volume.add([Shaped(footprint, operation) for operation in _OPERATIONS[operator.__name__]], by)
    queue = Queue(sample.run.runner)
    result = volume.started(queue)
    queue.run()
    return np.asarray(result).view(bool).reshape(mask.shape)


def _morphology(native: Original, sample: Sample) -> None:
    channels_named(native.channel_idx, sample.host_volume("image"))
    if sample.run.injected:
        params = sample.drawn_by(_with_copied_channels(native))
        drawn = list(zip(params["apply_to_channels"], params["operators"], params["strel_size"]))
    else:
        drawn = [
            (channel, sample.numpy_rng.choice(native.any_of_these), sample.scalar(native.strel_size))
            for channel in _chosen_channels(native, sample)
        ]
    if not drawn:
        return
    voxels = sample.writable("image")
    for channel, operator, radius in drawn:
        before = voxels[channel] != 0
        after = _morphed(sample, before, operator, radius, type(native).__name__)
        gained = np.unravel_index(np.flatnonzero(after > before), after.shape)
        for other in native.channel_idx:
            voxels[other][gained] = 0
        voxels[channel] = after


def _bounds(mask: Array) -> list[slice] | None:
    """The least box that holds all that is true."""
    if not mask.any():
        return None
    found = [np.flatnonzero(mask.any(tuple(set(range(mask.ndim)) - {axis}))) for axis in range(mask.ndim)]
    return [slice(int(indices[0]), int(indices[-1]) + 1) for indices in found]


def _remove_component(native: Original, sample: Sample) -> None:
    """The library's own code finds and picks a component, but only in the box that holds the channel's foreground."""
    image = sample.host_volume("image")
    twin = _with_copied_channels(native)
    channels_named(native.channel_idx, image)
    chosen = sample.drawn_by(twin)["apply_to_channels"] if sample.run.injected else _chosen_channels(native, sample)
    if not chosen:
        return
    too_large = math.ceil(math.prod(image.shape) * native.dont_do_if_covers_more_than_x_percent)
    voxels = sample.writable("image")

    def remove() -> None:
        for channel in chosen:
            if bounds := _bounds(voxels[channel] != 0):
                box = voxels[(slice(None), *bounds)]
                twin.dont_do_if_covers_more_than_x_percent = (too_large - 0.5) / box[0].size
                twin.apply({"image": torch.from_numpy(box)}, apply_to_channels=[channel])

    sample.seeded(remove)


def _are_operators(operators: Iterable[object]) -> bool:
    named = [(getattr(operator, "__module__", None), getattr(operator, "__name__", None)) for operator in operators]
    return bool(named) and all(module == _MODULE and name in _OPERATIONS for module, name in named)


def _is_radius(setting: Any) -> bool:
    """Whether every radius that the setting can give is at least 1. Below that, the library's ball may be empty."""
    listed = setting if isinstance(setting, tuple | list) else [setting]
    return is_scalar(setting) and all(is_number(radius) and radius >= 1 for radius in listed)


RULES = {
    "MoveSegAsOneHotToDataTransform": Rule(
        _one_hot, Settings("source_channel_idx remove_channel_from_source", all_labels=lambda labels: len(labels) > 0)
    ),
    "ApplyRandomBinaryOperatorTransform": Rule(
        _morphology, Settings("channel_idx p_per_label", any_of_these=_are_operators, strel_size=_is_radius)
    ),
    "RemoveRandomConnectedComponentFromOneHotEncodingTransform": Rule(
        _remove_component,
        Settings(
            "channel_idx p_per_label fill_with_other_class_p", dont_do_if_covers_more_than_x_percent=math.isfinite
        ),
    ),
}
