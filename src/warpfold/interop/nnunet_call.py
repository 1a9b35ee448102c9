"""A pipeline of volumes that is also called as nnU-Net calls its transforms."""

from typing import Any

from ..compose import Compose
from ..targets.arrays.tensors import is_tensor

_OUR_NAMES = {"image": "volume", "segmentation": "mask3d"}
"""Our name for each target of nnU-Net's call."""
_UNSUPPORTED = "regression_target", "keypoints", "bbox"
"""The other targets of batchgeneratorsv2."""


class NnUNetCompose(Compose):
    """Also takes `image` and `segmentation` as tensors of (channels, depth, height, width), and returns them so."""

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        image: Any = data.get("image")
        if not (is_tensor(image) and image.ndim == 4 and data.keys().isdisjoint(_OUR_NAMES.values())):
            return super().__call__(*args, **data)
        if refused := [name for name in _UNSUPPORTED if data.get(name) is not None]:
            raise ValueError(f"{refused[0]}: nnU-Net's call takes only an image and a segmentation")
        results = super().__call__(*args, **{_OUR_NAMES.get(name, name): value for name, value in data.items()})
        their_names = {ours: name for name, ours in _OUR_NAMES.items()}
        return {their_names.get(name, name): value for name, value in results.items()}
