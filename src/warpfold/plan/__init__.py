"""Pure functions from steps to passes."""

from .describe import describe
from .passes import Bend, Colour, Paint, Pass, Place
from .split import Options, plan

__all__ = ["Bend", "Colour", "Options", "Paint", "Pass", "Place", "describe", "plan"]
