"""Transforms that bring in other pictures, or rearrange this one."""

__all__: list[str] = []
