"""Rules for Kornia's changes of tone and colour."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ....steps import Encoding, Formula, Measure, Pixel, Statistic, Step, Steps, line
from ....transforms.colour.spaces import is_rgb, require_rgb
from ....transforms.colour.tone import MEAN
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision.colour_ops import equalize, permute_channels
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from . import formulas
from .formulas import gain
from .reading import attributes, uniformly
from .releases import BEFORE_0_9

Change = Callable[[float, Frame], Steps]
"""Returns the steps of one part of a colour jitter, for a drawn factor."""

_MEAN_GREY = Statistic("mean", formulas.grey)
_EXTREMES = Statistic("min", per_channel=True), Statistic("max", per_channel=True)
_FACTORS = ("brightness", 1), ("contrast", 1), ("saturation", 1), ("hue", 0)
"""The parts of a colour jitter in the order of Kornia's indices, each with the factor that changes nothing."""


def clamp() -> Pixel:
    """Return a step that clamps to 0..1."""
    return Pixel(gain, 1.0, 0.0)


def first_clamp() -> list[Step]:
    """Return the clamp with which Kornia starts a change of colour from 0.9 on, and nothing for earlier releases."""
    return [] if BEFORE_0_9 else [clamp()]


def _add(factor: float, frame: Frame) -> Steps:
    return [Pixel(gain, 1.0, factor - 1)]


def _multiply(factor: float, frame: Frame) -> Steps:
    return [Pixel(gain, factor, 0.0)]


def _blend_with_mean(factor: float, frame: Frame) -> Steps:
    mean, first = (_MEAN_GREY, []) if frame.channels == 3 else (MEAN, first_clamp())
    return [*first, Measure(mean), Pixel(formulas.gain_about, factor, 1 - factor, mean)]


def _blend_with_grey(factor: float, frame: Frame) -> Steps:
    return [Pixel(formulas.blend_with_grey, factor)] if is_rgb(frame) else []


def _of_rgb(formula: Formula, *names: str) -> Rule:
    """Return a rule that applies a formula of three channels, with the named parameters, each drawn uniformly."""

    def steps(settings: Config, params: Params, frame: Frame) -> Steps:
        require_rgb(frame)
        return [Pixel(formula, *[params[name] for name in names])]

    return Rule(steps, draw=uniformly)


def _saturate(factor: float, frame: Frame) -> Steps:
    require_rgb(frame)
    return [Pixel(formulas.scale_saturation, factor)]


def _turn_hue(turns: float, frame: Frame) -> Steps:
    require_rgb(frame)
    return [Pixel(formulas.turn_hue, turns)]


def _jitter(*changes: Change) -> Rule:
    """Return a rule that makes these changes, which are those of `_FACTORS`, in an order that the batch shares."""

    def draw(settings: Config, rng: Rng, frame: Frame) -> Params:
        return {f"{name}_factor": rng.uniform(*ends) for name, ends in settings.ranges.items()}

    def steps(settings: Config, params: Params, frame: Frame) -> Steps:
        found: list[Step] = []
        for index in params["order"] if settings._fixed_order is None else settings._fixed_order:
            name, neutral = _FACTORS[index]
            if BEFORE_0_9 and changes[index] is _multiply and name == "brightness":
                neutral = 0  # so a factor of 1 clamps, and one of 0 changes nothing
            if (factor := params[f"{name}_factor"]) != neutral:
                found += changes[index](factor, frame)
        return found or first_clamp()

    def unfit(settings: Config, frame: Frame) -> str | None:
        blends = _blend_with_mean in changes and settings.ranges["contrast"] != (1, 1)
        shared = BEFORE_0_9 and blends and frame.channels != 3
        return "without three channels, this release takes the mean for contrast over the batch" if shared else None

    def order(settings: Config, rng: Rng) -> Params:
        return {"order": rng.shuffled(range(4))}

    return Rule(steps, draw=draw, unfit=unfit, per_batch=order, read=attributes("_fixed_order"))


def _brightness(settings: Config, params: Params, frame: Frame) -> Steps:
    return [Pixel(gain if settings.clip_output else line, 1.0, params["brightness_factor"] - 1)]


def _contrast(settings: Config, params: Params, frame: Frame) -> Steps:
    return [Pixel(gain if settings.clip_output else line, params["contrast_factor"], 0.0)]


def _gamma(settings: Config, params: Params, frame: Frame) -> Steps:
    if min(factors := (params["gamma_factor"], params["gain_factor"])) < 0:
        raise ValueError(f"gamma and gain must not be negative, but are {factors}")
    return [Pixel(formulas.gamma, *factors)]


def _solarise(settings: Config, params: Params, frame: Frame) -> Steps:
    return [Pixel(formulas.solarise, params["thresholds"], params["additions"])]


def _draw_bits(settings: Config, rng: Rng, frame: Frame) -> Params:
    bits = rng.uniform(*settings.ranges["bit"])
    return {"bits_factor": math.floor(bits) if settings._whole_range else round(bits)}


def _posterise(settings: Config, params: Params, frame: Frame) -> Steps:
    bits = params["bits_factor"]
    return first_clamp() if bits == 8 else [Pixel(formulas.posterise, 2.0 ** (8 - bits))]


