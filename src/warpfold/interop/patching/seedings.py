"""Counting how often the program seeds torch's generator, or saves or restores its state."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from .hooks import hook
from .tracing import is_traced

count = 0


def hook_torch() -> None:
    for module in sys.modules["torch"], sys.modules["torch.random"]:
        for name in "manual_seed", "get_rng_state", "set_rng_state":
            hook(module, name, lambda hooked: _counting(hooked.replaced))


@cache  # a function keeps one identity under both its names, as pickle demands
def _counting(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def counted(*args: Any, **kwargs: Any) -> Any:
        global count
        if not is_traced():
            count += 1
        return original(*args, **kwargs)

    return counted
