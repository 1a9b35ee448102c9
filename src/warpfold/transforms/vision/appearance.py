"""Changes that leave every label as it is."""

import math
from typing import Annotated, Any, ClassVar

from ...arguments import dataclass, flag, integer, number, one_of, optional, pair
from ...steps import Steps
from ...steps.form import MAX_SIDE
from ...steps.scalars import exp, lesser, sqrt
from .. import reading
from ..fields import Pair, Probability, UnitRange, fill
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from . import colour_ops as colour
from . import geometry_ops as geometry
from .fields import Parametrised, Params

Factors = Annotated[Pair, pair(number(0))]


@dataclass
class RandomPhotometricDistort(Parametrised, ImageOnlyTransform):
    """SSD's colour changes: brightness, contrast, saturation, hue and channel order, each with the chance `p`.

    Args:
        brightness: The factor of every value.
        contrast: The factor of each value's distance from the image's mean grey.
        saturation: The factor of each channel's distance from the pixel's grey.
        hue: The turn of the hue, as a share of the circle.
        p: The probability of each of the five changes.
    """

    brightness: Factors = (0.875, 1.125)
    contrast: Factors = (0.5, 1.5)
    saturation: Factors = (0.5, 1.5)
    hue: Annotated[Pair, pair(number(-0.5, 0.5))] = (-0.05, 0.05)
    p: Probability = 0.5

    _decides = True

    _assumes_range = True

    _readers: ClassVar = {
        **dict.fromkeys(("brightness_factor", "contrast_factor", "saturation_factor"), optional(reading.AMOUNT)),
        "hue_factor": optional(number(-0.5, 0.5)),
        "channel_permutation": optional(lambda value: reading.order(len(value))(value)),
    }

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        def factor(limits: Pair) -> float | None:
            return rng.uniform(*limits) if rng.random() < self.p else None

        return {
            "brightness_factor": factor(self.brightness),
            "contrast_factor": factor(self.contrast),
            "saturation_factor": factor(self.saturation),
            "hue_factor": factor(self.hue),
            "contrast_before": rng.random() < 0.5,
            "channel_permutation": rng.shuffled(range(frame.channels)) if rng.random() < self.p else None,
        }

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        factor = params["contrast_factor"]
        contrast = [] if factor is None else colour.contrast(frame, factor, pil)
        factor = params["brightness_factor"]
        steps = [] if factor is None else colour.brightness(frame, factor)
        if params["contrast_before"]:
            steps += contrast
        if (factor := params["saturation_factor"]) is not None:
            steps += colour.saturation(frame, factor, pil)
        if (turns := params["hue_factor"]) is not None:
            steps += colour.hue(frame, turns, pil)
        if not params["contrast_before"]:
            steps += contrast
        if (order := params["channel_permutation"]) is not None:
            if len(order) != frame.channels:
                raise ValueError(f"channel_permutation: {order} is no order of {frame.channels} channels")
            steps += colour.permute_channels(frame, list(map(int, order)))
        return steps


def _fill_or_random(value: Any) -> Any:
    return one_of("random")(value) if isinstance(value, str) else fill(value)


def _never_in_place(value: Any) -> bool:
    if flag(value):
        raise ValueError("inputs are never written; pass out= to the call to choose where the result goes")
    return False


@dataclass
class RandomErasing(Parametrised, ImageOnlyTransform):
    """Fill one random box of the image, as torchvision does. Labels stay.

    Args:
        scale: The box's area, as a share of the image's.
        ratio: The box's height over its width, which is drawn log-uniformly.
        value: One number for all channels or one for each, in the image's own units. "random" is standard normal noise,
            which suits an image after Normalize.
        inplace: It must be False, since inputs are never written. Pass `out=` to the call to choose where the result
            goes.
    """

    p: Probability = 0.5
    scale: UnitRange = (0.02, 0.33)
    ratio: Annotated[Pair, pair(number(0, above=True))] = (0.3, 3.3)
    value: Annotated[Any, _fill_or_random] = 0.0
    inplace: Annotated[bool, _never_in_place] = False

    _readers: ClassVar = {**dict.fromkeys("ijhw", integer(0, MAX_SIDE)), "v": optional(_fill_or_random)}

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        """Draw the box's top `i`, left `j`, height `h` and width `w`.

        `v` is its fill: numbers, "random" together with a `seed`, or None if no box fits.
        """
        width, height = frame.canvas
        low, high = math.log(self.ratio[0]), math.log(self.ratio[1])
        for _ in range(10):
            area = width * height * rng.uniform(*self.scale)
            ratio = exp(rng.uniform(low, high))
            h, w = round(sqrt(area * ratio)), round(sqrt(area / ratio))
            if lesser(height - h, width - w) > 0:
                i, j = rng.integer(0, height - h), rng.integer(0, width - w)
                seed = {"seed": rng.seed()} if isinstance(self.value, str) else {}
                return {"i": i, "j": j, "h": h, "w": w, "v": self.value, **seed}
        return {"i": 0, "j": 0, "h": height, "w": width, "v": None}

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        value = params["v"]
        box = (params["j"], params["i"], params["w"], params["h"])
        if isinstance(value, str):
            return geometry.erase_with_noise(frame, *box, params.get("seed", 2))
        return [] if value is None else geometry.erase(frame, *box, value)
