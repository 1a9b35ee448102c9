"""Automatic policies, which apply a few operations from a pool. Masks and objects follow their maps."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

from ...arguments import dataclass, integer, number, one_of, optional
from ...steps import Keep, Layer, Math, Pixel, Steps, Value, formula, line
from ...steps.scalars import clamped
from .. import reading
from ..fields import Flag, MaskFill, Probability, fill
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .colour_ops import truncation
from .fields import Parametrised, Params, WarpInterpolation, lower_name
from .operations import (
    AUGMIX,
    AUGMIX_PARTIAL,
    AUTO_AUGMENT,
    RAND_AUGMENT,
    TRIVIAL_AUGMENT,
    Operation,
    Pool,
    Style,
    choose,
    read_operations,
    steps_of,
)
from .policy_tables import POLICIES
from .timm_settings import TIMM, TIMM_INCREASING, arguments_of

_MOST = 100
"""The most operations in a chain, and the most chains."""
_POOLS = {"torchvision": RAND_AUGMENT, "timm": TIMM, "timm_increasing": TIMM_INCREASING}

OptionalFill = Annotated[Any, optional(fill)]
Bins = Annotated[int, integer(2)]


class _Policy(Parametrised, DualTransform):
    """The base of the policies. Its parameters are `operations`, a list of (name, magnitude).

    Args:
        fill: The value outside the picture after a warp, in the image's own units. None is black.
        num_magnitude_bins: The number of even steps from the weakest magnitude to the strongest.
    """

    interpolation: WarpInterpolation
    fill: OptionalFill
    fill_mask: MaskFill = 0

    _assumes_range = True

    _readers: ClassVar = {
        "operations": read_operations,
        "chains": reading.each(read_operations),
        "weights": reading.each(reading.SHARE),
    }

    def _style(self, frame: Frame, pil: bool) -> Style:
        return Style(self.interpolation, self.fill or 0, self.fill_mask, pil)

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        return steps_of(params["operations"], frame, self._style(frame, pil))


def _any_of(pool: Pool, level: float, rng: Rng, frame: Frame) -> Operation:
    """A random operation of the pool, at this level."""
    return choose(pool, rng.choice(list(pool)), level, rng, frame.canvas)


def _spread(value: Any) -> Any:
    """Parse `magnitude_std`."""
    return one_of("uniform")(value) if isinstance(value, str) else number(0)(value)


@dataclass
class RandAugment(_Policy):
    """Apply several random operations, all about equally strong.

    The keyword arguments are for timm's version, and `from_timm` sets them.

    Args:
        num_ops: The number of operations.
        magnitude: The strength of each, as one of the bins.
        fill: The value outside the picture after a warp, in the image's own units. None is black, or mid-grey with
            timm's pools.
        pool: Whose operations are chosen from.
        op_p: The probability that each operation is applied.
        magnitude_std: The standard deviation of each operation's magnitude, in bins, or "uniform" to draw it from 0 to
            `magnitude`.
        magnitude_max: The bin at which magnitudes stop. None means the last.
    """

    num_ops: Annotated[int, integer(0, _MOST)] = 2
    magnitude: Annotated[int, integer(0)] = 9
    num_magnitude_bins: Bins = 31
    interpolation: WarpInterpolation = "nearest"
    fill: OptionalFill = None
    p: Probability = 1.0
    _: KW_ONLY
    fill_mask: MaskFill = 0
    pool: Literal["torchvision", "timm", "timm_increasing"] = "torchvision"
    op_p: Probability = 1.0
    magnitude_std: Annotated[float | str, _spread] = 0.0
    magnitude_max: Annotated[int | None, optional(integer(1, 1000))] = None

    @classmethod
    def from_timm(cls, config: str, interpolation: Any = "bicubic", **arguments: Any) -> "RandAugment":
        """Make one from a string such as "rand-m9-mstd0.5-inc1". timm's own `fill` is the data set's mean colour."""
        return cls(**{**arguments_of(config), "interpolation": interpolation, **arguments})

    def _check(self) -> None:
        highest = max(self.magnitude, self.magnitude_max or 0)
        if self.pool == "torchvision" and highest >= self.num_magnitude_bins:
            raise ValueError(f"a magnitude must be below num_magnitude_bins={self.num_magnitude_bins}, not {highest}")

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        count = sum([rng.random() < self.op_p for _ in range(self.num_ops)])
        return {"operations": [_any_of(_POOLS[self.pool], self._level(rng), rng, frame) for _ in range(count)]}

    def _level(self, rng: Rng) -> float:
        """Draw one operation's magnitude, as a share of the last bin's."""
        magnitude: float = self.magnitude
        if spread := self.magnitude_std:
            magnitude = rng.uniform(0, magnitude) if isinstance(spread, str) else rng.normal(magnitude, spread)
        last = self.num_magnitude_bins - 1
        return clamped(magnitude, 0, self.magnitude_max or last) / last

    def _style(self, frame: Frame, pil: bool) -> Style:
        if self.pool == "torchvision":
            return super()._style(frame, pil)
        grey = frame.encoding.low + frame.encoding.span * 128 / 255
        return Style(self.interpolation, grey if self.fill is None else self.fill, self.fill_mask, pil=True)


@dataclass
class TrivialAugmentWide(_Policy):
    """Apply one random operation, at a random strength."""

    num_magnitude_bins: Bins = 31
    interpolation: WarpInterpolation = "nearest"
    fill: OptionalFill = None
    p: Probability = 1.0
    _: KW_ONLY
    fill_mask: MaskFill = 0

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        last = self.num_magnitude_bins - 1
        return {"operations": [_any_of(TRIVIAL_AUGMENT, rng.integer(0, last) / last, rng, frame)]}


@dataclass
class AutoAugment(_Policy):
    """Apply one of the 25 pairs of operations that a search found for a dataset.

    Args:
        policy: The dataset: "imagenet", "cifar10" or "svhn", or torchvision's member of that name.
    """

    policy: Annotated[
        Literal["imagenet", "cifar10", "svhn"] | Any, lambda value: one_of(*POLICIES)(lower_name(value))
    ] = "imagenet"
    interpolation: WarpInterpolation = "nearest"
    fill: OptionalFill = None
    p: Probability = 1.0
    _: KW_ONLY
    fill_mask: MaskFill = 0

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        fired = [(name, place) for name, chance, place in rng.choice(POLICIES[self.policy]) if rng.random() < chance]
        return {"operations": [choose(AUTO_AUGMENT, name, place / 9, rng, frame.canvas) for name, place in fired]}


@formula("linear", clamps=False)
def _add_share(xp: Math, value: Value, layer: Value, share: Value, offset: Value) -> Value:
    return value + layer * share + offset


def mixture(weights: Sequence[float], chains: Sequence[Steps], offset: float) -> Steps:
    """The weighted sum of the image and of what each chain makes of it, plus `offset`."""
    kept = Keep("unmixed")
    unmixed, *shares = weights
    added = [Pixel(_add_share, Layer(kept, chain), share, offset / len(shares)) for chain, share in zip(chains, shares)]
    return [kept, Pixel(line, unmixed, 0.0), *added]


@dataclass
class AugMix(_Policy):
    """Blend the image with copies of it, each taken through a chain of random operations.

    The copies move in different ways, so labels stay with the image.

    Args:
        severity: The greatest strength of an operation, of 10.
        mixture_width: The number of copies.
        chain_depth: The number of operations in a chain. Below 1, each chain draws from 1 to 3.
        alpha: The parameter of the Beta and Dirichlet distributions that the shares are drawn from.
        all_ops: If False, brightness, contrast, saturation and sharpness are left out.
    """

    severity: Annotated[int, integer(1, 10)] = 3
    mixture_width: Annotated[int, integer(1, _MOST)] = 3
    chain_depth: Annotated[int, integer(high=_MOST)] = -1
    alpha: Annotated[float, number(0, above=True)] = 1.0
    all_ops: Flag = True
    interpolation: WarpInterpolation = "linear"
    fill: OptionalFill = None
    p: Probability = 1.0

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        """Draw the `chains` of operations, and the `weights` of the image and of each chain."""
        pool = AUGMIX if self.all_ops else AUGMIX_PARTIAL
        generator = rng.numpy()
        unmixed = generator.beta(self.alpha, self.alpha)
        shares = generator.dirichlet([self.alpha] * self.mixture_width).tolist()
        depths = [self.chain_depth if self.chain_depth > 0 else rng.integer(1, 3) for _ in shares]
        chains = [[_any_of(pool, rng.integer(0, self.severity - 1) / 9, rng, frame) for _ in range(n)] for n in depths]
        return {"weights": [unmixed, *(share * (1 - unmixed) for share in shares)], "chains": chains}

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        style = self._style(frame, pil=False)  # torchvision makes a tensor of a PIL image first
        chains = [steps_of(chain, frame, style) for chain in params["chains"]]
        if not chains or len(params["weights"]) != len(chains) + 1:
            raise ValueError("needs a weight for the image itself, and one for each of the chains")
        return mixture(params["weights"], chains, truncation(frame))
