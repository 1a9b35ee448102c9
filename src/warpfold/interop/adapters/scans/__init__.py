"""What the adapters of MONAI, TorchIO and batchgeneratorsv2 share.

A stand-in walks its library's own containers at each call. A member that a rule understands adds steps to the sample's
volumes. Before any other member, and at the end, the pending steps are run. A rule that finds it can't take a sample
raises a `Refusal` before it changes anything, and the library's own transform runs instead.
"""

from ...fusing.rules import Rule
from ...fusing.settings import Settings, among
from .adapter import Adapter
from .run import Original, Run
from .volume import Refusal, Volume

__all__ = ["Adapter", "Original", "Refusal", "Rule", "Run", "Settings", "Volume", "among"]
