"""Warps that bend lines."""

from .elastic import ElasticTransform
from .grid import GridDistortion
from .lens import OpticalDistortion

__all__ = ["ElasticTransform", "GridDistortion", "OpticalDistortion"]
