"""`fuse` on lists that mix libraries, against their members called one after another."""

import pickle
import subprocess
import sys

import albumentations as A
import kornia.augmentation as K
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import warpfold as wf

from tests.support.pictures import distance, photo, smooth, speckle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def in_turn(members, image):
    for member in members:
        if isinstance(member, torch.nn.Module):
            result = member(torch.from_numpy(image.transpose(2, 0, 1)[None] / np.float32(255)))
            image = np.rint(result[0].permute(1, 2, 0).numpy() * 255).astype(np.uint8)
        else:
            image = member(image=image)["image"]
    return image


def test_three_libraries_fold_into_one_pass():
    members = [
        A.Rotate((12, 12), p=1),
        v2.RandomRotation((5, 5), "bilinear"),
        K.RandomAffine((-9, -9), p=1),
        v2.CenterCrop((30, 40)),
        K.RandomBrightness((1.1, 1.1)),
        wf.HorizontalFlip(p=1),
    ]
    fused = wf.fuse(members, strict=True)
    assert distance(fused(smooth()), in_turn(members, smooth())) < 1
    assert "pass 1" in fused.explain(smooth()) and "pass 2" not in fused.explain(smooth())


def test_labels_follow_every_library():
    fused = wf.fuse([A.Crop(10, 20, 150, 100), (v2.RandomHorizontalFlip(1), K.RandomVerticalFlip(p=1))])
    mask = speckle(121, 163)
    result = fused(image=photo(), mask=mask, bboxes=[[20, 30, 50, 70]], keypoints=[[20, 30]], name="a")
    assert (result["mask"] == mask[99:19:-1, 149:9:-1]).all() and result["name"] == "a"
    np.testing.assert_allclose(result["bboxes"], [[100, 30, 130, 70]], atol=1e-4)
    np.testing.assert_allclose(result["keypoints"], [[129, 69]], atol=1e-4)


def test_a_compose_in_the_list_brings_its_formats():
    inner = A.Compose([A.HorizontalFlip(p=1)], A.BboxParams("coco", ["labels"]))
    result = wf.fuse([inner, v2.Pad(5)])(image=photo(), bboxes=[[20, 30, 50, 70]], labels=["cat"])
    np.testing.assert_allclose(result["bboxes"], [[98, 35, 50, 70]], atol=1e-4)
    with pytest.raises(ValueError, match="item 1 has other bbox_params"):
        wf.fuse([inner, wf.Compose([], wf.BboxParams("yolo"))])


@pytest.mark.parametrize("kind", [np.array, Image.fromarray, v2.functional.to_image])
def test_a_function_gets_the_kind_of_image_that_was_given(kind):
    def note(image):
        seen.append(type(image))
        return image

    seen, image = [], kind(photo().copy())
    result = wf.fuse([K.RandomHorizontalFlip(p=1), note, A.HorizontalFlip(p=1)])(image)
    assert seen == [type(result)] == [type(image)] and (np.asarray(result) == np.asarray(image)).all()


def test_it_ends_as_a_tensor_if_a_member_says_so():
    result = wf.fuse([A.HorizontalFlip(p=1), v2.ToImage(), v2.ToDtype(torch.float32, True), K.Normalize(0.5, 0.25)])
    expected = (torch.from_numpy(photo()[:, ::-1].copy()).permute(2, 0, 1) / 255 - 0.5) / 0.25
    torch.testing.assert_close(result(photo()), expected, check_stride=False)


def test_seeds_keys_and_pickles():
    fused = wf.fuse([A.RandomCrop(40, 40), v2.ColorJitter(0.4), K.RandomRotation(30, p=1)], seed=3)
    twin = pickle.loads(pickle.dumps(fused))
    assert distance(fused(photo()), twin(photo())) == distance(fused(photo(), key=5), twin(photo(), key=5)) == 0
    assert distance(fused(photo()), fused(photo())) > 5


@pytest.mark.parametrize("flip", [v2.RandomHorizontalFlip(1), K.RandomHorizontalFlip(p=1)])
def test_torchs_own_sequential(flip):
    native, batch = torch.nn.Sequential(flip, torch.nn.Hardtanh(0.2, 0.7), flip, flip), torch.rand(2, 3, 9, 11)
    torch.testing.assert_close(wf.fuse(native)(batch), native(batch))
    assert [one.word for one in wf.check(native, batch, draws=30).verdicts] == ["same", "native", *["same"] * 3]


def test_errors():
    with pytest.raises(TypeError, match=r"item 1 is .*; add \(\)"):
        wf.fuse([A.NoOp(), A.HorizontalFlip])
    with pytest.raises(TypeError, match="expected a pipeline of"):
        wf.fuse("recipe.yaml")
    with pytest.raises(ValueError, match="negative runs natively"):
        wf.fuse([np.negative], strict=True)
    with pytest.raises(TypeError, match="one image, or with every target by name"):
        wf.fuse([A.NoOp()])(photo(), mask=speckle(121, 163))
    with pytest.raises(ValueError, match="changed the image's size"):
        wf.fuse([lambda image: image[1:]])(image=photo(), mask=speckle(121, 163))


def test_no_library_is_imported_for_another():
    script = "import sys, warpfold as wf; wf.fuse([wf.NoOp(), abs]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "warpfold" in loaded and not {"torch", "torchvision", "kornia", "albumentations"} & {*loaded}
