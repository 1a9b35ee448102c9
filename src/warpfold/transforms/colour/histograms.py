"""Curves made from the image's own histogram. They work on 256 levels, whatever the type."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, integer, number, optional, sequence, string
from ...steps import (
    Branch,
    Computed,
    Encoding,
    Histogram,
    Layer,
    Math,
    Measure,
    Pixel,
    Readback,
    Step,
    Steps,
    TableMath,
    Tabulate,
    Value,
    clip,
    formula,
)
from ...steps.parameters import LEVELS
from ...steps.tables import rounded, sum_where
from ..base import Transform
from ..fields import Flag, Probability
from ..frame import Array, Frame
from ..rng import Rng
from .holders import HoldsArrays
from .hue import grey
from .spaces import is_rgb, luma

CURVES = Computed("curves")


@formula(clamps=False)
def _clamp(xp: Math, value: Value) -> Value:
    return clip(xp, value)


@formula(clamps=False)
def _uncount(xp: Math, value: Value, mask: Value) -> Value:
    return xp.where(mask > 0.0, value, -1.0)


@formula("stepped", clamps=False)
def _look_up(xp: Math, value: Value, curves: Value, share: Value) -> Value:
    level = xp.floor(clip(xp, value) * 255.0 + 0.5)
    return curves[xp.to_float(xp.channel) * LEVELS + level] * (share * (1 / 255)) + value * (1.0 - share)


@formula("stepped", mixes=True)
def _look_up_luma(xp: Math, rgb: Value, curve: Value) -> Value:
    level = xp.floor(clip(xp, luma(rgb)) * 255.0 + 0.5)
    shift = (curve[level] - level) * (1 / 255)
    return [channel + shift for channel in rgb]


def _clamped(encoding: Encoding) -> list[Step]:
    """Floats beyond the range count as black or white."""
    return [] if encoding.integer else [Pixel(_clamp)]


def with_counts(encoding: Encoding, then: Callable[[Array], Steps], steps: Steps = ()) -> Readback:
    """Go on with `then(counts)`, a row for each channel."""
    return Readback([Histogram()], lambda counts: then(counts[0, 0]), [*_clamped(encoding), *steps])


def tabulated(histogram: Histogram, curve: Callable[..., Value], *parameters: Any, steps: Steps) -> list[Step]:
    """Count a copy that is taken through the steps. Each run of 256 counts then gives as many entries of CURVES."""
    return [Branch(*steps, Measure(histogram)), Tabulate(CURVES, curve, histogram, *parameters)]


def by_curves(
    encoding: Encoding, curve: Callable[..., Value], *parameters: Any, steps: Steps = (), share: float = 1.0
) -> list[Step]:
    """Move each value this share of the way to its level's entry in the curve that its channel's counts give."""
    counted = [*_clamped(encoding), *steps]
    return [*tabulated(Histogram(), curve, *parameters, steps=counted), Pixel(_look_up, CURVES, share)]


def _by_rank(xp: TableMath, counts: Value) -> Value:
    """Each level's share of the pixels above the darkest, as a level."""
    totals, total = xp.accumulate(counts)
    darkest = sum_where(xp, totals == counts, counts)
    ranks = rounded(xp, xp.maximum(totals - darkest, 0.0) * (255.0 / (total - darkest)))
    return xp.where(total > darkest, ranks, xp.level)


def by_steps(xp: TableMath, counts: Value, own_share: Value) -> Value:
    """The pixels below the brightest are divided into 255 equal steps. A level counts `own_share` of its own pixels."""
    totals, total = xp.accumulate(counts)
    step = xp.floor((total - sum_where(xp, totals == total, counts)) / 255.0)
    steps = xp.floor((totals - counts * (1.0 - own_share) + xp.floor(step * 0.5)) / step)
    return xp.where(step > 0.0, xp.minimum(steps, 255.0), xp.level)


_EQUALISING: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {"cv": (_by_rank, ()), "pil": (by_steps, (1,))}


