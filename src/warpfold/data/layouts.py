"""What the names of a dataset's folders say about its layout."""

import os
import re
from collections.abc import Sequence

SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test", "testing")}

_SPLIT = re.compile(r"(?:obj_)?([a-z]+)(?:[_-]?\d+|_data|_set)?")
_VOC = re.compile(r"jpegimages|imagesets|segmentationclass|vocdevkit|voc20\d\d")
_PICTURES = re.compile(r"images?|imgs?|img_dir|leftimg8bit|obj_.+_data")
_LABELS = re.compile(r"labels?|masks?|annotations?|anns?|ann_dir|gt|gtfine|.+\.(json|xml|csv|ya?ml|names)|classes\.txt")


def split_of(name: str) -> str | None:
    """Return the split that a folder or a key stands for, as "Validation" and "obj_valid_data" do for "val"."""
    found = _SPLIT.fullmatch(name.lower())
    return next((split for split, words in SPLITS.items() if found and found[1] in words), None)


def other_than_classes(entries: Sequence["os.DirEntry[str]"]) -> str | None:
    """If these entries are the parts of a dataset and not its classes, say what they are and how to read them."""
    folders = [entry.name for entry in entries if entry.is_dir()]
    if any(_VOC.fullmatch(name.lower()) for name in folders):
        return (
            "this is PASCAL VOC's layout. Read its masks with MaskFolders(JPEGImages, SegmentationClass) or --masks, "
            "and convert its XML boxes to COCO or YOLO"
        )
    # A single class may well be called "train".
    splits = [name for name in folders if split_of(name)]
    if len(splits) == len(folders) or len(set(map(split_of, splits))) > 1:
        return f"its folders {', '.join(splits)} are splits. Name one of them, or the file of its annotations"
    pictures = [name for name in folders if _PICTURES.fullmatch(name.lower())]
    labels = [entry.name for entry in entries if _LABELS.fullmatch(entry.name.lower())]
    if pictures and labels:
        return (
            f"it has {pictures[0]} beside {labels[0]}. Read it with CocoDataset, YoloDataset or MaskFolders; in a "
            "command, name its .json or data.yaml, or the images with --masks"
        )
    return None
