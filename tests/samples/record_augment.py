"""Record small datasets, and the output folders that `warpfold augment` makes of them, as a zip file.

    python -m tests.samples.record_augment tests/samples/augment-VERSION.zip

Run it once for each version of the journal, with a warpfold that writes that version.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import warpfold as wf
from warpfold.cli import main

from tests.support import datasets

COMMANDS = {
    "coco": ["recipe.json", "coco/annotations.json"],
    "yolo": ["recipe.json", "yolo/data.yaml"],
    "classes": ["floats.json", "classes"],
    "masks": ["recipe.json", "masks/images", "--masks", "masks/masks"],
}


def command(kind, out):
    return ["augment", *COMMANDS[kind], "--copies", "2", "--out", out]


def record():
    datasets.coco(Path("coco"), 2)
    datasets.yolo(Path("yolo"), "pose", 2)
    datasets.classes(Path("classes"), 2, "png")
    datasets.with_masks(Path("masks"), 2)
    geometry = [wf.HorizontalFlip(), wf.CenterCrop(64, 64)]
    wf.save(wf.Compose([*geometry, wf.Normalize(), wf.ToTensorV2()], wf.BboxParams("pascal_voc")), "recipe.json")
    wf.save(wf.Compose([wf.ToFloat(), *geometry, wf.FromFloat("uint8")]), "floats.json")
    for kind in COMMANDS:
        assert main(command(kind, f"out/{kind}")) == 0


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        record()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
