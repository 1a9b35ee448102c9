"""The adapter for timm's transforms. They sit in torchvision's containers, so torchvision's engine runs them."""

from ..torchvision import fused, generators, members, stand_in_methods
from .injection import call_for, injected
from .translation import RULES, translate

__all__ = ["RULES", "call_for", "fused", "generators", "injected", "members", "stand_in_methods", "translate"]
