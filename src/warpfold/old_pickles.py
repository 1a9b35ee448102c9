"""Pickles of version 1 name the module of each class. This lets them find the modules that have moved since."""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType

from .arguments import deferred

_MOVED = {
    "interop.fusing.from_albumentations.door": "interop.adapters.albumentations.engine",
    "interop.fusing.from_kornia3d": "interop.adapters.kornia3d",
    "interop.fusing.scans.dialect": "interop.adapters.scans.old_pickles",
    **{
        f"interop.fusing.from_{library}": f"interop.adapters.{library}"
        for library in ("albumentations", "batchgeneratorsv2", "kornia", "monai", "timm", "torchio", "torchvision")
    },
    "interop.fusing.scans": "interop.adapters.scans",
    "interop.old.lambdas": "transforms.functions",
    "interop.old": "interop.albumentations_v1",
    "interop.smauglab": "interop.serialization.smauglab",
    "targets.params": "targets.annotations.params",
}
"""From the old name of a module, or of a package with all its modules, to the present one. The first match counts."""


def _present_name(name: str) -> str | None:
    for old, new in _MOVED.items():
        if f"{name}.".startswith(f"warpfold.{old}."):
            return name.replace(old, new, 1)
    return None


class _Importer:
    """Imports an old name as an empty module that takes its attributes from the present one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if _present_name(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make the module."""

    def exec_module(self, module: ModuleType) -> None:
        present = deferred.imported(str(_present_name(module.__name__)))
        vars(module)["__getattr__"] = partial(getattr, present)


def install() -> None:
    sys.meta_path.append(_Importer())
