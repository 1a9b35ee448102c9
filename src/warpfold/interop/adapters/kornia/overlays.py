"""Rules for what Kornia lays over a picture: noise, light and holes."""

import math

from ....steps import Erase, Math, Pixel, Steps, Value, formula
from ....steps.noise import normal, uniform
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .formulas import clamped
from .reading import attributes, in_units, uniformly
from .releases import BEFORE_0_9


@formula("noise", clamps=False)
def _add_noise(xp: Math, value: Value, mean: Value, std: Value) -> Value:
    return value + mean + std * normal(xp, xp.position)


@formula("noise", clamps=False, replaces=True)
def _salt_and_pepper(xp: Math, value: Value, amount: Value, salt: Value) -> Value:
    chance = uniform(xp, xp.position, shared=True)
    return xp.where(chance < amount * salt, 1.0, xp.where(chance < amount, 0.0, value))


@clamped(positional=True)
def _add_plane(xp: Math, value: Value, slope_x: Value, slope_y: Value, offset: Value) -> Value:
    return value + xp.position[0] * slope_x + xp.position[1] * slope_y + offset


@clamped(positional=True)
def _add_bell(
    xp: Math, value: Value, x: Value, y: Value, fall_x: Value, fall_y: Value, peak: Value, height: Value, offset: Value
) -> Value:
    x, y = xp.position[0] - x, xp.position[1] - y
    return value + xp.exp(xp.maximum(peak - x * x * fall_x - y * y * fall_y, -60.0)) * height + offset


def _draw_noise(settings: Config, rng: Rng, frame: Frame) -> Params:
    return {**uniformly(settings, rng, frame), "seed": rng.seed()}


def _noise(settings: Config, params: Params, frame: Frame) -> Steps:
    return [Pixel(_add_noise, settings.mean, settings.std, seed=params["seed"])]


def _uneven_noise(settings: Config) -> str | None:
    return "its mean or std is not one number" if tuple in (type(settings.mean), type(settings.std)) else None


def _draw_salt_and_pepper(settings: Config, rng: Rng, frame: Frame) -> Params:
    return {"seed": rng.seed(), **{f"{name}_factor": rng.uniform(*ends) for name, ends in settings.ranges.items()}}


def _salt_and_pepper_steps(settings: Config, params: Params, frame: Frame) -> Steps:
    return [Pixel(_salt_and_pepper, params["amount_factor"], params["salt_and_pepper_factor"], seed=params["seed"])]


def _signed_gain(params: Params) -> float:
    return params["gain"] if params["sign"] >= 0 else -params["gain"]


def _ramps(*directions: tuple[int, int]) -> Rule:
    """Return a rule for light that grows linearly from none to the gain, along one of these directions."""

    def steps(settings: Config, params: Params, frame: Frame) -> Steps:
        signs = [sign * (side > 1) for sign, side in zip(directions[int(params["directions"])], frame.canvas)]
        share = _signed_gain(params) / max(sum(map(abs, signs)), 1)
        slopes = [sign * share / max(side - 1, 1) for sign, side in zip(signs, frame.canvas)]
        return [Pixel(_add_plane, *slopes, share * signs.count(-1) - sum(slopes) / 2)]

    return Rule(steps, draw=uniformly)


def _draw_bell(settings: Config, rng: Rng, frame: Frame) -> Params:
    ranges = settings.ranges
    axes = {name: (rng.uniform(*ranges[name]), rng.uniform(*ranges[name])) for name in ("center", "sigma")}
    return {"gain": rng.uniform(*ranges["gain"]), "sign": rng.uniform(*ranges["sign"]), **axes}


def _bell(settings: Config, params: Params, frame: Frame) -> Steps:
    """Add a Gaussian of light, stretched so that the dimmest pixel gets nothing and the brightest gets the gain."""
    centres = [share * side for share, side in zip(params["center"], frame.canvas)]
    if BEFORE_0_9:
        centres = [round(centre) + side % 2 / 2 for centre, side in zip(centres, frame.canvas)]
    falls = [0.5 / max(share * side, 0.05) ** 2 for share, side in zip(params["sigma"], frame.canvas)]
    nearest = furthest = 0.0
    for centre, fall, side in zip(centres, falls, frame.canvas):
        nearest += fall * (min(math.floor(centre), side - 1) + 0.5 - centre) ** 2
        furthest += fall * (max(centre, side - centre) - 0.5) ** 2
    least = math.exp(nearest - furthest)
    # Kornia stretches a bell that sums to 1, and adds 1e-6 to its extent, which on a large image dims it.
    total = math.prod(map(_bell_sum, centres, falls, frame.canvas))
    height = _signed_gain(params) / (1 - least + 1e-6 * total)
    return [Pixel(_add_bell, *centres, *falls, nearest, height, -least * height)]


def _bell_sum(centre: float, fall: float, side: int) -> float:
    """Integrate a Gaussian of height 1 along one side of the canvas."""
    root = math.sqrt(fall)
    return math.sqrt(math.pi) / (2 * root) * (math.erf((side - centre) * root) + math.erf(centre * root))


def _draw_hole(settings: Config, rng: Rng, frame: Frame) -> Params:
    """Draw a box to erase. If the range of ratios includes 1, tall and wide boxes are equally likely."""
    ranges = settings.ranges
    full_width, full_height = frame.canvas
    area = rng.uniform(*ranges["scale"]) * full_width * full_height
    tallness = max(rng.uniform(*(ranges.get("ratio") or ranges[rng.choice(("ratio1", "ratio2"))])), 1e-12)
    width = min(max(round(math.sqrt(area / tallness)), 1), full_width)
    height = min(max(round(math.sqrt(area * tallness)), 1), full_height)
    x, y = rng.integer(0, full_width - width), rng.integer(0, full_height - height)
    return {"xs": x, "ys": y, "widths": width, "heights": height}


def _hole(settings: Config, params: Params, frame: Frame) -> Steps:
    x, y, width, height = (int(params[name]) for name in ("xs", "ys", "widths", "heights"))
    return [Erase((x, y), (width, height), in_units(settings.value, frame), 0, hides=False)]


RULES = {
    "RandomGaussianNoise": Rule(
        _noise, Check(_uneven_noise), draw=_draw_noise, noisy=True, read=attributes("mean", "std")
    ),
    "RandomSaltAndPepperNoise": Rule(_salt_and_pepper_steps, draw=_draw_salt_and_pepper, noisy=True),
    "RandomLinearIllumination": _ramps((0, 1), (0, -1), (1, 0), (-1, 0)),
    "RandomLinearCornerIllumination": _ramps((1, 1), (-1, 1), (1, -1), (-1, -1)),
    "RandomGaussianIllumination": Rule(_bell, draw=_draw_bell),
    "RandomErasing": Rule(_hole, draw=_draw_hole, read=attributes("value")),
}
