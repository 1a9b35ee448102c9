"""The methods of a stand-in for Albumentations."""

from collections.abc import Mapping
from typing import Any

from ...fusing.libraries import Foreign
from ...fusing.stand_ins import StandIn

RESULTS = "params", "_images_was_list", "_masks_was_list", "_key2func"
"""The attributes that change without an edit. `_key2func` only mirrors `_additional_targets`, and is slow to watch."""


class _Methods(StandIn):
    __slots__ = ()

    def batch(self, **data: Any) -> dict[str, Any]:
        """Augment a batch, as `Compose.batch` does."""
        return self._fusion.engine().batch(**data)

    def replay(self, saved_augmentations: Mapping[str, Any], **data: Any) -> dict[str, Any]:
        """Apply the draw that a ReplayCompose recorded, fused or not, to these targets."""
        return self._fusion.engine().replay(saved_augmentations, **data)

    def get_dict_with_id(self) -> dict[str, Any]:
        """Describe the original, since a ReplayCompose around the stand-in files its draws under the original's id."""
        return self._fusion.original.get_dict_with_id()

    def to_dict_private(self) -> dict[str, Any]:
        """Serialise the original, so that a saved file names the original's class."""
        return self._fusion.original.to_dict_private()

    def _to_dict(self) -> dict[str, Any]:
        """The name that `to_dict_private` had before release 1.4."""
        return self._fusion.original._to_dict()


def stand_in_methods(native: Foreign) -> type[StandIn]:
    return _Methods
