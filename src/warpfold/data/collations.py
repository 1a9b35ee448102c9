"""Ready `collate_fn`s, which make the batches that the training steps of Ultralytics and of DETR take."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arguments import integer, parsed
from ..compose import Compose
from ..steps import Canvas
from ..targets import BboxParams, KeypointParams
from ..targets.aliases import Array, Given, Tensor
from ..targets.annotations.box_formats import from_corners, to_corners
from ..targets.annotations.outlines import Outlines
from ..targets.arrays.tensors import is_tensor, to_tensor
from .annotated import oriented_boxes
from .dataset import Dataset
from .loading.collating import Samples
from .loading.padding import common_size, size_of, stacked, validity

Sample = Mapping[str, Any]
_STRIDE = 32
"""The sides of a YOLO model's input must be multiples of this."""


def collate_ultralytics(
    samples: Sequence[Sample], formats: Dataset | Compose | None = None, mask_ratio: int = 4
) -> dict[str, Tensor]:
    """Return a batch for the loss of an Ultralytics model: "img", "batch_idx", "cls" and "bboxes".

    Oriented boxes become "bboxes" of five numbers, skeletons "keypoints", and masks or polygons "masks" and
    "sem_masks", as with `overlap_mask=True`. "img" stays uint8, and is padded to multiples of 32 if need be.

    Args:
        samples: The transformed items, each with "image", "labels", and "bboxes" or "obboxes".
        formats: The dataset or the pipeline whose `bbox_params` and `keypoint_params` describe the items. It is needed
            only under torch's DataLoader.
        mask_ratio: How many times smaller than the images the masks are.
    """
    boxes, joints = _formats("collate_ultralytics", samples, formats)
    ratio = parsed("collate_ultralytics: mask_ratio", integer(1), mask_ratio)
    images, canvases = _images(samples, _STRIDE)
    if str(images.dtype) != "torch.uint8":
        raise TypeError(f"collate_ultralytics: the trainer divides by 255, so images must be uint8, not {images.dtype}")
    whole = tuple(images.shape[:1:-1])
    columns: dict[str, list[Array]] = {}
    for number, (sample, canvas) in enumerate(zip(samples, canvases)):
        classes = _classes("collate_ultralytics", sample).astype(np.float32)
        rows: dict[str, Array] = {"batch_idx": np.full(len(classes), number, np.float32), "cls": classes[:, None]}
        if "obboxes" in sample:
            rows["bboxes"] = _long_side_first(sample["obboxes"], boxes.obb_format, canvas) / (*whole, *whole, 1)
        else:
            rows["bboxes"] = from_corners(_corners(sample, boxes, canvas), "yolo", whole)
        if joints and "keypoints" in sample:
            rows["keypoints"] = _skeletons(sample["keypoints"], joints, whole)
        if "obboxes" not in sample and ("masks" in sample or "polygons" in sample):
            ids, order = _instance_ids(sample, canvas, whole, ratio)
            rows = {name: column[order] for name, column in rows.items()}
            rows.update(masks=ids[None], sem_masks=np.append(0, classes[order])[ids][None])
        for name, column in rows.items():
            columns.setdefault(name, []).append(column if name == "masks" else column.astype(np.float32))
    # A sample without objects may not know how many joints a skeleton has.
    joined = {name: np.concatenate([part for part in parts if len(part)] or parts) for name, parts in columns.items()}
    return {"img": images, **{name: to_tensor(column) for name, column in joined.items()}}


def collate_detr(samples: Sequence[Sample], formats: Dataset | Compose | None = None) -> dict[str, Any]:
    """Return the keyword arguments of a DETR model of Transformers: "pixel_values", "pixel_mask" and "labels".

    The images are padded to one size. "labels" has a dict for each, with "class_labels" and "boxes", which are centres
    and sizes in shares of the unpadded image. It also has "size", and "masks" and "image_id" if the items do.

    Args:
        samples: The transformed items, each with a normalised "image", "bboxes" and "labels".
        formats: The dataset or the pipeline whose `bbox_params` describe the items. It is needed only under torch's
            DataLoader.
    """
    boxes, _ = _formats("collate_detr", samples, formats)
    images, canvases = _images(samples, 1)
    if not images.is_floating_point():
        raise TypeError(f"collate_detr: the images are {images.dtype}; end the pipeline with Normalize")
    size = images.shape[2], images.shape[3]
    sizes = []
    labels = []
    for sample, (width, height) in zip(samples, canvases):
        corners = _corners(sample, boxes, (width, height))
        target = {"class_labels": to_tensor(_classes("collate_detr", sample))}
        if "masks" in sample:
            masks = np.asarray(sample["masks"]).reshape(-1, height, width) != 0
            target["masks"] = to_tensor(stacked([masks], [(height, width)], size, 1)[0])
        if "valid" in sample:
            height, width = int(sample["valid"][:, 0].sum()), int(sample["valid"][0].sum())
        target["boxes"] = to_tensor(from_corners(corners, "yolo", (width, height)).astype(np.float32))
        target["size"] = to_tensor(np.array([height, width], np.int64))
        if isinstance(sample.get("image_id"), int | np.integer):
            target["image_id"] = to_tensor(np.array([sample["image_id"]], np.int64))
        sizes.append((height, width))
        labels.append(target)
    return {"pixel_values": images, "pixel_mask": to_tensor(validity(sizes, size).astype(np.int64)), "labels": labels}


