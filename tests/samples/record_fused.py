"""Store seeded fused pipelines with their next results: `python -m tests.samples.record_fused FILE`."""

import copy
import pickle
import sys
from pathlib import Path

import numpy as np
import torch

import warpfold as wf

IMAGE = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
TENSOR = torch.from_numpy(IMAGE.transpose(2, 0, 1).copy()) / 255

calls = {
    "torchvision": lambda fused: fused(TENSOR).numpy(),
    "kornia": lambda fused: fused(TENSOR[None], TENSOR[None, :1])[0].numpy(),
    "kornia3d": lambda fused: fused(TENSOR[None, None]).numpy(),
    "albumentations": lambda fused: fused(image=IMAGE)["image"],
    "list": lambda fused: fused(IMAGE),
}


def originals():
    import albumentations as A
    import kornia.augmentation as K
    from torchvision.transforms import v2

    turn = K.RandomRotation(30, p=1)
    return {
        "torchvision": v2.Compose([v2.RandomChoice([v2.RandomCrop(8)]), v2.ColorJitter(0.4), v2.Lambda(abs)]),
        "kornia": K.AugmentationSequential(turn, K.RandomCrop((8, 8)), torch.nn.ReLU(), data_keys=["input", "mask"]),
        "kornia3d": K.RandomCrop3D((2, 8, 8)),
        "albumentations": A.Compose([A.RandomCrop(8, 8), A.Sharpen(method="gaussian", p=1)]),
        "list": [A.RandomCrop(8, 8), v2.ColorJitter(0.4), K.RandomHorizontalFlip(), np.negative],
    }


if __name__ == "__main__":
    fused = {name: wf.fuse(original, seed=1) for name, original in originals().items()}
    stored = {name: (each, calls[name](copy.deepcopy(each))) for name, each in fused.items()}
    Path(sys.argv[1]).write_bytes(pickle.dumps(stored, 4))
