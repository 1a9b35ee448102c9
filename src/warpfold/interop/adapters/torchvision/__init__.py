"""The adapter for torchvision's transforms, v2 and v1."""

from .injection import call_for, injected
from .module import fused, stand_in_methods
from .translation import RULES, generators, members, translate

__all__ = ["RULES", "call_for", "fused", "generators", "injected", "members", "stand_in_methods", "translate"]
