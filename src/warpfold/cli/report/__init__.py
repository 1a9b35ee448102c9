"""`warpfold report`: one HTML page on what a recipe does to a dataset."""

from .command import report

__all__ = ["report"]
