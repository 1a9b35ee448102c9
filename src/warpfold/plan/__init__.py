"""Pure functions from steps to passes, written as phases that can be traced."""

from .describe import describe
from .fills import stored_fill
from .footprint import footprint
from .lookahead import Start
from .masks import mask_steps
from .mosaics import folded
from .passes import Begin, Bend, Colour, End, Finish, Measurement, Needs, Operation, Options, Paint, Pass, Place
from .planning import PHASES, items_of, plan
from .rules import adds_detail, magnifies

__all__ = [
    "PHASES",
    "Begin",
    "Bend",
    "Colour",
    "End",
    "Finish",
    "Measurement",
    "Needs",
    "Operation",
    "Options",
    "Paint",
    "Pass",
    "Place",
    "Start",
    "adds_detail",
    "describe",
    "folded",
    "footprint",
    "items_of",
    "magnifies",
    "mask_steps",
    "plan",
    "stored_fill",
]
