"""Noticing when a library has been imported.

`startup/sitecustomize.py` loads this file alone, before the program's first line. So it imports nothing of ours, and
nothing that a program might configure or shadow.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_WATCHED = frozenset(
    [
        "albumentations",
        "kornia.augmentation",
        "monai.transforms",
        "torchio",
        "torchvision.transforms",
        "torchvision.transforms.v2",
    ]
)
"""The modules that export the containers."""


class _Finder:
    """Leaves the search to the finders after it, and only adds a call to the end of the import."""

    notify: Callable[[], object] | None = None

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _WATCHED or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Runs a module with its real loader, which it leaves on the module, and then calls `notify`."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if _finder.notify:
            _finder.notify()


_finder = _Finder()


def watch(notify: Callable[[], object]) -> None:
    """Call this function, instead of any earlier one, after each import of a module that exports containers."""
    _finder.notify = notify
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def unwatch() -> None:
    _finder.notify = None
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
