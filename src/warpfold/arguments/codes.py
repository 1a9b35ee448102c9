"""Arguments that read back as they do in Albumentations, though they are stored in another form.

The instance's `__dict__`, and so its pickle and its saved file, hold the stored form.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any


class Code(int):
    """A mode's number, which OpenCV's functions take. It also equals the mode's name, and `str` gives that name."""

    name: str

    def __new__(cls, number: int, name: str) -> "Code":
        code = super().__new__(cls, number)
        code.name = name
        return code

    def __getnewargs__(self) -> tuple[int, str]:  # type: ignore[override]
        return int(self), self.name

    def __eq__(self, other: object) -> bool:
        return self.name == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    def __str__(self) -> str:
        return self.name


class ReadsAs:
    """Put in a field's `Annotated` type, it changes what the field reads back as."""

    def shown(self, instance: Any, stored: Any) -> Any:
        raise NotImplementedError


class ReadsAsCode(ReadsAs):
    """A name, or each one in a dict, reads back as a Code: its index in `names`."""

    def __init__(self, names: Sequence[str]) -> None:
        self.codes = {name: Code(number, name) for number, name in enumerate(names)}

    def shown(self, instance: Any, stored: Any) -> Any:
        if type(stored) is dict:
            return {key: self.codes.get(name, name) for key, name in stored.items()}
        return self.codes.get(stored, stored)


class NoneReadsAs(ReadsAs):
    """None reads back as what it stands for, which `meaning(instance)` works out from the other arguments."""

    def __init__(self, meaning: Callable[[Any], Any]) -> None:
        self.meaning = meaning

    def shown(self, instance: Any, stored: Any) -> Any:
        return self.meaning(instance) if stored is None else stored


class _Shown(dict[str, Any]):
    """A dict that was made for reading. What is put in it is assigned to the argument that it shows."""

    assign: Callable[[Any], None]

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def update(self, *args: Any, **kwargs: Any) -> None:
        self.assign({**self, **dict(*args, **kwargs)})
        super().update(*args, **kwargs)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class ShownField:
    """The descriptor of such a field."""

    def __init__(self, name: str, default: Any, marker: ReadsAs) -> None:
        self.name = name
        self.default = default
        self.marker = marker

    def __get__(self, instance: object, kind: type) -> Any:
        if instance is None:
            return self.default
        stored = vars(instance).get(self.name, self.default)
        value = self.marker.shown(instance, stored)
        if value is not stored and isinstance(value, Mapping):
            value = _Shown(value)
            value.assign = partial(setattr, instance, self.name)
        return value

    def __set__(self, instance: object, value: Any) -> None:
        vars(instance)[self.name] = value
