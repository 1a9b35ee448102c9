"""The z-score, and the formulas that are built on it."""

from ..steps import Math, Value, formula


@formula("linear", clamps=False)
def z_score(xp: Math, value: Value, mean: Value, factor: Value) -> Value:
    """`(value - mean) / std`, where `factor` is `1 / std`.

    The caller makes the factor, since libraries differ in what they do when the standard deviation is 0.
    """
    return (value - mean) * factor


def over_std(xp: Math, amount: Value, std: Value, mean: Value) -> Value:
    """`amount / std`, or 0 where the standard deviation is no more than the rounding of values around `mean`."""
    return xp.where(std > abs(mean) * 2e-6 + 1e-30, amount / std, 0.0)


@formula("linear", clamps=False)
def standardise(xp: Math, value: Value, mean: Value, std: Value, new_std: Value) -> Value:
    """Take values of this mean and standard deviation to the mean 0 and `new_std`. Constant values become 0."""
    return z_score.function(xp, value, mean, over_std(xp, new_std, std, mean))
