"""The `array` back end: passes in plain NumPy or torch. It is the reference that the others are tested against."""

from .passes import run

__all__ = ["run"]
