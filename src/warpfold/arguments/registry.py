"""The names under which classes are saved. A name only ever finds our own class, or one that is defined already."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any, SupportsIndex

from . import deferred
from .spelling import suggestion


class Named:
    """The base of the classes that can be found by name.

    A pickle holds the name of a built-in class and no module, so that modules may move. `instance_of` then also imports
    a deferred package under the lock. Pickle would import without it, and threads that do so at once break each other.
    """

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        kind = type(self)
        if is_built_in(kind) and is_dataclass(kind) and _can_be_made(kind):
            return instance_of, (kind.__name__,), *super().__reduce_ex__(2)[2:]
        return super().__reduce_ex__(protocol)


def instance_of(name: str) -> Any:
    """An instance without attributes. Pickles call this function, so its place and its argument are a stored format."""
    return object.__new__(class_named(name))


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("warpfold.")


def name_of(kind: type) -> str:
    return kind.__name__ if is_built_in(kind) else f"{kind.__module__}.{kind.__name__}"


def descendants(kind: type[Named]) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


def become(instance: Any, variant: type) -> None:
    """Give an instance the behaviour of a subclass of its built-in class. A user's own class stays in front of it."""
    kind: Any = type(instance)
    if not isinstance(instance, variant):
        object.__setattr__(instance, "__class__", variant if issubclass(variant, kind) else _crossed(kind, variant))


@cache
def _crossed(kind: Any, variant: Any) -> type:
    def reduce(instance: Any, _: int) -> tuple[Any, ...]:
        return _blank, (kind, variant), vars(instance)

    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__doc__": kind.__doc__}
    return type(kind.__name__, (kind, variant), {**names, "_variant": variant, "__reduce_ex__": reduce})


def _blank(kind: type, variant: type) -> Any:
    return object.__new__(_crossed(kind, variant))


def _can_be_made(kind: Any) -> bool:
    if "_variant" in vars(kind):
        return False
    return not is_built_in(kind) or (kind.__name__[0] != "_" and kind.__init__ is not object.__init__)


_built_ins: dict[str, Any] = {}
"""The built-in classes that have been seen so far. Walking all classes would cost more than making a transform does."""


def _known() -> dict[str, Any]:
    # Of two classes with one name the later wins, as when a notebook's cell is run again.
    with deferred.importing:
        known = {name_of(kind): kind for kind in descendants(Named) if _can_be_made(kind)}
    _built_ins.update({full: kind for full, kind in known.items() if is_built_in(kind)})
    return known


def class_named(name: str) -> Any:
    if name in _built_ins:
        return _built_ins[name]
    short = name.rpartition(".")[2]
    if name.startswith(("albumentations.", "warpfold.")):
        name = short
    known, packages = _known(), deferred.packages()
    while name not in known and next(packages, None):
        known = _known()
    if name in known:
        return known[name]
    # A script's classes are in `__main__` when it runs, and in its own module when it is imported.
    moved = [full for full in known if full.endswith(f".{short}")]
    if len(moved) == 1:
        return known[moved[0]]
    if moved:
        raise ValueError(f"{name!r} could be any of {', '.join(moved)}")
    advice = "; import or define that class before loading" if "." in name else suggestion(name, known)
    raise ValueError(f"unknown transform {name!r}{advice}")
