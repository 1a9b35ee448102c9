"""The global generators that timm draws from.

The rules draw their numbers in timm's order. They take from their own generator what timm takes from `random`, and from
a child of it what timm takes from NumPy or torch. So `Global` can give a rule the very draw that timm makes.
"""

import random
from typing import Any

import numpy as np
import torch

from ....transforms.rng import Rng
from ...fusing.libraries import Foreign

NUMPY = 0
TORCH = 1
"""The places of the child generators that stand for NumPy's and torch's."""


def generators_of(native: Foreign) -> set[str]:
    """Name the global generators that this transform draws from."""
    name = type(native).__name__
    if name in ("RandAugment", "AugMixAugment"):
        return {"numpy", "random"}
    if name == "RandomErasing" and (native.per_pixel or native.rand_color):
        return {"random", "torch"}
    chances = getattr(native, "random_scale_prob", 0), getattr(native, "random_aspect_prob", 0)
    chooses = isinstance(getattr(native, "interpolation", None), tuple | list)
    return {"random"} if "Random" in name or "Augment" in name or chooses or max(chances) > 0 else set()


class Global(Rng):
    """Draws from the global generators, by the calls that timm makes."""

    def child(self, place: int) -> Rng:
        return _NumPy(0) if place == NUMPY else _Torch(0)

    def random(self) -> float:
        return random.random()

    def uniform(self, low: float, high: float) -> float:
        return random.uniform(low, high)

    def integer(self, low: int, high: int) -> int:
        return random.randint(low, high)

    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        return random.gauss(mean, std)

    def numpy(self) -> Any:
        return np.random


class _NumPy(Rng):
    def integer(self, low: int, high: int) -> int:
        return np.random.randint(low, high + 1)


class _Torch(Rng):
    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        return torch.empty(1).normal_(mean, std).item()
