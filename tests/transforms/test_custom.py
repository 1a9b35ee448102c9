"""Users' subclasses and Lambdas run as they do in Albumentations."""

import pickle

import albumentations
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import warpfold as wf

from tests.support.pictures import distance, photo


def classes(A):
    class Shade(A.ImageOnlyTransform):
        def __init__(self, share=0.5, p=1):
            super().__init__(p=p)
            self.share = share

        def get_params_dependent_on_data(self, params, data):
            return {"rows": int(params["shape"][0] * self.share), "level": data["mask"].max()}

        def apply(self, img, rows, level, **params):
            img = img.copy()
            img[:rows] = level
            return img

    class LeftHalf(A.DualTransform):
        def apply(self, img, **params):
            return img[:, : img.shape[1] // 2]

        def apply_to_bboxes(self, bboxes, **params):
            bboxes = bboxes.copy()
            bboxes[:, [0, 2]] *= 2
            return bboxes

        def apply_to_keypoints(self, keypoints, **params):
            return keypoints + np.eye(keypoints.shape[1])[3] * np.pi / 2

    return Shade, LeftHalf


def test_subclasses_give_albumentations_results():
    results = []
    for A in (wf, albumentations):
        shade, half = classes(A)
        negative = A.Lambda(image=negate, mask=negate)
        augment = A.Compose(
            [A.Crop(1, 0, 161, 120), shade(0.25), A.VerticalFlip(p=1), half(p=1), negative, A.Crop(0, 0, 70, 120)],
            A.BboxParams("coco", ["names", "ids"], min_visibility=0.3),
            A.KeypointParams("xya", ["joints"]),
            {"other": "image"},
        )
        boxes = [[10, 10, 30, 30], [100, 10, 30, 30], [78, 50, 40, 9], [50, 50, 40, 9]]
        labels = {"names": list("abcd"), "ids": np.arange(4), "joints": ["near", "far"]}
        data = {"image": photo(), "other": photo()[::-1].copy(), "mask": photo()[..., 0] // 9, "bboxes": boxes}
        results.append(augment(**data, keypoints=[(20, 30, 0), (120, 30, 0)], **labels))
    ours, theirs = results
    assert ours["names"] == theirs["names"] == ["a", "d"] and ours["joints"] == theirs["joints"] == ["near"]
    for name in ("image", "other", "mask", "ids", "bboxes", "keypoints"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3)


def negate(array, **params):
    return 255 - array


class Jitter(wf.ImageOnlyTransform):
    def get_params(self):
        return {"shift": self.py_random.random() + self.random_generator.random()}

    def apply(self, img, shift, **params):
        img += np.uint8(shift * 100)
        return img


def test_generators_follow_the_key_and_inputs_are_safe():
    image = np.zeros((4, 4), np.uint8)
    augment = pickle.loads(pickle.dumps(wf.Compose([Jitter(p=1)])))
    levels = [augment(image=image, key=key % 20)["image"][0, 0] for key in range(40)]
    assert levels[:20] == levels[20:] and len(set(levels)) > 10 and not image.any()


def test_an_image_only_transform_leaves_labels_fused():
    turns = [wf.Rotate((45, 45), p=1), Jitter(p=1), wf.Rotate((-45, -45), p=1)]
    result = wf.Compose(turns, wf.BboxParams("pascal_voc"))(image=photo(), bboxes=[[70, 50, 90, 70]])
    np.testing.assert_allclose(result["bboxes"], [[70, 50, 90, 70]])


def test_hooks_get_numpy_and_the_caller_gets_its_own_kind_back():
    augment = wf.Compose([wf.Lambda(image=lambda image, **_: image[..., ::-1], mask=negate)])
    tensor = torch.tensor(photo()).permute(2, 0, 1)
    assert torch.equal(augment(image=tensor, mask=tensor[0])["image"], tensor.flip(0))
    assert isinstance(augment(image=Image.fromarray(photo()))["image"], Image.Image)
    clip = augment(images=[photo(), photo()], masks=[])
    assert (
        isinstance(clip["images"], list) and (clip["images"][1] == photo()[..., ::-1]).all() and not len(clip["masks"])
    )


def test_later_transforms_see_a_new_type_and_size():
    def shrink(image, **params):
        return cv2.resize(image, (40, 30))[..., 0] / np.float32(255)

    augment = wf.Compose(
        [wf.Lambda(image=shrink), wf.HorizontalFlip(p=1), wf.RandomGamma((200, 200), p=1)], wf.BboxParams("yolo")
    )
    result = augment(image=photo(), bboxes=[[0.25, 0.5, 0.1, 0.1]])
    assert distance(result["image"], shrink(photo())[:, ::-1] ** 2) < 0.01
    np.testing.assert_allclose(result["bboxes"], [[0.75, 0.5, 0.1, 0.1]])


def test_a_lambda_after_normalize_and_to_tensor_gets_the_tensor():
    augment = wf.Compose([wf.Normalize(), wf.ToTensorV2(), wf.Lambda(image=lambda image, **_: image.flip(2)[:2])])
    expected = wf.Compose(augment[:2])(image=photo())["image"].flip(2)[:2]
    assert torch.equal(augment(image=photo())["image"], expected)


class Old(wf.DualTransform):
    """Written for version 1."""

    def __init__(self, always_apply=False, p=0.5):
        super().__init__(always_apply, p)
        self.interpolation = cv2.INTER_CUBIC

    @property
    def targets_as_params(self):
        return ["factor"]

    def get_params_dependent_on_targets(self, params):
        return {"factor": params["factor"]}

    def apply(self, img, factor=1, interpolation=None, **params):
        return cv2.resize(img, None, fx=factor, fy=factor, interpolation=interpolation)

    def apply_to_bbox(self, bbox, **params):
        return bbox

    def apply_to_keypoint(self, keypoint, factor, rows, cols, **params):
        return keypoint[0] * factor, keypoint[1] * factor, *keypoint[2:]


def test_version_1_hooks():
    assert (Old().p, Old(False, 0.9).p, Old(True, 0).p, wf.NoOp(0.3, False).p, wf.NoOp(False, p=0.2).p) == (
        0.5,
        0.9,
        1,
        0.3,
        0.2,
    )
    augment = wf.Compose([Old(True)], wf.BboxParams("pascal_voc"), wf.KeypointParams("xy"), strict=True)
    result = augment(
        image=photo(), mask=photo()[..., 0] // 128 * 9, bboxes=[[1, 2, 3, 4, "a"]], keypoints=[[5, 6]], factor=2
    )
    assert set(np.unique(result["mask"])) == {0, 9} and result["keypoints"] == [[10, 12]]
    assert result["bboxes"] == [[pytest.approx(2), pytest.approx(4), pytest.approx(6), pytest.approx(8), "a"]]
    with pytest.raises(ValueError, match="Old: the call lacks factor"):
        augment(image=photo())


def test_an_own_call_is_honoured():
    class Count(wf.ImageOnlyTransform):
        def __call__(self, force_apply=False, **data):
            return {**data, "image": data["image"] + 1, "seen": data["image"].shape}

    result = wf.Compose([wf.Resize(2, 3), Count(p=0)])(image=np.zeros((9, 9), np.uint8))
    assert result["seen"] == (2, 3) and (result["image"] == 1).all()


def test_what_can_not_be_honoured_is_refused_by_name():
    class Mine(wf.OneOf):
        def get_params(self):
            return {"angle": 3}

    class Mute(wf.DualTransform):
        def apply(self, img, **params):
            return img

    with pytest.raises(TypeError, match=r"Mine defines get_params\(\)"):
        Mine([])
    with pytest.raises(NotImplementedError, match="Mute can't move bboxes"):
        wf.Compose([Mute(p=1)], wf.BboxParams("coco"))(image=photo(), bboxes=[[1, 1, 5, 5]])
    with pytest.raises(TypeError, match="Lambda: image: expected a NumPy array"):
        wf.Compose([wf.Lambda(image=lambda image, **_: None)])(image=photo())


def test_a_subclass_that_only_sets_arguments_is_compiled_like_its_base():
    class Half(wf.Rotate):
        def __init__(self):
            super().__init__((180, 180), p=1)

    np.testing.assert_array_equal(wf.Compose([Half()])(image=photo())["image"], photo()[::-1, ::-1])


def test_a_dual_transform_takes_the_boxes_masks_along_and_refuses_polygons():
    masks = np.zeros((2, 121, 163), np.uint8)
    masks[0, 10:20, 100:120] = masks[1, 30:50, 10:30] = 1
    data = {"image": photo(), "bboxes": [[100, 10, 120, 20], [10, 30, 30, 50]], "masks": masks}
    augment = wf.Compose([wf.VerticalFlip(p=1), classes(wf)[1](p=1)], wf.BboxParams("pascal_voc", ["masks"]))
    result = augment(**data)
    assert result["bboxes"] == [[10, 71, 30, 91]] and (result["masks"] == masks[1:, ::-1, :81]).all()
    with pytest.raises(ValueError, match="LeftHalf: an opaque function can't carry polygons"):
        augment(**data, polygons=[[(0, 0), (9, 0), (0, 9)]])
