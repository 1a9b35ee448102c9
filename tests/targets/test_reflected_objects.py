"""Objects under many borders that repeat the picture. The reference is a mask that takes the same maps."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.steps import Layer, named
from warpfold.targets.geometry.following import follow
from warpfold.transforms.frame import Frame
from warpfold.transforms.rng import Rng

IMAGE = np.zeros((96, 96), np.uint8)
WARPS = {
    "turns": wf.Rotate(30, border_mode="reflect_101", p=1),
    "shrinks": wf.Affine((0.8, 1), 0.1, border_mode="wrap", p=1),
    "bends": wf.GridDistortion(border_mode="reflect", p=1),
}


@pytest.mark.parametrize("name", WARPS)
@pytest.mark.parametrize("box", [(38, 38, 58, 58), (2, 4, 30, 24)])
def test_every_copy_that_shows_has_its_box(name, box):
    mask = IMAGE.copy()
    mask[box[1] : box[3], box[0] : box[2]] = 1
    augment = wf.Compose([WARPS[name]] * 6, wf.BboxParams("pascal_voc"))
    for key in range(3):
        out = augment(image=IMAGE, mask=mask, bboxes=[box], key=key)
        covered = np.zeros_like(mask)
        for x0, y0, x1, y1 in out["bboxes"]:
            covered[max(int(y0) - 1, 0) : int(y1) + 2, max(int(x0) - 1, 0) : int(x1) + 2] = 1
        assert (out["mask"] > covered).sum() <= 0.01 * out["mask"].sum()


def test_only_copies_that_show_something_are_followed():
    frame, rng = Frame(Layer(IMAGE[..., None]).form, Rng, None), Rng(0)
    routes, _ = follow(named([step for _ in range(5) for step in WARPS["turns"].draw(rng, frame)], "Rotate"), (96, 96))
    x, y = np.meshgrid(*[np.arange(0.25, 96, 0.5)] * 2, sparse=True)
    shown = np.array([route.shows([x, y]).sum() for route in routes])
    assert shown.sum() == pytest.approx(192**2, rel=0.01) and (shown > 0).mean() > 0.6


def test_a_point_follows_five_reflecting_turns_of_a_volume():
    volume = np.zeros((24, 24, 24), np.float32)
    volume[10:13, 12:15, 9:12] = 1
    turn = wf.Affine3D(rotate=(-20, 20), border_mode="reflect", p=1)
    out = wf.Compose([turn] * 5, keypoint_params=wf.KeypointParams("xyz"))(
        volume=volume, keypoints=[(10, 13, 11)], key=0
    )
    ((x, y, z),) = np.rint(out["keypoints"]).astype(int)
    assert out["volume"][z, y, x] > 0.9
