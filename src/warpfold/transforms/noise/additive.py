"""Noise that is added to the image, or multiplies it."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import Parser, dataclass, number, one_of, optional, pair, sequence, suggestion
from ...arguments.codes import NoneReadsAs
from ...steps import Formula, Layer, Math, Pixel, Steps, Value, blank, formula, unit_slope
from ...steps.noise import normal_quantile, uniform
from .. import reading
from ..colour.tone import gain
from ..fields import Flag, Pair, Probability, either_way
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import add_layer, stretched
from ..rng import Rng
from .quantiles import QUANTILES, beta_quantiles, laplace_quantile

_QUANTILE_OF: dict[str, Callable[..., Value]] = {
    "uniform": lambda xp, u: u,
    "gaussian": normal_quantile,
    "laplace": laplace_quantile,
    "beta": lambda xp, u, table: table[u * float(QUANTILES)] * 2.0 - 1.0,
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "uniform": {"ranges": ((-0.1, 0.1),)},
    "gaussian": {"mean_range": (0.0, 0.0), "std_range": (0.05, 0.15)},
    "laplace": {"mean_range": (0.0, 0.0), "scale_range": (0.05, 0.15)},
    "beta": {"alpha_range": (0.5, 1.5), "beta_range": (0.5, 1.5), "scale_range": (0.1, 0.3)},
}
_DEFAULT_PARAMS = NoneReadsAs(lambda noise: {"noise_type": noise.noise_type, **_DEFAULTS[noise.noise_type]})
_PARSERS: dict[str, Parser] = {
    "ranges": sequence(pair(number(-1, 1))),
    "mean_range": either_way(number(-1, 1)),
    "std_range": either_way(number(0, 1)),
    "scale_range": either_way(number(0, 1)),
    "alpha_range": either_way(number(0, 1e9)),
    "beta_range": either_way(number(0, 1e9)),
    "noise_type": one_of(*_DEFAULTS),  # Albumentations saves it here too
}


def _noise_params(given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise TypeError(f"expected a dict, not {given!r}")
    parsed = {}
    for name, value in given.items():
        if name not in _PARSERS:
            raise ValueError(f"unknown key {name!r}{suggestion(str(name), _PARSERS)}")
        try:
            parsed[name] = _PARSERS[name](value)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: {error}") from None
    return parsed


@cache
def _adder(noise_type: str, spatial_mode: str) -> Formula:
    """Make the formula that adds noise. It takes a uniform number through the distribution's quantile function."""
    constant = spatial_mode == "constant"

    @formula("linear" if constant else "noise", slope=unit_slope)
    def add_noise(xp: Math, value: Value, offset: Value, scale: Value, *shape: Value) -> Value:
        u = uniform(xp, () if constant else xp.position, shared=spatial_mode == "shared")
        return value + (_QUANTILE_OF[noise_type](xp, u, *shape) * scale + offset)

    return add_noise


def _read_factor(value: Any) -> float:
    """One factor for all channels, which Albumentations repeats for each."""
    factors = set(reading.array((-1,))(np.ravel(value)).tolist())
    if len(factors) != 1:
        raise ValueError("expected one factor, since per_channel is off")
    return factors.pop()


@dataclass
class AdditiveNoise(ImageOnlyTransform):
    """Add uniform, normal, Laplace or beta noise.

    Args:
        noise_type: The distribution of the noise.
        spatial_mode: "constant" draws one number for each channel, "shared" one for each pixel, and "per_pixel" one for
            each channel of each pixel.
        noise_params: A dict of ranges in shares of white, or None for the defaults. Uniform noise takes `ranges`: a
            list of one, or of one for each channel. Gaussian takes `mean_range` and `std_range`, and Laplace
            `mean_range` and `scale_range`. Beta takes `alpha_range`, `beta_range` and `scale_range`, and spans -scale
            to scale.
        approximation: Below 1, the noise is drawn at this share of the resolution and enlarged.
    """

    noise_type: Literal["uniform", "gaussian", "laplace", "beta"] = "uniform"
    spatial_mode: Literal["constant", "per_pixel", "shared"] = "constant"
    noise_params: Annotated[dict[str, Any] | Any, _DEFAULT_PARAMS, optional(_noise_params)] = None
    approximation: Annotated[float, number(0, 1)] = 1.0
    p: Probability = 0.5

    _assumes_range = True

    def _check(self) -> None:
        given = self.noise_params
        needed = _DEFAULTS[self.noise_type]
        if given.keys() - {"noise_type"} != needed.keys():
            raise ValueError(f"noise_params: {self.noise_type} noise takes {list(needed)}, not {list(given)}")
        if given.get("ranges") == ():
            raise ValueError("noise_params: ranges: is empty")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        add = Pixel(_adder(self.noise_type, self.spatial_mode), *self._parameters(rng, frame.channels), seed=rng.seed())
        if self.approximation == 1 or self.spatial_mode == "constant":
            return [add]
        coarse = tuple(max(int(side * self.approximation), 1) for side in frame.canvas)
        noise = Layer(blank(coarse, frame.channels), [add, *stretched(coarse, frame.canvas)])
        return [Pixel(add_layer, noise, 1.0)]

    def _parameters(self, rng: Rng, channels: int) -> tuple[Any, ...]:
        """Draw the formula's parameters: the offset, the scale, and for beta noise a table of quantiles."""
        given = self.noise_params
        if self.noise_type == "beta":
            alpha = rng.named("alpha", rng.uniform(*given["alpha_range"]), read=reading.AMOUNT)
            table = beta_quantiles(alpha, rng.named("beta", rng.uniform(*given["beta_range"]), read=reading.AMOUNT))
            return 0.0, rng.named("scale", rng.uniform(*given["scale_range"])), table
        if self.noise_type != "uniform":
            mean = rng.named("mean", rng.uniform(*given["mean_range"]))
            return mean, rng.named("scale", rng.uniform(*given.get("std_range") or given["scale_range"]))
        ranges = given["ranges"]
        if len(ranges) == 1:
            ((low, high),) = ranges
            return low, high - low
        if len(ranges) < channels:
            raise ValueError(f"noise_params has {len(ranges)} ranges, but the image has {channels} channels")
        return tuple(zip(*((low, high - low) for low, high in ranges[:channels])))


@cache
def _multiplier(shared: bool) -> Formula:
    @formula("noise")
    def multiply_by_noise(xp: Math, value: Value, low: Value, spread: Value) -> Value:
        return value * (uniform(xp, xp.position, shared) * spread + low)

    return multiply_by_noise


@dataclass
class MultiplicativeNoise(ImageOnlyTransform):
    """Multiply by uniform noise.

    Args:
        multiplier: The factor.
        per_channel: Whether each channel gets a factor of its own.
        elementwise: Whether each pixel gets a factor of its own.
    """

    multiplier: Annotated[Pair, pair(number(0))] = (0.9, 1.1)
    per_channel: Flag = False
    elementwise: Flag = False
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        low, high = self.multiplier
        if self.elementwise:
            return [Pixel(_multiplier(not self.per_channel), low, high - low, seed=rng.seed())]
        if self.per_channel:
            factors = tuple(rng.uniform(low, high) for _ in range(frame.channels))
            return [Pixel(gain, rng.named("multiplier", factors), 0.0)]
        return [Pixel(gain, rng.named("multiplier", rng.uniform(low, high), read=_read_factor), 0.0)]
