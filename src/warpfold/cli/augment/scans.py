"""Augmented scans as NIfTI files, in the layout of the dataset that they came from."""

import copy
import gzip
import json
import re
from collections.abc import Iterable

import numpy as np

from ...data import ScanDataset
from ...data.dataset import Item
from ...data.scans.description import LISTS, NAME
from ...steps import Steps
from ...targets.io.files import ImageFileError
from ...transforms.base import Transform
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from ..drawing import Drawer
from .fingerprints import file_digest
from .writers import Files, Record, Result, Writer

_GRID = "written_affine"
_MOVE_THE_GRID = {
    *("Orientation", "Spacing", "Resize3D"),
    *("CropForeground", "RandomPatch3D", "CenterCrop3D", "RandomCrop3D", "Pad3D", "PadIfNeeded3D"),
}
"""The transforms that choose other voxels of the same body. All others are taken to move the body."""


class _NoteGrid(Transform):
    """Notes the affine to write. The draw's own would let a reader undo the flips, rotations and scales."""

    p = 1.0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if frame.first_grid:
            frame.data[_GRID] = frame.first_grid.after([s for s in frame.steps if s.by in _MOVE_THE_GRID]).affine
        return []


class ScanDrawer(Drawer):
    """Augments the items of a ScanDataset."""

    def draw_scan(self, index: int, view: int, key: object) -> Item:
        """Return an augmented item, with the affine to write."""
        pipeline = copy.copy(self.pipelines[view % len(self.pipelines)])
        pipeline.transforms = [*pipeline, _NoteGrid()]
        result = pipeline(**self.dataset.undecoded(index), key=key, epoch=self.epoch)
        return {**result, "affine": result.get(_GRID, result["affine"])}

    def is_readable(self, index: int) -> bool:
        try:
            self.dataset._decoded(index)
        except ImageFileError:
            return False
        return True


def _encoded(voxels: np.ndarray, affine: np.ndarray) -> bytes:
    """Return the content of a .nii.gz file, which is the same at any time."""
    import nibabel

    image = nibabel.Nifti1Image(voxels, affine)
    image.set_qform(affine, "aligned")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


class ScanWriter(Writer):
    """Writes `imagesTr` and `labelsTr`, and a `dataset.json` if the dataset has one."""

    dataset: ScanDataset

    def inputs(self, item: Result, index: int) -> Record:
        return {"files": list(map(file_digest, self.dataset.paths(index))), "name": self.dataset.name(index)}

    def files(self, result: Result, index: int, number: int) -> tuple[Files, Record]:
        """Return the files of the copy with this number, and its entry in the Decathlon's list."""
        dataset = self.dataset
        letters = re.sub(r"[^\w-]+", "_", dataset.name(index))
        stem = f"{index:06d}_{letters[:50]}_copy{number}"
        volume = result["volume"]
        channels = volume.reshape(*volume.shape[:3], -1)
        if channels.shape[3] != dataset.channels:
            raise ValueError(f"the recipe makes {channels.shape[3]} modalities of {dataset.channels}")
        entry = {"image": f"./imagesTr/{stem}.nii.gz"}
        arrays = {f"imagesTr/{stem}": volume}
        if "file_ending" in dataset.header or dataset.path(index).lower().endswith(("_0000.nii", "_0000.nii.gz")):
            arrays = {f"imagesTr/{stem}_{channel:04d}": channels[..., channel] for channel in range(dataset.channels)}
        if "mask3d" in result:
            arrays[f"labelsTr/{stem}"] = result["mask3d"]
            entry["label"] = f"./labelsTr/{stem}.nii.gz"
        return {f"{name}.nii.gz": _encoded(voxels, result["affine"]) for name, voxels in arrays.items()}, {
            "entry": entry
        }

    def summary(self, records: Iterable[Record]) -> Files:
        if not self.dataset.header or "mask3d" not in self.dataset.targets:
            return {}
        entries = [record["entry"] for record in records]
        outdated = {*LISTS.values(), "dataset", "numTest", "numValidation"}
        header = {key: value for key, value in self.dataset.header.items() if key not in outdated}
        header["numTraining"] = len(entries)
        if "file_ending" in header:
            header["file_ending"] = ".nii.gz"
        else:
            header.update(training=entries, numTest=0, test=[])
        return {NAME: json.dumps(header, indent=2).encode()}
