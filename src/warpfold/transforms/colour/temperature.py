"""The colour of the light."""

from typing import Annotated, Literal

from ...arguments import dataclass, integer, number, optional, pair
from ...arguments.codes import NoneReadsAs
from ...steps import Pixel, Steps
from ..fields import IntegerPair, Probability
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from .spaces import require_rgb
from .tone import gain

_STEP = 500
_WHITE = 6000
_HOTTEST = 15000
_COOLEST = {"blackbody": 3000, "cied": 4000}
_TEMPERATURES = {mode: number(coolest) for mode, coolest in _COOLEST.items()}

# Albumentations' red and blue gains, in thousandths of green's, for every 500 K from the coolest.
# fmt: off
_GAINS = {
    "blackbody": (
        (1674, 1481, 1354, 1262, 1191, 1133, 1086, 1046, 1011, 981, 954, 930, 909, 889, 871, 855, 840, 826, 813, 802,
         791, 780, 770, 761, 753),
        (3, 393, 575, 708, 813, 901, 975, 1039, 1094, 1142, 1185, 1223, 1257, 1288, 1315, 1341, 1363, 1384, 1403, 1420,
         1437, 1451, 1465, 1478, 1490),
    ),
    "cied": (
        (1318, 1221, 1146, 1087, 1039, 997, 962, 930, 902, 877, 854, 833, 814, 797, 780, 765, 751, 737, 725, 713, 702,
         691, 682),
        (518, 653, 762, 853, 931, 997, 1055, 1105, 1150, 1189, 1224, 1255, 1283, 1309, 1332, 1352, 1371, 1389, 1405,
         1420, 1434, 1446, 1458),
    ),
}
# fmt: on


def _gains(mode: str, kelvin: float) -> tuple[float, float, float]:
    """Interpolate the factors of red, green and blue for a light of this temperature."""
    place = (min(kelvin, _HOTTEST - 1e-6) - _COOLEST[mode]) / _STEP
    index = int(place)
    share = place - index
    red, blue = ((row[index] * (1 - share) + row[index + 1] * share) / 1000 for row in _GAINS[mode])
    return red, 1.0, blue


@dataclass
class PlanckianJitter(ImageOnlyTransform):
    """Relight with a black body or CIE daylight of random temperature, which is below 6000 K two times in five.

    Args:
        mode: The light: a black body, or CIE daylight.
        temperature_limit: The temperatures in kelvin, which must include 6000. None means all: up to 15000, from 3000
            for a black body and from 4000 for daylight.
        sampling_method: How the distance from 6000 K is drawn. "gaussian" stays nearer to it.
    """

    mode: Literal["blackbody", "cied"] = "blackbody"
    temperature_limit: Annotated[
        IntegerPair, NoneReadsAs(lambda light: (_COOLEST[light.mode], _HOTTEST)), optional(pair(integer()))
    ] = None
    sampling_method: Literal["uniform", "gaussian"] = "uniform"
    p: Probability = 0.5

    _assumes_range = True

    def _check(self) -> None:
        coolest = _COOLEST[self.mode]
        limit = self.temperature_limit
        if not coolest <= limit[0] <= _WHITE <= limit[1] <= _HOTTEST:
            raise ValueError(f"temperature_limit must include {_WHITE} and lie in {(coolest, _HOTTEST)}, not {limit}")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        low, high = self.temperature_limit
        end = low if rng.random() < 0.4 else high
        share = rng.random() if self.sampling_method == "uniform" else min(abs(rng.normal()) / 3, 1)
        kelvin = rng.named("temperature", _WHITE + (end - _WHITE) * share, read=_TEMPERATURES[self.mode])
        require_rgb(frame)
        return [Pixel(gain, _gains(self.mode, kelvin), 0.0)]
