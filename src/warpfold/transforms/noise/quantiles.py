"""Inverse distribution functions, which turn a uniform number `u` into one of another distribution."""

import math

import numpy as np

from ...steps import Math, Table, Value
from ...steps.noise import normal_quantile

QUANTILES = 2048
"""The number of entries in a table of quantiles. A formula reads `table[u * QUANTILES]`."""

_SMALL_MEAN = 2.0
"""Below this mean, a Poisson quantile is found by summing probabilities."""
_MOST_COUNTED = 10
"""The largest count that such a sum can give."""


def laplace_quantile(xp: Math, u: Value) -> Value:
    tail = xp.log(xp.minimum(u, 1.0 - u) * 2.0)
    return xp.where(u < 0.5, tail, -tail)


def _small_poisson_quantile(xp: Math, u: Value, mean: Value) -> Value:
    """Return the quantile for a mean up to 2, by counting the partial sums of the probabilities below `u`."""
    target = u * xp.exp(mean) * (1 - 1e-6) - 1.0  # short of the whole sum, however that is rounded
    rate = xp.maximum(mean, 0.01)  # keeps the later terms from being denormal, which is slow
    count = xp.where(target > 0.0, 1.0, 0.0)
    term = mean
    total = mean
    for k in range(2, _MOST_COUNTED + 1):
        count = xp.where(target > total, float(k), count)
        term = term * (rate * (1 / k))
        total = total + term
    return count


def poisson_quantile(xp: Math, u: Value, mean: Value) -> Value:
    """Return the count at the quantile `u` of a Poisson distribution.

    For a mean of 2 or more, this uses the asymptotic series about the normal quantile, in powers of 1 / deviation.
    """
    z = normal_quantile(xp, u)
    deviation = xp.sqrt(xp.maximum(mean, _SMALL_MEAN))
    square = z * z
    inverse = 1.0 / deviation
    series = ((square * (1 / 270) + 7 / 810) * square - 8 / 405) * inverse - z * (square + 2.0) * (1 / 72)
    large = xp.maximum(xp.floor(mean + deviation * z + (square + 2.0) * (1 / 6) + series * inverse), 0.0)
    return xp.where(mean < _SMALL_MEAN, _small_poisson_quantile(xp, u, xp.minimum(mean, _SMALL_MEAN)), large)


def beta_quantiles(alpha: float, beta: float) -> Table:
    """Tabulate the quantiles of Beta(alpha, beta).

    The density is integrated over the logit, where it is smooth and has one peak even if it has poles at 0 and 1.
    """
    alpha, beta = max(alpha, 1e-6), max(beta, 1e-6)
    variance = 1 / alpha + 1 / beta
    core = min(math.sqrt(variance), 1.0)
    reach = 12 * (math.sqrt(variance) + variance)
    # Steps that are fine at the peak, and widen along the tails.
    edges = np.sinh(np.linspace(-1, 1, 513) * math.asinh(reach / core)) * core + math.log(alpha / beta)
    logits = (edges[1:] + edges[:-1]) / 2
    log_density = alpha * logits - (alpha + beta) * np.logaddexp(0, logits)
    cumulative = np.append(0, np.cumsum(np.exp(log_density - log_density.max()) * np.diff(edges)))
    wanted = (np.arange(QUANTILES) + 0.5) * (cumulative[-1] / QUANTILES)
    return Table(np.tanh(np.interp(wanted, cumulative, edges) / 2) / 2 + 0.5)
