"""All that a transform asks of the layers above it.

Users call, seed and save a single transform, and build it with another release's arguments. Those layers import the
transforms, so each is imported here by name, when it is first needed.
"""

from functools import cache
from types import ModuleType

from ..arguments import deferred


@cache
def alone() -> ModuleType:
    """Runs one transform as a pipeline."""
    return deferred.imported("..compose.alone", __package__)


def saving() -> ModuleType:
    """Writes a transform as plain data."""
    return deferred.imported("..interop.serialization.saving", __package__)


def spellings() -> ModuleType:
    """Builds a transform from the arguments that another release of Albumentations takes."""
    return deferred.imported("..interop.spellings.construction", __package__)
