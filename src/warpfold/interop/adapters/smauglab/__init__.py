"""SmaugLab's pipelines for batches of volumes, as the transforms of the same names that its configs load as.

SmaugLab is under the GPL. What is known of it here comes from its behaviour and from its objects' attributes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ....transforms.frame import Array
from ...fusing.stand_ins import StandIn
from ...verify.synthetic_labels import scan_of
from ..kornia import stand_in as kornias
from .checking import injected, members
from .engine import SmaugLabEngine as fused
from .translation import RESULTS, translate

__all__ = ["RESULTS", "RULES", "call_for", "fused", "injected", "members", "stand_in_methods", "translate"]

RULES: Mapping[str, Any] = {}


def stand_in_methods(native: Any) -> type[StandIn]:
    """SmaugLab's pipelines are containers of Kornia's, so they get the same methods and record of the last draw."""
    return kornias.stand_in_methods(native) if isinstance(native, torch.nn.Module) else StandIn


def call_for(native: Any, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    volume, labels, _ = scan_of(photo)
    standardised = (volume - volume.mean()) / (volume.std() or 1)
    return tuple([torch.from_numpy(np.stack([array] * 2)).float() for array in (standardised, labels)]), {}
