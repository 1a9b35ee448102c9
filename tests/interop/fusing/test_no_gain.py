"""Where fusing would gain nothing, the original runs."""

import albumentations as A
import kornia.augmentation as K
import numpy as np
import PIL.Image
import pytest
import torch
from albumentations.pytorch import ToTensorV2
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold as wf
from warpfold.interop.fusing.seeding import torch_seeded

pytestmark = pytest.mark.filterwarnings("ignore::warpfold.NativeWarning")
PIXELS = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
TENSOR, PILLOW = torch.from_numpy(PIXELS).permute(2, 0, 1), PIL.Image.fromarray(PIXELS)
CROPS = [v2.RandomCrop(20, 4), v2.RandomHorizontalFlip()]


def defers(fused, *args, **kwargs):
    return "no faster" in fused.explain(*args, **kwargs)


@pytest.mark.parametrize(
    ("members", "inputs", "expected"),
    [
        (CROPS, [TENSOR], True),
        ([*CROPS, v2.Lambda(torch.clone)], [TENSOR], True),
        (CROPS, [TENSOR, tv_tensors.Mask(TENSOR[0])], False),
        ([*CROPS, v2.RandomInvert()], [TENSOR], False),
        ([v2.RandomEqualize(1)], [PILLOW], True),
        ([v2.RandomEqualize(1)], [TENSOR], False),
        ([v2.RandomRotation(20)], [PILLOW.resize((32, 32))], True),
        ([v2.RandomRotation(20)], [PILLOW], False),
    ],
)
def test_torchvision(members, inputs, expected):
    fused = wf.fuse(native := v2.Compose(members))
    assert defers(fused, *inputs) == expected
    for seed in range(3 * expected):
        with torch_seeded(seed):
            theirs = native(*inputs)
        with torch_seeded(seed):
            np.testing.assert_array_equal(fused(*inputs), theirs)


@pytest.mark.parametrize("options", [{"strict": True}, {"seed": 0}, {"backend": "cpu"}])
def test_an_option_asks_for_the_translation(options):
    assert not defers(wf.fuse(v2.Compose(CROPS), **options), TENSOR)
    assert not defers(wf.fuse(A.Compose([ToTensorV2()]), **options), image=PIXELS)


def test_albumentations():
    assert np.shares_memory(wf.fuse(A.Compose([ToTensorV2()]))(image=PIXELS)["image"].numpy(), PIXELS)
    fused = wf.fuse(native := A.Compose([A.CenterCrop(9, 9), A.Sharpen((0.5, 0.5), method="gaussian", p=1)]))
    assert defers(fused, image=PIXELS)
    assert "method='gaussian'" in fused.explain()
    np.testing.assert_array_equal(fused(image=PIXELS)["image"], native(image=PIXELS)["image"])
    fused.transforms.append(A.Normalize())
    assert not defers(fused, image=PIXELS)


def test_kornia_keeps_the_record_of_a_call_that_it_takes():
    fused, batch = wf.fuse(K.AugmentationSequential(K.RandomPlasmaShadow(p=1))), TENSOR[None] / 255
    assert defers(fused, batch)
    result = fused(batch)
    assert torch.equal(fused(batch, params=fused._params), result)
