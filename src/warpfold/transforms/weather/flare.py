"""Lens flare."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from ...arguments import dataclass, integer, number, pair, sequence
from ...steps import Layer, Map, Math, Pixel, Steps, Table, Value, clip, formula
from ...steps.matrix import axis_aligned
from .. import reading
from ..colour.normalize import UNBOUNDED
from ..colour.spaces import luma, require_grey_or_rgb
from ..fields import IntegerPair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import blend
from ..rng import Rng
from .shared import Region, Rgb, blur, paint, squared_distance

_CELL = 4
"""The blurred glare is computed at a lower resolution, in cells of this many pixels along a side."""
_GLARE = blur(math.sqrt((15 / _CELL) ** 2 - 1 / 4), 12, "reflect")  # shrinking and enlarging add the rest
_FRINGES = blur(3 / _CELL, 3, "reflect"), (), blur(5 / _CELL, 4, "reflect")


class Ghost(NamedTuple):
    """A reflection in the lens. Its centre is a pixel's index."""

    opacity: float
    centre: tuple[int, int]
    radius: int
    rgb: Sequence[float]


@formula("stepped", mixes=True, positional=True)
def _add_ghosts(xp: Math, channels: Value, ghosts: Value) -> Value:
    """Paint each ghost's disc on a sheet that keeps the earlier ones, and then blend the whole sheet in.

    `ghosts` lists each one's opacity, x, y, squared radius and colour.
    """
    sheet = channels
    size = 4 + len(channels)
    for first in range(0, len(ghosts), size):
        opacity, x, y, squared_radius, *colour = ghosts[first : first + size]
        inside = squared_distance(xp, x, y) <= squared_radius
        sheet = [xp.where(inside, new, old) for new, old in zip(colour, sheet)]
        channels = [blend(channel, painted, opacity) for channel, painted in zip(channels, sheet)]
    return channels


@formula("stepped", mixes=True, positional=True)
def _add_sun(xp: Math, channels: Value, x: Value, y: Value, cover: Value, colour: Value) -> Value:
    """Blend in the sun's colour, by the entry of the table `cover` for the distance from (x, y), rounded up."""
    share = cover[-xp.floor(-xp.sqrt(squared_distance(xp, x, y)))]
    return [blend(channel, light, share) for channel, light in zip(channels, colour)]


def _cover(radius: int, strength: float) -> Table:
    """Tabulate the sun's opacity by distance. It has a disc for each 10 pixels of radius, the larger ones fainter."""
    count = radius // 10
    place = np.arange(count) / max(count - 1, 1)
    opacities = (strength * place[::-1]) ** 3
    covers = np.append(1 - np.cumprod(1 - opacities[::-1])[::-1], 0)
    return Table(covers[np.searchsorted((1 + place * (radius - 1)).astype(int), np.arange(radius + 2))])


@formula(positional=True, clamps=False)
def _fade(xp: Math, value: Value, x: Value, y: Value, reach: Value) -> Value:
    """Dim the value linearly with the distance from (x, y), to 0 at `reach`."""
    return value * clip(xp, 1.0 - xp.sqrt(squared_distance(xp, x, y)) / reach)


@formula("linear", mixes=True)
def _screen(xp: Math, channels: Value, red: Value, green: Value, blue: Value) -> Value:
    """Lighten the channels by a screen blend with three layers of one channel each."""
    glare = red + green + blue
    lights = glare if len(channels) == 3 else [luma(glare)]
    return [channel + (1.0 - channel) * light for channel, light in zip(channels, lights)]


def _read_ghosts(value: Any) -> list[Ghost]:
    if not 1 <= len(value) <= 256:
        raise ValueError(f"expected 1 to 256 circles, not {len(value)}")
    centre_of, radius_of = sequence(integer(-(10**6), 10**6), 2), integer(1, reading.LARGEST)
    return [
        Ghost(reading.SHARE(opacity), centre_of(centre), radius_of(radius), sequence(number(0, 255), 3)(rgb))
        for opacity, centre, radius, rgb in value
    ]


