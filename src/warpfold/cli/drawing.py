"""Draws of a dataset's items as pictures, each with its file's own depth, channels and alpha."""

import copy
from typing import Any, NamedTuple

import numpy as np

from ..compose import Compose
from ..data import Dataset
from ..data.dataset import Item
from ..data.loading.feeding import Feeder
from ..targets.io.files import FileInfo, ImageFile, ImageFileError, image_info
from .alpha import geometry_of
from .units import for_pictures, picture_in, states_white, stored_as

_DEEP_WHITE = 65535


class Layout(NamedTuple):
    """The channels and the type in which the pictures of one draw are given to the recipe."""

    colours: int
    """The number of channels, without alpha."""
    dtype: np.dtype
    with_alpha: bool = False
    """Whether alpha follows the colours as a further channel, for a recipe that is written for four."""


class _Reading(NamedTuple):
    """How a command reads image files."""

    flag: str | None
    """The value of --mode, if it is given."""
    is_grey: bool
    """Whether the flag or the dataset asks for one channel."""
    stretches: bool
    """Whether a declared depth is scaled to its type's whole range, which colour steps expect."""

    def mode_for(self, info: FileInfo) -> str:
        return self.flag or ("grey" if self.is_grey and info.mode != "L" else "stored")


class Draw(NamedTuple):
    """One augmented item."""

    colours: np.ndarray
    """(height, width, channels), without alpha."""
    alpha: np.ndarray | None
    """(height, width, 1), of the same type."""
    targets: Item
    source: FileInfo
    """The header of the item's image file."""
    white: int | None = None
    """The largest value, such as 4095, if the file declares fewer bits than its type has."""


