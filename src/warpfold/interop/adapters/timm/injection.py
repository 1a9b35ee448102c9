"""For checks: the draw that timm makes under a seed, and a call that a transform accepts."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import PIL.Image
import torch

from ....backends import Runner
from ...fusing.libraries import Pinned
from ...fusing.seeding import call_seeded
from ..torchvision.module import FusedTransform
from ..torchvision.scene import Scene
from .draws import Global
from .translation import TimmTransform, translate


def pinned(native: Any, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Pinned:
    twin = deepcopy(native)
    transform = translate(twin)
    if not isinstance(transform, TimmTransform):
        return Pinned(partial(call_seeded, seed, twin), partial(call_seeded, seed, twin))
    if transform.inplace:
        twin.probability = 1.0
    scene = Scene(args, Runner("auto"))
    scene.open()
    ours = TimmTransform(twin, call_seeded(seed, transform._rule.draw, twin, Global(0), scene))
    ours.inplace = False  # within a pipeline, the tensor that it erases is not the caller's
    return Pinned(partial(call_seeded, seed, twin), FusedTransform(ours, {}), not getattr(twin, "per_pixel", False))


def call_for(native: Any, photo: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    name, side = type(native).__name__, min(photo.shape[:2])
    if name == "RandomErasing":
        return (torch.from_numpy(photo.transpose(2, 0, 1) / 255).float().contiguous(),), {}
    return (PIL.Image.fromarray(photo[:side, :side] if name == "AugMixAugment" else photo),), {}
