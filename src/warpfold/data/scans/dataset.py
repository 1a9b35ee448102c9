"""A dataset of NIfTI scans and their label maps."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from ...arguments import flag, integer, optional, parsed, sequence, string
from ...compose import Compose
from ...steps import Canvas
from ...targets.io.files import ImageFileError
from ...targets.io.lazy_arrays import LazyArray
from ..cache.folder import Cache
from ..cache.starts import Start
from ..columns import Texts
from ..dataset import Augmenter, Dataset, Item, check_choice
from ..disk import PathLike
from ..report import REFUSED, REPAIRED, DatasetError
from .cases import FOLDS, Case, cases_in, folders_of, validation_names
from .description import LISTS, NAME, Description, names_in_fold
from .voxels import LabelVoxels, Voxels, channels_in, check_one_grid, opened

UNUSABLE = "a scan or label map that can't be used"
_SPLITS_NAME = "splits_final.json"


class ScanDataset(Dataset):
    """NIfTI scans. An item has "volume" with any modalities last, its "affine", and "mask3d" if there are label maps.

    Args:
        source: The `dataset.json` of the Medical Segmentation Decathlon or of nnU-Net, or its folder. Or a folder of
            scans, or one that holds such a folder as `imagesTr` or `images`, beside `labelsTr`, `labels` or `masks`.
        masks: For a folder of scans, the folder of label maps with the same names, or with "_seg" or the like added.
        split: "train", "val" or "test".
        fold: The fold of cross-validation that divides the training cases into "train" and "val". They are divided
            by `splits`, or else by the "fold" of each case's entry, or else as nnU-Net's five folds are.
        splits: nnU-Net's `splits_final.json`. By default the one beside `dataset.json`, if there is one.
        transform: A pipeline, or a function of an item's keys, that is applied to each item. See `with_transform`.
        classes: The name of each id. By default those in `dataset.json`. If any are known, other ids are an error.
        check_affines: Whether the files of a case must have the same affine. If False, the first scan's counts.
        errors: "raise" stops at a case that lacks a file, or whose headers disagree. "skip" leaves it out, with a
            warning.
        cache: A folder, or a `Cache`, that keeps each scan as the pipeline's deterministic start leaves it.
    """

    noun = "scan"
    modalities: tuple[str, ...] = ()
    """The name of each channel, if `dataset.json` has them."""
    _start: Start | None = None

    def __init__(
        self,
        source: PathLike,
        masks: PathLike | None = None,
        *,
        split: str = "train",
        fold: int | None = None,
        splits: PathLike | None = None,
        transform: Augmenter | None = None,
        classes: Sequence[str] | None = None,
        check_affines: bool = True,
        errors: str = "raise",
        cache: Cache | PathLike | None = None,
    ) -> None:
        super().__init__(source, "stored", errors)
        check_choice("split", split, LISTS)
        fold = parsed("ScanDataset: fold", optional(integer(0)), fold)
        if fold is None and splits is not None:
            raise ValueError("ScanDataset: splits: say which of its folds to take, as fold=0")
        if fold is not None and split == "test":
            raise ValueError('ScanDataset: fold: it divides the training cases, and doesn\'t apply to split="test"')
        self._check_affines = parsed("ScanDataset: check_affines", flag, check_affines)
        self.header: dict[str, Any] = {}
        """The content of `dataset.json`, if there is one."""
        cases = self._cases(masks, split if fold is None else "train")
        if fold is not None:
            cases = self._in_fold(cases, split, fold, splits)
        if classes is not None:
            self.classes = tuple(parsed("ScanDataset: classes", sequence(string), classes))
        self.targets = ("affine", "mask3d") if any(case.mask for case in cases) else ("affine",)
        self._names = Texts()
        self._files = Texts()
        """Each case's scans and then any label map, with a null character between them."""
        self._admit(cases)
        self._finish(errors, transform, cache)

    def _cases(self, masks: PathLike | None, split: str) -> list[Case]:
        """Find a split's cases in whichever layout the source has."""
        is_folder = os.path.isdir(self.source)
        described = os.path.join(self.source, NAME) if is_folder else self.source
        self._root = os.path.dirname(described)
        cases: list[Case] | None
        if not is_folder or (masks is None and os.path.isfile(described)):
            if masks is not None:
                raise DatasetError(f"{self.source}: expected a folder of scans, since `masks` is given")
            description = Description(described)
            self.header = description.header
            self.classes = description.classes
            self.modalities = description.modalities
            self.searched = tuple(filter(None, folders_of(self._root, split)))
            cases = description.cases(split, self.report)
        else:
            has_parts = masks is None and any(folders_of(self.source, name)[0] for name in LISTS)
            if has_parts:
                scans, labels = folders_of(self.source, split)
            else:
                scans = self.source if split == "train" else None
                labels = None if masks is None else os.path.abspath(masks)
            if scans and labels and os.path.realpath(scans) == os.path.realpath(labels):
                raise DatasetError(f"{self.source}: the scans and the masks need a folder each")
            self.searched = tuple(filter(None, (scans, labels)))
            cases = cases_in(scans, labels, self.report) if scans else None
        if cases is None:
            hint = "; in Python, fold=0 sets a fifth of the training cases apart" if split == "val" else ""
            raise DatasetError(f"{self.source}: it has no split {split!r}{hint}")
        return cases

    def _in_fold(self, cases: list[Case], split: str, fold: int, splits: PathLike | None) -> list[Case]:
        """Return the training cases that belong to this split in this fold."""
        path = os.path.join(self._root, _SPLITS_NAME) if splits is None else os.fspath(splits)
        if splits is not None or os.path.exists(path):
            names = names_in_fold(path, fold, split)
            for name in sorted(names - {case.name for case in cases}):
                self.report.note(REFUSED, "a case of the fold that the dataset lacks", path, name)
            return [case for case in cases if case.name in names]
        if any(case.fold is not None for case in cases):
            validates = [str(case.fold) == str(fold) for case in cases]
        else:
            names = validation_names([case.name for case in cases], fold) if fold < FOLDS else set()
            validates = [case.name in names for case in cases]
        if not any(validates):
            raise DatasetError(f"{self.source}: its {len(cases):,} training cases have no fold {fold}")
        return [case for case, is_held_out in zip(cases, validates) if is_held_out == (split == "val")]

    def _headers(self, scans: Sequence[str], mask: str | None) -> tuple[list[LazyArray], list[LazyArray]]:
        """Return the headers of a case's scans, and a list with that of any label map. Raise unless they agree."""
        volumes = list(map(opened, scans))
        labels = [opened(mask)] if mask else []
        check_one_grid(volumes + labels, self._check_affines)
        if channels_in(labels) > 1:
            raise ImageFileError(f"{mask}: it has {channels_in(labels)} channels, where a map of class ids has one")
        return volumes, labels

    def _admit(self, cases: list[Case]) -> None:
        """Keep the cases whose headers are sound, and choose the types that all their items share."""
        sound = []
        for case in cases:
            try:
                volumes, labels = self._headers(case.scans, case.mask)
            except ImageFileError as error:
                self.report.note(REFUSED, UNUSABLE, str(error))
            else:
                types = {scan.dtype for scan in volumes}
                sound.append((case, channels_in(volumes), types, {scan.dtype for scan in labels}))
        counts = Counter(channels for _, channels, _, _ in sound)
        self.channels = len(self.modalities) or max(counts, key=lambda count: (counts[count], count), default=1)
        """The number of modalities in each volume."""
        volume_types: set[np.dtype[Any]] = set()
        mask_types: set[np.dtype[Any]] = set()
        for case, channels, types, stored_ids in sound:
            if channels != self.channels:
                detail = f"it has {channels}, and the dataset has {self.channels}"
                self.report.note(REFUSED, "a scan with another number of modalities", case.scans[0], detail)
                continue
            if any(dtype.kind == "f" for dtype in stored_ids):
                self.report.note(REPAIRED, "a label map of floats, read as whole numbers", str(case.mask))
            volume_types |= types
            mask_types |= stored_ids
            self._names.append(case.name)
            self._paths.append(case.scans[0])
            self._files.append("\0".join(filter(None, [*case.scans, case.mask])))
        self._volume_type = _volume_type(volume_types)
        self._mask_type = _mask_type(mask_types, len(self.classes))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_start": None}

    def name(self, index: SupportsIndex) -> str:
        """Return the name of an item's case."""
        return self._names[self._position(index)]

    def paths(self, index: SupportsIndex) -> list[str]:
        """Return the paths of an item's scans, and then that of any label map."""
        return self._files[self._position(index)].split("\0")

    def undecoded(self, index: SupportsIndex) -> Item:
        """Return the item before any transform. Its volume and mask are read only as far as a pipeline needs them."""
        return self._opened(self._position(index))

    @property
    def _has_plain_items(self) -> bool:
        return type(self).undecoded is ScanDataset.undecoded

    def _opened(self, position: int) -> Item:
        paths = self.paths(position)
        mask = paths.pop() if "mask3d" in self.targets else None
        volumes, labels = self._headers(paths, mask)
        item = {"volume": Voxels(volumes, self._volume_type), "affine": volumes[0].affine}
        return {**item, "mask3d": LabelVoxels(labels[0], self._mask_type, len(self.classes))} if labels else item

    def _decoded(self, position: int) -> Item:
        item = self.undecoded(position)
        return {name: np.asarray(value) if isinstance(value, Voxels) else value for name, value in item.items()}

    def _started(self, position: int, start: Start, cache: Cache) -> Item:
        """Return the item after the start. If the cache has it, not even a header is read."""
        if not self._has_plain_items:
            return start.after(self.undecoded(position), cache)
        reading = [self._volume_type.name, self._mask_type.name, len(self.classes), self._check_affines, self.targets]
        return start.kept(cache, self.paths(position), reading, lambda: self._opened(position))

    def _prepared(self, position: int) -> tuple[Item, Augmenter | None]:
        pipeline = self.transform
        pipelines = [pipeline] if isinstance(pipeline, Compose) else []
        if not self.cache:
            if not pipelines:
                return self._decoded(position), pipeline
            return self.undecoded(position), pipeline
        if not ((start := self._start) and start.is_of(pipelines)):
            start = self._start = Start(pipelines)
        return self._started(position, start, self.cache), start.rests[0] if pipelines else pipeline

    def _image_size(self, position: int) -> Canvas:
        raise ValueError("group_by_aspect: it is for images, not for scans")


def _volume_type(stored: set[np.dtype[Any]]) -> np.dtype[Any]:
    """Return the files' type if they share one of up to 16 bits, and otherwise float32."""
    return next(iter(stored)) if len(stored) == 1 and next(iter(stored)).itemsize <= 2 else np.dtype(np.float32)


def _mask_type(stored: set[np.dtype[Any]], classes: int) -> np.dtype[Any]:
    """Return the smallest of uint8, int16 and int32 that holds the classes, or else whatever the files may hold."""
    if classes:
        return np.dtype(np.uint8 if classes <= 2**8 else np.int16 if classes <= 2**15 else np.int32)
    return np.dtype(
        next((kind for kind in (np.uint8, np.int16) if all(np.can_cast(t, kind) for t in stored)), np.int32)
    )
