"""Pure functions from steps to passes."""

from .describe import describe
from .masks import mask_steps
from .passes import Bend, Colour, Paint, Pass, Place
from .split import plan

__all__ = ["Bend", "Colour", "Paint", "Pass", "Place", "describe", "mask_steps", "plan"]
