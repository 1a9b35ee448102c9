"""Weather and light."""

from .flare import RandomSunFlare
from .fog import RandomFog
from .gravel import RandomGravel
from .illumination import Illumination
from .plasma import PlasmaBrightnessContrast, PlasmaShadow
from .rain import RandomRain
from .shadow import RandomShadow
from .snow import RandomSnow
from .spatter import Spatter

__all__ = [
    "Illumination",
    "PlasmaBrightnessContrast",
    "PlasmaShadow",
    "RandomFog",
    "RandomGravel",
    "RandomRain",
    "RandomShadow",
    "RandomSnow",
    "RandomSunFlare",
    "Spatter",
]
