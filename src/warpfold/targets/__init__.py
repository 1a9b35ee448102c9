"""What users hand in and get back: borrowed arrays, tables of objects, and the checks at the door."""

from .annotations.objects import OBJECTS, OWNABLE, Objects
from .annotations.params import BboxParams, KeypointParams
from .annotations.sides import mirrors, pairs_by_name, swap_in_masks
from .arrays.rasters import Delivery, Raster
from .arrays.stacks import STACKS, Stack

__all__ = [
    "OBJECTS",
    "OWNABLE",
    "STACKS",
    "BboxParams",
    "Delivery",
    "KeypointParams",
    "Objects",
    "Raster",
    "Stack",
    "mirrors",
    "pairs_by_name",
    "swap_in_masks",
]
