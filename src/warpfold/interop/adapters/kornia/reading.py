"""The settings that Kornia's rules read from a live augmentation."""

from collections.abc import Callable, Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Any

import torch

from ....steps import Fill
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from ...fusing.rules import Config, Params, Rule
from .releases import BEFORE_0_8_3, BEFORE_0_9


def plain(value: Any) -> Any:
    """Convert enums, tensors and lists to lower-case names, numbers and tuples."""
    if isinstance(value, Enum):
        return value.name.lower()
    if isinstance(value, torch.Tensor):
        value = value.tolist()
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def samplers_of(native: Foreign) -> dict[str, Any]:
    """Return an augmentation's distributions, by name. They hold its ranges, with every shorthand expanded."""
    held = vars(native._param_generator) if native._param_generator is not None else {}
    return {
        name.replace("_sampler", ""): sampler
        for name, sampler in {**held, **held.get("sampler_dict", {})}.items()
        if hasattr(sampler, "low")
    }


def attributes(*names: str) -> Callable[[Any], Mapping[str, Any]]:
    """Return a `Rule.read` for these settings. It looks in the parameter generator, the augmentation and then its
    flags.
    """

    def read(native: Foreign, name: str) -> Any:
        holders = [holder for holder in (native._param_generator, native) if hasattr(holder, name)]
        return plain(getattr(holders[0], name) if holders else native.flags.get(name))

    return lambda native: {name: read(native, name) for name in names}


def read_settings(native: Foreign, rule: Rule, overrides: Mapping[str, Any], for_masks: bool = False) -> Config:
    """Collect an augmentation's flags, its ranges and what its rule reads. What a release lacks is None.

    `overrides` are the container's `extra_args` for this kind of target.
    """
    values = {name: plain(value) for name, value in native.flags.items()}
    values.update(rule.read(native))
    values.update({name: plain(value) for name, value in overrides.items() if value is not None})
    for name in values.keys() & {"resample", "border_type"}:
        values[name] = str(values[name]).lower()
    ranges = {name: (float(sampler.low), float(sampler.high)) for name, sampler in samplers_of(native).items()}
    return SimpleNamespace(**values, ranges=ranges, for_masks=for_masks, for_objects=False)


def mask_overrides(extra_args: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the settings that differ for masks, given the container's `extra_args` for them.

    Before 0.9, masks are always sampled by nearest. In 0.8.2 the default `align_corners` of None means False.
    """
    overrides = {"resample": "nearest", **extra_args}
    if BEFORE_0_9:
        overrides["resample"] = "nearest"
    if BEFORE_0_8_3 and overrides.get("align_corners", False) is None:
        overrides["align_corners"] = False
    return overrides


def uniformly(settings: Config, rng: Rng, frame: Frame) -> Params:
    """Draw a number from each range, under that range's name."""
    return {name: rng.uniform(*ends) for name, ends in settings.ranges.items()}


def in_units(fill: Fill, frame: Frame) -> Fill:
    """Convert a fill to the image's units. Kornia's white is 1, whatever the image's type."""
    low = frame.encoding.low
    span = frame.encoding.span
    return tuple([low + span * value for value in fill]) if isinstance(fill, tuple) else low + span * fill
