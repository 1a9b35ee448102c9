"""`warpfold augment`: augmented copies of a dataset, written in its own format."""

from .command import augment

__all__ = ["augment"]
