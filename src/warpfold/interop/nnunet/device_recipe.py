"""nnU-Net's training transforms, as one pipeline for whole batches on any device."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpfold.backends import BackendName
from warpfold.compose import Compose
from warpfold.interop.fusing.stand_ins import original_of
from warpfold.interop.nnunet.recipe_members import Axes, NotOnDevice, check_has_member, check_understood, member_for
from warpfold.interop.nnunet.recipe_targets import Regions, without_outside
from warpfold.transforms.base import Transform
from warpfold.transforms.volumes import LabelPyramid

__all__ = ["DeviceRecipe", "NotOnDevice"]

_VOLUME: Axes = (0, 1, 2)
_SLICE: Axes = (1, 2)
_IN_PLANE = ["Convert3DTo2DTransform", "SpatialTransform", "Convert2DTo3DTransform"]
"""How a 3D recipe starts if it warps only within its slices."""


class DeviceRecipe:
    """nnU-Net's training transforms, applied to batches of patches that have only been loaded and cropped.

    The transforms are read once. If any of them can't keep its meaning, this raises NotOnDevice.

    Args:
        transforms: What a trainer's `get_training_transforms` returns.
        seed: Fixes the draws, which still differ between ranks. Without it every instance has draws of its own.
        backend: What runs the passes, as for Compose.
    """

    def __init__(self, transforms: Any, *, seed: int | None = None, backend: BackendName = "auto") -> None:
        natives = list(_flattened(transforms))
        pyramid = _pop(natives, "DownsampleSegForDSTransform")
        regions = _pop(natives, "ConvertSegmentationToRegionsTransform")
        removal = _pop(natives, "RemoveLabelTransform")
        for native in natives:  # a cascade is then refused for its own transforms, and not for their order
            check_has_member(native)
        if not removal or (removal.label_value, removal.set_to, removal.segmentation_channels) != (-1, 0, None):
            raise NotOnDevice(transforms, "RemoveLabelTransform(-1, 0) must come just before regions and scales")
        check_understood(removal)
        self._axes, members = _image_members(transforms, natives)
        self._regions = _regions(regions) if regions else None
        self._deeply_supervised = pyramid is not None
        if pyramid:
            members.append(_pyramid(pyramid, self._axes))
        self.compose = Compose(members, seed=seed, backend=backend)
        """The pipeline. It takes `volume` and `mask3d`, of depth 1 for a 2D recipe, and leaves -1 in the labels."""

    def __call__(self, data: Tensor, seg: Tensor) -> tuple[Tensor, Tensor | list[Tensor]]:
        """Take tensors of (samples, channels, *initial patch), and return the `data` and `target` of nnU-Net's loader.

        The results are on the tensors' device. The target is a list under deep supervision.
        """
        dims = len(self._axes) + 2
        if data.ndim != dims or seg.ndim != dims:
            raise ValueError(f"expected data and seg of {dims} axes, not {tuple(data.shape)} and {tuple(seg.shape)}")
        flat = self._axes == _SLICE
        if flat:
            data, seg = data.unsqueeze(2), seg.unsqueeze(2)
        out = self.compose.batch(volume=data, mask3d=seg)
        data = out["volume"]
        levels = out["mask3d_pyramid"] if self._deeply_supervised else [out["mask3d"]]
        if flat:
            data = data.squeeze(2)
            levels = [level.squeeze(2) for level in levels]
        targets = list(map(self._regions or without_outside, levels))
        return data, targets if self._deeply_supervised else targets[0]


def _flattened(native: Any) -> Iterator[Any]:
    """Yield the library's transforms in order, without the ComposeTransforms around them."""
    native = original_of(native)
    if type(native).__name__ != "ComposeTransforms":
        yield native
        return
    check_understood(native)
    for member in native.transforms:
        yield from _flattened(member)


def _pop(natives: list[Any], name: str) -> Any:
    """Remove and return the last transform, if its class has this name."""
    return natives.pop() if natives and type(natives[-1]).__name__ == name else None


def _image_members(recipe: Any, natives: list[Any]) -> tuple[Axes, list[Transform]]:
    """Return the axes of the patch, and our transform for each of these.

    The recipe's start tells whether it is for 2D, for 3D, or for 3D with warps only within its slices.
    """
    names = [type(native).__name__ for native in natives]
    if names[:3] == _IN_PLANE:
        return _VOLUME, [member_for(natives[1], _SLICE), *(member_for(native, _VOLUME) for native in natives[3:])]
    if names[:1] != ["SpatialTransform"]:
        raise NotOnDevice(recipe, "it doesn't start with a SpatialTransform")
    axes = _SLICE if len(natives[0].patch_size) == 2 else _VOLUME
    return axes, [member_for(native, axes) for native in natives]


def _regions(native: Any) -> Regions:
    check_understood(native)
    return Regions([[int(label) for label in region] for region in native.regions], native.channel_in_seg)


def _pyramid(native: Any, axes: Axes) -> Transform:
    check_understood(native)
    scales = [scale if isinstance(scale, tuple | list) else [scale] * len(axes) for scale in native.ds_scales]
    if not scales or any(len(scale) != len(axes) or not 0 < min(scale) <= max(scale) <= 1 for scale in scales):
        raise NotOnDevice(native, f"each of its ds_scales must be {len(axes)} numbers above 0 and up to 1")
    return LabelPyramid([(1.0, *map(float, scale))[-3:] for scale in scales])
