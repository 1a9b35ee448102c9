"""Saved pipelines, and the spellings of other libraries."""

__all__: list[str] = []
