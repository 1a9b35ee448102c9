"""A pipeline of volumes that is also called as nnU-Net calls its transforms."""

from typing import Any

from ..compose import Compose
from ..targets.arrays.tensors import is_tensor

_OURS = {"image": "volume", "segmentation": "mask3d"}
_UNSUPPORTED = "regression_target", "keypoints", "bbox"
"""The other targets of batchgeneratorsv2."""


class NnUNetCompose(Compose):
    """Also takes `image` and `segmentation` as tensors of (channels, depth, height, width), and returns them so."""

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        image: Any = data.get("image")
        if not (is_tensor(image) and image.ndim == 4 and data.keys().isdisjoint(_OURS.values())):
            return super().__call__(*args, **data)
        if refused := [name for name in _UNSUPPORTED if data.get(name) is not None]:
            raise ValueError(f"{refused[0]}: nnU-Net's call takes only an image and a segmentation")
        results = super().__call__(*args, **{_OURS.get(name, name): value for name, value in data.items()})
        theirs = {ours: name for name, ours in _OURS.items()}
        return {theirs.get(name, name): value for name, value in results.items()}