def _white(dtype: np.dtype) -> int:
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def _converted(pixels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return the pixels in another type, scaled so that white stays white."""
    return pixels if pixels.dtype == dtype else stored_as(pixels * (_white(dtype) / _white(pixels.dtype)), dtype)


class _Picture:
    """An image file, split into colours and alpha.

    A JPEG has no alpha and one depth, so it is left for the pipeline to decode as far as it needs.
    """

    def __init__(self, path: str, reading: _Reading) -> None:
        self._path = path
        self.info = image_info(path)
        mode = reading.mode_for(self.info)
        self._colours: np.ndarray | None = None
        self.alpha: np.ndarray | None = None
        self.white: int | None = None
        if self.info.format == "JPEG" and self.info.white == 255:
            is_grey = mode == "grey" or (mode == "stored" and self.info.mode == "L")
            self.layout = Layout(1 if is_grey else 3, np.dtype(np.uint8))
            return
        pixels = np.atleast_3d(ImageFile(path, mode).decode())
        if pixels.dtype == np.uint16 and (white := self.info.white) and white < _DEEP_WHITE:
            # A file whose numbers contradict its depth keeps them.
            self.white = white if pixels.max() <= white else None
        if reading.stretches and self.white:
            pixels = stored_as(pixels * (_DEEP_WHITE / self.white), pixels.dtype)
        if pixels.shape[2] in (2, 4) and self.info.mode in ("LA", "RGBA", "P", "PA"):
            self.alpha = pixels[..., -1:]
            pixels = np.ascontiguousarray(pixels[..., :-1])
        self._colours = pixels
        self.layout = Layout(pixels.shape[2], pixels.dtype)

    def colours_as(self, layout: Layout) -> np.ndarray | ImageFile:
        """Return the colours, widened to the layout. Nothing is narrowed: the recipe may refuse what still differs."""
        colours = self._colours
        if colours is None:
            file = ImageFile(self._path, "grey" if self.layout.colours == 1 else "rgb", reduced=False)
            if layout == self.layout:
                return file
            colours = np.atleast_3d(file.decode())
        colours = _converted(colours, np.promote_types(colours.dtype, layout.dtype))
        if colours.shape[2] == 1 and layout.colours == 3:
            colours = colours.repeat(3, axis=2)
        return np.dstack([colours, self._alpha_in(colours.dtype)]) if layout.with_alpha else colours

    def alpha_as(self, layout: Layout) -> np.ndarray:
        """Return alpha in every channel of the layout, so that each transform draws as it does for the colours."""
        return self._alpha_in(layout.dtype).repeat(layout.colours + layout.with_alpha, axis=2)

    def _alpha_in(self, dtype: np.dtype) -> np.ndarray:
        if self.alpha is None:
            return np.full((*self.info.size[::-1], 1), _white(dtype), dtype)
        return _converted(self.alpha, dtype)


class Items:
    """The dataset as one draw sees it: the drawn item and any partners that it is mixed with, all in one layout."""

    def __init__(self, dataset: Dataset, reading: _Reading, index: int) -> None:
        self._dataset = dataset
        self._reading = reading
        self._read: dict[int, _Picture] = {}
        self.main = self._picture(index)
        self.layout = self.main.layout
        self.gives_alpha = False
        """Whether an item's image is its alpha, and not its colours."""

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Item:
        picture = self._picture(index)
        image = picture.alpha_as(self.layout) if self.gives_alpha else picture.colours_as(self.layout)
        return {**self._dataset.undecoded(index), "image": image}

    def _picture(self, index: int) -> _Picture:
        if index not in self._read:
            self._read[index] = _Picture(self._dataset.path(index), self._reading)
        return self._read[index]

    @property
    def has_alpha(self) -> bool:
        return any(picture.alpha is not None for picture in self._read.values())

    def in_declared_depth(self, draw: Draw) -> Draw:
        """Return the draw in the depth that its files declare, if they agree on one and it is still uint16."""
        white = self.main.white
        if (
            not white
            or draw.colours.dtype != np.uint16
            or any(picture.white != white for picture in self._read.values())
        ):
            return draw
        if not self._reading.stretches:
            return draw._replace(white=white) if draw.colours.max() <= white else draw
        colours = stored_as(draw.colours * (white / _DEEP_WHITE), draw.colours.dtype)
        alpha = None if draw.alpha is None else stored_as(draw.alpha * (white / _DEEP_WHITE), colours.dtype)
        return draw._replace(colours=colours, alpha=alpha, white=white)

    def wider_layout(self) -> Layout | None:
        """Return the layout to try if the recipe refuses the present one, or None if none is left.

        The order is: one that holds all the partners, then RGB for grey, then RGBA.
        """
        layouts = [self.layout, *(picture.layout for picture in self._read.values())]
        shared = self.layout._replace(
            colours=max(layout.colours for layout in layouts),
            dtype=np.result_type(*(layout.dtype for layout in layouts)),
        )
        if shared != self.layout:
            return shared
        if shared.colours == 1 and not self._reading.is_grey:
            return shared._replace(colours=3)
        return shared._replace(with_alpha=True) if self.has_alpha and not shared.with_alpha else None


class Drawer:
    """Augments a dataset's items. `mode` is the value of --mode. Without one, pictures are read as they are stored."""

    def __init__(
        self, dataset: Dataset, pipelines: list[Compose], mode: str | None, skip_bad: bool, epoch: int = 0
    ) -> None:
        self.epoch = epoch
        self._feeder = Feeder(dataset, pipelines, reduced=False, forgiving=skip_bad)
        self.dataset: Dataset = self._feeder.dataset
        self.reading = _Reading(mode, dataset.mode == "grey", not any(map(states_white, pipelines)))
        self.has_partners = bool(self._feeder.wanted)
        self.pipelines = list(map(for_pictures, self._feeder.pipelines))
        self._planned = self.pipelines
        """The pipelines that `explain` describes, even if a subclass replaces those that draw."""
        self._geometries = list(map(geometry_of, self.pipelines))

    def draw(self, index: int, view: int, key: object) -> Draw:
        """Augment an item. `view` chooses the pipeline, and wraps around after the last."""
        view %= len(self.pipelines)
        items, result = self._fitting_draw(index, view, key)
        colours = np.atleast_3d(picture_in(result))
        alpha = None
        if items.has_alpha:
            colours = colours[..., :3] if items.layout.with_alpha else colours
            items.gives_alpha = True
            moved = self._geometries[view](**self._call(items, index, key))["image"]
            alpha = _converted(np.atleast_3d(moved)[..., :1], colours.dtype)
        return items.in_declared_depth(Draw(colours, alpha, result, items.main.info))

    def explain(self, index: int, view: int, key: object) -> str:
        """Return the plan of a draw."""
        view %= len(self.pipelines)
        items, _ = self._fitting_draw(index, view, key)
        return self._planned[view].explain(**self._call(items, index, key))

    def is_readable(self, index: int) -> bool:
        try:
            self.dataset.undecoded(index)
            path = self.dataset.path(index)
            ImageFile(path, self.reading.mode_for(image_info(path))).decode()
        except ImageFileError:
            return False
        return True

    def _fitting_draw(self, index: int, view: int, key: object, **further: Any) -> tuple[Items, Item]:
        """Return the items and the pipeline's result, in the narrowest layout that the recipe takes."""
        items = Items(self.dataset, self.reading, index)
        while True:
            try:
                return items, self.pipelines[view](**self._call(items, index, key), **further)
            except ImageFileError:
                raise
            except ValueError as error:
                if not items.layout.with_alpha:  # most recipes refuse four channels, which would hide the real cause
                    cause = error
                if not (wider := items.wider_layout()):
                    raise cause from None
                items.layout = wider

    def _call(self, items: Items, index: int, key: object) -> Item:
        """Return the keyword arguments with which a pipeline augments this item."""
        feeder = copy.copy(self._feeder)
        feeder.dataset = items
        return {**feeder.item(index, key), "key": key, "epoch": self.epoch}
