"""What users hand in and get back: borrowed arrays, tables of objects, and the checks at the door."""

from .boxes import BboxParams, Boxes
from .keypoints import KeypointParams, Keypoints
from .rasters import Delivery, Raster
from .routes import Route, follow

__all__ = ["BboxParams", "Boxes", "Delivery", "KeypointParams", "Keypoints", "Raster", "Route", "follow"]
