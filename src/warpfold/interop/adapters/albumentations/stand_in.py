"""The methods of a stand-in for Albumentations."""

from collections.abc import Mapping
from typing import Any

from ...fusing.stand_ins import StandIn

RESULTS = "params", "_images_was_list", "_masks_was_list", "_key2func"
"""The last one only mirrors `_additional_targets`, and is long."""


class _Methods(StandIn):
    __slots__ = ()

    def batch(self, **data: Any) -> dict[str, Any]:
        """As `Compose.batch`."""
        return self._fusion.engine().batch(**data)

    def replay(self, saved_augmentations: Mapping[str, Any], **data: Any) -> dict[str, Any]:
        """Apply the draw that a ReplayCompose recorded, fused or not, to these targets."""
        return self._fusion.engine().replay(saved_augmentations, **data)

    def get_dict_with_id(self) -> dict[str, Any]:
        """A ReplayCompose around the stand-in finds its draws under the original's id."""
        return self._fusion.original.get_dict_with_id()

    def to_dict_private(self) -> dict[str, Any]:
        """It is saved as the original, under the name of that class."""
        return self._fusion.original.to_dict_private()

    def _to_dict(self) -> dict[str, Any]:
        """The same, by the name that it had before release 1.4."""
        return self._fusion.original._to_dict()


def stand_in_methods(native: Any) -> type[StandIn]:
    return _Methods
