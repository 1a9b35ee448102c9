"""Warps that bend lines."""

__all__: list[str] = []
