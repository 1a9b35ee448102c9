"""Noise."""

from .additive import AdditiveNoise, MultiplicativeNoise
from .gaussian import GaussNoise
from .sensor import ISONoise, SaltAndPepper, ShotNoise

__all__ = ["AdditiveNoise", "GaussNoise", "ISONoise", "MultiplicativeNoise", "SaltAndPepper", "ShotNoise"]
