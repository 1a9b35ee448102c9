"""Well-known pipelines, in the spellings that they were published with."""

import warnings

import cv2
import numpy as np
import pytest

import warpfold as A
from warpfold.pytorch import ToTensorV2

from tests.interop.serialization.test_saving import reloaded
from tests.support.pictures import photo, speckle

S = 96


def melanoma():
    blurs = [A.MotionBlur(blur_limit=5), A.MedianBlur(blur_limit=5), A.GaussianBlur(blur_limit=5)]
    warps = [
        A.OpticalDistortion(distort_limit=1.0),
        A.GridDistortion(num_steps=5, distort_limit=1.0),
        A.ElasticTransform(alpha=3),
    ]
    return [
        A.Transpose(p=0.5),
        A.VerticalFlip(p=0.5),
        A.HorizontalFlip(p=0.5),
        A.RandomBrightness(limit=0.2, p=0.75),
        A.RandomContrast(limit=0.2, p=0.75),
        A.OneOf([*blurs, A.GaussNoise(var_limit=(5.0, 30.0))], p=0.7),
        A.OneOf(warps, p=0.7),
        A.CLAHE(clip_limit=4.0, p=0.7),
        A.HueSaturationValue(hue_shift_limit=10, sat_shift_limit=20, val_shift_limit=10, p=0.5),
        A.ShiftScaleRotate(shift_limit=0.1, scale_limit=0.1, rotate_limit=15, border_mode=0, p=0.85),
        A.Resize(S, S),
        A.Cutout(max_h_size=int(S * 0.375), max_w_size=int(S * 0.375), num_holes=1, p=0.7),
        A.Normalize(),
    ]


class LongestSide(A.DualTransform):
    def __init__(self, max_side, down=cv2.INTER_AREA, up=cv2.INTER_CUBIC, always_apply=False, p=1):
        super().__init__(always_apply, p)
        self.max_side, self.down, self.up = max_side, down, up

    def apply(self, img, down=None, **params):
        scale = self.max_side / max(img.shape[:2])
        size = round(img.shape[1] * scale), round(img.shape[0] * scale)
        return cv2.resize(img, size, interpolation=self.up if scale > 1 else self.down if down is None else down)

    def apply_to_mask(self, img, **params):
        return self.apply(img, down=cv2.INTER_NEAREST)

    def get_transform_init_args_names(self):
        return "max_side", "down", "up"


def deepfake():
    kernels = (cv2.INTER_AREA, cv2.INTER_CUBIC), (cv2.INTER_AREA, cv2.INTER_LINEAR), (cv2.INTER_LINEAR,) * 2
    return [
        A.ImageCompression(quality_lower=60, quality_upper=100, p=0.5),
        A.GaussNoise(p=0.1),
        A.GaussianBlur(blur_limit=3, p=0.05),
        A.HorizontalFlip(),
        A.OneOf([LongestSide(S, *pair) for pair in kernels], p=1),
        A.PadIfNeeded(min_height=S, min_width=S, border_mode=cv2.BORDER_CONSTANT),
        A.OneOf([A.RandomBrightnessContrast(), A.FancyPCA(), A.HueSaturationValue()], p=0.7),
        A.ToGray(p=0.2),
        A.ShiftScaleRotate(shift_limit=0.1, scale_limit=0.2, rotate_limit=10, border_mode=cv2.BORDER_CONSTANT, p=0.5),
    ]


def wheat():
    hsv = A.HueSaturationValue(hue_shift_limit=0.2, sat_shift_limit=0.2, val_shift_limit=0.2, p=0.9)
    return [
        A.RandomSizedCrop(min_max_height=(100, 100), height=128, width=128, p=0.5),
        A.OneOf([hsv, A.RandomBrightnessContrast(brightness_limit=0.2, contrast_limit=0.2, p=0.9)], p=0.9),
        A.ToGray(p=0.01),
        A.HorizontalFlip(p=0.5),
        A.VerticalFlip(p=0.5),
        A.Resize(height=S, width=S, p=1),
        A.Cutout(num_holes=8, max_h_size=8, max_w_size=8, fill_value=0, p=0.5),
        ToTensorV2(p=1.0),
    ]


