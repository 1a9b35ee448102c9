"""Saved pipelines, and the spellings of other libraries."""

from .saving import from_dict, load, save, to_dict

__all__ = ["from_dict", "load", "save", "to_dict"]
