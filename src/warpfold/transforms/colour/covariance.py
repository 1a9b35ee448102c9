"""How the channels vary together, and jitter along those directions."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import Annotated

import numpy as np

from ...arguments import dataclass, number
from ...steps import Call, Form, Readback, Statistic, Steps, formula
from ..fields import Probability
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .channels import MOST_MIXED_CHANNELS, mix_channels

MEANS = Statistic("mean", per_channel=True)
DEVIATIONS = Statistic("std", per_channel=True)


@cache
def _deviation_of_sum(a: int, b: int) -> Statistic:
    """Return the statistic of the standard deviation of channel a plus channel b, which gives their covariance.

    Deviations are summed in doubles, so they keep the digits that a mean of products would cancel.
    """
    return Statistic("std", formula(mixes=True)(lambda xp, channels: channels[a] + channels[b]))


def with_covariance(form: Form, then: Callable[[Array, Array], Steps], channels: int | None = None) -> Steps:
    """Return steps that measure each image, and go on with the steps `then(means, covariance)`.

    `channels` is the number of channels after those steps, if they change it.
    """
    if form.channels > MOST_MIXED_CHANNELS:
        found: list[Array] = []

        def note(pixels: Array) -> Array:
            rows = pixels.reshape(-1, form.channels)
            rows = rows if form.encoding.integer else rows[np.isfinite(rows).all(axis=1)]
            found.append(np.cov(rows.T, bias=True) / form.encoding.span**2)
            return pixels

        return [Call(note), Readback([MEANS], lambda means: then(means, found.pop()), channels=channels)]
    pairs = list(combinations(range(form.channels), 2))

    def assemble(means: Array, deviations: Array, *of_sums: Array) -> Steps:
        covariance = np.diag(variances := deviations**2)
        for (a, b), deviation in zip(pairs, of_sums):
            covariance[a, b] = covariance[b, a] = (deviation[0] ** 2 - variances[a] - variances[b]) / 2
        return then(means, covariance)

    return [Readback([MEANS, DEVIATIONS, *(_deviation_of_sum(*pair) for pair in pairs)], assemble, channels=channels)]


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Return the variances along the principal axes, greatest first, and the axes as columns of unit length.

    Each axis points to the brighter side.
    """
    variances, axes = np.linalg.eigh(np.where(np.isfinite(covariance), covariance, 0))
    return variances[::-1], (axes * np.copysign(1, axes.sum(axis=0)))[:, ::-1]


@dataclass
class FancyPCA(ImageOnlyTransform):
    """Push colours along the image's principal axes, each by its variance times a random number.

    As in Albumentations, the push along axis k is also in proportion to channel k's distance from its mean.

    Args:
        alpha: The standard deviation of the random numbers.
    """

    alpha: Annotated[float, number(0)] = 0.1
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        strengths = rng.named("alpha_vector", [rng.normal(0, self.alpha) for _ in range(frame.channels)])
        encoding = frame.encoding

        def jitter(means: Array, covariance: Array) -> Steps:
            variances, axes = principal_axes(covariance)
            push = axes * (variances if len(means) > 1 else np.sqrt(variances)) * strengths
            return [mix_channels(np.eye(len(means)) + push, -push @ means, encoding)]

        return with_covariance(frame.form, jitter)
