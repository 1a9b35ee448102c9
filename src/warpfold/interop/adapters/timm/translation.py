"""Translating timm's objects."""

import sys
from copy import deepcopy
from importlib import import_module

import torch

from ....transforms.base import Transform
from ...fusing.libraries import Foreign
from ...fusing.releases import Releases
from ...fusing.rules import Params, Translated, customised
from ..torchvision.pictures import Pillow
from ..torchvision.releases import RELEASES as TORCHVISION
from ..torchvision.sample import Sample
from ..torchvision.translation import Native, TorchvisionTransform
from . import policies, sizes, tensors
from .draws import generators_of

RELEASES = Releases("timm", import_module("timm").__version__, "1.0.22", "1.0.22")
RULES = {**sizes.RULES, **policies.RULES, **tensors.RULES}
_MODULES = [f"timm.data.{name}" for name in ("transforms", "naflex_transforms", "auto_augment", "random_erasing")]
_REASONS = {
    "Patchify": "with patchify=True the result is patches, not a picture",
    "TfPreprocessTransform": "with tf_preprocessing=True, TensorFlow does the work",
}


class TimmTransform(TorchvisionTransform):
    """A translated transform of timm. Its settings are a copy of the original, and its rule draws whether it fires."""

    def __init__(self, native: Foreign, params: Params | None = None, p: float = 1.0) -> None:
        self.native = deepcopy(native)
        Translated.__init__(self, "timm", type(native).__name__, self.native, p, params)
        self.inplace = self._name == "RandomErasing"
        self.generators = generators_of(native) if params is None else set()

    def _admit(self, sample: Sample) -> None:
        kinds = [image.kind for image in sample.images]
        takes_arrays = self._name == "MaybeToTensor" and not sample.label_maps and not sample.shapes
        if sample.structure != 0 or not (kinds in ([Pillow], [torch.Tensor]) or (takes_arrays and not kinds)):
            raise ValueError("it takes nothing but one PIL image or plain tensor")
        if self.inplace and sample.images[0].is_input:
            raise ValueError("it writes into the caller's own tensor")


def _refusal(native: Foreign) -> str | None:
    kind = type(native)
    name = type(native).__name__
    if not kind.__module__.startswith("timm."):
        return "it is not one of timm's own classes"
    if name not in RULES or not any(getattr(sys.modules.get(module), name, None) is kind for module in _MODULES):
        return _REASONS.get(name, "it has no translation")
    return customised(native) or RULES[name].settings.refusal(native)


def translate(native: Foreign) -> Transform:
    reason = RELEASES.refusal or TORCHVISION.refusal or _refusal(native)
    return Native(native, reason) if reason else TimmTransform(native)
