"""Augmented items in the format of the dataset that they came from."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data import ClassFolders, CocoDataset, Dataset, MaskFolders, YoloDataset
from ...data.coco import rle
from ...targets.geometry.clipping import area
from ..drawing import Draw
from .encoders import encoded_mask, palette_of

Files = dict[str, bytes]
"""The contents of files, by their paths within the output folder."""
Record = dict[str, Any]
"""Data that JSON can hold."""
Result = Mapping[str, Any]
"""An item's targets, by name."""


def stem_of(dataset: Dataset, index: int) -> str:
    """Return an item's index and the letters of its name, as a file stem that can't lead out of a folder."""
    letters = re.sub(r"[^\w-]+", "_", Path(dataset.path(index)).stem)
    return f"{index:06d}_{letters[:50]}"


class Writer:
    """Writes the labels of class folders. The writers of other formats override what differs."""

    def __init__(self, dataset: Any, items: Dataset) -> None:
        """`items` are those that are drawn: the dataset's images, or its objects."""
        self.dataset = dataset
        self._images: Sequence[int] = getattr(items, "_images", range(len(items)))

    def inputs(self, item: Result, index: int) -> Record:
        """Return all that the item's labels contribute to its results, for its fingerprint."""
        return {name: target for name, target in item.items() if name != "image"}

    def folders(self) -> Sequence[str]:
        """Return the folders that must exist even if empty. Without one class's, the others would be renumbered."""
        return self.dataset.classes if isinstance(self.dataset, ClassFolders) else ()

    def folder(self, result: Result) -> str:
        """Return the folder of a result's image."""
        return self.dataset.classes[result["label"]]

    def labels(self, stem: str, draw: Draw, index: int) -> tuple[Files, Record]:
        """Return a result's files other than its image, and the record that `summary` needs of it."""
        return {}, {}

    def summary(self, records: Iterable[Record]) -> Files:
        """Return the files that describe the whole folder. Each record also has its "task" and its image's "path"."""
        return {}


class _MaskWriter(Writer):
    def inputs(self, item: Result, index: int) -> Record:
        return {"mask": item["mask"], "palette": palette_of(self.dataset.mask_path(index))}

    def folder(self, result: Result) -> str:
        return "images"

    def labels(self, stem: str, draw: Draw, index: int) -> tuple[Files, Record]:
        extension, content = encoded_mask(draw.targets["mask"], palette_of(self.dataset.mask_path(index)))
        return {f"masks/{stem}.{extension}": content}, {}


class _YoloWriter(Writer):
    def folder(self, result: Result) -> str:
        return "images/train"

    def labels(self, stem: str, draw: Draw, index: int) -> tuple[Files, Record]:
        result = draw.targets
        size = draw.colours.shape[1::-1]
        lines = []
        for row, label in enumerate(result["labels"].tolist()):
            if self.dataset.task == "segment" and len(rings := result["polygons"][row]):
                numbers = (_one_ring(rings) / size).ravel()
            else:
                # A turned box may stick out, which YOLO's files don't allow.
                numbers = result["obboxes" if self.dataset.task == "obb" else "bboxes"][row].clip(0, 1)
            if self.dataset.task == "pose":
                joints = result["keypoints"][row] / (*size, 1)
                numbers = np.append(numbers, joints * (joints[:, 2:] > 0))
            lines.append(f"{label} {' '.join(f'{number:.6f}' for number in numbers)}\n")
        channels = draw.colours.shape[2] + (draw.alpha is not None)
        return {f"labels/train/{stem}.txt": "".join(lines).encode()}, {"channels": channels}

    def summary(self, records: Iterable[Record]) -> Files:
        import yaml

        dataset = self.dataset
        config = {"task": dataset.task, "train": "images/train", "names": list(dataset.classes)}
        counts = {record["channels"] for record in records}
        if dataset.mode != "rgb" and len(counts) == 1:  # a recipe may change the count
            config["channels"] = counts.pop()
        if dataset.task == "pose":
            config["kpt_shape"] = [dataset.joints, 3]
            if dataset.joint_names:
                config["kpt_names"] = dataset.joint_names
            if isinstance(pairs := dataset.keypoint_params.pairs, Sequence):
                mirrored = {**dict(pairs), **{right: left for left, right in pairs}}
                config["flip_idx"] = [mirrored.get(joint, joint) for joint in range(dataset.joints)]
        return {"data.yaml": yaml.safe_dump(config, allow_unicode=True, sort_keys=False).encode()}


