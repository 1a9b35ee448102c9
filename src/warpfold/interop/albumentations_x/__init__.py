"""AlbumentationsX: the conversions of its arguments, and subclasses for what it draws otherwise than 2.0.8 does."""

from . import colour, holes, neighbourhoods, noise, turns, warps  # noqa: F401  (a saved pipeline may name their classes)

__all__: list[str] = []
