"""Converting a step's fill to the values that an array stores."""

import math
from functools import lru_cache

import numpy as np

from ..steps import Encoding, Fill, Step


def stored_fill(step: Step, fill: Fill, channels: int, encoding: Encoding) -> tuple[float, ...]:
    """Return the fill with a value for each channel, rounded for integers. Raise ValueError if it doesn't fit."""
    try:
        return _per_channel(fill, channels, encoding)
    except ValueError as error:
        raise ValueError(f"{step.by}: {error}") from None


@lru_cache(maxsize=1024)
def _per_channel(fill: Fill, channels: int, encoding: Encoding) -> tuple[float, ...]:
    values = fill if isinstance(fill, tuple) else (fill,)
    if len(set(values)) == 1:
        values = values[:1] * channels
    if len(values) != channels:
        raise ValueError(f"the fill {fill} has {len(values)} values for {channels} channels")
    dtype = encoding.dtype
    if encoding.integer and any(map(math.isnan, values)):
        fits = False
    elif encoding.integer:
        values = tuple(map(round, values))
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = low <= min(values) and max(values) <= high
    else:
        fits = not any(abs(value) > float(np.finfo(dtype).max) for value in values)
    if not fits:
        raise ValueError(f"{dtype} can't hold the fill {fill}")
    return values
