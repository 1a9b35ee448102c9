"""Image augmentation, compiled. The vocabulary is Albumentations': `import warpfold as A`."""

import sys as _sys
import typing as _typing

from . import import_paths as _import_paths
from . import interop as _interop
from . import old_pickles as _old_pickles
from .compose import Compose, ReplayCompose
from .interop import *
from .targets import BboxParams, KeypointParams
from .targets.arrays.transfers import to_device, to_host
from .targets.io.files import ImageFile, ImageFileError
from .transforms import colour as _colour
from .transforms import distortion as _distortion
from .transforms import dropout as _dropout
from .transforms import filters as _filters
from .transforms import geometry as _geometry
from .transforms import mixing as _mixing
from .transforms import noise as _noise
from .transforms import volumes as _volumes
from .transforms import weather as _weather
from .transforms.colour import *
from .transforms.container_base import Container as BaseCompose
from .transforms.containers import DuringEpochs, OneOf, OneOrOther, RandomOrder, Sequential, SomeOf
from .transforms.decorators import map_transform, pixel_transform
from .transforms.distortion import *
from .transforms.dropout import *
from .transforms.filters import *
from .transforms.functions import Lambda, NoOp
from .transforms.geometry import *
from .transforms.interface import BasicTransform, DualTransform, ImageOnlyTransform, Transform3D
from .transforms.mixing import *
from .transforms.noise import *
from .transforms.regional import SelectiveRegionTransform
from .transforms.selective import SelectiveChannelTransform
from .transforms.volumes import *
from .transforms.weather import *

__version__ = "0.1.0"

__all__ = [
    "BaseCompose",
    "BasicTransform",
    "BboxParams",
    "Compose",
    "DualTransform",
    "DuringEpochs",
    "ImageFile",
    "ImageFileError",
    "ImageOnlyTransform",
    "KeypointParams",
    "Lambda",
    "NoOp",
    "OneOf",
    "OneOrOther",
    "RandomOrder",
    "ReplayCompose",
    "SelectiveChannelTransform",
    "SelectiveRegionTransform",
    "Sequential",
    "SomeOf",
    "Transform3D",
    "map_transform",
    "pixel_transform",
    "to_device",
    "to_host",
]
__all__ += _colour.__all__
__all__ += _distortion.__all__
__all__ += _dropout.__all__
__all__ += _filters.__all__
__all__ += _geometry.__all__
__all__ += _mixing.__all__
__all__ += _noise.__all__
__all__ += _volumes.__all__
__all__ += _weather.__all__
__all__ += _interop.__all__

if _typing.TYPE_CHECKING:  # at run time, these are imported on first use
    from . import data as _data
    from . import inference as inference
    from . import recipes as recipes
    from .data import *
    from .interop import fusing as _fusing
    from .interop import patching as _patching
    from .interop import verify as _verify
    from .interop.fusing import *
    from .interop.patching import *
    from .interop.verify import *
    from .transforms import albumentations_x as _albumentations_x
    from .transforms import intensity as _intensity
    from .transforms import smauglab as _smauglab
    from .transforms import vision as _vision
    from .transforms.albumentations_x import *
    from .transforms.intensity import *
    from .transforms.smauglab import *
    from .transforms.vision import *

    __all__ += _data.__all__
    __all__ += _fusing.__all__
    __all__ += _patching.__all__
    __all__ += _verify.__all__
    __all__ += _vision.__all__
    __all__ += _intensity.__all__
    __all__ += _smauglab.__all__
    __all__ += _albumentations_x.__all__

_import_paths.install(
    _sys.modules[__name__],
    *("data", "interop.fusing", "interop.patching", "interop.verify"),
    *("transforms.vision", "transforms.intensity", "transforms.smauglab", "transforms.albumentations_x"),
    "interop.albumentations_x",
)
_old_pickles.install()