def _formats(name: str, samples: Sequence[Sample], given: Any) -> tuple[BboxParams, KeypointParams | None]:
    """Check the samples, and return how their boxes and keypoints are written."""
    first = samples[0]
    if not isinstance(first, Mapping) or isinstance(first.get("image"), list | None):
        raise TypeError(f"{name}: expected items that are dicts with one image each")
    if "labels" not in first or ("bboxes" not in first and (name == "collate_detr" or "obboxes" not in first)):
        raise ValueError(f"{name}: the items need boxes and labels, but have {', '.join(first)}")
    source = samples if isinstance(samples, Samples) else given
    if not isinstance(boxes := getattr(source, "bbox_params", None), BboxParams):
        raise TypeError(f"{name}: the boxes' format is unknown; use functools.partial({name}, formats=dataset)")
    if given is not None and getattr(getattr(given, "bbox_params", None), "format", None) != boxes.format:
        raise ValueError(f"{name}: formats: the Loader's boxes are in the format {boxes.format!r}; leave it out")
    return boxes, source.keypoint_params


def _images(samples: Sequence[Sample], multiple: int) -> tuple[Tensor, list[Canvas]]:
    """Return the images as one padded tensor with its channels first, and the (width, height) that each had."""
    images = [sample["image"] for sample in samples]
    sizes = list(map(size_of, images))
    is_planar = is_tensor(images[0])
    given = samples.joined(images) if isinstance(samples, Samples) else images
    whole = to_tensor(stacked(given, sizes, common_size(sizes, multiple), images[0].ndim - 2 if is_planar else 0))
    if whole.ndim == 3:
        whole = whole[:, None]
    elif not is_planar:
        whole = whole.permute(0, 3, 1, 2).contiguous()
    return whole, [size[::-1] for size in sizes]


def _table(rows: Given, columns: int) -> Array:
    """Return the first columns of a table of any kind, as floats."""
    if isinstance(rows, list | tuple) or not len(rows):
        return np.array([row[:columns] for row in rows], np.float64).reshape(-1, columns)
    return np.asarray(rows)[:, :columns].astype(np.float64)


def _corners(sample: Sample, params: BboxParams, canvas: Canvas) -> Array:
    return to_corners(_table(sample["bboxes"], 4), params.format, canvas)


def _classes(name: str, sample: Sample) -> Array:
    labels = np.asarray(sample["labels"])
    if labels.dtype.kind not in "iuf" or (labels % 1).any():
        raise TypeError(f"{name}: labels must be the classes' numbers, not {labels.ravel()[0].item()!r}")
    if len(labels) != (count := len(sample["obboxes" if "obboxes" in sample else "bboxes"])):
        raise ValueError(f"{name}: an item has {len(labels)} labels for {count} boxes; name them in label_fields")
    return labels.astype(np.int64).reshape(-1)


def _long_side_first(rows: Given, format: str, canvas: Canvas) -> Array:
    """Return oriented boxes as centre, longer side, shorter side, and the longer one's angle from -pi/4 to 3 pi/4."""
    if format in ("yolo", "corners"):
        corners = _table(rows, 8).reshape(-1, 4, 2) * (canvas if format == "yolo" else 1)
        boxes = oriented_boxes(corners, "cxcywha_radians", canvas).astype(np.float64)
    else:
        boxes = _table(rows, 5) * (1, 1, 1, 1, np.pi / 180 if format == "cxcywha" else 1)
    angles = boxes[:, 4] + (boxes[:, 2] < boxes[:, 3]) * np.pi / 2
    sides = np.sort(boxes[:, 2:4])[:, ::-1]
    return np.column_stack([boxes[:, :2], sides, (angles + np.pi / 4) % np.pi - np.pi / 4])


def _skeletons(rows: Given, params: KeypointParams, canvas: Canvas) -> Array:
    """Return (objects, joints, 3), with x and y in shares of the canvas, and then the visibility."""
    skeletons = np.array(np.asarray(rows), np.float64)
    if skeletons.ndim != 3 or skeletons.shape[2] != 3:
        if len(skeletons):
            raise ValueError(f"collate_ultralytics: keypoints: expected (objects, joints, 3), not {skeletons.shape}")
        return np.empty((0, 0, 3))
    points = skeletons[..., [1, 0] if params.format == "yx" else [0, 1]] + 0.5 * (params.origin == "center")
    skeletons[..., :2] = (points / canvas).clip(0, 1)
    return skeletons


def _instance_ids(sample: Sample, canvas: Canvas, whole: Canvas, ratio: int) -> tuple[Array, Array]:
    """Return a small picture that numbers the objects from 1, largest first, and their rows in that order."""
    width, height = (side // ratio for side in whole)
    if "masks" in sample:
        full = np.asarray(sample["masks"]).reshape(-1, *canvas[::-1])
        masks = full[:, ratio // 2 :: ratio, ratio // 2 :: ratio][:, :height, :width] != 0
    else:
        shapes = [[np.asarray(ring, np.float64) / ratio for ring in shape] for shape in sample["polygons"]]
        masks = np.asarray(Outlines(shapes, (width, height))) != 0
    order = np.argsort(-masks.sum(axis=(1, 2)), kind="stable")
    ids = np.zeros((height, width), np.uint8 if len(order) < 256 else np.int32)
    for number, mask in enumerate(masks[order], 1):
        ids[: mask.shape[0], : mask.shape[1]][mask] = number
    return ids, order
