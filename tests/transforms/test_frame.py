"""What a transform can ask of the sample while it draws."""

from dataclasses import dataclass

import numpy as np

import warpfold as wf
from warpfold.transforms.base import Transform

from tests.support.pictures import photo


@dataclass
class Spy(Transform):
    asks: tuple
    p: float = 1

    def draw(self, rng, frame):
        self._seen = {name: getattr(frame, name)() for name in self.asks}
        return []


def test_targets_are_given_as_they_stand():
    spy = Spy(("pixels", "mask", "boxes", "keypoints"))
    augment = wf.Compose([wf.HorizontalFlip(p=1), spy, wf.VerticalFlip(p=1)], {"format": "coco"}, {"format": "xy"})
    result = augment(image=photo(), mask=photo()[..., 0], bboxes=[[0, 0, 10, 20]], keypoints=[[0, 0]])
    np.testing.assert_array_equal(spy._seen["pixels"], photo()[:, ::-1])
    np.testing.assert_array_equal(spy._seen["mask"], photo()[:, ::-1, :1])
    assert spy._seen["boxes"].tolist() == [[153, 0, 163, 20]] and spy._seen["keypoints"].tolist() == [[162.5, 0.5]]
    np.testing.assert_array_equal(result["image"], photo()[::-1, ::-1])


def test_only_asking_for_pixels_ends_a_pass():
    for asks, passes in ((("mask", "boxes", "keypoints"), 1), (("pixels",), 2)):
        augment = wf.Compose([wf.Rotate(p=1), Spy(asks), wf.Rotate(p=1)])
        assert augment.explain(image=photo()).count("pass ") == passes
