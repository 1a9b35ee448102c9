"""Where public names are found: in the top package, which imports some on first use, and at Albumentations' paths."""

import opcode
import sys
from types import ModuleType
from typing import Any

from .arguments import deferred

_PATHS = {
    "core": "bbox_utils composition keypoints_utils serialization transforms_interface utils",
    "augmentations": "bbox_utils domain_adaptation functional keypoints_utils transforms utils",
    "augmentations.blur": "functional transforms",
    "augmentations.crops": "functional transforms",
    "augmentations.dropout": "channel_dropout coarse_dropout cutout grid_dropout mask_dropout transforms xy_masking",
    "augmentations.geometric": "distortion flip functional pad resize rotate transforms",
    "augmentations.mixing": "domain_adaptation transforms",
    "augmentations.other": "lambda_transform type_transform",
    "augmentations.pixel": "functional transforms",
    "augmentations.spectrogram": "transform",
    "augmentations.text": "transforms",
    "augmentations.transforms3d": "transforms",
    "pytorch": "functional transforms",
}
_DEFERRED_MODULES = "data", "inference", "recipes"

_public: dict[str, Any] = {}
"""What has been imported so far."""


class _Namespace(ModuleType):
    """Offers every public name. Whatever lists them, be it `vars`, `dir` or `import *`, imports them all first."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return vars(self)[name]
        if name in _DEFERRED_MODULES and self.__name__ == __package__:
            return deferred.imported(f".{name}", __package__)
        if _holds_helpers(self) and not name.startswith("_") and name in _helpers():
            return _helpers()[name]
        if name not in _public and not name.startswith("_"):
            for package in deferred.packages():
                if name in _note(package):
                    break
        if name not in _public:
            if not name.startswith("_") and name in _helpers():
                return _helpers()[name]
            raise _missing(self, name)
        setattr(self, name, _public[name])
        return _public[name]

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        names = super().__dict__
        if "__all__" not in names:
            for package in deferred.packages():
                _note(package)
            for name in _DEFERRED_MODULES:
                deferred.imported(f".{name}", __package__)
            offered = {**_public, **_helpers()} if _holds_helpers(self) else _public
            names.update({**offered, **names}, __all__=list(offered))
        return names


def _holds_helpers(module: ModuleType) -> bool:
    """Whether Albumentations has helper functions at this path. Other paths offer them too, but don't list them."""
    return module.__name__.endswith(("functional", "utils"))


def _helpers() -> dict[str, Any]:
    return deferred.imported(".interop.functional", __package__).HELPERS


def _missing(module: ModuleType, name: str) -> Exception:
    """Return the error for a name that `_Namespace.__getattr__` doesn't find."""
    message = f"module {module.__name__!r} has no attribute {name!r}"
    if _holds_helpers(module) and not name.startswith("__"):
        message += ": warpfold has only the common helpers of Albumentations, which docs/functional.md lists"
        # `from ... import` would replace an AttributeError's message with its own.
        caller = sys._getframe(2)
        if caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
            return ImportError(message, name=module.__name__)
    return AttributeError(message, name=name, obj=module)


def _note(package: ModuleType) -> list[str]:
    _public.update({name: getattr(package, name) for name in package.__all__})
    return package.__all__


def install(package: ModuleType, *later: str) -> None:
    """`later` are the packages whose exports belong to the top one too, but are not imported yet."""
    _note(package)
    del package.__all__
    deferred.names[:] = [f"{package.__name__}.{name}" for name in later]
    package.__class__ = _Namespace
    for parent, children in _PATHS.items():
        for path in (parent, *(f"{parent}.{child}" for child in children.split())):
            name = f"{package.__name__}.{path}"
            if name not in sys.modules:
                module = sys.modules[name] = _Namespace(name, "Every public name of warpfold, at Albumentations' path.")
                module.__path__ = []
                above, _, leaf = name.rpartition(".")
                setattr(sys.modules[above], leaf, module)
