"""Pictures of one transform, with one of its arguments fixed at values from one end of its range to the other."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...arguments import accepted_by, parsers_of
from ...compose import Compose
from ...transforms.base import Transform
from ...transforms.functions import NoOp
from ..overlays import overlaid
from ..pictures import CELL
from ..recipes import viewable
from ..watcher import DrawKey, Watcher, history_of
from ..watching import Place, members_of, name_of, places_in, shown
from .measuring import Measured

_VALUES = 5
_NO_RANGE = re.compile("size|shape|grid|fill|channels|axes")
"""Among a user's arguments, two numbers under such a name are no range."""
_AMOUNTS = {
    "AugMix": ["severity"],
    "BBoxSafeRandomCrop": ["erosion_rate"],
    "ElasticTransform": ["alpha"],
    "FancyPCA": ["alpha"],
    "GlassBlur": ["sigma", "max_delta"],
    "GridDropout": ["ratio"],
    "GridElasticDeform": ["magnitude"],
    "HSVGains": ["hue", "saturation", "value"],
    "PixelDropout": ["dropout_prob"],
    "RandAugment": ["magnitude"],
    "RandomSizedBBoxSafeCrop": ["erosion_rate"],
    "RandomToneCurve": ["scale"],
    "WarpAroundBox": ["shift", "rotate"],
}
"""The strengths that are one number, and not a range. They are swept from 0 to twice their value."""
_FINE_PACKAGES = "warpfold.transforms.filters", "warpfold.transforms.noise"
"""Shrinking a picture would hide what the transforms of these packages do."""

Range = tuple[float, float]
Ranges = Range | Mapping[str, Range]
"""One range, or one for each axis."""


class Sweep(NamedTuple):
    transform: str
    argument: str
    setting: str
    """The argument's value in the recipe."""
    is_detail: bool
    """Whether the pictures are the middle of the result at its full size."""
    cells: list[tuple[str, np.ndarray | str]]
    """Each value, with its picture or the reason why there is none."""


def _is_range(value: object) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2 and all(isinstance(end, Real) for end in value)
    return is_pair and value[0] <= value[1]  # type: ignore[index]


def _ranges_of(transform: Any) -> dict[str, Ranges]:
    """Return the arguments that are ranges with two different ends, and that may be narrowed to one value."""
    parsers = parsers_of(transform.__class__)
    ranges = {}
    for name, value in vars(transform).items():
        parser = parsers.get(name)
        takes_range = "range" in accepted_by(parser) if parser else name[0] != "_" and not _NO_RANGE.search(name)
        parts = list(value.values()) if isinstance(value, Mapping) else [value]
        if takes_range and all(map(_is_range, parts)) and any(low < high for low, high in parts):
            with suppress(TypeError, ValueError):
                _fix(narrowed := copy.copy(transform), name, value, 0.5)
                narrowed._settle()
                ranges[name] = value
    return ranges


def _at(ranges: Ranges, share: float, is_whole: bool) -> Any:
    """Return the range, or each axis's, narrowed to the one value that lies this share of the way through it."""
    if isinstance(ranges, Mapping):
        return {axis: _at(part, share, is_whole) for axis, part in ranges.items()}
    low, high = ranges
    value = low * (1 - share) + high * share
    if is_whole:  # a kernel's size must stay odd
        step = 2 if low % 2 == high % 2 == 1 else 1
        value = round(low + step * round((value - low) / step))
    return value, value


def _fix(transform: Any, name: str, ranges: Ranges, share: float) -> None:
    """Set the argument to one value of its range, which is a whole number if it must be."""
    ends = next(iter(ranges.values())) if isinstance(ranges, Mapping) else ranges
    has_whole_ends = all(isinstance(end, int) for end in ends)
    if parsers_of(transform.__class__).get(name) or not has_whole_ends:
        with suppress(TypeError, ValueError):
            setattr(transform, name, _at(ranges, share, False))
            return
    setattr(transform, name, _at(ranges, share, True))


def _text(value: Any) -> str:
    """Return an argument as text, with a range whose ends or axes are equal written once."""
    if isinstance(value, Mapping):
        texts = {axis: _text(part) for axis, part in value.items()}
        distinct = set(texts.values())
        return distinct.pop() if len(distinct) == 1 else ", ".join(f"{axis} {text}" for axis, text in texts.items())
    ends = value if isinstance(value, tuple | list) else [value]
    return " to ".join(dict.fromkeys(str(shown(end)) for end in ends))


