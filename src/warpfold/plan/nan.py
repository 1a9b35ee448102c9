"""A NaN pixel stays NaN. Clamps, choices and tables would each turn it into a number, so formulas are wrapped."""

from dataclasses import replace
from functools import lru_cache, wraps

from ..steps import Formula, Math, Pixel, Value, clip


def keeping_nan(step: Pixel, clamp: bool) -> Pixel:
    """Return the step with a formula that gives NaN for NaN. With `clamp`, that formula also does the clamping."""
    formula = step.formula
    if not clamp and (formula.replaces or (formula.texture == "linear" and not formula.clamps)):
        return step
    return step.given(step.parameters, _wrapped(formula, clamp, step.layered))


@lru_cache(maxsize=1024)
def _wrapped(formula: Formula, clamp: bool, layered: bool) -> Formula:
    # These formulas carry NaN through by themselves, into just the channels and places that it belongs in.
    carries = formula.replaces or (formula.mixes and formula.texture == "linear")

    @wraps(formula.function)
    def function(xp: Math, value: Value, *parameters: Value) -> Value:
        given = sum(value[1:], value[0]) if formula.mixes else value
        missing = given != given

        def finished(result: Value) -> Value:
            kept = clip(xp, result) if clamp else result
            if isinstance(result, int | float):
                return kept if carries else xp.where(missing, given, kept)
            if layered:  # the NaN may come from the other picture
                kept = xp.where(result != result, result, kept)
            return xp.where(missing & (result != result) if carries else missing, given, kept)

        results = formula.function(xp, value, *parameters)
        return list(map(finished, results)) if isinstance(results, list) else finished(results)

    return replace(formula, function=function, clamps=False)
