"""timm's RandAugment: its two pools of operations, and the strings that configure it."""

import re
from typing import Any

from .operations import ENHANCEMENTS, PLAIN, SHEARS, Pool, signed


def _share(threshold: int) -> float:
    """A threshold of bytes as a share of white.

    It is half a level lower, so that rounding can't move it to the next.
    """
    return (threshold - 0.5) / 255


TIMM: Pool = {
    **dict.fromkeys(["AutoContrast", "Equalize", "Invert"], PLAIN),
    **dict.fromkeys(SHEARS, signed(0.3)),
    **dict.fromkeys(["TranslateXRel", "TranslateYRel"], signed(0.45)),
    **dict.fromkeys(ENHANCEMENTS, lambda level, sign, canvas: level * 1.8 - 0.9),
    "Rotate": signed(30.0),
    "Posterize": lambda level, sign, canvas: min(int(level * 4), 8),
    "Solarize": lambda level, sign, canvas: _share(min(int(level * 256), 256)),
    "SolarizeAdd": lambda level, sign, canvas: min(int(level * 110), 128),
}
TIMM_INCREASING: Pool = {
    **TIMM,
    **dict.fromkeys(ENHANCEMENTS, lambda level, sign, canvas: max(level * 0.9 * sign, -0.9)),
    "Posterize": lambda level, sign, canvas: max(4 - int(level * 4), 0),
    "Solarize": lambda level, sign, canvas: _share(max(256 - int(level * 256), 0)),
}
"""The pool in which every operation grows stronger with the level."""

_ARGUMENTS = {"m": "magnitude", "n": "num_ops", "mstd": "magnitude_std", "mmax": "magnitude_max", "p": "op_p"}
_DEFAULTS = {"magnitude": 10, "num_magnitude_bins": 11, "op_p": 0.5, "pool": "timm"}


def arguments_of(config: str) -> dict[str, Any]:
    """RandAugment's arguments for a string such as "rand-m9-mstd0.5-inc1"."""
    kind, *sections = str(config).split("-")
    if kind != "rand":
        raise ValueError(f"RandAugment: expected a string such as 'rand-m9-mstd0.5-inc1', not {config!r}")
    arguments: dict[str, Any] = dict(_DEFAULTS)
    for section in sections:
        found = re.fullmatch(r"(m|n|mstd|mmax|p|inc)(\d+\.?\d*)", section)
        if not found:
            raise ValueError(f"RandAugment: {section!r} in {config!r} is not m, n, mstd, mmax, p or inc with a number")
        key = found[1]
        value = float(found[2])
        if key == "inc":
            arguments["pool"] = "timm_increasing" if value else "timm"
        else:
            arguments[_ARGUMENTS[key]] = "uniform" if key == "mstd" and value > 100 else value
    return arguments
