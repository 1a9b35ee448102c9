"""Replacing an attribute of a library's class, and putting it back."""

from collections.abc import Callable
from typing import Any

from ..fusing.unpatched import hooks


class Hook:
    """An attribute of a class or module, replaced by what `make` returns for this hook."""

    def __init__(self, kind: Any, name: str, make: Callable[["Hook"], Any]) -> None:
        self.kind = kind
        self.name = name
        self.replaced: Any = vars(kind).get(name)
        """What the class itself had under that name. It is None if the class inherited it, or had nothing."""
        self.is_on = True
        self._replacement = make(self)
        setattr(kind, name, self._replacement)

    def undo(self) -> None:
        """Put the attribute back. If other code has wrapped it since, that stays, and ours only passes calls on."""
        self.is_on = False
        if vars(self.kind).get(self.name) is not self._replacement:
            return
        if self.replaced is None:
            delattr(self.kind, self.name)
        else:
            setattr(self.kind, self.name, self.replaced)

    def original(self, instance: Any) -> Any:
        """Return the attribute as the instance would have it without this hook."""
        if self.replaced is None:
            return getattr(super(self.kind, instance), self.name)
        return self.replaced.__get__(instance)


def hook(kind: Any, name: str, make: Callable[[Hook], Any]) -> None:
    """Set the attribute to what `make` returns, unless that has been done."""
    if not any(existing.kind is kind and existing.name == name for existing in hooks):
        hooks.append(Hook(kind, name, make))
