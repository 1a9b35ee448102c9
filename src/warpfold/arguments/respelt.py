"""The base of the classes that are no single transform, and whose arguments AlbumentationsX spells otherwise."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from . import deferred
from .checked import Checked
from .registry import is_built_in


class Respelt(Checked):
    """A constructor's call that its fields don't accept is looked up in the tables of `interop/spellings`."""

    @classmethod
    def _constructor(cls: Any, generated: Callable[..., None]) -> Callable[..., None]:
        if not is_built_in(cls):
            return generated

        @wraps(generated)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            refusal = None
            if kwargs.keys() <= cls.__dataclass_fields__.keys():
                try:
                    return generated(self, *args, **kwargs)
                except (TypeError, ValueError) as error:
                    refusal = error
            # That layer imports this one, so it is imported by name.
            construction = deferred.imported("..interop.spellings.construction", __package__)
            construction.initialise(self, cls, args, kwargs, refusal)

        cls._takes_other_spellings = True
        return __init__
