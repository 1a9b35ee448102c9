"""Clips, stacks of masks, volumes and batches of volumes: each picture in them is treated as it would be alone."""

import albumentations
import numpy as np
import pytest
import torch
from albumentations.pytorch import ToTensorV2 as TheirToTensor

import warpfold as wf

from tests.support.pictures import speckle

CHAIN = [wf.RandomCrop(15, 18), wf.Rotate(p=1, fill_mask=7), wf.RandomGamma(p=1), wf.CoarseDropout(fill_mask=3, p=1)]
LEADING = {"images": (4,), "masks": (4,), "volume": (5,), "mask3d": (5,), "volumes": (2, 5), "masks3d": (2, 5)}
SEVERAL = ["images", "masks", "volumes", "masks3d"]


def one_by_one(role, stack, backend="auto"):
    name, pictures = "mask" if "mask" in role else "image", stack.reshape(-1, *stack.shape[len(LEADING[role]) :])
    results = [wf.Compose(CHAIN, backend=backend)(key=0, **{name: picture})[name] for picture in pictures]
    return np.reshape(results, (*LEADING[role], *results[0].shape))


def channels_first(role, array):
    return np.moveaxis(array, -1, int(role in SEVERAL))


@pytest.mark.parametrize("role", LEADING)
@pytest.mark.parametrize("channels", [(), (1,), (3,)])
def test_an_array_gets_one_draw(role, channels, backend):
    stack = speckle(*LEADING[role], 21, 23, *channels)[::-1]
    found = wf.Compose(CHAIN, backend=backend)(key=0, **{role: stack})[role]
    np.testing.assert_array_equal(found, one_by_one(role, stack, backend), strict=True)
    assert found.flags.c_contiguous and not np.shares_memory(found, stack)


@pytest.mark.parametrize("role", LEADING)
def test_a_tensor_has_its_channels_first(role):
    stack = speckle(*LEADING[role], 21, 23, 3)
    found = wf.Compose(CHAIN)(key=0, **{role: torch.tensor(channels_first(role, stack))})[role]
    assert found.is_contiguous()
    np.testing.assert_array_equal(found.numpy(), channels_first(role, one_by_one(role, stack)), strict=True)


@pytest.mark.parametrize("role", SEVERAL)
@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_a_list_stays_a_list(role, kind):
    stack = speckle(*LEADING[role], 21, 23)
    found = wf.Compose(CHAIN)(key=0, **{role: [kind(item) for item in stack]})[role]
    assert type(found) is list and type(found[0]) is type(kind(0))
    np.testing.assert_array_equal(np.stack(found), one_by_one(role, stack))


@pytest.mark.parametrize("role", LEADING)
@pytest.mark.parametrize("kind", [np.zeros_like, torch.tensor])
def test_out_takes_a_stack(role, kind):
    stack = speckle(*LEADING[role], 21, 23, 3)
    expected = one_by_one(role, stack)
    out = kind(expected * 0)
    assert wf.Compose(CHAIN)(key=0, out={role: out}, **{role: stack})[role] is out
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(ValueError, match=f"out for {role}: the buffer shares memory"):
        wf.Compose([wf.HorizontalFlip(p=1)])(out=stack, **{role: stack})


@pytest.mark.parametrize(("role", "shape"), [("images", (3,)), ("masks", ()), ("masks", (3,))])
@pytest.mark.parametrize("transpose_mask", [False, True])
@pytest.mark.parametrize("kind", [np.array, list])
def test_to_tensor_is_albumentations(role, shape, transpose_mask, kind):
    data = {"image": speckle(6, 7, 3), role: kind(speckle(4, 6, 7, *shape))}
    ours = wf.Compose([wf.VerticalFlip(p=1), wf.ToTensorV2(transpose_mask)])(**data)[role]
    theirs = albumentations.Compose([albumentations.VerticalFlip(p=1), TheirToTensor(transpose_mask)])(**data)[role]
    assert type(ours) is type(theirs) and all(torch.equal(a, b) for a, b in zip(ours, theirs, strict=True))


def test_a_clip_shares_its_draw_with_its_labels():
    clip, data = speckle(3, 21, 23, 3), {"bboxes": [[4, 4, 16, 17]], "mask": speckle(21, 23), "key": 0}
    augment = wf.Compose([*CHAIN, wf.GaussNoise(p=1), wf.ColorJitter(p=1)], wf.BboxParams("pascal_voc"))
    result = augment(images=clip, **data)
    for frame, found in zip(clip, result["images"]):
        alone = augment(image=frame, **data)
        assert alone["bboxes"] == result["bboxes"] and (alone["mask"] == result["mask"]).all()
        np.testing.assert_array_equal(found, alone["image"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"images": [speckle(4, 5), speckle(5, 4)]}, "images: its items differ"),
        ({"images": speckle(4, 5)}, r"images: expected the shape \(count, height, width, channels\)"),
        ({"image": speckle(4, 5), "masks": speckle(2, 5, 4)}, "masks: its size is"),
        ({"volume": speckle(3, 4, 5), "mask3d": speckle(2, 4, 5)}, "mask3d: its depth is 2"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(ValueError, match=message):
        wf.Compose([])(**data)
