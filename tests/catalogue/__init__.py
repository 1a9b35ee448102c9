"""The table of transforms that the shared checkers run through. Each module here lists the ROWS of one family."""

import importlib
import pkgutil
from dataclasses import dataclass, field

import warpfold


@dataclass
class Row:
    name: str
    arguments: dict = field(default_factory=dict)
    """For `photo()`, which is 121x163."""
    fixed: bool = True
    """Whether the arguments leave nothing to chance, so that the picture must be Albumentations'."""
    channels: tuple = (1, 3, 5)
    """The channel counts, of these, that it takes. It must refuse the others by name."""
    moves: bool = False
    """Whether it moves pixels. Any other transform must leave labels where they are, unless it `hides`."""
    hides: bool = False
    """Whether it may erase objects, or write the mask."""
    stepped: bool = False
    """Whether a rounding can change the result by much, so that types and back ends agree only on average."""
    data: dict = field(default_factory=dict)
    """Further keys that the call needs."""
    timed: object = None
    """What the benchmark runs, if this is the name's first row and the defaults won't do: a dict of arguments, or a
    function from the image's side to that or to (arguments, data). The data may hold an image, volume or bboxes."""

    def make(self, library=warpfold):
        return getattr(library, self.name)(**self.arguments, p=1)


def rows():
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [row for module in modules for row in module.ROWS]
