"""Transforms of whole volumes."""

__all__: list[str] = []
