"""`patch` and `unpatch`, which replace the call methods of other libraries' containers and put them back."""

import gc
import sys
from functools import partial

from ...arguments import deferred
from ..fusing.unpatched import hooks
from . import counts, forks, imports, switches, tracing
from .hooks import hook
from .owners import OWNERS
from .summary import summary


class Patch:
    """What `patch` returns. As a context manager it undoes the patch at its end, unless that was on already."""

    _is_on = False

    def __init__(self, is_first: bool) -> None:
        self._is_first = is_first

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_first:
            unpatch()

    def summary(self) -> str:
        """Describe what this process has fused since the patch was put on, and why anything else ran as before."""
        return summary([counts.counts()])


def patch() -> Patch:
    """Make the containers of Albumentations, torchvision, Kornia, MONAI and TorchIO fuse themselves when called.

    It holds for containers that exist already, and for libraries that are imported later. It imports none of them.

    The result has a `summary()` of what was fused. Use it in a `with` block, or call `unpatch`, to end the patch.
    """
    with deferred.importing:
        is_first = not Patch._is_on
        Patch._is_on = True
        if is_first:
            counts.restart()
            forks.load_adapters_before_forks()
            gc.callbacks.append(switches.release_before_collecting)
        imports.watch(_hook_what_is_imported)
        _hook_what_is_imported()
    return Patch(is_first)


def unpatch() -> None:
    """Give the libraries their own methods back, and drop every translation."""
    with deferred.importing:
        Patch._is_on = False
        imports.unwatch()
        while hooks:
            hooks.pop().undo()
        switches.clear()
        if switches.release_before_collecting in gc.callbacks:
            gc.callbacks.remove(switches.release_before_collecting)


def _hook_what_is_imported() -> None:
    tracing.find_torch()
    for owner in OWNERS:
        if (module := sys.modules.get(owner.module)) is None:
            continue
        # A module that another one is still importing lacks some classes, and is looked at again when it is complete.
        kinds = tuple(filter(None, map(vars(module).get, owner.containers)))
        if len(kinds) < len(owner.containers):
            continue
        for kind in kinds:
            holder = owner.holder(kind)
            hook(holder, owner.method, partial(switches.entry_point, owner, kinds))
        owner.hook_records(module)
