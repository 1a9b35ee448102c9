"""The base of the classes whose arguments another release of Albumentations spells otherwise."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar

from . import deferred
from .checked import Checked
from .omegaconf import without_configs
from .registry import is_built_in


class Respelt(Checked):
    """A call of a built-in's constructor that its fields don't accept is looked up in `interop/spellings`."""

    _further_arguments: ClassVar[tuple[str, ...]] = ()
    """Keywords of the constructor that are properties, and no fields."""

    @classmethod
    def _constructor(cls: Any, generated: Callable[..., None]) -> Callable[..., None]:
        if not is_built_in(cls):
            return generated
        names = cls.__dataclass_fields__.keys()

        @wraps(generated)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            for name in kwargs.keys() & cls._further_arguments:
                setattr(self, name, kwargs.pop(name))
            refusal = None
            if kwargs.keys() <= names:
                try:
                    generated(self, *args, **kwargs)
                    if not cls._has_only_old_meaning(self):
                        return
                except (TypeError, ValueError) as error:
                    refusal = error
            # That layer imports this one, so it is imported by name.
            construction = deferred.imported("..interop.spellings.construction", __package__)
            given = {name: without_configs(value) for name, value in kwargs.items()}
            construction.initialise(self, cls, args, given, refusal)

        cls._takes_other_spellings = True
        return __init__

    def _has_only_old_meaning(self) -> bool:
        """Whether 2.0.8 takes these arguments but makes nothing of them, so that they must be those of 1.x."""
        return False
