"""What a batch costs a GPU, counted: launches, copies, waits and compilations."""

import albumentations as A
import kornia.augmentation as K
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold as wf
from warpfold.backends.triton.kernel import kernel_for

from tests.support.devices import DEVICE, counted, on_device
from tests.support.pictures import photo

pytestmark = pytest.mark.device
FUSING = [
    wf.HorizontalFlip(),
    wf.Affine(rotate=(-9, 9), p=1),
    wf.RandomGamma(p=1),
    wf.ElasticTransform(p=1),
    wf.RandomToneCurve(p=1),
    wf.Resize(16, 16),
    wf.Normalize(),
]


def stack(count, height=24, width=31):
    return on_device(photo(height, width))[None].repeat(count, 1, 1, 1)


def cost(transforms, count, **options):
    images, pipeline = stack(count), wf.Compose(transforms, backend="triton", **options)
    masks = images[:, 0].clone()
    with counted() as counts:
        pipeline.batch(image=images, mask=masks, keys=range(count))
    return counts


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("transforms", [[], [wf.Rotate(p=0)] * 26, FUSING[:2], FUSING], ids=len)
def test_what_fuses_is_one_upload_and_one_launch(transforms, count):
    assert cost(transforms, count) == {"copy_": 1, "launch": 1}


@pytest.mark.parametrize("count", [1, 6])
def test_a_statistic_adds_two_launches_and_no_wait(count):
    contrast = wf.ColorJitter(0, (0.5, 0.6), 0, 0, p=1)
    assert cost([*FUSING[:2], contrast, wf.Normalize()], count) == {"copy_": 1, "zeros": 1, "launch": 3}


@pytest.mark.parametrize("kind", [wf.Equalize, wf.AutoContrast, wf.CLAHE])
def test_curves_from_histograms_are_made_on_the_device(kind):
    launches = 4 + (kind is wf.CLAHE)  # it pads the picture to whole tiles
    assert cost([wf.Rotate(p=1), kind(p=1), wf.Normalize()], 6) == {"copy_": 1, "zeros": 1, "launch": launches}


@pytest.mark.parametrize(
    "transform", [wf.ImageCompression(p=1), wf.FancyPCA(p=1)], ids=lambda transform: type(transform).__name__
)
def test_the_host_is_visited_once_for_a_batch_and_explain_says_so(transform):
    transforms = [wf.Rotate(p=1), transform, wf.Normalize()]
    few, many = (cost(transforms, count) for count in (2, 6))
    assert (few["wait"], few["copy_"]) == (1, 2)
    assert few == many
    plan = wf.Compose(transforms, backend="triton").explain(image=stack(1)[0])
    assert f"{type(transform).__name__} costs one round trip to the host for a whole batch" in plan


@pytest.mark.parametrize("kind", ["histogram", "standard", "minmax"])
def test_matching_a_reference_needs_no_wait(kind):
    adapting = wf.PixelDistributionAdaptation(
        transform_type="pca" if kind == "histogram" else kind, metadata_key="like", p=1
    )
    matching = wf.HistogramMatching(metadata_key="like", p=1) if kind == "histogram" else adapting
    data = {"like": [[photo(20, 20) // 2]] * 2, "keys": range(2)}
    expected = wf.Compose([matching]).batch(image=stack(2).cpu(), **data)["image"]
    with counted() as counts:
        result = wf.Compose([matching], backend="triton").batch(image=stack(2), **data)["image"]
    assert not counts["wait"] and (result.cpu().int() - expected).abs().max() <= 1


def test_a_transform_that_looks_at_the_mask_fetches_all_masks_at_once():
    few, many = (cost([wf.Rotate(p=1), wf.CropNonEmptyMaskIfExists(8, 8)], count) for count in (2, 6))
    assert few == many


def test_new_draws_and_sizes_compile_nothing():
    pipeline = wf.Compose([wf.RandomResizedCrop((9, 9)), *FUSING[:2], wf.ColorJitter()], backend="triton")
    pipeline.batch(image=stack(16), keys=range(16))
    compiled = kernel_for.cache_info().misses
    for size in (11, 32, 57):
        pipeline.batch(image=stack(4, size, size + 5), keys=range(size, size + 4))
    assert kernel_for.cache_info().misses == compiled


@pytest.mark.parametrize("count", [2, 5])
def test_fused_pipelines_launch_once_for_each_target(count):
    floats = stack(count) / 255
    masks = floats[:, :1].round()
    vision = v2.Compose([v2.RandomRotation(20), v2.ColorJitter(0.3), v2.Normalize([0.5], [0.2])])
    kornia = K.AugmentationSequential(K.RandomAffine(20, p=1), K.RandomBrightness(), data_keys=["input", "mask"])
    for native, given in ((vision, (floats, tv_tensors.Mask(masks))), (kornia, (floats, masks))):
        given = (tv_tensors.Image(floats), given[1]) if native is vision else given
        expected = wf.fuse(native, seed=0)(*wf.to_host(given))
        fused = wf.fuse(native, seed=0, backend="triton", strict=True)
        with counted() as counts:
            result = fused(*given)
        assert counts == {"copy_": 2, "launch": 2}
        assert [(type(value), value.device) for value in result] == [(type(value), DEVICE) for value in expected]
        for ours, theirs in zip(result, expected):
            assert (ours.cpu() - theirs).abs().mean() < 1e-3
    images, fused = stack(count), wf.fuse(A.Compose([A.Rotate(p=1), A.Normalize()]), backend="triton")
    with counted() as counts:
        fused.batch(image=images)
    assert counts == {"copy_": 1, "launch": 1}


@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_batch_mixes_stay_on_the_device(name):
    images = stack(4) / torch.arange(255, 655, 100, device=DEVICE)[:, None, None, None]
    labels, transforms = torch.arange(4, device=DEVICE), [wf.Rotate(p=1), getattr(wf, name)(num_classes=5)]
    expected = wf.Compose(transforms)(images=images.cpu(), labels=labels.cpu(), key=1)
    with counted() as counts:
        result = wf.Compose(transforms, backend="triton")(images=images, labels=labels, key=1)
    assert not counts["wait"] + counts["cat"]
    torch.testing.assert_close(wf.to_host(result), expected, atol=1e-4, rtol=0)
