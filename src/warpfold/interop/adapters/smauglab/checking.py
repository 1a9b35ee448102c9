"""The parts of a pipeline that `check` compares."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from ....compose import Compose
from ....transforms.rng import Rng
from ...fusing.libraries import Injected
from ...fusing.seeding import call_seeded
from .engine import SmaugLabEngine
from .translation import BUCKET, is_smauglabs, translate

_RANGES = "gamma_range", "brightness_range", "contrast_range"
_SIDE_CHANCES = "in_seg", "out_seg", "mix_prob"
_INJECTABLE = {
    "ZscoreNormalizationGPU",
    *(f"Random{name}GPU" for name in ("FlipTransform", "Inverse", "HistogramEqualization", "Scharr", "Laplace")),
    *(f"Random{name}GPU" for name in ("Brightness", "Gamma", "InvGamma", "Contrast")),
    *(f"Random{name}GPU" for name in ("Log1p", "Sqrt", "Sin", "Exp", "Sigmoid")),
}
"""The transforms whose whole draw can be fixed through their attributes."""


def _leaves(native: Any) -> Iterator[tuple[str, int | None, Any]]:
    """Each transform that can fire, after the name of the member that holds it and its place in that bucket."""
    for name, member in native.named_children():
        inside = enumerate(member.transforms_list) if is_smauglabs(member, BUCKET) else [(None, member)]
        yield from ((name, place, leaf) for place, leaf in inside if member.p and leaf.p)


def _with_only(native: Any, name: str, place: int | None) -> Any:
    """A copy of the pipeline that holds only this member, or only the transform at this place of that bucket."""
    twin = deepcopy(native)
    for other in twin._modules.keys() - {name}:
        delattr(twin, other)
    if place is not None:
        bucket = twin[0]
        bucket.transforms_list = bucket.transforms_list[place : place + 1]
        bucket.num_transforms = 1
    return twin


def members(native: Any) -> list[Any] | None:
    """A pipeline for each transform that can fire. None if it runs natively, or there is nothing to take apart."""
    if not isinstance(translate(native), Compose):
        return None
    found = list(_leaves(native))
    if not found or (len(found) == 1 == len(native) and getattr(native[0], "num_transforms", 1) == 1):
        return None
    return [_with_only(native, name, place) for name, place, _ in found]


def _inject(leaf: Any, rng: Rng) -> bool:
    """Make a transform fire, and fix its draw through its attributes if that can be done. Return whether it could."""
    leaf.p = leaf.p_batch = 1.0
    if type(leaf).__name__ not in _INJECTABLE or len(getattr(leaf, "flip_axis", ())) > 1:
        return False
    for name in _RANGES:
        if hasattr(leaf, name):
            setattr(leaf, name, (rng.uniform(*getattr(leaf, name)),) * 2)
    for name in _SIDE_CHANCES:
        if hasattr(leaf, name):
            setattr(leaf, name, float(name != "mix_prob" and rng.random() < getattr(leaf, name)))
    if hasattr(leaf, "mix_in_out"):
        leaf.mix_in_out = False
    return True


def injected(native: Any, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
    """SmaugLab's pipeline and ours, with every transform made to fire and as much of the draw as possible fixed."""
    twin = deepcopy(native)
    rng = Rng(seed)
    are_fixed = [False]
    if isinstance(translate(twin), Compose):
        are_fixed = [_inject(leaf, rng) for _, _, leaf in list(_leaves(twin))]
        for bucket in twin:
            if is_smauglabs(bucket, BUCKET) and bucket.p:
                bucket.p = 1.0
                bucket.random_order = False
    ours = SmaugLabEngine(twin, translate(twin), {"seed": seed})
    return Injected(partial(call_seeded, seed, twin), ours, all(are_fixed))
