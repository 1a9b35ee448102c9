"""Builds a class from another release's spelling of its arguments. A call that is valid in 2.0.8 never gets here."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...arguments import parsers_of, suggestion
from ...arguments.registry import become
from ..albumentations_v1.conversions import Arguments
from .releases import Spelling, SpellingV1, SpellingX
from .table_v1 import Version


def _refuse_unknown(kind: type, names: Collection[str], spellings: list[Spelling]) -> None:
    known = [*parsers_of(kind), *(name for spelling in spellings for name in sorted(spelling.foreign))]
    for name in names:
        if name not in known:
            raise TypeError(f"{kind.__name__}: unknown argument {name!r}{suggestion(name, known)}")


def _build(transform: Any, spelling: Spelling, given: Arguments, saved_by: Version | None = None) -> None:
    """Initialise the instance. If that fails, it has its class and its attributes of before."""
    kind, arguments = spelling.translated(given, saved_by)
    first_kind, attributes = type(transform), dict(vars(transform))
    try:
        become(transform, kind)
        # The constructor that takes the fields alone.
        getattr(kind.__init__, "__wrapped__", kind.__init__)(transform, **arguments)
    except (TypeError, ValueError) as error:
        object.__setattr__(transform, "__class__", first_kind)
        object.__setattr__(transform, "__dict__", attributes)
        message = str(error)
        for name in given.keys() & spelling.renamed.keys():
            message = message.replace(f": {spelling.renamed[name]}: ", f": {name}: ", 1)
        raise type(error)(message) from None


def as_saved(spelling: Spelling, arguments: Arguments, version: Version) -> Any:
    """Make a built-in transform or container with the meaning that it had in the release of this version."""
    _refuse_unknown(spelling.kind, arguments, [spelling])
    transform = object.__new__(spelling.kind)
    _build(transform, spelling, arguments, version)
    return transform


def _candidates(kind: type, keywords: Collection[str]) -> Iterator[Spelling]:
    """Yield the releases whose call this may be, in the order in which to try them."""
    foreign = {name for name in keywords if name not in parsers_of(kind)}
    old = SpellingV1(kind) if SpellingV1.differs(kind) else None
    if old and foreign <= old.foreign:
        yield old
        if foreign:
            return
    new = SpellingX(kind) if SpellingX.differs(kind) else None
    _refuse_unknown(kind, foreign, [spelling for spelling in (old, new) if spelling])
    if new and foreign - new.foreign:
        raise TypeError(
            f"{kind.__name__}: {min(foreign - new.foreign)} is an argument of Albumentations 1.x, and "
            f"{min(foreign & new.foreign)} is one of AlbumentationsX; write the call for one of them"
        )
    if new and (foreign or new.names.issuperset(keywords)):
        yield new


def initialise(
    transform: Any, kind: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], refusal: Exception | None
) -> None:
    """Finish a constructor's call that is not valid in 2.0.8. `refusal` is the error that it raised as such, if any."""
    errors = []
    for spelling in _candidates(kind, kwargs):
        try:
            return _build(transform, spelling, spelling.bound(args, kwargs))
        except (TypeError, ValueError) as error:
            errors.append(error)
    # It is valid in no release. Without a foreign keyword, it was most likely meant for 2.0.8.
    if refusal and (not errors or len(args) <= sum(not field.kw_only for field in spelling.fields.values())):
        raise refusal
    raise errors[0]
