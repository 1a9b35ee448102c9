"""Containers choose as Albumentations' do, and end no pass."""

import importlib
from collections import Counter

import albumentations
import numpy as np
import pytest

import warpfold as wf

from tests.support.pictures import distance, photo

SQUARE = np.uint8([[0, 1], [2, 3]])


def members(A):
    return [A.HorizontalFlip(p=0.5), A.Transpose(p=1), A.RandomBrightnessContrast((0.2, 0.2), 0, p=0.3)]


@pytest.mark.parametrize(
    "build",
    [
        lambda A: A.SomeOf(members(A), 2, p=0.8),
        lambda A: A.SomeOf(members(A), 2, replace=True),
        lambda A: A.SomeOf(members(A), 5),
        lambda A: A.RandomOrder(members(A), 2),
        lambda A: A.Sequential(members(A)),
        lambda A: A.OneOrOther(*members(A)[:2], p=0.2),
        lambda A: A.OneOrOther(transforms=members(A)[1:], p=0),
        lambda A: A.OneOf([A.Sequential(members(A), p=0.1), A.NoOp(p=0.3)], p=1),
    ],
)
@pytest.mark.filterwarnings("ignore:`n` is greater")
def test_outcomes_are_as_likely_as_in_albumentations(build):
    shares = []
    for library in (wf, albumentations):
        augment = library.Compose([build(library)], seed=0)
        augment.set_random_state(augment.random_generator, augment.py_random) if library is albumentations else None
        shares.append(Counter(augment(image=SQUARE)["image"].tobytes() for _ in range(2500)))
    assert shares[0].keys() == shares[1].keys()
    assert all(abs(shares[0][outcome] - count) < 110 for outcome, count in shares[1].items())


def test_containers_end_no_pass():
    turn = wf.Rotate(p=1)
    augment = wf.Compose([wf.SomeOf([turn, turn], 2), wf.NoOp(p=1), wf.OneOrOther(turn, wf.Sequential([turn], p=1))])
    assert augment.explain(image=photo()).count("pass ") == 1


class Darken(wf.ImageOnlyTransform):
    def apply(self, img, **params):
        return img // 2


@pytest.mark.parametrize("darkens", [False, True])
def test_selected_channels_change_and_nothing_else(backend, darkens):
    image = np.dstack([photo(), photo()[::-1]])

    def inner(A):
        return [A.HorizontalFlip(p=1), A.GaussianBlur(sigma_limit=(2, 2), p=1), A.ToGray(p=1)]

    selective = wf.SelectiveChannelTransform(inner(wf) + [Darken(p=1)] * darkens, (4, 0, -1))
    result = wf.Compose([selective, wf.VerticalFlip(p=1)], backend=backend)(image=image, mask=image[..., 0])
    expected = albumentations.Compose(inner(albumentations))(image=image[..., [4, 0, 5]])["image"] // (1 + darkens)
    assert distance(result["image"][::-1][..., [4, 0, 5]], expected) < 1
    np.testing.assert_array_equal(result["image"][::-1, :, 1:4], image[..., 1:4])
    np.testing.assert_array_equal(result["mask"][::-1], image[..., 0])


def test_selected_channels_must_exist_and_keep_their_size():
    with pytest.raises(ValueError, match="SelectiveChannelTransform: an image of 3 channels"):
        wf.SelectiveChannelTransform([], (3,))(image=photo())
    with pytest.raises(ValueError, match="SelectiveChannelTransform: its transforms changed the size"):
        wf.SelectiveChannelTransform([wf.Resize(9, 9)])(image=photo())


def test_a_transform_alone_takes_boxes_in_shares_and_plain_points():
    result = wf.HorizontalFlip(p=0)(
        image=photo(), bboxes=np.array([[0, 0, 0.25, 1, 7]]), keypoints=[(0, 3)], force_apply=True
    )
    assert result["bboxes"].tolist() == [[0.75, 0, 1, 1, 7]] and result["keypoints"] == [[162, 3]]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("pytorch", "ToTensorV2"),
        ("pytorch.transforms", "ToTensorV2"),
        ("core.transforms_interface", "ImageOnlyTransform"),
        ("core.composition", "OneOf"),
        ("augmentations.geometric.resize", "Resize"),
    ],
)
def test_albumentations_import_paths(path, name):
    assert hasattr(importlib.import_module(f"albumentations.{path}"), name)
    assert getattr(importlib.import_module(f"warpfold.{path}"), name) is getattr(wf, name)
