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
from ..fields import Flag, Probability
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .holders import HoldsArrays
from .hue import grey
from .spaces import is_rgb, luma

CURVES = Computed("curves")
"""The table of tone curves that `tabulated` computes. Each curve has 256 entries, which are 8-bit levels."""


@formula(clamps=False)
def _clamp(xp: Math, value: Value) -> Value:
    return clip(xp, value)


@formula(clamps=False)
def _exclude_masked(xp: Math, value: Value, mask: Value) -> Value:
    """Where the mask is 0, return a value outside the histogram's range, so that the pixel isn't counted."""
    return xp.where(mask > 0.0, value, -1.0)


@formula("stepped", clamps=False)
def _look_up(xp: Math, value: Value, curves: Value, share: Value) -> Value:
    """Move the value this `share` of the way to its level's entry in its channel's curve."""
    level = xp.floor(clip(xp, value) * 255.0 + 0.5)
    return curves[xp.to_float(xp.channel) * LEVELS + level] * (share * (1 / 255)) + value * (1.0 - share)


@formula("stepped", mixes=True)
def _look_up_luma(xp: Math, rgb: Value, curve: Value) -> Value:
    """Take the luma through the curve, by adding the same amount to all three channels."""
    level = xp.floor(clip(xp, luma(rgb)) * 255.0 + 0.5)
    shift = (curve[level] - level) * (1 / 255)
    return [channel + shift for channel in rgb]


def _clamped(encoding: Encoding) -> list[Step]:
    """Return the steps that clamp floats, so that a histogram counts those beyond the range as black or white."""
    return [] if encoding.integer else [Pixel(_clamp)]


def with_counts(encoding: Encoding, then: Callable[[Array], Steps], steps: Steps = ()) -> Readback:
    """Return a step that counts a copy of the image, taken through `steps`, and goes on with `then(counts)`.

    The counts have a row of 256 for each channel.
    """
    return Readback([Histogram()], lambda counts: then(counts[0, 0]), [*_clamped(encoding), *steps])


def tabulated(histogram: Histogram, curve: Callable[..., Value], *parameters: Value, steps: Steps) -> list[Step]:
    """Return steps that take the histogram of a copy of the image after `steps`, and compute CURVES from it.

    `curve(xp, counts, *parameters)` is a table function that turns each run of 256 counts into one curve.
    """
    return [Branch(*steps, Measure(histogram)), Tabulate(CURVES, curve, histogram, *parameters)]


def by_curves(
    encoding: Encoding, curve: Callable[..., Value], *parameters: Value, steps: Steps = (), share: float = 1.0
) -> list[Step]:
    """Return steps that make a tone curve from each channel's histogram, as `tabulated` does, and apply it.

    Each value moves this `share` of the way to its entry in the curve.
    """
    counted = [*_clamped(encoding), *steps]
    return [*tabulated(Histogram(), curve, *parameters, steps=counted), Pixel(_look_up, CURVES, share)]


def _by_rank(xp: TableMath, counts: Value) -> Value:
    """Compute OpenCV's equalising curve, which is the cumulative share of the pixels above the darkest level."""
    totals, total = xp.accumulate(counts)
    darkest = sum_where(xp, totals == counts, counts)
    ranks = rounded(xp, xp.maximum(totals - darkest, 0.0) * (255.0 / (total - darkest)))
    return xp.where(total > darkest, ranks, xp.level)


def by_steps(xp: TableMath, counts: Value, level_share: Value) -> Value:
    """Compute Pillow's equalising curve, which divides the pixels below the brightest level into 255 equal steps.

    A level's rank counts all darker pixels, and `level_share` of the pixels at that level.
    """
    totals, total = xp.accumulate(counts)
    step = xp.floor((total - sum_where(xp, totals == total, counts)) / 255.0)
    steps = xp.floor((totals - counts * (1.0 - level_share) + xp.floor(step * 0.5)) / step)
    return xp.where(step > 0.0, xp.minimum(steps, 255.0), xp.level)


_EQUALISING: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {"cv": (_by_rank, ()), "pil": (by_steps, (1,))}


def _mask_or_function(value: object) -> object:
    if not (callable(value) or isinstance(value, np.ndarray)):
        raise TypeError(f"expected an array or a function, not {type(value).__name__}")
    return value


def _squeezed(pixels: Array | None) -> Array | None:
    """Drop a channel axis of length 1, since the user's function expects a grey picture without one."""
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
        masking = [] if self.mask is None else [Pixel(_exclude_masked, Layer(self._counted(frame)))]
        if self.by_channels or not is_rgb(frame):
            return by_curves(frame.encoding, curve, *parameters, steps=masking)
        counted = [*_clamped(frame.encoding), *masking]
        return [*tabulated(Histogram(grey), curve, *parameters, steps=counted), Pixel(_look_up_luma, CURVES)]

    def _counted(self, frame: Frame) -> Array:
        """Return a uint8 picture, channels last, which is 1 at the pixels that the histogram counts."""
        mask = self.mask
        if callable(mask):
            for key in set(self.mask_params) - frame.data.keys():
                raise ValueError(f"the call has no key {key!r}, which mask_params names")
            given = {key: _squeezed(frame.mask()) if key == "mask" else frame.data[key] for key in self.mask_params}
            mask = mask(**{**given, "image": _squeezed(frame.pixels())})
        mask = np.asarray(mask)
        size = frame.canvas[::-1]
        if mask.shape not in (size, (*size, 1), (*size, frame.channels if self.by_channels else 1)):
            each = f" or {(*size, frame.channels)}, with one for each channel" if self.by_channels else ""
            raise ValueError(f"the mask's shape is {mask.shape}, but must be {size}{each}")
        return np.atleast_3d(mask != 0).view(np.uint8)


@dataclass
class AutoContrast(ImageOnlyTransform):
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
    """Compute AutoContrast's curve, which takes the `cutoff` percent at each end to black and to white.

    The level `ignored` stays. Those between the ends are spread by their rank if `ranks` is 1, and evenly if it is 0.
    """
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
