"""All that a transform asks of the layers above it.

Users call, seed and save a single transform, and put Albumentations' objects in containers. The layers that do this
import the transforms, so each is imported here by name, on first use.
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


def guests() -> ModuleType:
    """Runs Albumentations' objects in our containers."""
    return deferred.imported("..interop.adapters.albumentations.guests", __package__)
