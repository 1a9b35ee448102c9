"""A program that knows nothing of warpfold: `python -m benchmarks.patched_job FRAMEWORK FOLDER RESULTS`.

It loads two epochs through the framework's own pipeline, and pickles their CPU time. So that labels can be compared, it
also pickles some samples of a pipeline that the framework builds with every chance at 0 or 1.
"""

import importlib
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import torch

EPOCHS, WORKERS, BATCH, COMPARED = 2, 2, 16, 20


def timm(folder):
    from timm.data import create_dataset, create_loader

    def loader(**options):
        options.update(use_prefetcher=False, pin_memory=False, persistent_workers=False, num_workers=WORKERS)
        return create_loader(create_dataset("", folder / "classes"), (3, 224, 224), BATCH, **options)

    evaluation = loader().dataset

    def fixed(index):
        image, label = evaluation[index * len(evaluation) // COMPARED]
        return image, {"class": label}

    return loader(is_training=True), fixed


def rfdetr(folder):
    from rfdetr.datasets import aug_configs, coco

    def dataset(masks=False, **options):
        transforms = coco.make_coco_transforms_square_div_64("train", 560, **options)
        return coco.CocoDetection(folder, folder / "annotations.json", transforms, include_masks=masks)

    certain = {"HorizontalFlip": {"p": 1}, "Affine": {"scale": (0.9, 0.9), "rotate": (10, 10), "p": 1}}
    boxed, masked = (dataset(masks, aug_config=certain, scale_jitter=False) for masks in (False, True))

    def fixed(index):
        image, labels = boxed[index]
        return image, {**labels, "masks": masked[index][1]["masks"]}

    training = dataset(aug_config=aug_configs.AUG_AGGRESSIVE)
    return torch.utils.data.DataLoader(training, BATCH, True, num_workers=WORKERS, collate_fn=list), fixed


JOBS = {
    "Timm": ("timm.data", timm),
    "RF-DETR": ("rfdetr.datasets.coco", rfdetr),
}


def _spent():
    return sum(os.times()[:4])


def main(name, folder, results):
    module, build = JOBS[name]
    importlib.import_module(module)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    start = _spent()
    loader, fixed = build(Path(folder))
    for _ in range(EPOCHS):
        for _ in loader:
            pass
    seconds = _spent() - start
    # The last few are kept, which come after a container's first calls.
    samples = [fixed(index) for index in range(COMPARED)][-4:]
    arrays = [(image.numpy(), {key: np.asarray(value) for key, value in labels.items()}) for image, labels in samples]
    Path(results).write_bytes(pickle.dumps((seconds, arrays)))


if __name__ == "__main__":
    main(*sys.argv[1:])
