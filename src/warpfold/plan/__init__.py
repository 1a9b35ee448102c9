"""The planner: pure functions from steps to passes.

It is written as three phases that can be traced (see `jit`): `lookahead`, `split` and `lowering`. `passes` defines what
they produce, and `rules` says where a pass must end.
"""

from .describe import describe
from .fills import stored_fill
from .footprint import fineness, footprint
from .lookahead import Start
from .masks import mask_steps
from .mosaics import folded
from .passes import (
    Begin,
    Bend,
    Colour,
    End,
    Finish,
    Measurement,
    Needs,
    Operation,
    Options,
    Origins,
    Paint,
    Pass,
    Place,
    Tabulation,
    made_up_origins,
)
from .planning import PHASES, flat_steps, items_of, plan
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
    "Origins",
    "Paint",
    "Pass",
    "Place",
    "Start",
    "Tabulation",
    "adds_detail",
    "describe",
    "fineness",
    "flat_steps",
    "folded",
    "footprint",
    "items_of",
    "made_up_origins",
    "magnifies",
    "mask_steps",
    "plan",
    "stored_fill",
]
