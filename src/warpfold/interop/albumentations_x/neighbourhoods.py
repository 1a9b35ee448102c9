"""The filters that AlbumentationsX draws otherwise than 2.0.8 does."""

from typing import Annotated, Literal

from ...arguments import dataclass, integer, number, optional, pair
from ...steps import Filter, Keep, Layer, Math, Pixel, Steps, Value, formula, volumetric
from ...transforms.fields import IntegerPair, Pair
from ...transforms.filters import GaussianBlur, UnsharpMask
from ...transforms.filters.blur import gaussian, sized_gaussian
from ...transforms.filters.sizes import MOST_TAPS, odd_size
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from .inheriting import refuse_unread


def _weights(sigma: float, taps: int) -> tuple[float, ...]:
    return gaussian(sigma, taps // 2 if taps else int(sigma * 3.5))


@dataclass
class GaussianBlurX(GaussianBlur):
    """Blur with a Gaussian, which may also reach across a volume's slices. A sigma of 0 leaves its axes alone.

    Args:
        volume_mode: "slice" blurs each slice of a volume apart, and "3d" blurs along its depth too.
        sigma_z_range: The standard deviation along the depth, in voxels. None means that of the other axes.
        blur_z_range: The side of the kernel along the depth. None means that of the other axes.
    """

    volume_mode: Literal["slice", "3d"] = "slice"
    sigma_z_range: Annotated[Pair | None, optional(pair(number(0, MOST_TAPS // 7)))] = None
    blur_z_range: Annotated[IntegerPair | None, optional(pair(integer(0, MOST_TAPS)))] = None

    def _has_only_old_meaning(self) -> bool:
        return False

    def _check(self) -> None:
        if self.volume_mode == "slice":
            refuse_unread(self, "sigma_z_range blur_z_range", "volume_mode='slice'")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        sigma = rng.named("sigma", rng.uniform(*self.sigma_limit))
        taps = rng.named("ksize", rng.integer(*self.blur_limit))
        weights = _weights(sigma, taps)
        if self.volume_mode == "slice" or frame.depth is None:
            return [Filter([weights] * 2)] if len(weights) > 1 else []
        sigma = rng.named("sigma_z", rng.uniform(*self.sigma_z_range) if self.sigma_z_range else sigma)
        taps = rng.named("ksize_z", rng.integer(*self.blur_z_range) if self.blur_z_range else taps)
        return volumetric([Filter([weights, weights, _weights(sigma, taps)])])


@formula("stepped")
def _sharpened_at_edges(xp: Math, value: Value, blurred: Value, alpha: Value, threshold: Value) -> Value:
    difference = value - blurred
    return xp.where(abs(difference) > threshold, value + difference * alpha, value)


@dataclass
class UnsharpMaskX(UnsharpMask):
    """A value is sharpened fully if it differs from the blurred one by more than `threshold`, and else not at all."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = rng.named("ksize", odd_size(rng, self.blur_limit))
        sigma = rng.named("sigma", rng.uniform(*self.sigma_limit))
        alpha = rng.named("alpha", rng.uniform(*self.alpha))
        kept = Keep("unsharpened")
        blurred = Layer(kept, [sized_gaussian(sigma, size)])
        return [kept, Pixel(_sharpened_at_edges, blurred, alpha, self.threshold / 255)]
