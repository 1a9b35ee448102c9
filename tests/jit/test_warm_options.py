"""Random options of pipelines, calls and batches, on random kinds of input: the warm result is the fresh one."""

import copy
import random

import numpy as np
import pytest
import torch
from PIL import Image

import warpfold as wf

from tests.support.pictures import speckle
from tests.support.untraced import untraced

LEAVES = [wf.HorizontalFlip, wf.Rotate, wf.RandomGamma, wf.Blur, wf.CoarseDropout, wf.Equalize, wf.GridDropout]
CONTAINERS = [wf.Compose, wf.Sequential, wf.OneOf, wf.SomeOf, wf.RandomOrder]


def member(rng, depth=0):
    if depth < 2 and rng.random() < 0.3:
        return rng.choice(CONTAINERS)([member(rng, depth + 1) for _ in range(2)], p=rng.choice([0.7, 1]))
    return rng.choice(LEAVES)(p=rng.choice([0.5, 1]))


def some(rng, **options):
    return {name: rng.choice(values) for name, values in options.items() if rng.random() < 0.3}


def pipeline(rng):
    sizing = rng.choice([[], [wf.Resize(17, 22)], [wf.RandomCrop(20, 19)], [wf.RandomScale(0.2)]])
    ending = rng.choice([[], [wf.ToFloat()], [wf.Normalize(0.5, 0.2)]]) + [wf.ToTensorV2()] * (rng.random() < 0.3)
    options = some(rng, fuse=[False], antialias=[True], threads=[2], mask_interpolation=[0], strict=[True])
    formats = wf.BboxParams("pascal_voc", ["ids"]), wf.KeypointParams("xy"), {"other": rng.choice(["image", "mask"])}
    return wf.Compose([member(rng), *sizing, member(rng), *ending], *formats, **options)


def samples(rng, count):
    library, dtype = rng.choice(["numpy", "numpy", "torch", "pillow"]), rng.choice([np.uint8, np.uint8, np.float32])
    channels, varies, ids = rng.choice([1, 3, 3]), rng.random() < 0.3, rng.choice([np.uint8, np.int64])
    names = ["image", *(name for name in ("mask", "bboxes", "keypoints", "other") if rng.random() < 0.3)]
    for index in range(count):
        pixels = np.roll(speckle(24 + index * varies, 31, channels), index, 1)
        image = pixels / np.float32(255) if dtype is np.float32 else pixels
        image = {
            "numpy": image[:, ::-1],
            "torch": torch.from_numpy(image).permute(2, 0, 1),
            "pillow": Image.fromarray(pixels.squeeze()),
        }[library]
        labels = {"mask": ids(pixels[..., 0] // 64), "bboxes": [(2, 3, 15, 17)], "keypoints": np.array([[5.0, 9]])}
        sample = {name: labels.get(name, image) for name in names}
        yield {**sample, "ids": [index]} if "bboxes" in sample else sample


def stacked(column):
    if isinstance(column[0], torch.Tensor | np.ndarray) and len({array.shape for array in column}) == 1:
        return (torch if isinstance(column[0], torch.Tensor) else np).stack(column)
    return column


def plain(value):
    """All that a caller can tell of a result."""
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, torch.Tensor):
        return str(value.dtype), value.stride(), value.double().numpy()
    if isinstance(value, np.ndarray | Image.Image):
        return type(value).__name__, str((array := np.asarray(value)).dtype), array.strides, array
    return [type(value).__name__, *map(plain, value)] if isinstance(value, list | tuple) else value


def outcome(function, **arguments):
    try:
        return plain(function(**arguments))
    except (TypeError, ValueError) as error:
        return str(error)


@pytest.mark.parametrize("seed", range(40))
def test_warm_equals_fresh(seed):
    rng = random.Random(seed)
    warm, given = pipeline(rng), list(samples(rng, 6))
    columns = {name: [sample[name] for sample in given] for name in given[0]}
    columns = {name: stacked(column) for name, column in columns.items()} if rng.random() < 0.6 else columns
    options = some(rng, dtype=["float16", "bfloat16", "float64"], channels_last=[True], same_on_batch=[True])

    def outcomes(augment):
        whole = outcome(augment.batch, **columns, keys=range(6), **options)
        return [whole, *(outcome(augment, **sample, key=key) for key, sample in enumerate(given))]

    with untraced():
        fresh = outcomes(copy.deepcopy(warm))
    for _ in range(5):
        np.testing.assert_equal(outcomes(warm), fresh)
    assert not any(isinstance(sample, str) for sample in fresh[1:]), fresh
