"""Albumentations 2.0.8's live objects, as our classes of the same names."""

from .differences import notes
from .door import fused, settings_in_list
from .pinning import call_for, members, pinned
from .translation import RULES, translate

__all__ = ["RULES", "call_for", "fused", "members", "notes", "pinned", "settings_in_list", "translate"]
