"""The pipelines of nnU-Net, MONAI's BTCV tutorial and TorchIO's, for patches of a given side, and their inputs."""

import math

import numpy as np
import torch

from tests.support.scans import phantom


def nnunet(side, flat=False, masked=False):
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    angle = math.radians(180 if flat else 30)
    scales = [[1 / 2**level] * 3 for level in range(4)]
    return nnUNetTrainer.get_training_transforms((side,) * 3, (-angle, angle), scales, (0, 1, 2), flat, [masked])


def nnunet_sample(side, flat=False):
    """nnU-Net cuts out 1.6 times the patch, for rotations to draw on."""
    large = round(side * 1.6)
    volume, labels = phantom((side if flat else large, large, large))
    labels = np.where(volume[..., 0] > 0, labels, -1).astype(np.int16)
    return {"image": torch.tensor((volume[None, ..., 0] - 60) / 50), "segmentation": torch.tensor(labels[None])}


def btcv(side, lazy=False):
    from monai import transforms as t

    both = ["image", "label"]
    steps = [
        t.ScaleIntensityRanged("image", -175, 250, 0, 1, clip=True),
        t.CropForegroundd(both, "image", allow_smaller=True),
        t.Orientationd(both, "RAS", labels=(("L", "R"), ("P", "A"), ("I", "S"))),
        t.Spacingd(both, (1.5, 1.5, 2), mode=("bilinear", "nearest")),
        t.RandCropByPosNegLabeld(both, "label", (side,) * 3, num_samples=4, image_key="image"),
        *(t.RandFlipd(both, 0.1, axis) for axis in range(3)),
        t.RandRotate90d(both, 0.1),
        t.RandShiftIntensityd("image", 0.1, prob=0.5),
    ]
    return t.Compose(steps, lazy=lazy)


def ct(side):
    """In Hounsfield units, with voxels of 1.1 x 1.1 x 3 mm, and some one and a half patches long once resampled."""
    from monai.data import MetaTensor

    volume, labels = phantom((2 * side, 2 * side, side))
    affine, image = torch.tensor(np.diag([-1.1, -1.1, 3.0, 1])), np.where(volume > 0, volume * 2 - 150, -1000)
    return {"image": MetaTensor(image[None, ..., 0], affine), "label": MetaTensor(np.uint8(labels[None]), affine)}


def tutorial(side):
    import torchio as t

    warps = t.OneOf({t.RandomAffine(): 0.8, t.RandomElasticDeformation(): 0.2})
    scanner = (
        t.RandomMotion(p=0.2),
        t.RandomBiasField(p=0.3),
        t.ZNormalization(t.ZNormalization.mean),
        t.RandomNoise(p=0.5),
    )
    return t.Compose([t.ToCanonical(), t.Resample(4), t.CropOrPad(side), *scanner, t.RandomFlip(), warps, t.OneHot()])


def mri(side):
    """With voxels of 3 mm, around the world's origin."""
    import torchio

    volume, labels = phantom((round(side * 1.3), round(side * 1.45), round(side * 1.2)))
    affine = np.diag([-3.0, 3, 3, 1])
    affine[:3, 3] = -affine[:3, :3] @ labels.shape / 2
    image = torchio.ScalarImage(tensor=volume[None, ..., 0].copy(), affine=affine)
    return torchio.Subject(image=image, label=torchio.LabelMap(tensor=labels[None].copy(), affine=affine))
