"""The adapter for Kornia's 2D augmentations and their containers."""

from .injection import call_for, injected, members
from .module import FusedModule as fused
from .stand_in import RESULTS, stand_in_methods
from .table import RULES
from .translation import generators, translate

__all__ = [
    "RESULTS",
    "RULES",
    "call_for",
    "fused",
    "generators",
    "injected",
    "members",
    "stand_in_methods",
    "translate",
]
