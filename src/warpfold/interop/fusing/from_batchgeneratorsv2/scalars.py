"""The library's RandomScalar: a number, a range, or a function that draws one."""

from typing import Any

from ....transforms.rng import Rng
from ..scans.settings import library_of


def _is_balanced(setting: object) -> bool:
    return type(setting).__name__ == "BGContrast" and library_of(type(setting)) == "batchgeneratorsv2"


def is_scalar(setting: Any) -> bool:
    """Whether `draw_scalar` understands it. A user's own function may look at the image."""
    if _is_balanced(setting):
        return vars(setting).keys() == {"contrast_range"} and not callable(setting.contrast_range)
    if isinstance(setting, tuple | list):
        return len(setting) == 2 and setting[0] <= setting[1]
    return isinstance(setting, int | float)


def is_fixed(setting: Any) -> bool:
    return isinstance(setting, int | float) or (isinstance(setting, tuple | list) and setting[0] == setting[1])


def draw_scalar(rng: Rng, setting: Any, **context: Any) -> float:
    if isinstance(setting, int | float):
        return setting
    if isinstance(setting, tuple | list):
        return rng.uniform(*setting)
    low, high = setting.contrast_range
    return rng.uniform(low, 1) if rng.random() < 0.5 and low < 1 else rng.uniform(max(low, 1), high)
