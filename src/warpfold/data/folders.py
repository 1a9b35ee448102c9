"""Datasets that are only folders: one for each class, or one of images and one of masks."""

import os
import unicodedata
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..targets.io.files import FileInfo, ImageFile, ImageFileError, image_info, read_image
from .cache.folder import Cache
from .cache.store import Entry
from .columns import Texts
from .dataset import Augmenter, Dataset, Item
from .disk import MASK_SUFFIXES, PathLike, entries, folded, images_under, is_image
from .layouts import other_than_classes
from .report import REFUSED, SKIPPED, DatasetError

_UNLABELLED = "no_label"
"""Where CVAT puts the images that have no class."""


class ClassFolders(Dataset):
    """A folder for each class, with its images at any depth. An item has "image" and "label".

    Args:
        root: The folder that holds the classes' folders.
        transform: A pipeline, or a function of an item's keys, that is applied to each item. See `with_transform`.
        classes: The name of each label, so that two splits number their labels alike. By default the folders, in order
            of name.
        mode: How images are read: "rgb", "grey", or "stored", which keeps their depth and channels.
        errors: "raise" stops at a folder that is not among `classes`. "skip" leaves it out, with a warning.
        cache: A folder, or a `Cache`, that keeps the decoded pixels for later epochs and runs.
    """

    targets = ("label",)

    def __init__(
        self,
        root: PathLike,
        *,
        transform: Augmenter | None = None,
        classes: Sequence[str] | None = None,
        mode: str = "rgb",
        errors: str = "raise",
        cache: Cache | PathLike | None = None,
    ) -> None:
        super().__init__(root, mode, errors)
        found = entries(self.source)
        self.searched = (self.source,)
        folders = [(_composed(entry.name), entry.path) for entry in found if entry.is_dir()]
        if not folders:
            raise DatasetError(f"{self.source}: expected a folder for each class in it")
        if classes is None:
            if cause := other_than_classes(found):
                raise DatasetError(f"{self.source}: {cause}. If they really are classes, list them as classes=[...]")
            if unlabelled := dict(folders).get(_UNLABELLED):
                folders.remove((_UNLABELLED, unlabelled))
                for path in images_under(unlabelled, self.report):
                    self.report.note(SKIPPED, "an image without a label", path)
        for entry in found:
            if not entry.is_dir() and is_image(entry.name):
                self.report.note(SKIPPED, "an image outside the class folders", entry.path)
        self.classes = tuple(dict(folders) if classes is None else map(_composed, classes))
        numbers = {name: label for label, name in enumerate(self.classes)}
        if len(numbers) < len(self.classes):
            raise ValueError("classes: a name is given twice")
        self.labels = array("q")
        """The label of each item."""
        for name, folder in folders:
            if name not in numbers:
                self.report.note(REFUSED, "a folder that is not among the classes", folder)
                continue
            for path in images_under(folder, self.report):
                self._paths.append(path)
                self.labels.append(numbers[name])
        self._finish(errors, transform, cache)

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        return {"label": self.labels[position]}


def _composed(name: str) -> str:
    """Return the name with each accented letter as one character. macOS may store it as two."""
    return unicodedata.normalize("NFC", name)


