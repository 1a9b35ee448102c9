"""Curves made from the image's own histogram. They work on 256 levels, whatever the type."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, one_of, optional, sequence, string
from ...steps import Encoding, Histogram, Layer, Math, Pixel, Steps, Survey, Table, Value, clip, formula
from ...steps.parameters import LEVELS
from ..base import Transform
from ..fields import Flag, Probability
from ..frame import Array, Frame
from ..rng import Rng
from .holders import HoldsArrays
from .hue import grey
from .spaces import is_rgb, luma

_RAMP = np.arange(LEVELS)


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


def look_up(curves: list[Array], share: float = 1.0) -> Pixel:
    """Move each value this share of the way to its level's entry in its channel's curve."""
    return Pixel(_look_up, Table(curves), share)


def with_counts(encoding: Encoding, then: Callable[[Array], Steps], steps: Steps = (), of_luma: bool = False) -> Survey:
    """Go on with `then(counts)`, a row for each channel. Floats beyond the range count as black or white."""
    clamped = [] if encoding.integer else [Pixel(_clamp)]
    return Survey([Histogram(grey if of_luma else None)], lambda counts: then(counts[0, 0]), [*clamped, *steps])


def _by_rank(counts: Array) -> Array:
    """Each level's share of the pixels above the darkest, as a level."""
    totals = counts.cumsum()
    darkest = totals[(counts > 0).argmax()]
    return np.rint(np.maximum(totals - darkest, 0) * (255 / (totals[-1] - darkest))) if totals[-1] > darkest else _RAMP


def _by_steps(counts: Array) -> Array:
    """The pixels below the brightest are divided into 255 equal steps."""
    step = counts[counts > 0][:-1].sum() // 255
    return np.minimum((counts.cumsum() + step // 2) // step, 255) if step else _RAMP


def _mask_or_function(value: Any) -> Any:
    if not (callable(value) or isinstance(value, np.ndarray)):
        raise TypeError(f"expected an array or a function, not {type(value).__name__}")
    return value


def _bare(pixels: Any) -> Any:
    return pixels[..., 0] if pixels is not None and pixels.shape[-1] == 1 else pixels


@dataclass(eq=False)
class Equalize(HoldsArrays):
    """Flatten the histogram of each channel, or without `by_channels` that of the luma.

    Only pixels where `mask` is not 0 are counted. It may be a function of `image` and the keys in `mask_params`.
    """

    mode: Annotated[str, one_of("cv", "pil")] = "cv"
    by_channels: Flag = True
    mask: Annotated[Any, optional(_mask_or_function)] = None
    mask_params: Annotated[tuple[str, ...] | Any, sequence(string)] = ()
    p: Probability = 0.5

    _assumes_range = True

    def _check(self) -> None:
        if self.mask_params and not callable(self.mask):
            raise ValueError("mask_params are the arguments of `mask`, which is not a function")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        of_luma = not self.by_channels and is_rgb(frame)
        curve = _by_rank if self.mode == "cv" else _by_steps

        def equalise(counts: Array) -> Steps:
            return [Pixel(_look_up_luma, Table(curve(counts[0]))) if of_luma else look_up(list(map(curve, counts)))]

        masking = [] if self.mask is None else [Pixel(_uncount, Layer(self._counted(frame)))]
        return [with_counts(frame.encoding, equalise, masking, of_luma)]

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
    """Stretch each channel to the whole range, less `cutoff` percent at each end: by rank ("cdf") or evenly ("pil").

    The level `ignore` is neither counted nor changed. As in Albumentations, white is not counted either.
    """

    cutoff: Annotated[float, number(0, 100)] = 0
    ignore: Annotated[int | None, optional(integer(0, 255))] = None
    method: Annotated[str, one_of("cdf", "pil")] = "cdf"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        cutoff, ignored, ranks = self.cutoff, self.ignore, self.method == "cdf"
        return [
            with_counts(frame.encoding, lambda rows: [look_up([_stretch(r, cutoff, ignored, ranks) for r in rows])])
        ]


def _stretch(counts: Array, cutoff: float, ignored: int | None, ranks: bool) -> Array:
    counts[-1] = 0
    if ignored is not None:
        counts[ignored] = 0
    totals = counts.cumsum()
    cut = totals[-1] * cutoff / 100
    low = totals.searchsorted(cut) + 1 if cut else totals.searchsorted(1)
    high = totals.searchsorted(totals[-1] - cut, "right" if cut else "left")
    scale = totals if ranks else _RAMP
    if high <= low or scale[high] == scale[low]:
        return _RAMP
    curve = np.rint((scale - scale[low]) * 255.0 / (scale[high] - scale[low]))
    curve[:low], curve[high:] = 0, 255
    if ignored is not None:
        curve[ignored] = ignored
    return curve
