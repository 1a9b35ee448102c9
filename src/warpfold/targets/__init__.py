"""What users hand in and get back: borrowed arrays, tables of objects, and the checks of both."""

from .annotations.objects import OBJECTS, OWNABLE, Objects
from .annotations.params import BboxParams, KeypointParams
from .annotations.sides import mirrors, pairs_by_name, swap_in_masks
from .arrays.rasters import Raster, TensorOutput
from .arrays.stacks import STACKS, Stack

__all__ = [
    "OBJECTS",
    "OWNABLE",
    "STACKS",
    "BboxParams",
    "KeypointParams",
    "Objects",
    "Raster",
    "Stack",
    "TensorOutput",
    "mirrors",
    "pairs_by_name",
    "swap_in_masks",
]
