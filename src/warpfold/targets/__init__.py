"""What users hand in and get back: borrowed arrays, tables of objects, and the checks at the door."""

from .boxes import BboxParams
from .keypoints import KeypointParams
from .objects import OBJECTS, Objects
from .rasters import Delivery, Raster
from .stacks import STACKS, Stack

__all__ = ["OBJECTS", "STACKS", "BboxParams", "Delivery", "KeypointParams", "Objects", "Raster", "Stack"]
