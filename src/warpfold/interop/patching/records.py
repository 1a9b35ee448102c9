"""Noticing that a program reads a library's record of its last call, which a fused call has not filled in."""

import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any, Protocol
from weakref import WeakKeyDictionary, WeakSet

from .hooks import Hook, hook
from .tracing import is_traced


class Recorder(Protocol):
    """A translation that has run calls in place of the library."""

    def before_reading(self, holder: Any) -> None:
        """The program is about to read the record of this container or member, which may be another pipeline's."""


recorders: WeakSet[Recorder] = WeakSet()
inspected: WeakSet[Any] = WeakSet()
"""The transforms of Albumentations whose `params` the program has read."""
last_calls: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""For each container of Kornia, the record of its last fused call. It outlives the translation."""


def settle_all() -> None:
    """Complete every record, since no later reading will be noticed."""
    for record in list(last_calls.values()):
        record.settle()
    last_calls.clear()
    inspected.clear()


def _before_reading(holder: Any) -> None:
    for recorder in list(recorders):
        recorder.before_reading(holder)


def hook_kornia(module: ModuleType) -> None:
    """Watch what needs Kornia's matrices: `transform_matrix`, `inverse`, and the pickling or copying of a container."""
    containers = module.AugmentationSequential, module.ImageSequential
    members = filter(None, map(vars(module).get, ["GeometricAugmentationBase2D", "GeometricAugmentationBase3D"]))
    for kind in (*containers, *members):
        for base in kind.__mro__:
            if isinstance(vars(base).get("transform_matrix"), property):
                hook(base, "transform_matrix", _settling_property)
    for kind in containers:
        hook(kind, "inverse", _settling_method)
        hook(kind, "__reduce_ex__", _settling_method)


def _settling_property(hook: Hook) -> property:
    return hook.replaced.getter(_settling(hook, hook.replaced.fget, hook.original))


def _settling_method(hook: Hook) -> Callable[..., Any]:
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return hook.original(self)(*args, **kwargs)

    return _settling(hook, getattr(hook.kind, hook.name), run)


def _settling(hook: Hook, original: Any, run: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `run`, under the name of `original`, so that the record is completed before it runs."""

    @wraps(original)
    def settled(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if hook.is_on and not is_traced():
            _before_reading(self)
        return run(self, *args, **kwargs)

    return settled


def hook_albumentations(module: ModuleType) -> None:
    """Make every transform's `params` a property, so that a reading is noticed."""
    base = vars(module).get("BasicTransform")
    if base is not None and not hasattr(base, "params"):
        hook(base, "params", lambda _: property(_params, _set_params, lambda member: vars(member).pop("params")))


def _params(member: Any) -> Any:
    """Return a member's `params`, after telling the recorders if the program, and no library, is the reader.

    The value stays in the member's `__dict__`, where Albumentations puts it.
    """
    if "params" not in vars(member):
        raise AttributeError(f"{type(member).__name__!r} object has no attribute 'params'")
    reader = sys._getframe(1)
    is_internal = reader.f_globals.get("__name__", "").startswith(("albumentations.", "warpfold."))
    is_read = not is_internal or reader.f_code.co_name == "get_applied_params"
    if is_read and type(member).__module__.startswith("albumentations.") and member not in inspected:
        inspected.add(member)
        _before_reading(member)
    return vars(member)["params"]


def _set_params(member: Any, params: Any) -> None:
    vars(member)["params"] = params
