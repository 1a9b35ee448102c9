"""The releases of TorchIO that are translated, and the attributes that its base class gives its transforms."""

from collections.abc import Callable

import torchio

from ...fusing.releases import Releases
from ..scans import Settings, among

RELEASES = Releases("TorchIO", torchio.__version__, "0.20.23", "1.2.1")
KERNEL = among("linear", "nearest")
_COMMON = "probability copy include exclude label_keys args_names "


def settings(any_value: str = "", **limited: Callable[..., bool]) -> Settings:
    """A rule's Settings, together with those that every transform of TorchIO has."""
    return Settings(_COMMON + any_value, keep=among(None), parse_input=among(True), **limited)