def vesuvius():
    return [
        A.Resize(S, S),
        A.HorizontalFlip(p=0.5),
        A.VerticalFlip(p=0.5),
        A.RandomBrightnessContrast(p=0.75),
        A.ShiftScaleRotate(p=0.75),
        A.OneOf([A.GaussNoise(var_limit=[10, 50]), A.GaussianBlur(), A.MotionBlur()], p=0.4),
        A.GridDistortion(num_steps=5, distort_limit=0.3, p=0.5),
        A.CoarseDropout(max_holes=1, max_width=int(S * 0.3), max_height=int(S * 0.3), mask_fill_value=0, p=0.5),
        A.Normalize(mean=[0] * 6, std=[1] * 6),
        ToTensorV2(transpose_mask=True),
    ]


def medical_slices():
    warps = [
        A.GridDistortion(num_steps=5, distort_limit=0.05, p=1.0),
        A.OpticalDistortion(distort_limit=0.05, shift_limit=0.05, p=1.0),
        A.ElasticTransform(alpha=1, sigma=50, alpha_affine=50, p=1.0),
    ]
    return [
        A.CenterCrop(S, S),
        A.HorizontalFlip(p=0.5),
        A.VerticalFlip(p=0.5),
        A.ShiftScaleRotate(shift_limit=0.0625, scale_limit=0.05, rotate_limit=10, p=0.5),
        A.OneOf(warps, p=0.25),
        A.CoarseDropout(8, max_height=S // 20, max_width=S // 20, min_holes=5, fill_value=0, mask_fill_value=0, p=0.5),
    ]


def landmarks():
    return [
        A.HorizontalFlip(p=0.5),
        A.ImageCompression(quality_lower=99, quality_upper=100),
        A.ShiftScaleRotate(shift_limit=0.2, scale_limit=0.2, rotate_limit=10, border_mode=0, p=0.7),
        A.Resize(S, S),
        A.Cutout(max_h_size=int(S * 0.4), max_w_size=int(S * 0.4), num_holes=1, p=0.5),
        A.Normalize(),
    ]


def camvid(older=False):
    return [
        A.HorizontalFlip(p=0.5),
        A.ShiftScaleRotate(scale_limit=0.5, rotate_limit=0, shift_limit=0.1, p=1, border_mode=0),
        A.PadIfNeeded(min_height=S, min_width=S, always_apply=True),
        A.RandomCrop(height=S, width=S, always_apply=True),
        (A.IAAAdditiveGaussianNoise if older else A.GaussNoise)(p=0.2),
        (A.IAAPerspective if older else A.Perspective)(p=0.5),
        A.OneOf(
            [A.CLAHE(p=1), (A.RandomBrightness if older else A.RandomBrightnessContrast)(p=1), A.RandomGamma(p=1)],
            p=0.9,
        ),
        A.OneOf(
            [(A.IAASharpen if older else A.Sharpen)(p=1), A.Blur(blur_limit=3, p=1), A.MotionBlur(blur_limit=3, p=1)],
            p=0.9,
        ),
        A.OneOf([(A.RandomContrast if older else A.RandomBrightnessContrast)(p=1), A.HueSaturationValue(p=1)], p=0.9),
    ]


def older_camvid():
    return camvid(older=True)


@pytest.mark.parametrize(
    "recipe", [melanoma, deepfake, wheat, vesuvius, medical_slices, landmarks, camvid, older_camvid]
)
def test_runs_without_a_warning_and_survives_saving(recipe):
    data = {
        "image": speckle(121, 163, 6) if recipe is vesuvius else photo(),
        "mask": (photo()[..., :1] > 99) * np.uint8(7),
    }
    boxes = None
    if recipe is wheat:
        boxes = A.BboxParams(format="pascal_voc", min_area=0, min_visibility=0, label_fields=["labels"])
        data.update(bboxes=[[60, 40, 100, 80]], labels=[1])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pipeline = A.Compose(recipe(), bbox_params=boxes, seed=0)
        again, images = reloaded(pipeline), set()
        for key in range(30):
            result = pipeline(**data, key=key)
            image = np.asarray(result["image"])
            assert sorted(image.shape) == [data["image"].shape[2], S, S] and np.isfinite(image).all()
            assert set(np.unique(np.asarray(result["mask"]))) <= {0, 7} and result.get("labels", [1]) == [1]
            assert np.array_equal(np.asarray(again(**data, key=key)["image"]), image)
            images.add(image.tobytes())
    assert len(images) > 15
