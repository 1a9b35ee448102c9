"""The decorator of the classes that users configure."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, Any

from .checked import Checked
from .codes import CodedField, ReadsAsCode
from .manual import Docstring

if TYPE_CHECKING:  # editors and type checkers then derive the constructor from the fields
    from dataclasses import dataclass as dataclass
else:

    def dataclass(cls: Any = None, /, **options: Any) -> Any:
        """Make a standard dataclass whose `help()` has a plain signature and explains each argument."""
        if cls is None:
            return partial(dataclass, **options)
        dataclasses.dataclass(cls, **{"repr": not issubclass(cls, Checked), **options})
        cls.__doc__ = Docstring(cls.__doc__)
        cls.__init__.__annotations__ = {}  # they hold parsers, which print as addresses
        if issubclass(cls, Checked):
            cls.__init__ = cls._constructor(cls.__init__)
            cls._is_declared = True
            _install_coded_fields(cls)
        return cls


def _install_coded_fields(cls: type) -> None:
    for field in dataclasses.fields(cls):
        for note in getattr(field.type, "__metadata__", ()):
            if isinstance(note, ReadsAsCode):
                setattr(cls, field.name, CodedField(field.name, field.default, note))
