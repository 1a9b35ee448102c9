"""The dataset and the recipe that a command names."""

import copy
import dataclasses
import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .. import recipes
from ..arguments import suggestion
from ..compose import Compose
from ..data import ClassFolders, CocoDataset, Dataset, MaskFolders, ScanDataset, YoloDataset
from ..data.coco.dataset import TARGETS
from ..data.scans.cases import holds_scans
from ..data.scans.description import NAME, describes_scans
from ..data.yolo.config import TASKS, config_in
from ..interop import load
from ..transforms.base import Transform
from ..transforms.container_base import leaves
from ..transforms.geometry import WarpAroundBox
from .addresses import pipeline_at

READY = [name for name in recipes.__all__ if not name.startswith("mvit")]
"""The recipes that a command may name. MViT's are left out: they are for clips, which no dataset has."""
_YOLO_SIGNS = "labels", "obj.names", "train/labels", "train/_darknet.labels"
"""A folder that has any of these is a YOLO dataset."""
_FLAGS_BY_KIND = {
    CocoDataset: ("images", "mode"),
    YoloDataset: ("split", "task", "mode"),
    MaskFolders: ("masks", "mode"),
    ClassFolders: ("mode",),
    ScanDataset: ("masks", "split"),
}
ANY_DATASET = "COCO's .json, YOLO's data.yaml, a dataset.json of scans, or a folder"


def add_dataset_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, metavar="DIR", help="COCO: the folder of images, if it is not nearby")
    parser.add_argument("--masks", type=Path, metavar="DIR", help="the masks of a folder of images or scans")
    parser.add_argument("--split", help="YOLO and scans: which one (default: train)")
    parser.add_argument("--task", choices=TASKS, help="YOLO: what the rows are")
    parser.add_argument("--mode", choices=("rgb", "grey", "stored"), help="how to read images")
    parser.add_argument("--skip-bad", action="store_true", help="leave out the images that can't be read")


def is_dataset(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".json", ".yaml", ".yml")


def is_dataset_of_scans(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() == ".json" and path.is_file() and describes_scans(str(path))
    return is_dataset_of_scans(path / NAME) or holds_scans(str(path))


def _kind(path: Path, args: Namespace) -> Any:
    """Return the class of dataset that reads this path."""
    if not path.exists() or not is_dataset(path):
        raise ValueError(f"{path}: expected a COCO .json file, a YOLO data.yaml, a dataset.json of scans, or a folder")
    if is_dataset_of_scans(path):
        return ScanDataset
    if not path.is_dir():
        return CocoDataset if path.suffix.lower() == ".json" else YoloDataset
    if args.masks:
        return MaskFolders
    return YoloDataset if config_in(str(path)) or any((path / name).exists() for name in _YOLO_SIGNS) else ClassFolders


def open_dataset(path: Path, args: Namespace, skip: bool = False) -> Dataset:
    """Open a dataset with every kind of label that it has. `skip` has the effect of --skip-bad."""
    kind = _kind(path, args)
    flags = {name: value for name in ("images", "masks", "split", "task", "mode") if (value := getattr(args, name))}
    for name in flags.keys() - _FLAGS_BY_KIND[kind]:
        raise ValueError(f"--{name} doesn't apply to {path}, which is read as a {kind.__name__}")
    flags["errors"] = "skip" if skip or args.skip_bad else "raise"
    if getattr(args, "boxes_only", False):
        if kind not in (CocoDataset, YoloDataset):
            raise ValueError(f"--boxes-only doesn't apply to {path}, which is read as a {kind.__name__}")
        return kind(path, targets=["bboxes", "labels"], **flags)
    if kind is not CocoDataset:
        return kind(path, **flags)
    dataset = CocoDataset(path, targets=[name for name in TARGETS if name != "image_id"], **flags)
    dataset._drop_absent_targets()
    return dataset


def pipelines_of(recipe: str) -> list[Compose]:
    """Return a recipe's pipelines, one for each view. A file comes before a ready recipe of the same name."""
    if not os.path.isfile(recipe) and recipe not in READY:
        hint = suggestion(recipe, READY) or f"; the ready ones are {', '.join(READY)}"
        raise ValueError(f"{recipe}: it is neither a file nor a ready recipe{hint}")
    return _views(load(recipe) if os.path.isfile(recipe) else getattr(recipes, recipe)())


def _views(made: object) -> list[Compose]:
    views = made if isinstance(made, list) else [made]
    return [view if isinstance(view, Compose) else Compose([view]) for view in views]


def recipe_file(recipe: str | None) -> Path | None:
    return Path(recipe) if recipe and os.path.isfile(recipe) else None


def seeded_views(recipe: str | None, seed: int | None, default: Compose | None = None) -> list[Compose]:
    """Return what `pipelines_of` does, with this seed if one is given. The recipe may also be "module:name"."""
    if recipe is None:
        views = _views(default)
    elif re.fullmatch(r"(.+\.py|[\w.]+):[\w.]+", recipe) and not recipe_file(recipe):
        made = pipeline_at(recipe)
        if not isinstance(made, Transform) and not (
            made and isinstance(made, list) and all(isinstance(view, Compose) for view in made)
        ):
            kind = f"{type(made).__module__}.{type(made).__name__}"
            raise TypeError(
                f"{recipe}: expected a warpfold pipeline, or a list with a Compose for each view, not {kind}"
            )
        views = list(map(copy.copy, _views(made)))
    elif recipe.endswith(".py"):
        raise ValueError(f"{recipe}: name the pipeline in it too, as in {recipe}:augment")
    else:
        views = pipelines_of(recipe)
    for view in views if seed is not None else ():
        view.seed = seed
    return views


def fitted(dataset: Dataset, pipelines: list[Compose]) -> Dataset:
    """Give the pipelines the dataset's formats, and return the items that they take: objects, for top-down pose."""
    for pipeline in pipelines:
        boxes = pipeline.bbox_params
        joints = pipeline.keypoint_params
        if not dataset.bbox_params:
            pipeline.bbox_params = None
        elif boxes:
            pipeline.bbox_params = dataclasses.replace(boxes, format=dataset.bbox_params.format, obb_format="yolo")
        if dataset.keypoint_params:
            pairs = joints.pairs if joints else None
            pipeline.keypoint_params = dataclasses.replace(dataset.keypoint_params, pairs=pairs)
        else:
            pipeline.keypoint_params = None
    if not any(isinstance(leaf, WarpAroundBox) for pipeline in pipelines for leaf in leaves(pipeline)):
        return dataset
    if not isinstance(dataset, CocoDataset | YoloDataset):
        raise ValueError(f"{dataset.source}: the recipe frames objects, and this dataset has none")
    return dataset.by_object()
