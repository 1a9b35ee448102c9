"""The names under which classes are saved. A name only ever finds a class that this process has defined already."""

from collections.abc import Iterator
from typing import Any

from .checked import Checked, suggestion


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("warpfold.")


def name_of(kind: type) -> str:
    return kind.__name__ if is_built_in(kind) else f"{kind.__module__}.{kind.__name__}"


def descendants(kind: type[Checked]) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


def _can_be_made(kind: Any) -> bool:
    return not is_built_in(kind) or (kind.__name__[0] != "_" and kind.__init__ is not object.__init__)


def class_named(name: str) -> Any:
    # Of two classes with one name the later wins, as when a notebook's cell is run again.
    known = {name_of(kind): kind for kind in descendants(Checked) if _can_be_made(kind)}
    short = name.rpartition(".")[2]
    if name.startswith(("albumentations.", "warpfold.")):
        name = short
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
