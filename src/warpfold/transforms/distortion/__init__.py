"""Warps that bend lines."""

from .control_points import PiecewiseAffine, ThinPlateSpline
from .elastic import ElasticTransform
from .grid import GridDistortion
from .lens import OpticalDistortion
from .mesh import GridElasticDeform

__all__ = [
    "ElasticTransform",
    "GridDistortion",
    "GridElasticDeform",
    "OpticalDistortion",
    "PiecewiseAffine",
    "ThinPlateSpline",
]
