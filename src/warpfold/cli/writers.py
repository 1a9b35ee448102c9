"""Augmented items in the format of the dataset that they came from."""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..data import ClassFolders, CocoDataset, Dataset, MaskFolders, YoloDataset, rle
from ..targets.clipping import area

Files = dict[str, bytes]
"""By their paths within the output folder."""
Record = dict[str, Any]
Result = Mapping[str, Any]


def encoded(pixels: NDArray[Any], extension: str) -> bytes:
    stream = io.BytesIO()
    try:
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    except TypeError:
        raise ValueError(f"no image file holds {pixels.dtype} {pixels.shape}") from None
    options = {"jpg": {"quality": 95}, "png": {"compress_level": 1}, "tif": {}}[extension]
    picture.save(stream, Image.registered_extensions()[f".{extension}"], **options)
    return stream.getvalue()


def lossless_extension(pixels: NDArray[Any]) -> str:
    return "png" if pixels.dtype in (np.uint8, np.uint16) else "tif"


class Writer:
    """For class folders. The other kinds override what differs."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def folder(self, result: Result) -> str:
        """That of the image."""
        return self.dataset.classes[result["label"]]

    def labels(self, stem: str, result: Result, source: int) -> tuple[Files, Record]:
        """An item's further files, and what the `summary` needs to know of it."""
        return {}, {}

    def summary(self, records: Iterable[Record]) -> Files:
        return {}


class _MaskWriter(Writer):
    def folder(self, result: Result) -> str:
        return "images"

    def labels(self, stem: str, result: Result, source: int) -> tuple[Files, Record]:
        extension = lossless_extension(result["mask"])
        return {f"masks/{stem}.{extension}": encoded(result["mask"], extension)}, {}


class _YoloWriter(Writer):
    def folder(self, result: Result) -> str:
        return "images/train"

    def labels(self, stem: str, result: Result, source: int) -> tuple[Files, Record]:
        size, lines = result["image"].shape[1::-1], []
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
        return {f"labels/train/{stem}.txt": "".join(lines).encode()}, {}

    def summary(self, records: Iterable[Record]) -> Files:
        import yaml

        dataset = self.dataset
        config = {"task": dataset.task, "train": "images/train", "names": list(dataset.classes)}
        if dataset.task == "pose":
            config["kpt_shape"] = [dataset.joints, 3]
            if (pairs := dataset.keypoint_params.pairs) is not None:
                twins = {**dict(pairs), **{right: left for left, right in pairs}}
                config["flip_idx"] = [twins.get(joint, joint) for joint in range(dataset.joints)]
        return {"data.yaml": yaml.safe_dump(config, allow_unicode=True, sort_keys=False).encode()}


def _one_ring(rings: Any) -> NDArray[Any]:
    """A row has one ring, so further pieces hang on lines without width."""
    first, *rest = (np.reshape(ring, (-1, 2)) for ring in rings)
    return np.concatenate([first, *(part for ring in rest for part in (first[:1], ring, ring[:1]))])


def _rounded(numbers: Any) -> list[float]:
    return np.round(np.asarray(numbers, float), 2).ravel().tolist()


class _CocoWriter(Writer):
    def folder(self, result: Result) -> str:
        return "images"

    def labels(self, stem: str, result: Result, source: int) -> tuple[Files, Record]:
        height, width = result["image"].shape[:2]
        image = {**json.loads(self.dataset.image_notes[source] or "{}"), "width": width, "height": height}
        return {}, {"image": image, "objects": [self._object(result, row) for row in range(len(result["bboxes"]))]}

    def _object(self, result: Result, row: int) -> Record:
        table, original, box = self.dataset.table, int(result["rows"][row]), _rounded(result["bboxes"][row])
        entry = {**json.loads(table.notes[original] or "{}"), "bbox": box, "area": box[2] * box[3]}
        entry.update(category_id=self.dataset.category_ids[result["labels"][row]], iscrowd=int(result["iscrowd"][row]))
        if len(table.runs[original]):
            mask = result["masks"][row]
            runs = {"size": list(mask.shape), "counts": rle.to_text(rle.from_mask(mask))}
            entry.update(segmentation=runs, area=int(np.count_nonzero(mask)))
        elif "polygons" in result and len(rings := result["polygons"][row]):
            entry.update(segmentation=list(map(_rounded, rings)), area=area([ring.tolist() for ring in rings]))
        if "keypoints" in result and (count := len(table.joints[original]) // 3):
            joints = [_rounded(own) if own[2] > 0 else [0, 0, 0] for own in result["keypoints"][row][:count]]
            entry["keypoints"] = [number for x, y, seen in joints for number in (x, y, int(seen))]
            entry["num_keypoints"] = sum(seen > 0 for _, _, seen in joints)
        return {**entry, "area": round(float(entry["area"]), 2)}

    def summary(self, records: Iterable[Record]) -> Files:
        images, objects = [], list[Record]()
        for record in records:
            id, name = record["task"] + 1, record["files"][0].removeprefix("images/")
            images.append({**record["image"], "id": id, "file_name": name})
            objects += [
                {**own, "id": place, "image_id": id} for place, own in enumerate(record["objects"], len(objects) + 1)
            ]
        lists = {"categories": self.dataset.categories, "images": images, "annotations": objects}
        return {"annotations.json": json.dumps({"info": {}, **self.dataset.header, **lists}).encode()}


def writer_for(dataset: Dataset) -> Writer:
    kinds = {ClassFolders: Writer, MaskFolders: _MaskWriter, YoloDataset: _YoloWriter, CocoDataset: _CocoWriter}
    return kinds[type(dataset)](dataset)
