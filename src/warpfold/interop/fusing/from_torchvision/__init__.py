"""torchvision's transforms, v2 and v1."""

from .module import fused, stand_in_methods
from .pinning import call_for, pinned
from .translation import RULES, generators, members, translate

__all__ = ["RULES", "call_for", "fused", "generators", "members", "pinned", "stand_in_methods", "translate"]
