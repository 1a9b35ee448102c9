"""The standard `dataclass`, at half the cost to import: `==` and `repr` are not compiled anew for each class."""

import dataclasses
from reprlib import recursive_repr
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # editors know what the standard one makes of a class
    from dataclasses import dataclass as dataclass
else:

    def dataclass(cls: Any = None, /, **options: Any) -> Any:
        if cls is None:
            return dataclasses.dataclass(**options)
        fields = dataclasses.fields(dataclasses.dataclass(cls, repr=False, eq=False))

        def __repr__(self: Any) -> str:
            shown = (f"{field.name}={getattr(self, field.name)!r}" for field in fields if field.repr)
            return f"{type(self).__qualname__}({', '.join(shown)})"

        def compared(self: Any) -> list[Any]:
            return [getattr(self, field.name) for field in fields if field.compare]

        def __eq__(self: Any, other: object) -> Any:
            return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

        for name, method in {"__repr__": recursive_repr()(__repr__), "__eq__": __eq__, "__hash__": None}.items():
            if name not in vars(cls):
                setattr(cls, name, method)
        return cls