def _certain(transform: Transform) -> Any:
    copied: Any = copy.copy(transform)
    copied.p = 1
    return copied


def _variants(transform: Transform, swept: str) -> dict[str, Transform]:
    """Return by its value a copy for each value of the argument that it accepts. Other ranges are at their middle."""
    ranges = _ranges_of(transform)
    variants = {}
    for share in np.linspace(0, 1, _VALUES).tolist():
        variant = _certain(transform)
        with suppress(TypeError, ValueError):
            for name, ends in ranges.items():
                _fix(variant, name, ends, share if name == swept else 0.5)
            if swept not in ranges:
                amount = getattr(transform, swept)
                setattr(variant, swept, round(2 * share * amount) if isinstance(amount, int) else 2 * share * amount)
            variants[_text(getattr(variant, swept))] = variant
    return variants


def _pruned(transform: Transform, kept: set[Place], place: Place = ()) -> Any:
    """Return a copy in which only the transforms at these places do anything, and draw what they drew before."""
    if not (members := members_of(transform)):
        return transform if place in kept else NoOp(p=getattr(transform, "p", 1))
    copied: Any = copy.copy(transform)
    copied.transforms = [_pruned(member, kept, (*place, index)) for index, member in enumerate(members)]
    return copied


def _setting(watcher: Watcher, view: int, place: Place, draws: Sequence[Measured]) -> tuple[DrawKey, Compose]:
    """Return a draw to sweep on, and the recipe with only the earlier transforms that changed its size or type.

    The swept transform thus gets a picture like those that it gets in the recipe. The draw is one with much colour and
    little fill.
    """
    candidates = [draw for draw in draws if place in draw.fired] or draws
    drawn = max(candidates, key=lambda draw: (draw.input_chroma + 1) * (1 - np.nan_to_num(draw.fill)) ** 2).drawn
    applied = history_of(watcher.watch(*drawn)).applied
    places = [step.place for step in applied]
    earlier = applied[: places.index(place)] if place in places else [step for step in applied if step.place < place]
    return drawn, _pruned(watcher.recipes[view], {step.place for step in earlier if step.before != step.after})


def _picture(watcher: Watcher, recipe: Compose, drawn: DrawKey, is_detail: bool) -> np.ndarray | str:
    try:
        draw = watcher.with_recipe(recipe).watch(*drawn)
    except Exception as error:  # a user's transform may fail in any way on a value that the recipe never gives it
        return f"No picture: {error.__cause__ or error}"
    pixels = viewable(draw.colours, draw.white)
    if is_detail:
        top, left = (max(0, (side - CELL) // 2) for side in pixels.shape[:2])
        return pixels[top : top + CELL, left : left + CELL].copy()
    return overlaid(pixels, {"bboxes": (), "keypoints": ()})


def _strengths_of(transform: Any) -> list[str]:
    if members_of(transform) or not transform.p:
        return []
    amounts = [name for name in _AMOUNTS.get(type(transform).__name__, ()) if getattr(transform, name, 0)]
    return [*_ranges_of(transform), *(name for name in amounts if isinstance(getattr(transform, name), Real))]


def sweeps(watcher: Watcher, draws_by_view: Sequence[Sequence[Measured]]) -> Iterator[Sweep]:
    """Yield a sweep of each strength of each transform. One that the recipe repeats is swept once."""
    seen = set()
    for view, (recipe, draws) in enumerate(zip(watcher.recipes, draws_by_view)):
        for place, transform in places_in(recipe):
            if not (strengths := _strengths_of(transform)) or (text := repr(_certain(transform))) in seen:
                continue
            seen.add(text)
            drawn, earlier = _setting(watcher, view, place, draws)
            is_detail = type(transform).__module__.startswith(_FINE_PACKAGES)
            for name in strengths:
                cells = []
                for value, variant in _variants(transform, name).items():
                    alone = _certain(earlier)
                    alone.transforms = [*earlier, variant]
                    cells.append((value, _picture(watcher, alone, drawn, is_detail)))
                if cells:
                    yield Sweep(name_of(transform), name, _text(getattr(transform, name)), is_detail, cells)
