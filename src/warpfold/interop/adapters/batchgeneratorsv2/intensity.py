"""The library's changes of intensity. A draw has an entry for each channel, which is None where it was not chosen."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ....transforms.intensity import curves, scanner
from ..scans import Original, Refusal, Rule, Settings
from .sample import Sample
from .scalars import is_number, is_scalar


def _for_channels(native: Original, sample: Sample, draw: Callable[[], Any]) -> list[Any]:
    """Choose channels as the library does, and draw for each, or once for all if they are synchronised."""
    channels = range(sample.volume("image").form.channels)
    allowed = getattr(native, "allowed_channels", None)
    if allowed is not None and not (set(allowed) <= set(channels) and len(set(allowed)) == len(allowed)):
        raise Refusal("its allowed_channels are not channels of the image, each named once")
    chosen = [(allowed is None or channel in allowed) and sample.chance(native.p_per_channel) for channel in channels]
    if native.synchronize_channels:
        shared = draw()
        return [shared if is_chosen else None for is_chosen in chosen]
    return [draw() if is_chosen else None for is_chosen in chosen]


def _from_library(sample: Sample, params: dict[str, Any], name: str) -> list[Any]:
    """One parameter of the library's own draw, as an entry for each channel."""
    chosen = torch.as_tensor(params["apply_idx" if "apply_idx" in params else "apply_to_channel"])
    chosen = (chosen.nonzero().ravel() if chosen.dtype == torch.bool else chosen).tolist()
    values = torch.as_tensor(params[name]).tolist() if chosen else []
    found = dict(zip(chosen, values if isinstance(values, list) else [values] * len(chosen)))
    return [found.get(channel) for channel in range(sample.volume("image").form.channels)]


def _scalars(native: Original, sample: Sample, setting: Any, parameter: str) -> list[float | None]:
    """Draw a setting for each channel. Under parameter injection, take `parameter` of the library's own draw."""
    if sample.run.injected:
        return _from_library(sample, sample.drawn_by(native), parameter)
    return _for_channels(native, sample, lambda: sample.scalar(setting))


def _for_axes(native: Original, sample: Sample, setting: Any) -> list[Sequence[float] | None]:
    """Draw a setting for each axis of each channel."""

    def draw() -> list[float]:
        if native.synchronize_axes:
            drawn = [sample.scalar(setting)] * sample.dims
        else:
            drawn = [sample.scalar(setting) for _ in range(sample.dims)]
        for axis in getattr(native, "ignore_axes", None) or ():
            drawn[axis] = 1.0
        return drawn

    return _for_channels(native, sample, draw)


def _x_first(sample: Sample, drawn: Sequence[Sequence[float] | None], neutral: float) -> list[Sequence[float] | None]:
    """Each channel's numbers for x, y and z. A 2D image gets `neutral` for z."""
    return [each_axis and sample.padded(each_axis, neutral)[::-1] for each_axis in drawn]


def _noise(native: Original, sample: Sample) -> None:
    """The library takes `noise_variance` as the deviation."""
    image = sample.volume("image")
    stds = _scalars(native, sample, native.noise_variance, "sigmas")
    image.add(scanner.noise_steps([0.0] * len(stds), stds, sample.torch_rng.seed()), type(native).__name__)


def _blur(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    if sample.run.injected:
        params = sample.drawn_by(native)
        if native.synchronize_channels:
            params["sigmas"] = [params["sigmas"]] * image.form.channels
        sigmas = _from_library(sample, params, "sigmas")
    else:
        sigmas = _for_axes(native, sample, native.blur_sigma)
    image.add(scanner.blur_steps(_x_first(sample, sigmas, 0.0)), type(native).__name__)


def _low_resolution(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    if not all(-sample.dims <= axis < sample.dims for axis in native.ignore_axes or ()):
        raise Refusal("its ignore_axes are not axes of the image")
    if sample.run.injected:
        scales = _from_library(sample, sample.drawn_by(native), "scales")
    else:
        scales = _for_axes(native, sample, native.scale)
    image.add(scanner.low_resolution_steps(_x_first(sample, scales, 1.0), image.form.canvas), type(native).__name__)


def _brightness(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    factors = _scalars(native, sample, native.multiplier_range, "multipliers")
    image.add(curves.scale_steps(factors), type(native).__name__)


def _shift(native: Original, sample: Sample) -> None:
    """Synchronised channels share a shift that is uniform from `mu` to `sigma`, as in the library."""
    image = sample.volume("image")
    if native.synchronize_channels and native.mu > native.sigma:
        raise Refusal("its mu is above its sigma under synchronize_channels")
    if sample.run.injected:
        params = sample.drawn_by(native)
        chosen = params["apply_to_channel"].tolist()
        shifts = [
            float(params["shift"][channel]) if channel in chosen else None for channel in range(image.form.channels)
        ]
    elif native.synchronize_channels:
        shifts = _for_channels(native, sample, lambda: sample.scalar((native.mu, native.sigma)))
    else:
        shifts = _for_channels(native, sample, lambda: sample.torch_rng.normal(native.mu, native.sigma))
    image.add(curves.shift_steps(shifts), type(native).__name__)


def _contrast(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    factors = _scalars(native, sample, native.contrast_range, "multipliers")
    image.add(curves.contrast_steps(factors, native.preserve_range), type(native).__name__)


def _gamma(native: Original, sample: Sample) -> None:
    image = sample.volume("image")
    if sample.run.injected:
        params = sample.drawn_by(native)
        gammas, inverted, retained = (_from_library(sample, params, name) for name in _GAMMA_PARAMETERS)
    else:
        gammas = _for_channels(native, sample, lambda: sample.scalar(native.gamma))
        inverted = [sample.chance(native.p_invert_image) for _ in gammas]
        retained = [sample.chance(native.p_retain_stats) for _ in gammas]
    image.add(curves.gamma_steps(gammas, inverted, retained), type(native).__name__)


def _are_axes(axes: object) -> bool:
    return axes is None or (isinstance(axes, tuple | list) and all(axis in range(-3, 3) for axis in axes))


def _settings(any_value: str = "", **limited: Callable[..., bool]) -> Settings:
    return Settings(f"p_per_channel synchronize_channels {any_value}", **limited)


_GAMMA_PARAMETERS = "gamma", "invert_image", "retain_stats"
_BLUR = _settings("synchronize_axes benchmark benchmark_use_fft benchmark_num_runs", blur_sigma=is_scalar)
_LOW_RESOLUTION = _settings(
    "synchronize_axes allowed_channels",
    scale=is_scalar,
    ignore_axes=_are_axes,
    upmodes=lambda modes: (modes.get(2), modes.get(3)) == ("bilinear", "trilinear"),
)

RULES = {
    "GaussianNoiseTransform": Rule(_noise, _settings(noise_variance=is_scalar), noisy=True),
    "GaussianBlurTransform": Rule(_blur, _BLUR),
    "SimulateLowResolutionTransform": Rule(_low_resolution, _LOW_RESOLUTION),
    "MultiplicativeBrightnessTransform": Rule(_brightness, _settings(multiplier_range=is_scalar)),
    "BrightnessAdditiveTransform": Rule(
        _shift, _settings(mu=is_number, sigma=lambda sigma: is_number(sigma) and sigma >= 0)
    ),
    "ContrastTransform": Rule(_contrast, _settings("preserve_range", contrast_range=is_scalar)),
    "GammaTransform": Rule(_gamma, _settings("p_invert_image p_retain_stats", gamma=is_scalar)),
}
