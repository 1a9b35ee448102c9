"""Pure functions from steps to passes."""

from .describe import describe
from .footprint import footprint
from .lower import stored_fill
from .masks import mask_steps
from .mosaics import folded
from .passes import Bend, Colour, Paint, Pass, Place
from .split import Options, adds_detail, magnifies, plan

__all__ = [
    "Bend",
    "Colour",
    "Options",
    "Paint",
    "Pass",
    "Place",
    "adds_detail",
    "describe",
    "folded",
    "footprint",
    "magnifies",
    "mask_steps",
    "plan",
    "stored_fill",
]
