"""Finding floats outside 0..1, which must go to the original.

Albumentations' colour transforms and filters clip such values, or convert them to bytes on the way.
"""

from collections.abc import Mapping
from itertools import dropwhile, takewhile
from typing import Any

import albumentations
import numpy as np

from ...fusing.libraries import Foreign
from .seeds import walk

_RESCALING = {"Normalize", "ToFloat", "FromFloat"}
_RANGE_FREE = {*_RESCALING, "ChannelShuffle", "ChannelDropout"}
_SAMPLES = 97
"""How many values of a picture are tested. If all these are in range, too few others are outside it to matter."""
_SLACK = 0.02


def _assumes_range(native: Foreign) -> bool:
    return isinstance(native, albumentations.ImageOnlyTransform) and type(native).__name__ not in _RANGE_FREE


def after_normalize(native: Foreign) -> list[Any]:
    """Return the members that assume a range of 0..1, but follow a Normalize that takes values outside it."""
    later = dropwhile(lambda each: not _standardises(each), walk(native))
    return list(filter(_assumes_range, later))


def _standardises(native: Foreign) -> bool:
    return type(native) is albumentations.Normalize and "min_max" not in native.normalization


def names_in_range(native: Foreign) -> tuple[str, ...]:
    """Name the targets whose floats must lie in 0..1 for the translation to match the original."""
    if not any(map(_assumes_range, takewhile(lambda each: type(each).__name__ not in _RESCALING, walk(native)))):
        return ()
    roles = {**{name: name for name in ("image", "images", "volume", "volumes")}, **native._additional_targets}
    return tuple(name for name, role in roles.items() if role.startswith(("image", "volume")))


def out_of_range(data: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    """Return the reason why the original must take this call, if a named target has floats outside 0..1."""
    for name in names:
        pixels = data.get(name)
        if type(pixels) is np.ndarray and pixels.dtype.kind == "f" and pixels.size:
            values = pixels.flat[:: pixels.size // _SAMPLES | 1].tolist()
            if min(values) < -_SLACK or max(values) > 1 + _SLACK:
                return f"the {name} has floats outside 0..1"
    return None
