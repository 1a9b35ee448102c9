"""Ways to call a pipeline with labels, and a transform that draws given steps."""

from dataclasses import dataclass

import numpy as np

import warpfold as wf
from warpfold.transforms.base import Transform

IMAGE = np.zeros((100, 100, 3), np.uint8)


@dataclass
class Draws(Transform):
    steps: list
    p: float = 1

    def draw(self, rng, frame):
        return self.steps


def turn(degrees, **arguments):
    return wf.Rotate((degrees, degrees), p=1, **arguments)


def boxes_after(transforms, boxes, image=IMAGE, **params):
    augment = wf.Compose(transforms, bbox_params=wf.BboxParams("pascal_voc", ["rows"], **params))
    result = augment(image=image, bboxes=boxes, rows=range(len(boxes)), key=0)
    return np.round(result["bboxes"], 6).tolist(), result["rows"]


def points_after(transforms, points, image=IMAGE, format="xy", origin="corner", **params):
    augment = wf.Compose(transforms, keypoint_params=wf.KeypointParams(format, origin=origin, **params))
    return np.round(augment(image=image, keypoints=points, key=0)["keypoints"], 6).tolist()


def box_mask(box, shape=(100, 100)):
    mask = np.zeros(shape, np.uint8)
    mask[box[1] : box[3], box[0] : box[2]] = 1
    return mask


def ring_area(ring):
    x, y = np.reshape(ring, (-1, 2)).T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
