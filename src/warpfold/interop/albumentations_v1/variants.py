"""The other transforms that 1.x drew otherwise than 2.0.8 does."""

import math
from bisect import bisect
from copy import copy
from itertools import accumulate
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Dense, Filter, Math, Measure, Pixel, Steps, Value, formula
from ...steps.noise import uniform
from ...transforms import reading
from ...transforms.colour.hls import hls_lightness, relit
from ...transforms.colour.spaces import is_rgb
from ...transforms.containers import SomeOf
from ...transforms.dropout import GridDropout
from ...transforms.dropout.holes import erase
from ...transforms.fields import Flag, Pair
from ...transforms.filters import GaussianBlur, MotionBlur
from ...transforms.filters.blur import gaussian
from ...transforms.filters.sizes import MOST_TAPS, SIGMA, read_average
from ...transforms.frame import Frame
from ...transforms.noise import GaussNoise, ISONoise
from ...transforms.noise.quantiles import poisson_quantile
from ...transforms.noise.sensor import LIGHTNESS_SPREAD, hue_noise
from ...transforms.rng import Rng


@dataclass
class GaussNoiseV1(GaussNoise):
    """The variance is uniform, not the deviation, and it is in the array's own units: 255 times those given here."""

    std_range: Annotated[Pair, pair(number(0))] = (0.2, 0.44)
    mean_range: Annotated[Pair, pair(number())] = (0.0, 0.0)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        (low, high), span = self.std_range, frame.encoding.span
        # Noise wider than the image's whole range was meant in 8-bit levels, whatever the type.
        unit = 1 if high * 255 > span else 255 / span
        std, mean = math.sqrt(rng.uniform(low * low, high * high)) * unit, rng.uniform(*self.mean_range) * unit
        drawn = copy(self)
        vars(drawn).update(std_range=(std, std), mean_range=(mean, mean))
        return GaussNoise.draw(drawn, rng, frame)


@formula("noise", mixes=True)
def _fine_grain(xp: Math, channels: Value, intensity: Value, spread: Value) -> Value:
    hits = poisson_quantile(xp, uniform(xp, xp.position, shared=True), xp.minimum(spread * intensity * 255.0, 1e30))
    old = hls_lightness(xp, channels)
    return relit(xp, channels, old, old + xp.minimum(hits * (1 / 255), 1.0) * (1.0 - old))


@dataclass
class ISONoiseV1(ISONoise):
    """Each pixel is lightened by a Poisson number of 8-bit levels, and `color_shift` is in whole turns."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        shift = rng.named("color_shift", rng.uniform(*self.color_shift))
        intensity = rng.named("intensity", rng.uniform(*self.intensity), read=reading.AMOUNT)
        grain = Measure(LIGHTNESS_SPREAD), Pixel(_fine_grain, intensity, LIGHTNESS_SPREAD, seed=rng.seed())
        return [*grain, Pixel(hue_noise, shift * intensity, seed=rng.seed())] if is_rgb(frame) else grain


# OpenCV has these tables for small sizes, where others have a formula.
_SMALL_GAUSSIANS = {3: (1, 2, 1), 5: (1, 4, 6, 4, 1), 7: (2, 7, 14, 18, 14, 7, 2)}


@dataclass
class GaussianBlurV1(GaussianBlur):
    """As in OpenCV, a sigma of 0 follows from the size, and a size of 0 from sigma."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        least, most = self.blur_limit
        if not least and not self.sigma_limit[0]:
            least, most = 3, max(most, 3)
        sigma = rng.named("sigma", rng.uniform(*self.sigma_limit), read=SIGMA)
        taps = rng.named("ksize", rng.integer(least, most), read=reading.index(MOST_TAPS + 1))
        taps = taps | 1 if taps else round(sigma * 6 + 1) | 1
        if table := not sigma and _SMALL_GAUSSIANS.get(taps):
            weights = tuple(weight / sum(table) for weight in table)
        else:
            weights = gaussian(sigma or 0.15 * taps + 0.35, taps // 2)
        return [Filter([weights] * len(frame.canvas))] if taps > 1 else []


@dataclass
class GridDropoutV1(GridDropout):
    """Cells of one size from the top left corner on, with one offset for all their holes."""

    holes_number_xy: Annotated[Any, optional(sequence(optional(integer(1)), 2))] = None

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        (width, height), (columns, rows) = frame.canvas, self.holes_number_xy or (None, None)
        if self.unit_size_range:
            across = down = rng.integer(self.unit_size_range[0], self.unit_size_range[1] + 1)
        else:
            across = max(width // (columns or 10), 2)
            down = max(height // rows if rows else min(across, height), 2)
        spans = []
        for side, unit, shift in zip(frame.canvas, (across, down), self.shift_xy):
            hole = min(max(int(unit * self.ratio), 1), unit - 1)
            start = rng.integer(0, unit - hole) if self.random_offset else min(shift, unit - hole)
            spans.append([(at, min(hole, side - at)) for at in range(start, side, unit)])
        holes: Any = [((x, y), (wide, tall)) for x, wide in spans[0] for y, tall in spans[1]]
        return erase(rng, frame, holes, self.fill, self.fill_mask)


@dataclass
class MotionBlurV1(MotionBlur):
    """The line joins two random cells of the box. Without `allow_shifted`, it is then moved to the middle."""

    def _check(self) -> None:
        if (self.angle_range, self.direction_range) != (MotionBlur.angle_range, MotionBlur.direction_range):
            raise ValueError("1.x's line has no angle_range or direction_range; make a MotionBlur with them")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = rng.choice(range(self.blur_limit[0] | 1, (self.blur_limit[1] | 1) + 1, 2))
        x, y = ([rng.integer(0, size - 1), rng.integer(0, size - 1)] for _ in range(2))
        if x[0] == x[1]:
            y = rng.shuffled(range(size))[:2]
        if not self.allow_shifted:
            x, y = ([size // 2 - int((end - start) / 2), size // 2 + int((end - start) / 2)] for start, end in (x, y))
        cells = max(abs(x[1] - x[0]), abs(y[1] - y[0])) + 1
        kernel = np.zeros((size, size))
        for cell in range(cells):
            along = cell / max(cells - 1, 1)
            kernel[round(y[0] + (y[1] - y[0]) * along), round(x[0] + (x[1] - x[0]) * along)] = 1 / cells
        return [Dense(rng.named("kernel", kernel, read=read_average), averages=True)]


@dataclass
class SomeOfV1(SomeOf):
    """The members' `p` are the weights of the choice, and the chosen all fire: as drawn, or as listed if `in_order`."""

    in_order: Flag = False

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        members: list[Any] = self.transforms
        weights = [member.p for member in members]
        chosen: list[int] = []
        while len(chosen) < self.n and any(weights):
            totals = list(accumulate(weights))
            chosen.append(bisect(totals, rng.random() * totals[-1]))
            if not self.replace:
                weights[chosen[-1]] = 0
        for turn, place in enumerate(sorted(chosen) if self.in_order else chosen):
            members[place]._fire(rng.child(turn), frame)
