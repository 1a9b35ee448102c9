"""Finding the calls that fusing would make no faster, since torchvision only copies or views the image."""

from collections.abc import Callable
from typing import Any

import torch

from ....transforms.base import Transform
from ...fusing.rules import translated_names
from .pictures import Pillow

_COPYING = frozenset(
    [
        *("CenterCrop", "RandomCrop", "Pad", "RandomHorizontalFlip", "RandomVerticalFlip", "Identity"),
        *("PILToTensor", "ToImage", "ToPureTensor", "MaybePILToTensor", "TrimBorder"),
    ]
)
_ONE_SWEEP_OF_A_TENSOR = frozenset(["RandomInvert", "RandomPosterize"])
_ONE_SWEEP_OF_PILLOW = frozenset(["Grayscale", "RandomGrayscale", "RandomEqualize"])
_QUICK_WHEN_SMALL = _ONE_SWEEP_OF_PILLOW | {"Resize", "RandomRotation", "RandomAffine", "ToTensor", "MaybeToTensor"}
_SMALL = 48 * 48
"""Up to this many pixels, Pillow finishes one of `_QUICK_WHEN_SMALL` sooner than a pass can be set up."""


def gainless_calls(transform: Transform) -> Callable[[tuple[Any, ...]], bool] | None:
    """Return a test of whether a call with these inputs gains nothing, or None if every call gains.

    If anything is translated, a call with labels always gains, since torchvision moves them slowly.
    """
    names = translated_names(transform)
    if not names:
        return lambda inputs: True
    copies = _COPYING.issuperset(names)
    only = names[0] if len(names) == 1 else None
    if not copies and only not in _ONE_SWEEP_OF_A_TENSOR | _QUICK_WHEN_SMALL:
        return None

    def test(inputs: tuple[Any, ...]) -> bool:
        image = inputs[0] if len(inputs) == 1 else None
        if isinstance(image, Pillow):
            is_small = image.width * image.height <= _SMALL
            return copies or only in (_QUICK_WHEN_SMALL if is_small else _ONE_SWEEP_OF_PILLOW)
        return isinstance(image, torch.Tensor) and (copies or only in _ONE_SWEEP_OF_A_TENSOR)

    return test
