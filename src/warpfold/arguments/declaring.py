"""The decorator of the classes that users configure."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from .checked import Checked
from .codes import ReadsAs, ReadsAsCode, ShownField
from .manual import Docstring
from .omegaconf import FieldsHiddenFromOmegaConf

if TYPE_CHECKING:  # editors and type checkers then derive the constructor from the fields
    from dataclasses import dataclass as dataclass
else:

    def dataclass(cls: Any = None, /, **options: Any) -> Any:
        """Make a standard dataclass whose `help()` has a plain signature and explains each argument."""
        if cls is None:
            return partial(dataclass, **options)
        dataclasses.dataclass(cls, **{"repr": not issubclass(cls, Checked), **options})
        cls.__doc__ = Docstring(cls.__doc__)
        cls.__init__.__annotations__ = _plain_annotations(cls)
        if issubclass(cls, Checked):
            cls.__init__ = cls._constructor(cls.__init__)
            cls._is_declared = True
            complete(cls)
        return cls


def _plain_annotations(cls: type) -> dict[str, Any]:
    """The types that jsonargparse can't tell from a default. They lack their parsers, which print as addresses."""
    annotations: dict[str, Any] = {}
    for field in dataclasses.fields(cls):
        notes = getattr(field.type, "__metadata__", ())
        plain = get_args(field.type)[0] if notes else field.type
        if isinstance(field.default, str) and any(isinstance(note, ReadsAsCode) for note in notes):
            annotations[field.name] = int | str
        elif field.default is field.default_factory or _holds_objects(plain):  # a required argument lacks both
            annotations[field.name] = plain
    return annotations


def _holds_objects(hint: Any) -> bool:
    return (Checked in getattr(hint, "__mro__", ())) or any(map(_holds_objects, get_args(hint)))


def complete(cls: Any) -> None:
    """Give a dataclass that derives from Checked what programs expect of Albumentations' objects."""
    for field in dataclasses.fields(cls):
        for note in getattr(field.type, "__metadata__", ()):
            if isinstance(note, ReadsAs):
                setattr(cls, field.name, ShownField(field.name, field.default, note))
    cls.__dataclass_fields__ = FieldsHiddenFromOmegaConf(cls.__dataclass_fields__)
    cls.__hash__ = cls.__hash__ or _hash_of_class


def _hash_of_class(instance: object) -> int:
    """Equal instances must have equal hashes, and an edit of an argument must not change the hash."""
    return hash(type(instance))
