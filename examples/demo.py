"""Augment scikit-image's photographs with a mask and a box, write a picture of the results, and print the speed."""

import importlib
import importlib.util
import os
import sys
import time

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

import warpfold

SIZE, DRAWS = 224, 6
# A box around the subject of each photograph, model-labelled. The mask is the ellipse inside it.
PHOTOGRAPHS = {"astronaut": (150, 20, 305, 200), "coffee": (170, 15, 415, 300), "chelsea": (130, 75, 360, 270)}


def pipeline(A, normalises=False):
    """`A` is warpfold or Albumentations."""
    transforms = [
        A.RandomResizedCrop((SIZE, SIZE), scale=(0.4, 1.0)),
        A.HorizontalFlip(),
        A.Affine(rotate=(-20, 20), scale=(0.9, 1.1), rotate_method="ellipse", p=1),
        A.ColorJitter(0.3, 0.3, 0.4, 0.05, p=1),
    ]
    boxes = A.BboxParams("pascal_voc", label_fields=["labels"], min_visibility=0.1)
    return A.Compose([*transforms, A.Normalize()] if normalises else transforms, bbox_params=boxes, seed=0)


def labelled(name, box):
    image = getattr(data, name)()
    mask = Image.new("L", image.shape[1::-1])
    ImageDraw.Draw(mask).ellipse(box, fill=1)
    return {"image": image, "mask": np.array(mask), "bboxes": [box], "labels": [name]}


def drawn(sample):
    mask = sample["mask"]
    outline = np.hypot(*np.gradient(mask)) > 0
    picture = Image.fromarray(np.where(outline[..., None], np.uint8([0, 255, 255]), sample["image"]))
    for box, label in zip(sample["bboxes"], sample["labels"]):
        ImageDraw.Draw(picture).rectangle(box, outline="yellow", width=2)
        ImageDraw.Draw(picture).text((box[0] + 4, box[1] + 2), label, fill="yellow")
    return np.array(picture)


def speed(library, samples):
    """Print and return the samples of a second."""
    augment = pipeline(library, normalises=True)
    for _ in range(2):  # the first round warms up
        start = time.perf_counter()
        for sample in samples * 100:
            augment(**sample)
        rate = len(samples) * 100 / (time.perf_counter() - start)
    print(f"{library.__name__}: {rate:,.0f} samples a second on one thread")
    return rate


def main(path="demo.png"):
    samples = [labelled(*photograph) for photograph in PHOTOGRAPHS.items()]
    augment = pipeline(warpfold)
    rows = [np.hstack([drawn(augment(**sample)) for _ in range(DRAWS)]) for sample in samples]
    Image.fromarray(np.vstack(rows)).save(path)
    print(f"See {path}.", pipeline(warpfold, normalises=True).explain(**samples[0]), sep="\n\n", end="\n\n")

    ours = speed(warpfold, samples)
    if importlib.util.find_spec("albumentations"):
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or its import asks the network for a newer release
        importlib.import_module("cv2").setNumThreads(1)
        print(f"warpfold is {ours / speed(importlib.import_module('albumentations'), samples):.1f}x as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
