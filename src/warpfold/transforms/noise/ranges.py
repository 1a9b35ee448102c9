"""Ranges whose ends Albumentations takes in either order."""

from collections.abc import Callable
from typing import Annotated, Any

from ...arguments import Parser, number, numbers, pair
from ..fields import Pair


def either_way(each: Parser, single: Callable[[Any], tuple[Any, Any]] | None = None) -> Parser:
    def parse(value: Any) -> Any:
        ends = numbers(each)(value)
        return pair(each, single)(sorted(ends) if isinstance(ends, tuple) else ends)

    return parse


Shares = Annotated[Pair, either_way(number(0, 1))]
