"""The small, closed language that transforms speak and back ends run, for 2 and 3 dimensions alike.

Positions are continuous and list x first: pixel i covers [i, i + 1).
"""

from .boundaries import Boundary, Call, Keep, Mix, Piece, Survey, form_after
from .filters import Box, Coarse, Dense, Filter, Median, Resampled, Shaped
from .form import Canvas, Encoding, Form
from .formula import Formula, Math, Value, clamp, clip, factor_slope, formula, line, stencil, unit_slope
from .kinds import Erase, Fill, Map, Measure, Pixel, Sieve, Step, Steps, is_solid, named, solid
from .layers import Layer, blank
from .matrix import Matrix
from .parameters import Bins, Histogram, Statistic, Table

__all__ = [
    "Bins",
    "Boundary",
    "Box",
    "Call",
    "Canvas",
    "Coarse",
    "Dense",
    "Encoding",
    "Erase",
    "Fill",
    "Filter",
    "Form",
    "Formula",
    "Histogram",
    "Keep",
    "Layer",
    "Map",
    "Math",
    "Matrix",
    "Measure",
    "Median",
    "Mix",
    "Piece",
    "Pixel",
    "Resampled",
    "Shaped",
    "Sieve",
    "Statistic",
    "Step",
    "Steps",
    "Survey",
    "Table",
    "Value",
    "blank",
    "clamp",
    "clip",
    "factor_slope",
    "form_after",
    "formula",
    "is_solid",
    "line",
    "named",
    "solid",
    "stencil",
    "unit_slope",
]
