"""Subclasses of built-in transforms, and frameworks that call their hooks, as both are written for Albumentations."""

import albumentations as A
import cv2
import numpy as np
import pytest

import warpfold as wf

from tests.support.pictures import photo

IMAGE = photo()[:60, :80]
BOX = [[30, 20, 50, 35]]


def test_a_hook_that_sets_an_argument_changes_this_draw():
    class Told(wf.Rotate):
        def get_params_dependent_on_data(self, params, data):
            self.limit = data["turn"], data["turn"]
            return super().get_params_dependent_on_data(params, data)

    augment = wf.Compose([Told(limit=5, p=1)])
    square = IMAGE[:, :60]
    for quarters in (1, 2, 3):
        assert np.array_equal(augment(image=square, turn=90 * quarters)["image"], np.rot90(square, quarters))


def test_what_a_subclass_drew_stays_when_it_sets_an_argument():
    class Fixed(wf.Rotate):
        def get_params(self):
            return {**super().get_params(), "angle": 180}

        def get_params_dependent_on_data(self, params, data):
            self.limit = 1, 2
            return super().get_params_dependent_on_data(params, data)

    assert np.array_equal(Fixed(p=1)(image=IMAGE)["image"], IMAGE[::-1, ::-1])


@pytest.mark.parametrize(
    "transform", [wf.RandomRotate90(), wf.D4(), wf.RandomCrop(20, 20), wf.RandomGridShuffle()], ids=repr
)
def test_get_params_alone_gives_image_and_mask_one_draw(transform):
    transform.set_random_seed(0)
    for _ in range(4):
        params = transform.update_params(transform.get_params(), image=IMAGE)
        mask = transform.apply_to_mask(IMAGE[..., 0], **params)
        assert np.array_equal(transform.apply(IMAGE, **params)[..., 0], mask)


@pytest.mark.parametrize("transform", [wf.UniformTemporalSubsample(2), wf.CopyAndPaste(), wf.MixUp()], ids=repr)
def test_get_params_of_transforms_that_begin_with_the_sample(transform):
    assert transform.get_params().keys() == {"draw_state"}


def test_hooks_with_the_signatures_of_albumentations():
    def turned(library):
        class Turn(library.Rotate):
            def apply(self, img, matrix, x_min, x_max, y_min, y_max, **params):
                self.seen = x_min, x_max, y_min, y_max, params["bbox_matrix"][:2]
                return cv2.warpAffine(img, matrix[:2], img.shape[1::-1])

        turn = Turn(limit=(30, 30), p=1)
        return library.Compose([turn])(image=IMAGE)["image"], turn.seen

    (ours, seen), (theirs, expected) = turned(wf), turned(A)
    assert np.abs(ours.astype(int) - theirs).mean() < 0.1
    assert seen[:4] == expected[:4]
    np.testing.assert_allclose(seen[4], expected[4], atol=1e-4)


def test_a_dropout_may_return_the_seed_that_albumentations_needs():
    class Corner(wf.CoarseDropout):
        def get_params_dependent_on_data(self, params, data):
            return {"holes": np.array([[0, 0, 10, 5]]), "seed": 1}

    expected = IMAGE.copy()
    expected[:5, :10] = 7
    assert np.array_equal(wf.Compose([Corner(fill=7, p=1)])(image=IMAGE)["image"], expected)


def test_a_subclass_of_normalize_reads_its_arrays():
    class ByHand(wf.Normalize):
        def apply(self, img, **params):
            return (img - self.mean_np) * self.denominator

    np.testing.assert_allclose(ByHand()(image=IMAGE)["image"], A.Normalize()(image=IMAGE)["image"], atol=1e-5)


def test_a_subclass_of_to_tensor():
    class Halved(wf.ToTensorV2):
        def apply(self, img, **params):
            return super().apply(img // 2, **params)

    assert wf.ToTensorV2().targets.keys() == A.ToTensorV2().targets.keys()
    out = wf.Compose([Halved()])(image=IMAGE, mask=IMAGE[..., 0])
    assert np.array_equal(out["image"].numpy(), IMAGE.transpose(2, 0, 1) // 2)
    assert np.array_equal(out["mask"].numpy(), IMAGE[..., 0])


@pytest.mark.parametrize("stacked", [list, np.stack])
def test_a_hook_may_add_the_first_mask(stacked):
    class Adding(wf.DualTransform):
        def apply(self, img, **params):
            return img

        def apply_to_masks(self, masks, **params):
            return stacked([IMAGE[..., 0]])

    (mask,) = wf.Compose([Adding(p=1), wf.HorizontalFlip(p=1)])(image=IMAGE, masks=[])["masks"]
    assert np.array_equal(mask, IMAGE[:, ::-1, 0])


@pytest.mark.parametrize("p", [0, 1])
def test_a_lone_no_op_reads_files(tmp_path, p):
    cv2.imwrite(str(path := tmp_path / "a.png"), IMAGE[..., ::-1])
    out = wf.NoOp(p=p)(image=path, name=str(path), bboxes=BOX)
    assert np.array_equal(out["image"], IMAGE)
    assert (out["name"], out["bboxes"]) == (str(path), BOX)
