"""Seeded pipelines of 8 to 14 optional members with default arguments, in any order, and samples for them."""

import random

import numpy as np

import warpfold as wf

from tests.support.pictures import speckle

NAMES = [
    "HorizontalFlip",
    "VerticalFlip",
    "Transpose",
    "RandomRotate90",
    "ShiftScaleRotate",
    "Rotate",
    "Affine",
    "Perspective",
    "RandomScale",
    "OpticalDistortion",
    "GridDistortion",
    "ElasticTransform",
    "MotionBlur",
    "MedianBlur",
    "GaussianBlur",
    "Blur",
    "GaussNoise",
    "ISONoise",
    "Downscale",
    "ImageCompression",
    "CLAHE",
    "Sharpen",
    "Emboss",
    "RandomGamma",
    "RandomToneCurve",
    "HueSaturationValue",
    "RGBShift",
    "ColorJitter",
    "ToGray",
    "Equalize",
    "ChannelShuffle",
    "RandomBrightnessContrast",
    "Solarize",
    "Posterize",
    "AutoContrast",
    "CoarseDropout",
    "GridDropout",
]


def long_pipeline(seed):
    rng = random.Random(seed)
    members = [getattr(wf, name)(p=rng.uniform(0.2, 0.9)) for name in rng.sample(NAMES, rng.randint(8, 14))]
    members[2:5] = [rng.choice([wf.OneOf, wf.Sequential, wf.RandomOrder])(members[2:5])]
    members = [wf.RandomResizedCrop((48, 40)), *members, wf.Normalize()]
    return wf.Compose(members, wf.BboxParams("pascal_voc"), wf.KeypointParams("xy"), seed=seed)


def long_sample(key):
    image = speckle(50 + key % 13, 70 - key % 11, 3)
    labels = {"mask": image[..., 0] // 64}, {"bboxes": np.array([[3.0, 4, 40, 45], [20, 9, 55, 30]])}
    return {"image": image, "key": key, **[{}, *labels, {"keypoints": np.array([[9.0, 9], [30, 41]])}][key % 4]}
