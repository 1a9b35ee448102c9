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

Draw = Callable[[Settings, Rng, Frame], Params]


@dataclass(frozen=True)
class Row(Rule):
    reach: Literal["images", "masks", "objects"] = "images"
    """The last of these that it changes."""
    attributes: tuple[str, ...] = ()
    """The settings that it needs besides flags and ranges, from the augmentation or its generator."""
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
    """`overrides` are the container's `extra_args` for this kind of target."""
    values = {name: plain(value) for name, value in native.flags.items()}
    for name in row.attributes:
        values[name] = plain(getattr(native if hasattr(native, name) else native._param_generator, name))
    values.update({name: plain(value) for name, value in overrides.items() if value is not None})
    ranges = {name: (float(sampler.low), float(sampler.high)) for name, sampler in samplers_of(native).items()}
    return SimpleNamespace(**values, ranges=ranges, for_masks=for_masks)


def uniformly(settings: Settings, rng: Rng, frame: Frame) -> Params:
    """A number from each range, under that range's name."""
    return {name: rng.uniform(*ends) for name, ends in settings.ranges.items()}


def in_units(fill: Any, frame: Frame) -> Fill:
    """Kornia's white is 1, whatever the image's type."""
    low, span = frame.encoding.low, frame.encoding.span
    return tuple([low + span * value for value in fill]) if isinstance(fill, tuple) else low + span * fill