@dataclass
class RandomSunFlare(ImageOnlyTransform):
    """Put a sun into the picture, with discs of glare along a line through it.

    Args:
        flare_roi: Where the sun's centre may lie.
        src_radius: The sun's radius, in pixels.
        src_color: The sun's colour.
        angle_range: The line's angle, as a share of the circle.
        num_flare_circles_range: The number of discs.
        method: "overlay" blends in hard-edged discs. "physics_based" screens with a blurred sun and rays, fringed with
            colour.
    """

    flare_roi: Region = (0, 0, 1, 0.5)
    src_radius: Annotated[int, integer(2, 100_000)] = 400
    src_color: Rgb = (255, 255, 255)
    angle_range: UnitRange = (0, 1)
    num_flare_circles_range: Annotated[IntegerPair, pair(integer(1, 256))] = (6, 10)
    method: Literal["overlay", "physics_based"] = "overlay"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        x0, y0, x1, y1 = self.flare_roi
        angle = math.tau * rng.named("angle", rng.uniform(*self.angle_range))
        width, height = frame.canvas
        sun = int(width * rng.uniform(x0, x1)), int(height * rng.uniform(y0, y1))
        x, y = rng.named("flare_center", sun, read=reading.each(reading.index(max(width, height) + 1), 2))
        stride = max(int(math.hypot(width, height) * 0.01), 1)
        spread = int(max(self.src_color) * 0.2)
        ghosts = []
        for _ in range(rng.integer(*self.num_flare_circles_range)):
            along = rng.integer(0, (width - 1) // stride) * stride - x
            centre = int(x + along * math.cos(angle)), int(y + along * math.sin(angle))
            radius = rng.integer(1, max(height // 100, 2)) ** 3
            rgb = [level - rng.integer(0, int(min(level, spread))) for level in self.src_color]
            ghosts.append(Ghost(rng.uniform(0.05, 0.2), centre, radius, rgb))
        return self._steps(frame, (x, y), rng.named("circles", ghosts, read=_read_ghosts))

    def _steps(self, frame: Frame, sun: tuple[int, int], ghosts: Sequence[Ghost]) -> Steps:
        return self._overlay(frame, sun, ghosts) if self.method == "overlay" else self._glare(frame, sun, ghosts)

    def _overlay(self, frame: Frame, sun: tuple[int, int], ghosts: Sequence[Ghost]) -> Steps:
        numbers: list[float] = []
        for opacity, centre, radius, rgb in ghosts:
            numbers += opacity, *centre, float(radius) ** 2, *paint(rgb, frame)
        # Invisible ghosts pad the list to its greatest length, so that one compiled formula serves every draw.
        numbers += [0.0] * (len(numbers) // len(ghosts) * (self.num_flare_circles_range[1] - len(ghosts)))
        mean_opacity = sum(ghost.opacity * ghost.radius for ghost in ghosts) / sum(ghost.radius for ghost in ghosts)
        cover = _cover(self.src_radius, min(5 * mean_opacity, 1))
        return [Pixel(_add_ghosts, tuple(numbers)), Pixel(_add_sun, *sun, cover, paint(self.src_color, frame))]

    def _glare(self, frame: Frame, sun: tuple[int, int], ghosts: Sequence[Ghost]) -> Steps:
        from PIL import Image, ImageDraw

        def disc(x: int, y: int, radius: int, rgb: Sequence[float]) -> None:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), tuple(map(round, rgb)))

        require_grey_or_rgb(frame)
        picture = Image.new("RGB", (frame.canvas[0], frame.canvas[1]))
        side = max(frame.canvas)
        x, y = sun
        pen = ImageDraw.Draw(picture)
        disc(x, y, min(self.src_radius, 2 * side), self.src_color)
        for across, down in ((1, 0), (1, 1), (0, 1), (-1, 1)):
            pen.line((x, y, x + across * side, y + down * side), tuple(map(round, self.src_color)), 3)
        for _, centre, radius, rgb in ghosts:
            disc(*centre, int(radius**0.33), rgb)

        x_cell, y_cell = ((index + 0.5) / _CELL - 0.5 for index in sun)
        fade = Pixel(_fade, x_cell, y_cell, 0.7 * side / _CELL, encoding=UNBOUNDED)
        glare = frame.compute(np.asarray(picture.reduce(_CELL)), [*_GLARE, fade])
        enlarge = Map(axis_aligned((1 / _CELL,) * 2, (0.0, 0.0)), frame.canvas, "linear", "nearest", "replicate")
        return [Pixel(_screen, *(Layer(glare, [*fringe, enlarge], c) for c, fringe in enumerate(_FRINGES)))]
