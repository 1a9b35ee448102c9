"""The changes of colour and light that AlbumentationsX draws otherwise than 2.0.8 does."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import accepting, dataclass, integer, number, optional, pair, sequence
from ...steps import Canvas, Math, Measure, Pixel, Steps, Value, clip, formula, unit_slope
from ...transforms.colour import ChannelShuffle, HEStain, Normalize, RandomBrightnessContrast
from ...transforms.colour.channels import reordered
from ...transforms.colour.hue import MEAN_GREY
from ...transforms.colour.spaces import dot, luma, require_rgb
from ...transforms.colour.stain import _TINY, _TISSUE, Stains
from ...transforms.colour.tone import MEAN, _safe_gain, gain, gain_about
from ...transforms.fields import Flag, IntegerPair, Pair, symmetric
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from ...transforms.weather import Illumination
from ...transforms.weather.shared import squared_distance

_MOST_SPOTS = 64
Adjustment = Annotated[Pair, pair(number(-1), symmetric)]


@dataclass
class RandomBrightnessContrastX(RandomBrightnessContrast):
    """Scale the contrast about the image's mean grey, and then multiply by the brightness, as torchvision does.

    Args:
        brightness_limit: Each value is multiplied by 1 plus this.
        contrast_limit: Each value's distance from the mean grey is multiplied by 1 plus this.
        brightness_by_max: If True, the formula is that of the base class.
    """

    brightness_limit: Adjustment = (-0.2, 0.2)
    contrast_limit: Adjustment = (-0.2, 0.2)
    brightness_by_max: Flag = False

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if self.brightness_by_max:
            return super().draw(rng, frame)
        contrast = rng.named("contrast_factor", 1 + rng.uniform(*self.contrast_limit))
        brightness = rng.named("brightness_factor", 1 + rng.uniform(*self.brightness_limit))
        mean = MEAN_GREY if frame.channels == 3 else MEAN
        if self.ensure_safe_range:
            return [Measure(mean), Pixel(_safe_gain, brightness * contrast, brightness * (1 - contrast), mean)]
        if self.contrast_limit == (0, 0) and contrast == 1:  # the mean would cost a pass
            return [Pixel(gain, brightness, 0.0)]
        return [Measure(mean), Pixel(gain_about, contrast, 1 - contrast, mean), Pixel(gain, brightness, 0.0)]


@accepting("each of the numbers 0 to n - 1 once, in any order")
def _permutation(value: Any) -> tuple[int, ...]:
    order: tuple[int, ...] = sequence(integer(0))(value)
    if not order or sorted(order) != list(range(len(order))):
        raise ValueError(f"expected each channel's index once, not {value!r}")
    return order


@dataclass
class ChannelShuffleX(ChannelShuffle):
    """Put the channels in a given order.

    Args:
        channel_order: For each channel of the result, the channel that it takes. None draws an order.
    """

    channel_order: Annotated[Sequence[int] | None, optional(_permutation)] = None

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if self.channel_order is None:
            return super().draw(rng, frame)
        if len(self.channel_order) != frame.channels:
            raise ValueError(
                f"channel_order has {len(self.channel_order)} channels, but the image has {frame.channels}"
            )
        return reordered(rng.named("channels_shuffled", self.channel_order))


@formula(clamps=False, slope=unit_slope)
def _within(xp: Math, value: Value, low: Value, high: Value) -> Value:
    return clip(xp, value, low, high)


@dataclass
class NormalizeX(Normalize):
    """Normalise, and then clip.

    Args:
        clip_range: The least and the greatest value of the result. None sets no limit.
    """

    clip_range: Annotated[Pair | None, optional(pair(number()))] = None

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps = super().draw(rng, frame)
        return [*steps, Pixel(_within, *map(float, self.clip_range))] if self.clip_range else steps


@formula(positional=True, slope=unit_slope)
def _add_ramp(xp: Math, value: Value, start: Value, across: Value, down: Value) -> Value:
    return value + start + (xp.position[0] - 0.5) * across + (xp.position[1] - 0.5) * down


@formula(mixes=True, positional=True, slope=unit_slope)
def _spots(xp: Math, channels: Value, spots: Value) -> Value:
    """Multiply by Gaussian spots. `spots` lists the x, the y, the falloff and the peak of each."""
    factor = 1.0
    for start in range(0, len(spots), 4):
        x, y, falloff, peak = spots[start : start + 4]
        factor = (xp.exp(squared_distance(xp, x, y) * falloff) * peak + 1.0) * factor
    return [channel * factor for channel in channels]


@accepting("(x, y, sigma, intensity)")
def _spot(value: Any) -> tuple[float, ...]:
    parsers = number(0, 1), number(0, 1), number(0.2, 1), number(-0.2, 0.2)
    return tuple(parse(part) for parse, part in zip(parsers, sequence(number(), 4)(value)))


@dataclass
class IlluminationX(Illumination):
    """The ramp is added to the image, and there may be several Gaussian spots, whose factors multiply.

    Args:
        num_spots_range: The number of spots.
        gaussian_spots: The spots, in place of random ones. Each has the units of `center_range`, `sigma_range` and
            `intensity_range`, and a negative intensity darkens.
    """

    num_spots_range: Annotated[IntegerPair, pair(integer(1, _MOST_SPOTS))] = (1, 1)
    gaussian_spots: Annotated[Sequence[Sequence[float]] | None, optional(sequence(_spot))] = None

    def _check(self) -> None:
        spots = self.gaussian_spots
        if self.mode != "gaussian" and (spots is not None or self.num_spots_range != (1, 1)):
            raise ValueError("num_spots_range and gaussian_spots need mode='gaussian'")
        if spots is not None and self.num_spots_range != (len(spots), len(spots)):
            raise ValueError(f"{len(spots)} gaussian_spots need num_spots_range={(len(spots), len(spots))}")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if self.mode == "corner":
            return super().draw(rng, frame)
        return [self._ramp(rng, frame.canvas) if self.mode == "linear" else self._spotlights(rng, frame.canvas)]

    def _signed_intensity(self, rng: Rng) -> float:
        darkens = self.effect_type == "darken" or (self.effect_type == "both" and rng.random() < 0.5)
        return rng.uniform(*self.intensity_range) * (-1 if darkens else 1)

    def _ramp(self, rng: Rng, canvas: Canvas) -> Pixel:
        """Draw the step that adds `intensity * t`, where t grows in the direction of the angle."""
        intensity = rng.named("intensity", self._signed_intensity(rng))
        degrees = rng.named("angle", rng.uniform(*self.angle_range))
        direction = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        start = 0.0
        if degrees % 45 == 0 and degrees < 360:  # t then spans 0..1, and otherwise it is 0 at the top left
            intensity /= abs(direction[0]) + abs(direction[1])
            start = -intensity * sum(min(part, 0) for part in direction)
        return Pixel(_add_ramp, start, *(intensity * part / max(side - 1, 1) for part, side in zip(direction, canvas)))

    def _spotlights(self, rng: Rng, canvas: Canvas) -> Pixel:
        ranges = self.center_range, self.center_range, self.sigma_range
        spots = self.gaussian_spots or [
            (*(rng.uniform(*ends) for ends in ranges), self._signed_intensity(rng))
            for _ in range(rng.integer(*self.num_spots_range))
        ]
        numbers: list[float] = []
        for x, y, sigma, peak in rng.named("spots", spots):
            numbers += x * canvas[0], y * canvas[1], -0.5 / (sigma * max(canvas)) ** 2, peak
        # Spots without a peak fill the list, so that every draw runs the same code.
        numbers += [0.0] * (4 * self.num_spots_range[1] - len(numbers))
        return Pixel(_spots, tuple(map(float, numbers)))


@formula("stepped", mixes=True)
def _restain_three(xp: Math, rgb: Value, matrix: Value, offsets: Value, limit: Value) -> Value:
    """Where the luma is below `limit`, map the optical densities by a 3x3 matrix, row after row, and add offsets."""
    densities = [-xp.log(xp.maximum(channel, _TINY)) for channel in rgb]
    changed = [dot(densities, matrix[3 * row :]) + offsets[row] for row in range(3)]
    return [xp.where(luma(rgb) < limit, xp.exp(xp.minimum(-new, 88.0)), old) for old, new in zip(rgb, changed)]


@accepting("two or three independent rows of three numbers")
def _stain_matrix(value: Any) -> Stains:
    rows: Stains = sequence(sequence(number(), 3))(value)
    if len(rows) not in (2, 3) or np.linalg.matrix_rank(rows) < len(rows):
        raise ValueError(f"expected two or three independent rows, not {rows}")
    return rows


@dataclass
class HEStainX(HEStain):
    """Scale and shift the amounts of stains whose colours the user may give, and keep what two stains can't explain.

    Args:
        method: As in the base class, or "custom" for `stain_matrix`.
        residual_mode: What becomes of the third component of the optical density. "project" drops it, "preserve" keeps
            it, and "augment" changes it like a stain.
        stain_matrix: The optical densities in red, green and blue of haematoxylin, of eosin, and perhaps of a third
            stain. Without that, the third component is at right angles to the two.
    """

    method: Literal["preset", "random_preset", "vahadane", "macenko", "custom"] = "random_preset"  # type: ignore[assignment]
    residual_mode: Literal["project", "preserve", "augment"] = "project"
    stain_matrix: Annotated[Stains | None, optional(_stain_matrix)] = None

    def _check(self) -> None:
        super()._check()
        if (self.method == "custom") != bool(self.stain_matrix):
            raise ValueError("method='custom' and stain_matrix need each other")
        if self.residual_mode == "project" and len(self.stain_matrix or ()) == 3:
            raise ValueError("a third stain needs residual_mode='preserve' or 'augment'")

    def _stains(self, rng: Rng, frame: Frame) -> Stains:
        return self.stain_matrix or super()._stains(rng, frame)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if self.residual_mode == "project":
            return super().draw(rng, frame)
        require_rgb(frame)
        stains = np.array(self._stains(rng, frame), float)
        if len(stains) == 2:
            normal = np.cross(*stains)
            stains = np.vstack([stains, normal / (np.linalg.norm(normal) + 1e-30)])
        count = 3 if self.residual_mode == "augment" else 2
        scales = rng.named("scale_factors", [rng.uniform(*self.intensity_scale_range) for _ in range(count)])
        shifts = rng.named("shift_values", [rng.uniform(*self.intensity_shift_range) for _ in range(count)])
        changed = stains[:count].T
        matrix = np.eye(3) + (changed * np.subtract(scales, 1)) @ np.linalg.pinv(stains.T)[:count]
        limit = 3e38 if self.augment_background else _TISSUE
        return [Pixel(_restain_three, tuple(matrix.ravel().tolist()), tuple((changed @ shifts).tolist()), limit)]
