"""Bad input names the transform or target, and the cause. Changes after building are checked and take effect."""

import numpy as np
import pytest

import warpfold as wf

IMAGE = np.zeros((10, 12, 3), np.uint8)


def call(*transforms, **data):
    options = {"bbox_params": wf.BboxParams("pascal_voc"), "keypoint_params": wf.KeypointParams("xy")}
    return wf.Compose(transforms, **options)(**{"image": IMAGE, **data})


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: wf.Rotate(limt=3), "Rotate: unknown argument 'limt'; did you mean 'limit'"),
        (lambda: wf.Rotate(limit=(9, 3)), "Rotate: limit: .*reversed"),
        (lambda: wf.Rotate(limit=float("nan")), "Rotate: limit: is NaN"),
        (lambda: wf.Rotate(p=1.5), "Rotate: p: must be"),
        (lambda: wf.Rotate(border_mode="mirror"), "Rotate: border_mode: expected one of"),
        (lambda: wf.Resize("8", 8), "Resize: height: expected a number"),
        (lambda: wf.Affine(scale=0), "Affine: .*singular"),
        (lambda: wf.Affine(shear={"z": 1}), "Affine: shear: expected the keys"),
        (lambda: wf.Compose([wf.Rotate]), r"Compose: transforms: item 0 .* add \(\)"),
        (lambda: wf.BboxParams("xyxy"), "BboxParams: format: expected one of"),
        (lambda: wf.KeypointParams("xy", pairs=[(0, 1), (1, 2)]), "KeypointParams: pairs: .*two places"),
        (lambda: call(wf.Affine(shear=45, p=1)), "Affine: .*singular"),
        (lambda: call(wf.RandomCrop(20, 5)), "RandomCrop: the 20x5 crop is larger than the 10x12 image"),
        (lambda: call(wf.Rotate(fill=(1, 2), p=1)), "image: Rotate: .*2 values for 3 channels"),
        (lambda: call(wf.Normalize(), image=IMAGE[..., :2]), "Normalize: mean has 3 values"),
        (lambda: call(image=None), "image: .*was the file read"),
        (lambda: call(image=IMAGE.astype(np.complex64)), "image: expected integers.*not complex64"),
        (lambda: call(image=IMAGE[None]), r"image: expected the shape .*\(1, 10, 12, 3\)"),
        (lambda: call(image=IMAGE[:0]), "image: expected the shape"),
        (lambda: call(mask=IMAGE[1:]), r"mask: its size is \(9, 12\), but image's is \(10, 12\)"),
        (lambda: call(volume=IMAGE[0]), r"volume: expected the shape \(depth, height, width, channels\)"),
        (lambda: call(bboxes=[[0, 0, np.nan, 4]]), "bboxes: row 0.*NaN"),
        (lambda: call(bboxes=[[0, 0, 4, 4], [0, 0, 40, 4]]), "bboxes: row 1.*outside"),
        (lambda: call(bboxes=[[4, 0, 2, 4]]), "bboxes: row 0.*no area"),
        (lambda: call(bboxes=[0, 0, 4, 4]), "bboxes: expected rows"),
        (lambda: call(keypoints=[[50, 2]]), "keypoints: row 0.*outside"),
        (lambda: call(key=0.5), "key: expected an integer"),
        (lambda: call(out=IMAGE[1:].copy()), "out for image: the result is"),
        (lambda: wf.Compose([])(IMAGE), "pass targets by name"),
        (lambda: wf.Compose([])(image=IMAGE, bboxes=[]), "bboxes: Compose needs bbox_params"),
        (lambda: wf.Compose([], strict=True)(image=IMAGE, msk=IMAGE), "'msk' is not a target; did you mean 'mask"),
        (
            lambda: wf.Compose([], wf.BboxParams("coco", ["ids"]))(image=IMAGE, bboxes=[], ids=[1]),
            "ids: 1 labels for 0",
        ),
        (lambda: call(wf.Compose([], antialias=True)), "set antialias on the outermost"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()


def test_changes_take_effect_on_the_next_call():
    row = np.uint8([[1, 2, 3]])
    augment = wf.Compose([wf.HorizontalFlip(p=1)])
    assert augment(image=row)["image"].tolist() == [[3, 2, 1]]
    augment.transforms[0].p = 0
    augment.transforms.append(wf.Affine(translate_px=0, p=1))
    augment[1].translate_px["x"] = 1
    assert augment(image=row)["image"].tolist() == [[0, 1, 2]]


def test_changes_are_checked():
    crop = wf.Crop(0, 0, 4, 4)
    augment = wf.Compose([crop])
    with pytest.raises(ValueError, match="Crop: p"):
        crop.p = 2
    with pytest.raises(AttributeError, match="did you mean 'x_min'"):
        crop.xmin = 2
    crop.x_min = 6
    with pytest.raises(ValueError, match=r"Crop: .*reversed"):
        augment(image=IMAGE)
    crop.x_max = 9
    assert augment(image=IMAGE)["image"].shape == (4, 3, 3)
    augment.transforms.append("flip")
    with pytest.raises(TypeError, match="item 1 is 'flip'"):
        augment(image=IMAGE)
