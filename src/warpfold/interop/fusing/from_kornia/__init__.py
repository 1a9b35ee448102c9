"""Kornia's 2D augmentations and their containers."""

from .module import FusedModule as fused
from .pins import call_for, members, pinned
from .table import RULES
from .translation import translate

__all__ = ["RULES", "call_for", "fused", "members", "pinned", "translate"]