def _one_ring(rings: Iterable[ArrayLike]) -> np.ndarray:
    """Join an object's rings into one, since a YOLO row has only one. Lines without width lead to the others."""
    first, *rest = (np.reshape(ring, (-1, 2)) for ring in rings)
    return np.concatenate([first, *(part for ring in rest for part in (first[:1], ring, ring[:1]))])


def _rounded(numbers: ArrayLike) -> list[float]:
    return np.round(np.asarray(numbers, float), 2).ravel().tolist()


class _CocoWriter(Writer):
    def inputs(self, item: Result, index: int) -> Record:
        """Put each row's content in place of its number, which changes whenever an earlier row is removed."""
        rows = [(self.dataset.table.notes[row], len(self.dataset.table.joints[row])) for row in item["rows"].tolist()]
        return {**super().inputs(item, index), "rows": rows, "notes": self.dataset.image_notes[self._images[index]]}

    def folder(self, result: Result) -> str:
        return "images"

    def labels(self, stem: str, draw: Draw, index: int) -> tuple[Files, Record]:
        result = draw.targets
        height, width = draw.colours.shape[:2]
        notes = json.loads(self.dataset.image_notes[self._images[index]] or "{}")
        image = {**notes, "width": width, "height": height}
        return {}, {"image": image, "objects": [self._object(result, row) for row in range(len(result["bboxes"]))]}

    def _object(self, result: Result, row: int) -> Record:
        """Return one object of a result as a COCO annotation, still without its ids."""
        table = self.dataset.table
        original = int(result["rows"][row])
        box = _rounded(result["bboxes"][row])
        entry = {**json.loads(table.notes[original] or "{}"), "bbox": box, "area": box[2] * box[3]}
        entry.update(category_id=self.dataset.category_ids[result["labels"][row]], iscrowd=int(result["iscrowd"][row]))
        if len(table.runs[original]):
            mask = result["masks"][row]
            runs = {"size": list(mask.shape), "counts": rle.to_text(rle.from_mask(mask))}
            entry.update(segmentation=runs, area=int(np.count_nonzero(mask)))
        elif "polygons" in result and len(rings := result["polygons"][row]):
            entry.update(segmentation=list(map(_rounded, rings)), area=area([ring.tolist() for ring in rings]))
        if "keypoints" in result and (count := len(table.joints[original]) // 3):
            joints = [_rounded(joint) if joint[2] > 0 else [0, 0, 0] for joint in result["keypoints"][row][:count]]
            entry["keypoints"] = [number for x, y, seen in joints for number in (x, y, int(seen))]
            entry["num_keypoints"] = sum(seen > 0 for _, _, seen in joints)
        return {**entry, "area": round(float(entry["area"]), 2)}

    def summary(self, records: Iterable[Record]) -> Files:
        images: list[Record] = []
        annotations: list[Record] = []
        for record in records:
            image_id = record["task"] + 1
            images.append({**record["image"], "id": image_id, "file_name": record["path"].removeprefix("images/")})
            for annotation in record["objects"]:
                annotations.append({**annotation, "id": len(annotations) + 1, "image_id": image_id})
        lists = {"categories": self.dataset.categories, "images": images, "annotations": annotations}
        return {"annotations.json": json.dumps({"info": {}, **self.dataset.header, **lists}).encode()}


def writer_for(dataset: Dataset, items: Dataset) -> Writer:
    kinds = {ClassFolders: Writer, MaskFolders: _MaskWriter, YoloDataset: _YoloWriter, CocoDataset: _CocoWriter}
    return kinds[type(dataset)](dataset, items)
