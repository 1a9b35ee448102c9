"""What the adapters of MONAI, TorchIO and batchgeneratorsv2 share.

A stand-in walks its library's own containers at each call. A member that a rule understands adds steps to the sample's
volumes. Before any other member, and at the end, the pending steps are run.
"""

from ...fusing.rules import Rule
from ...fusing.settings import Settings, among
from .adapter import Adapter
from .run import Run
from .volume import Refusal, Volume

__all__ = ["Adapter", "Refusal", "Rule", "Run", "Settings", "Volume", "among"]
