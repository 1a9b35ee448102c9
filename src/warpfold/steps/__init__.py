"""The small, closed language that transforms speak and back ends run, for 2 and 3 dimensions alike.

Positions are continuous and list x first: pixel i covers [i, i + 1).
"""

from .form import Canvas, Encoding, Form
from .formula import Formula, Math, Value, clip, formula, line
from .kinds import Call, Erase, Fill, Filter, Map, Measure, Pixel, Statistic, Step, Steps
from .matrix import Matrix

__all__ = [
    "Call",
    "Canvas",
    "Encoding",
    "Erase",
    "Fill",
    "Filter",
    "Form",
    "Formula",
    "Map",
    "Math",
    "Matrix",
    "Measure",
    "Pixel",
    "Statistic",
    "Step",
    "Steps",
    "Value",
    "clip",
    "formula",
    "line",
]
