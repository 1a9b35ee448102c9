"""What users hand in and get back: borrowed arrays, tables of objects, and the checks at the door."""

from .objects import OBJECTS, OWNABLE, Objects
from .params import BboxParams, KeypointParams
from .rasters import Delivery, Raster
from .sides import mirrors, pairs_by_name, swap_in_masks
from .stacks import STACKS, Stack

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
