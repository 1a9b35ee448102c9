"""The adapter for Albumentations 2.0.8, which translates its objects to our classes of the same names."""

from .differences import notes
from .engine import fused, settings_in_list
from .injection import call_for, injected, members
from .seeds import seed_of
from .stand_in import RESULTS, stand_in_methods
from .translation import RULES, translate

__all__ = [
    "RESULTS",
    "RULES",
    "call_for",
    "fused",
    "injected",
    "members",
    "notes",
    "seed_of",
    "settings_in_list",
    "stand_in_methods",
    "translate",
]
