"""Albumentations' module paths. Each offers every public name, so that `from warpfold.core.x import Y` works."""

import sys
from types import ModuleType

_PATHS = {
    "core": "bbox_utils composition keypoints_utils serialization transforms_interface",
    "augmentations": "transforms domain_adaptation",
    "augmentations.blur": "transforms",
    "augmentations.crops": "transforms",
    "augmentations.dropout": "channel_dropout coarse_dropout cutout grid_dropout mask_dropout transforms xy_masking",
    "augmentations.geometric": "distortion flip pad resize rotate transforms",
    "augmentations.mixing": "domain_adaptation transforms",
    "augmentations.other": "lambda_transform type_transform",
    "augmentations.pixel": "transforms",
    "augmentations.spectrogram": "transform",
    "augmentations.text": "transforms",
    "augmentations.transforms3d": "transforms",
    "pytorch": "transforms",
}


def install(package: ModuleType) -> None:
    public = {name: getattr(package, name) for name in package.__all__}
    for parent, children in _PATHS.items():
        for path in (parent, *(f"{parent}.{child}" for child in children.split())):
            name = f"{package.__name__}.{path}"
            if name not in sys.modules:
                module = sys.modules[name] = ModuleType(name, __doc__)
                vars(module).update(public, __all__=package.__all__, __path__=[])
                owner, _, own = name.rpartition(".")
                setattr(sys.modules[owner], own, module)
