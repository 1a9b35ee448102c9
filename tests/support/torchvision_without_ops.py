"""A pytest plugin that lets another release of torchvision be imported beside a torch that it was not built for.

Its compiled operators can't load there, so their registration is skipped. Of the transforms, only JPEG needs them.
"""

import sys
from types import ModuleType

sys.modules["torchvision._meta_registrations"] = ModuleType("torchvision._meta_registrations")
