"""For editors. At run time, `import_paths` provides this module."""

from . import ToTensor3D as ToTensor3D
from . import ToTensorV2 as ToTensorV2