def _equalise(settings: Config, params: Params, frame: Frame) -> Steps:
    return [Pixel(formulas.round_down, 1.0), *equalize(frame)]


def _auto_contrast(settings: Config, params: Params, frame: Frame) -> Steps:
    return [*map(Measure, _EXTREMES), Pixel(formulas.stretch, *_EXTREMES)]


def _per_channel(name: str, values: float | tuple[float, ...], frame: Frame) -> Sequence[float]:
    """Expand a setting to one value for each channel."""
    values = values if isinstance(values, tuple) else (values,)
    if len(values) not in (1, frame.channels):
        raise ValueError(f"{name} has {len(values)} values, but the image has {frame.channels} channels")
    return values * (frame.channels // len(values))


def _unbounded(factors: Sequence[float], offsets: Sequence[float], frame: Frame) -> Steps:
    """Return steps that scale and shift each channel, and give floats with no value range."""
    dtype = np.dtype(np.float32) if frame.encoding.integer else frame.encoding.dtype
    return [Pixel(line, tuple(factors), tuple(offsets), encoding=Encoding.of(dtype, None))]


def _normalise(settings: Config, params: Params, frame: Frame) -> Steps:
    means = _per_channel("mean", settings.mean, frame)
    stds = _per_channel("std", settings.std, frame)
    return _unbounded([1 / std for std in stds], [-mean / std for mean, std in zip(means, stds)], frame)


def _denormalise(settings: Config, params: Params, frame: Frame) -> Steps:
    return _unbounded(_per_channel("std", settings.std, frame), _per_channel("mean", settings.mean, frame), frame)


def _statistics_refusal(settings: Config) -> str | None:
    if np.ndim(settings.mean) > 1 or np.ndim(settings.std) > 1:
        return "its mean or std has several axes"
    return None if np.all(settings.std) else "its std has a 0"


def _rgb_shift(settings: Config, params: Params, frame: Frame) -> Steps:
    require_rgb(frame)
    return [Pixel(gain, 1.0, (params["r_shift"], params["g_shift"], params["b_shift"]))]


def _planckian(settings: Config, params: Params, frame: Frame) -> Steps:
    require_rgb(frame)
    red, blue = settings.pl[params["idx"]]
    return [Pixel(formulas.tint, (red, 1.0, blue))]


def _grey(settings: Config, params: Params, frame: Frame) -> Steps:
    weights = settings.rgb_weights or ((0.299, 0.587, 0.114) if frame.channels == 3 else 1 / frame.channels)
    return [Pixel(formulas.weigh, _per_channel("rgb_weights", weights, frame))]


def _draw_dropped(settings: Config, rng: Rng, frame: Frame) -> Params:
    if settings.num_drop_channels > frame.channels:
        raise ValueError(f"can't drop {settings.num_drop_channels} of {frame.channels} channels")
    return {"channel_idx": rng.shuffled(range(frame.channels))[: settings.num_drop_channels]}


def _drop(settings: Config, params: Params, frame: Frame) -> Steps:
    dropped = tuple([float(channel in params["channel_idx"]) for channel in range(frame.channels)])
    return [Pixel(formulas.drop, dropped, settings.fill_value)]


RULES = {
    "ColorJitter": _jitter(_multiply, _blend_with_mean, _blend_with_grey, _turn_hue),
    "ColorJiggle": _jitter(_add, _multiply, _saturate, _turn_hue),
    "RandomBrightness": Rule(_brightness, draw=uniformly, read=attributes("clip_output")),
    "RandomContrast": Rule(_contrast, draw=uniformly, read=attributes("clip_output")),
    "RandomSaturation": _of_rgb(formulas.scale_saturation, "saturation_factor"),
    "RandomHue": _of_rgb(formulas.turn_hue, "hue_factor"),
    "RandomSnow": _of_rgb(formulas.snow, "snow_coefficient", "brightness"),
    "RandomGamma": Rule(_gamma, draw=uniformly),
    "RandomSolarize": Rule(_solarise, draw=uniformly),
    "RandomPosterize": Rule(_posterise, draw=_draw_bits, read=attributes("_whole_range")),
    "RandomEqualize": Rule(_equalise),
    "RandomAutoContrast": Rule(_auto_contrast),
    "RandomInvert": Rule(
        lambda settings, params, frame: [Pixel(line, -1.0, float(settings.max_val))],
        Check(lambda settings: "its max_val is not one number" if np.ndim(settings.max_val) else None),
    ),
    "Normalize": Rule(_normalise, Check(_statistics_refusal)),
    "Denormalize": Rule(_denormalise, Check(_statistics_refusal)),
    "RandomRGBShift": Rule(_rgb_shift, draw=uniformly),
    "RandomPlanckianJitter": Rule(
        _planckian,
        draw=lambda settings, rng, frame: {"idx": rng.integer(0, len(settings.pl) - 1)},
        read=attributes("pl"),
    ),
    "RandomGrayscale": Rule(_grey, read=attributes("rgb_weights")),
    "RandomChannelShuffle": Rule(
        lambda settings, params, frame: permute_channels(frame, params["channels"]),
        draw=lambda settings, rng, frame: {"channels": rng.shuffled(range(frame.channels))},
    ),
    "RandomChannelDropout": Rule(_drop, draw=_draw_dropped, read=attributes("num_drop_channels", "fill_value")),
}
