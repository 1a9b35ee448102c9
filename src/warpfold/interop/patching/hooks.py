"""Replacing an attribute of a library's class, and putting it back."""

from collections.abc import Callable
from typing import Any

from ..fusing.unpatched import hooks


class Hook:
    """own: what the class itself had under that name. It is None if the class inherited it, or had nothing."""

    def __init__(self, kind: Any, name: str, make: Callable[["Hook"], Any]) -> None:
        self.kind = kind
        self.name = name
        self.own: Any = vars(kind).get(name)
        self.is_on = True
        self._replacement = make(self)
        setattr(kind, name, self._replacement)

    def undo(self) -> None:
        """If other code has wrapped the replacement since, that stays, and the replacement only passes calls on."""
        self.is_on = False
        if vars(self.kind).get(self.name) is not self._replacement:
            return
        if self.own is None:
            delattr(self.kind, self.name)
        else:
            setattr(self.kind, self.name, self.own)

    def original(self, instance: Any) -> Any:
        """The attribute as the instance would have it without this hook."""
        if self.own is None:
            return getattr(super(self.kind, instance), self.name)
        return self.own.__get__(instance)


def hook(kind: Any, name: str, make: Callable[[Hook], Any]) -> None:
    """Set the attribute to what `make` returns, unless that has been done."""
    if not any(each.kind is kind and each.name == name for each in hooks):
        hooks.append(Hook(kind, name, make))
