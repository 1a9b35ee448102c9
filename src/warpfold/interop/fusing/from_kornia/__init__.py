"""Kornia's 2D augmentations and their containers."""

from .module import FusedModule as fused
from .pins import call_for, pinned
from .table import RULES
from .translation import members, translate

__all__ = ["RULES", "call_for", "fused", "members", "pinned", "translate"]
