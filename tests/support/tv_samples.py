"""Inputs as torchvision takes them, and comparing what comes back."""

import numpy as np
import PIL.Image
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

from tests.support.pictures import distance, photo

HAS_KEYPOINTS = hasattr(tv_tensors, "KeyPoints")
"""They came in 0.23, with rotated boxes and clamping modes."""
SIZE = 121, 163
CORNERS = [[10, 20, 71, 90], [100, 3, 160, 41], [-8, 60, 30, 130], [80, 70, 82, 110], [55, 45, 120, 100]]


def image(kind):
    if kind == "pillow":
        return PIL.Image.fromarray(photo())
    pixels = torch.from_numpy(photo().transpose(2, 0, 1).copy())
    return tv_tensors.Image(pixels / 255 if kind == "floats" else pixels)


def boxes(form="XYXY", mode="soft", dtype=torch.float32):
    rows, start = torch.tensor(CORNERS, dtype=dtype), "XYXY"
    if len(form) > 6:
        angles = torch.tensor([[10], [-30], [70], [0], [25]])
        rows, start = torch.hstack([rows[:, :2], rows[:, 2:] - rows[:, :2], angles]), "XYWHR"
    rows = functional.convert_bounding_box_format(rows, *map(tv_tensors.BoundingBoxFormat, (start, form)))
    return tv_tensors.BoundingBoxes(
        rows, format=form, canvas_size=SIZE, **{"clamping_mode": mode} if HAS_KEYPOINTS else {}
    )


def keypoints(dtype=torch.float32):
    points = torch.tensor([[[3.5, 9], [150, 20.25]], [[90, 100], [170, 60]], [[40, 77], [162, 0]]])
    return tv_tensors.KeyPoints(points.to(dtype), canvas_size=SIZE) if HAS_KEYPOINTS else None


def targets():
    masks = torch.zeros(len(CORNERS), *SIZE, dtype=torch.uint8)
    for mask, (left, top, right, bottom) in zip(masks, CORNERS):
        mask[top:bottom, max(left, 0) : right] = 1
    classes = tv_tensors.Mask(torch.from_numpy(photo()[..., 1] // 64).long())
    labelled = {"boxes": boxes(), "labels": torch.arange(len(CORNERS)), "masks": tv_tensors.Mask(masks)}
    return {**labelled, "classes": classes, "points": keypoints(), "id": 17}


def assert_same(ours, theirs, levels=1.5):
    """Pictures to within these grey levels on average, and all else equal."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict | tuple | list):
        assert len(ours) == len(theirs)
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key], levels)
    elif isinstance(theirs, PIL.Image.Image):
        assert ours.mode == theirs.mode
        assert distance(ours, theirs) <= levels
    elif isinstance(theirs, torch.Tensor):
        assert (ours.dtype, ours.shape, vars(ours)) == (theirs.dtype, theirs.shape, vars(theirs))
        if type(theirs) is tv_tensors.Mask:
            # torch finds positions in float32, so one within 1e-5 of a pixel's edge may fall on either side.
            # The outline of a perspective, whose corners are whole numbers, runs through several pixels' centres.
            assert (ours != theirs).sum() <= 5e-4 * theirs.numel()
        elif theirs.ndim > 2 and theirs.shape[-1] > 2 and theirs.dtype != torch.int64:
            assert distance(ours.detach().numpy(), theirs.detach().numpy()) <= levels
        else:
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=2e-3)
    else:
        assert np.array_equal(ours, theirs)
