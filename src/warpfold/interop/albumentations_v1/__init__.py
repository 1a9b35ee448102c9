"""Albumentations 1.x: its spellings, its ways of drawing, and the classes that it lost."""

from ...arguments.registry import descendants, is_built_in
from ...transforms import colour, distortion, dropout, filters, geometry, mixing, noise, volumes, weather  # noqa: F401
from ...transforms.base import Transform
from ...transforms.containers import Container
from ...transforms.functions import Lambda
from . import imgaug, removed  # noqa: F401
from .construction import accept_old_spellings
from .lambdas import accept_row_functions

# The imports above have defined all of Albumentations' transforms. Containers are spelt as they always were.
for _kind in set(descendants(Transform)):
    if is_built_in(_kind) and "__dataclass_fields__" in vars(_kind) and not issubclass(_kind, Container):
        accept_old_spellings(_kind)
accept_row_functions(Lambda)