class MaskFolders(Dataset):
    """Images, and under the same names in another folder their masks of class ids. An item has "image" and "mask".

    Args:
        images: The folder of images, which may lie at any depth in it.
        masks: The folder of masks, each at the same relative path as its image. The extensions may differ.
        transform: A pipeline, or a function of an item's keys, that is applied to each item. See `with_transform`.
        suffix: What a mask's name has before its extension that the image's lacks. By default "_mask" and the like are
            detected.
        colours: For masks whose colours tell the class, the (red, green, blue) of each id, or "keep" for three
            channels. Without it, the ids are the stored numbers: grey levels, or a palette's indices.
        mode: How images are read: "rgb", "grey", or "stored", which keeps their depth and channels.
        errors: "raise" stops at an image that has no mask, or several. "skip" leaves it out, with a warning.
        cache: A folder, or a `Cache`, that keeps the decoded pixels for later epochs and runs.
    """

    targets = ("mask",)

    def __init__(
        self,
        images: PathLike,
        masks: PathLike,
        *,
        transform: Augmenter | None = None,
        suffix: str | None = None,
        colours: Sequence[Sequence[int]] | str | None = None,
        mode: str = "rgb",
        errors: str = "raise",
        cache: Cache | PathLike | None = None,
    ) -> None:
        super().__init__(images, mode, errors)
        self.searched = (self.source, os.path.abspath(masks))
        self._masks = Texts()
        self._colours = (
            colours if colours is None or (isinstance(colours, str) and colours == "keep") else _packed_table(colours)
        )
        if os.path.realpath(images) == os.path.realpath(masks):
            raise DatasetError(f"{self.source}: the images and the masks need a folder each")
        pictures, labels = (_by_stem(folder, images_under(folder, self.report)) for folder in self.searched)
        if suffix is None:
            suffix = max(MASK_SUFFIXES, key=lambda end: sum(stem + end in labels for stem in pictures))
        for stem, paths in pictures.items():
            matches = labels.pop(stem + folded(suffix), [])
            if len(paths) == len(matches) == 1:
                self._paths.append(paths[0])
                self._masks.append(matches[0])
            elif matches:
                self.report.note(REFUSED, "files that differ only in extension or case", " and ".join(paths + matches))
            else:
                self.report.note(REFUSED, "an image without a mask", paths[0])
        for paths in labels.values():
            self.report.note(SKIPPED, "a mask without an image", paths[0])
        self._finish(errors, transform, cache)

    def mask_path(self, index: int) -> str:
        """Return the path of an item's mask."""
        return self._masks[self._position(index)]

    def _labels(self, position: int, path: str, info: FileInfo | None) -> Item:
        name = self._masks[position]

        def decode() -> Entry:
            return Entry({"ids": self._ids(ImageFile(name, "mask"))})

        purpose = f"class ids by {np.asarray(self._colours).tolist()}"
        mask = (self.cache._entry([name], purpose, decode) if self.cache else decode()).arrays["ids"]
        height, width = mask.shape[:2]
        size = (info or image_info(path)).size
        if (width, height) != size:
            raise ImageFileError(f"{name}: it is {width}x{height}, but {path} is {size[0]}x{size[1]}")
        return {"mask": mask}

    def _ids(self, file: ImageFile) -> np.ndarray:
        """Decode a mask into class ids, or into RGB with `colours="keep"`."""
        name = file.name
        mask = file.decode()
        mode = file.info.mode
        if mode in ("LA", "RGBA") and np.ptp(mask[..., -1]) > 0 and np.ptp(mask[..., :-1]) == 0:
            raise ImageFileError(f"{name}: it is drawn in its transparency only; save the ids as grey levels")
        if mode == "P" and isinstance(self._colours, np.ndarray):
            # Such a palette may have colours for further ids, as VOC's has for 255.
            is_in_order = np.array_equal(packed_colours(file._palette()[: len(self._colours)]), self._colours)
            if is_in_order:
                return mask
        if self._colours is not None:
            colour = read_image(name)
        elif mode in ("RGB", "RGBA", "CMYK"):
            colour = mask[..., :3]
        else:
            return np.ascontiguousarray(mask[..., 0]) if mode in ("LA", "PA") else mask
        if isinstance(self._colours, str):
            return colour
        if self._colours is None:
            if (colour != colour[..., :1]).any():
                raise ImageFileError(f"{name}: it is in colour; give the colour of each class id as colours=[...]")
            return np.ascontiguousarray(colour[..., 0])
        packed = packed_colours(colour)
        order = self._colours.argsort()
        ids = order[np.searchsorted(self._colours[order], packed).clip(max=len(order) - 1)]
        if (unknown := self._colours[ids] != packed).any():
            raise ImageFileError(f"{name}: the colour {tuple(colour[unknown][0].tolist())} is not among `colours`")
        return ids.astype(np.uint8 if len(order) <= 256 else np.int32)


def packed_colours(colours: np.ndarray) -> NDArray[np.int32]:
    """Return each (red, green, blue) as one integer."""
    return colours @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _packed_table(colours: object) -> NDArray[np.int32]:
    """Check the argument `colours`, and return the packed colour of each id."""
    table = np.asarray(colours)
    if table.shape[1:] != (3,) or table.dtype.kind not in "iu" or not len(table) or (table >> 8).any():
        raise ValueError(
            f'colours: expected "keep", or a (red, green, blue) from 0 to 255 for each id, not {colours!r}'
        )
    if len(np.unique(table, axis=0)) < len(table):
        raise ValueError("colours: two ids have the same one")
    return packed_colours(table.astype(np.int32))


def _by_stem(folder: str, paths: Iterable[str]) -> dict[str, list[str]]:
    """Group a folder's files by their folded relative path without the extension."""
    stems: dict[str, list[str]] = {}
    for path in paths:
        stems.setdefault(folded(os.path.splitext(path[len(folder) :])[0]), []).append(path)
    return stems