def _mask_or_function(value: Any) -> Any:
    if not (callable(value) or isinstance(value, np.ndarray)):
        raise TypeError(f"expected an array or a function, not {type(value).__name__}")
    return value


def _bare(pixels: Any) -> Any:
    return pixels[..., 0] if pixels is not None and pixels.shape[-1] == 1 else pixels


@dataclass(eq=False)
class Equalize(HoldsArrays):
    """Flatten the histogram.

    Args:
        mode: Whose rule makes the tone curve: OpenCV's or Pillow's.
        by_channels: Equalise each channel apart. If False, the luma is equalised.
        mask: An array that is 0 at the pixels not to count, or a function of `image` and `mask_params` that returns
            one. None counts all.
        mask_params: The call's keys that the function `mask` gets as further arguments.
    """

    mode: Literal["cv", "pil"] = "cv"
    by_channels: Flag = True
    mask: Annotated[Any, optional(_mask_or_function)] = None
    mask_params: Annotated[tuple[str, ...] | Any, sequence(string)] = ()
    p: Probability = 0.5

    _assumes_range = True

    def _check(self) -> None:
        if self.mask_params and not callable(self.mask):
            raise ValueError("mask_params are the arguments of `mask`, which is not a function")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        curve, parameters = _EQUALISING[self.mode]
        masking = [] if self.mask is None else [Pixel(_uncount, Layer(self._counted(frame)))]
        if self.by_channels or not is_rgb(frame):
            return by_curves(frame.encoding, curve, *parameters, steps=masking)
        counted = [*_clamped(frame.encoding), *masking]
        return [*tabulated(Histogram(grey), curve, *parameters, steps=counted), Pixel(_look_up_luma, CURVES)]

    def _counted(self, frame: Frame) -> Array:
        mask = self.mask
        if callable(mask):
            for key in set(self.mask_params) - frame.data.keys():
                raise ValueError(f"the call has no key {key!r}, which mask_params names")
            given = {key: _bare(frame.mask()) if key == "mask" else frame.data[key] for key in self.mask_params}
            mask = mask(**{**given, "image": _bare(frame.pixels())})
        mask, size = np.asarray(mask), frame.canvas[::-1]
        if mask.shape not in (size, (*size, 1), (*size, frame.channels if self.by_channels else 1)):
            each = f" or {(*size, frame.channels)}, with one for each channel" if self.by_channels else ""
            raise ValueError(f"the mask's shape is {mask.shape}, but must be {size}{each}")
        return np.atleast_3d(mask != 0).view(np.uint8)


@dataclass
class AutoContrast(Transform):
    """Stretch each channel to the whole range. As in Albumentations, white pixels are not counted.

    Args:
        cutoff: The percentage of the pixels at each end that become black or white.
        ignore: An 8-bit level that is neither counted nor changed.
        method: "cdf" spreads the levels by their rank, and "pil" evenly.
    """

    cutoff: Annotated[float, number(0, 100)] = 0
    ignore: Annotated[int | None, optional(integer(0, 255))] = None
    method: Literal["cdf", "pil"] = "cdf"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        ignored = -1 if self.ignore is None else self.ignore
        return by_curves(frame.encoding, _stretch, self.cutoff, ignored, float(self.method == "cdf"))


def _stretch(xp: TableMath, counts: Value, cutoff: Value, ignored: Value, ranks: Value) -> Value:
    level = xp.level
    totals, total = xp.accumulate(xp.where((level == ignored) | (level == 255.0), 0.0, counts))
    cut = total * cutoff / 100.0
    low = sum_where(xp, totals < xp.where(cut > 0.0, cut, 1.0)) + xp.where(cut > 0.0, 1.0, 0.0)
    high = sum_where(xp, (totals <= total - cut) & (totals < total))
    scale = totals * ranks + level * (1.0 - ranks)
    black, white = (sum_where(xp, level == end, scale) for end in (low, high))
    curve = rounded(xp, (scale - black) * 255.0 / (white - black))
    curve = xp.where(level < low, 0.0, xp.where(level >= high, 255.0, curve))
    return xp.where((high > low) & (white != black) & (level != ignored), curve, level)
