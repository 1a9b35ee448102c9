"""The steps that transforms return and back ends run: a small, closed set, the same for 2 and 3 dimensions.

Positions are continuous and list x first: pixel i covers [i, i + 1).
"""

from .boundaries import Boundary, Call, Mix, Piece, Readback, form_after
from .filters import Box, Coarse, Dense, Filter, Median, Resampled, Shaped, Sparse
from .form import Canvas, Encoding, Fixed, Form
from .formula import Formula, Math, Value, clamp, clip, factor_slope, formula, line, stencil, unit_slope
from .kinds import BoxFilter, Erase, Fill, Map, Measure, Pixel, Step, Steps, is_volumetric, named, volumetric
from .layers import Branch, Keep, Layer, Recall, View, blank
from .matrix import Matrix
from .packed import Packed, expanded
from .parameters import Bins, Computed, Histogram, Statistic, Table
from .tables import TableMath, Tabulate

__all__ = [
    "Bins",
    "Boundary",
    "Box",
    "BoxFilter",
    "Branch",
    "Call",
    "Canvas",
    "Coarse",
    "Computed",
    "Dense",
    "Encoding",
    "Erase",
    "Fill",
    "Filter",
    "Fixed",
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
    "Packed",
    "Piece",
    "Pixel",
    "Readback",
    "Recall",
    "Resampled",
    "Shaped",
    "Sparse",
    "Statistic",
    "Step",
    "Steps",
    "Table",
    "TableMath",
    "Tabulate",
    "Value",
    "View",
    "blank",
    "clamp",
    "clip",
    "expanded",
    "factor_slope",
    "form_after",
    "formula",
    "is_volumetric",
    "line",
    "named",
    "stencil",
    "unit_slope",
    "volumetric",
]
