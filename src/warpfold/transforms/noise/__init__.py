"""Noise."""

from .gaussian import GaussNoise

__all__ = ["GaussNoise"]
