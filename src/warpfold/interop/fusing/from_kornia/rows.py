"""What a row of Kornia's table holds, and the settings that it reads from a live augmentation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any, Literal

import torch

from ....steps import Fill
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ..rules import Params, Rule, Settings
from .releases import BEFORE_0_8_3, BEFORE_0_9

Draw = Callable[[Settings, Rng, Frame], Params]


@dataclass(frozen=True)
class Row(Rule):
    reach: Literal["images", "masks", "objects"] = "images"
    """The last of these that it changes."""
    attributes: tuple[str, ...] = ()
    """The settings that it needs besides flags and ranges, from its generator or else the augmentation."""
    unfit: Callable[[Settings, Frame], str | None] = lambda settings, frame: None
    """Why Kornia must take pictures of this size or these channels, if it must."""
    ignored_same_on_batch: bool = False
    """Whether releases before 0.9 draw for each sample even with `same_on_batch`."""
    per_batch: Callable[[Settings, Rng], Params] | None = None
    """The parameters that all the samples of a batch share."""
    noisy: bool = False
    """Whether each pixel draws, so that a draw of Kornia's can't stand in for all of ours."""


def plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name.lower()
    if isinstance(value, torch.Tensor):
        value = value.tolist()
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def samplers_of(native: Any) -> dict[str, Any]:
    """The distributions that it draws from. They hold its ranges, with every short spelling worked out."""
    held = vars(native._param_generator) if native._param_generator is not None else {}
    return {
        name.replace("_sampler", ""): sampler
        for name, sampler in {**held, **held.get("sampler_dict", {})}.items()
        if hasattr(sampler, "low")
    }


def read_settings(native: Any, row: Row, overrides: Mapping[str, Any], for_masks: bool = False) -> Settings:
    """`overrides` are the container's `extra_args` for this kind of target. What a release lacks is None."""
    values = {name: plain(value) for name, value in native.flags.items()}
    for name in row.attributes:
        holders = [holder for holder in (native._param_generator, native) if hasattr(holder, name)]
        values[name] = plain(getattr(holders[0], name)) if holders else values.get(name)
    values.update({name: plain(value) for name, value in overrides.items() if value is not None})
    for name in values.keys() & {"resample", "border_type"}:
        values[name] = str(values[name]).lower()
    ranges = {name: (float(sampler.low), float(sampler.high)) for name, sampler in samplers_of(native).items()}
    return SimpleNamespace(**values, ranges=ranges, for_masks=for_masks, for_objects=False)


def mask_overrides(extra_args: Mapping[str, Any]) -> Mapping[str, Any]:
    """Before 0.9, masks are always sampled by nearest. In 0.8.2 the default `align_corners` of None means False."""
    overrides = {"resample": "nearest", **extra_args}
    if BEFORE_0_9:
        overrides["resample"] = "nearest"
    if BEFORE_0_8_3 and overrides.get("align_corners", False) is None:
        overrides["align_corners"] = False
    return overrides


def uniformly(settings: Settings, rng: Rng, frame: Frame) -> Params:
    """A number from each range, under that range's name."""
    return {name: rng.uniform(*ends) for name, ends in settings.ranges.items()}


def in_units(fill: Any, frame: Frame) -> Fill:
    """Kornia's white is 1, whatever the image's type."""
    low, span = frame.encoding.low, frame.encoding.span
    return tuple([low + span * value for value in fill]) if isinstance(fill, tuple) else low + span * fill
