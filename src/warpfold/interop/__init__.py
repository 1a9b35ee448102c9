"""Saved pipelines, and the spellings of other libraries."""

from .saving import from_dict, to_dict

__all__ = ["from_dict", "to_dict"]
