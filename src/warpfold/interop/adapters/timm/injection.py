"""What `check` needs: timm's draw under a seed, injected into the translation, and a call that suits it."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import PIL.Image
import torch

from ....backends import Runner
from ....transforms.frame import Array
from ...fusing.libraries import Foreign, Injected
from ...fusing.seeding import call_seeded
from ..torchvision.module import FusedTransform
from ..torchvision.sample import Sample
from .draws import Global
from .translation import TimmTransform, translate


def injected(native: Foreign, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
    twin = deepcopy(native)
    transform = translate(twin)
    if not isinstance(transform, TimmTransform):
        return Injected(partial(call_seeded, seed, twin), partial(call_seeded, seed, twin))
    if transform.inplace:
        twin.probability = 1.0
    sample = Sample(args, Runner("auto"))
    sample.open()
    ours = TimmTransform(twin, call_seeded(seed, transform._rule.draw, twin, Global(0), sample))
    ours.inplace = False  # within a pipeline, the tensor that it erases is not the caller's
    return Injected(partial(call_seeded, seed, twin), FusedTransform(ours, {}), not getattr(twin, "per_pixel", False))


def call_for(native: Foreign, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    name = type(native).__name__
    side = min(photo.shape[:2])
    if name == "RandomErasing":
        return (torch.from_numpy(photo.transpose(2, 0, 1) / 255).float().contiguous(),), {}
    return (PIL.Image.fromarray(photo[:side, :side] if name == "AugMixAugment" else photo),), {}
