"""batchgeneratorsv2, which nnU-Net augments with. Its calls take `image` and `segmentation` by name."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ....transforms.frame import Array
from ...fusing.stand_ins import StandIn
from ...verify.synthetic_labels import scan_of
from ..scans import Adapter, Original, Refusal, Rule, Run, Settings
from . import cascade, filters, intensity, labels, local, spatial
from .sample import RELEASES, Sample


def _apply(native: Original, sample: Sample) -> None:
    """Add a member's steps to the sample, or call the member itself if it can't be translated."""
    if isinstance(native, StandIn):
        sample.call(native, None)
        return
    reason = ADAPTER.refusal(native)
    if not reason:
        try:
            ADAPTER.rule(native).apply(native, sample)
            return
        except Refusal as refusal:
            reason = str(refusal)
    sample.call(native, reason)


def _compose(native: Original, sample: Sample) -> None:
    for member in native.transforms:
        _apply(member, sample)


def _sometimes(native: Original, sample: Sample) -> None:
    if sample.torch_rng.random() < native.apply_probability:
        _apply(native.transform, sample)


def _one_of(native: Original, sample: Sample) -> None:
    _apply(sample.numpy_rng.choice(native.list_of_transforms), sample)


RULES = {
    "ComposeTransforms": Rule(_compose, Settings("transforms"), lambda native: native.transforms),
    "RandomTransform": Rule(_sometimes, Settings("transform apply_probability"), lambda native: [native.transform]),
    "OneOfTransform": Rule(_one_of, Settings("list_of_transforms"), lambda native: native.list_of_transforms),
    **spatial.RULES,
    **intensity.RULES,
    **filters.RULES,
    **local.RULES,
    **labels.RULES,
    **cascade.RULES,
}

_LIGHT = frozenset(
    [
        "MirrorTransform",
        "Rot90Transform",
        "TransposeAxesTransform",
        "MultiplicativeBrightnessTransform",
        "BlankRectangleTransform",
        "BrightnessAdditiveTransform",
        "RemoveLabelTransform",
        "DownsampleSegForDSTransform",
    ]
)
"""On a 2D image, the library runs each of these in less time than a pass takes to set up."""


def _is_light(native: Original) -> bool:
    """Whether a transform is among `_LIGHT`, or is a container of only such transforms."""
    rule = RULES.get(name := type(native).__name__)
    if not rule or not (rule.members or name in _LIGHT) or ADAPTER.refusal(native):
        return False
    return not rule.members or all(map(_is_light, rule.members(native)))


class _BatchGenerators(Adapter):
    owner = "batchgeneratorsv2"
    RELEASES = RELEASES
    RULES = RULES

    def call(self, native: Original, run: Run, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        """Even a pipeline that runs natively goes through a Sample, which keeps it from writing to its input."""
        if args:
            raise TypeError("pass targets by name, as in transform(image=image, segmentation=labels)")
        sample = Sample(dict(kwargs), run)
        if getattr(kwargs.get("image"), "ndim", None) == 3 and not (run.strict or run.injected) and _is_light(native):
            if run.notes is not None:
                run.notes.append(f"{type(native).__name__} runs natively: on a 2D image it has nothing to gain")
            sample.call(native, None)
        else:
            _apply(native, sample)
        return sample.finished()

    def in_turn(self, members: list[Any]) -> Any:
        from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms

        return ComposeTransforms(members)

    def call_for(self, native: Original, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A scan with as many axes and channels as the pipeline's members need."""
        volume, mask, _ = scan_of(photo)
        members = {type(member).__name__: member for member in _leaves(native)}
        patch = getattr(members.get("SpatialTransform"), "patch_size", ())
        if len(patch) == 2 and "Convert3DTo2DTransform" not in members:
            volume = volume[:, 0]
            mask = mask[:, 0]
        masked = getattr(members.get("MaskImageTransform"), "apply_to_channels", ())
        previous = getattr(members.get("MoveSegAsOneHotToDataTransform"), "source_channel_idx", 0)
        image = np.concatenate([volume + 16 * channel for channel in range(max(0, 0, *masked) + 1)])
        labels = np.concatenate([np.roll(mask, channel, -1) for channel in range(max(previous, 0) + 1)])
        return (), {"image": torch.from_numpy((image - volume.mean()) / 64), "segmentation": torch.from_numpy(labels)}


def _leaves(native: Original) -> Iterator[Any]:
    members = ADAPTER.members(native)
    if members is None:
        yield native
    for member in members or ():
        yield from _leaves(member)


ADAPTER = _BatchGenerators()
