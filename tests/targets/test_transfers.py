"""Ragged labels in one copy each way."""

from collections import OrderedDict, namedtuple

import numpy as np
import pytest
import torch
from torchvision import tv_tensors

import warpfold as wf
from warpfold.steps.memory import transferred

from tests.support.devices import DEVICE, counted

pytestmark = pytest.mark.device
Pair = namedtuple("Pair", "left right")


def batch(count):
    def sample(rows):
        boxes = tv_tensors.BoundingBoxes(torch.rand(rows, 4), format="XYWH", canvas_size=(5, 7))
        masks, points = torch.rand(rows, 5, 7) > 0.5, torch.rand(3, rows, 17, dtype=torch.float16).permute(1, 2, 0)
        more = Pair(torch.rand(rows, 10, dtype=torch.float64)[:, ::2], torch.tensor(rows, dtype=torch.int16))
        return OrderedDict(boxes=boxes, classes=torch.arange(rows), masks=masks, points=points, more=more)

    images = torch.randint(0, 256, (count, 3, 5, 7), dtype=torch.uint8)
    return {"image": images, "targets": [sample(index % 4) for index in range(count)], "names": ["a", 3, None]}


def assert_same(ours, theirs, device):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        assert (ours.device, ours.dtype, ours.shape, vars(ours)) == (device, theirs.dtype, theirs.shape, vars(theirs))
        assert ours.is_meta or torch.equal(ours.cpu(), theirs.cpu())
    elif isinstance(theirs, dict | list | tuple):
        assert len(ours) == len(theirs)
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key], device)
    else:
        assert ours == theirs


def test_there_and_back():
    there = wf.to_device(given := batch(6), DEVICE)
    assert_same(there, given, DEVICE)
    assert_same(wf.to_host(there), given, torch.device("cpu"))


def test_packing_keeps_values_types_and_layouts():
    """Without a GPU, `to_device` has nothing to move, so this goes through the copy itself."""
    given = [
        torch.as_tensor(value).as_subclass(torch.Tensor)
        for target in batch(5)["targets"]
        for value in [*target.values()][:4]
    ]
    given += [
        torch.rand(2, 3, 4, 5).bfloat16().contiguous(memory_format=torch.channels_last),
        torch.tensor(1).expand(3),
    ]
    there = transferred(given, DEVICE)
    assert_same(there, given, DEVICE)
    assert there[-2].is_contiguous(memory_format=torch.channels_last)
    assert len({tensor.untyped_storage().data_ptr() for tensor in there}) == 1
    assert_same(transferred(there, torch.device("cpu")), given, torch.device("cpu"))


@pytest.mark.parametrize("count", [2, 40])
def test_one_copy_whatever_the_size(count):
    given, device = batch(count), DEVICE if DEVICE.type == "cuda" else torch.device("meta")
    with counted() as counts:
        there = wf.to_device(given, device)
    assert counts["_to_copy"] == 1
    assert_same(there, given, device)


def test_bytes_become_the_host_s_floats_bit_for_bit():
    levels = np.arange(256, dtype=np.uint8)
    expected = levels.astype(np.float32) / np.float32(255)
    assert (levels * np.float32(1 / 255) != expected).any()
    given = {"image": levels.reshape(1, 16, 16), "views": [levels[::-1], levels[:7]], "mask": levels.copy()}
    back = wf.to_host(wf.to_device(given, DEVICE, floats=["image", "views"]), numpy=True)
    np.testing.assert_equal(
        back, {"image": expected.reshape(1, 16, 16), "views": [expected[::-1], expected[:7]], "mask": levels}
    )
    assert (back["image"].dtype, back["mask"].dtype) == (np.float32, np.uint8)


def test_other_values_pass_through_and_mistakes_are_named():
    names = np.array(["cat"])
    assert wf.to_device({"names": names}, DEVICE)["names"] is names
    with pytest.raises(ValueError, match="floats names 'imgae'"):
        wf.to_device(batch(1), DEVICE, floats="imgae")
    with pytest.raises(TypeError, match="not uint8"):
        wf.to_device(batch(1), DEVICE, floats="classes")
