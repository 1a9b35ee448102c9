"""Outputs over the picture come back from views and tiles as arithmetic and MONAI say."""

import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from monai.inferers import sliding_window_inference
from torch.nn import functional

import warpfold as wf
from warpfold.inference import LabelMap, Logits, Predictor, Scores, flips, mirrors, product, scales, symmetries
from warpfold.steps import recycling

from tests.support.devices import DEVICE


def same(batch):
    return batch


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def ramp(height, width):
    """Each pixel's continuous (x, y), which linear interpolation and pooling reproduce."""
    return torch.from_numpy(np.indices((height, width), np.float32)[::-1] + 0.5)[None]


def blurred(batch):
    """A model that neither mirrors nor crops commute with."""
    dims = batch.ndim - 2
    weights = torch.from_numpy(noise(3, batch.shape[1], *[3] * dims))
    return torch.tanh((functional.conv2d if dims == 2 else functional.conv3d)(batch - 0.5, weights, padding=1))


@pytest.mark.parametrize("tile", [None, 16, (9, 64), 50])
@pytest.mark.parametrize("merge", ["mean", "max", "min"])
def test_an_identity_model_comes_back_unchanged(tile, merge):
    batch = noise(2, 23, 37, 3) - 0.5
    predict = Predictor(same, symmetries(), Logits(merge=merge), tile=tile, fill=9)
    np.testing.assert_allclose(predict(batch), batch, atol=1e-6)


def test_single_pictures_and_volumes_keep_their_layout():
    image, volume = noise(11, 14), torch.from_numpy(noise(2, 7, 9, 12))
    np.testing.assert_allclose(Predictor(same, flips(True), tile=8)(image=image), image, atol=1e-6)
    result = Predictor(same, [*mirrors(), wf.Transpose(p=1)], tile=(4, 10, 8))(volume=volume)
    torch.testing.assert_close(result, volume)
    assert result.is_contiguous()


def test_the_symmetries_are_torchs():
    batch = torch.from_numpy(noise(2, 2, 10, 13))
    turned = [blurred(batch.rot90(k, (2, 3))).rot90(-k, (2, 3)) for k in range(4)]
    turned += [blurred(batch.flip(3).rot90(k, (2, 3))).rot90(-k, (2, 3)).flip(3) for k in range(4)]
    torch.testing.assert_close(Predictor(blurred, symmetries())(batch), torch.stack(turned).mean(0))
    torch.testing.assert_close(
        Predictor(blurred, symmetries(), Logits(merge="max"))(batch), torch.stack(turned).amax(0)
    )


def test_a_volume_is_mirrored_along_the_axis_that_its_affine_names():
    batch = torch.from_numpy(noise(1, 1, 5, 6, 7))
    result = Predictor(blurred, mirrors(["L"]))(batch, affine=np.eye(4)[[1, 0, 2, 3]])
    torch.testing.assert_close(result, (blurred(batch) + blurred(batch.flip(3)).flip(3)) / 2)


@pytest.mark.parametrize("shape, tile", [((37, 50), (16, 20)), ((11, 45), (16, 16)), ((9, 21, 14), (8, 8, 17))])
@pytest.mark.parametrize("weighting", ["constant", "gaussian"])
def test_tiles_are_monais(shape, tile, weighting):
    batch = torch.from_numpy(noise(2, 2, *shape))
    # MONAI's own Gaussian has a floor of 0.001, so it is given one without.
    bells = [torch.exp(-32 * ((torch.arange(side) + 0.5) / side - 0.5) ** 2) for side in tile]
    weights = torch.stack(torch.meshgrid(*bells, indexing="ij")).prod(0) if weighting == "gaussian" else None
    expected = sliding_window_inference(batch, tile, 3, blurred, overlap=0.4, cval=0.3, roi_weight_map=weights)
    result = Predictor(blurred, tile=tile, overlap=0.4, weighting=weighting, fill=0.3, batch_size=3)(batch)
    torch.testing.assert_close(result, expected)


def test_each_view_counts_equally_wherever_its_tiles_lie():
    batch = torch.from_numpy(noise(1, 1, 20, 39))
    tiled = Predictor(blurred, tile=16)
    expected = (tiled(batch) + tiled(batch.flip(3)).flip(3)) / 2
    torch.testing.assert_close(Predictor(blurred, flips(), tile=16)(batch), expected)


@pytest.mark.parametrize("stride", [None, 4])
def test_a_pooling_model_gives_the_pooled_picture(stride):
    batch = torch.from_numpy(noise(1, 2, 24, 44))
    pool = torch.nn.AvgPool2d(4)
    torch.testing.assert_close(Predictor(pool, symmetries(), Logits(stride), tile=16)(batch), pool(batch))


@pytest.mark.parametrize("ceil", [False, True])
@pytest.mark.parametrize("tile", [None, 24])
def test_sides_that_the_stride_does_not_divide(ceil, tile):
    batch = ramp(41, 54)
    pool = torch.nn.AvgPool2d(4, ceil_mode=ceil)
    cells = Predictor(pool, symmetries(), Logits(4), tile=tile)(batch)
    assert cells.shape == (pool(batch).shape if tile is None else (1, 2, 11, 14))
    # A mirrored tile's cells lie between the picture's, and its outermost are extended, with little weight.
    torch.testing.assert_close(cells[..., 2:8, 2:11], pool(batch)[..., 2:8, 2:11], atol=0.01, rtol=0)
    pixels = Predictor(pool, symmetries(), Logits(4, upsample=True))(batch)
    torch.testing.assert_close(pixels[..., 8:-8, 8:-8], batch[..., 8:-8, 8:-8])
    assert (pixels - batch).abs().max() < 4
    with pytest.raises(ValueError, match="state its stride"):
        Predictor(pool)(batch)


def test_an_output_may_be_larger_than_the_input():
    batch = torch.from_numpy(noise(1, 1, 13, 18))
    grow = torch.nn.Upsample(scale_factor=3)
    torch.testing.assert_close(Predictor(grow, flips(), tile=8)(batch), grow(batch))


def test_scales_turns_and_crops_count_only_where_they_show_the_picture():
    batch = ramp(40, 52) / 64
    result = Predictor(same, product(flips(), scales([0.7, 1, 1.5])), tile=32)(batch)
    torch.testing.assert_close(result[..., 2:-2, 2:-2], batch[..., 2:-2, 2:-2])
    turn = wf.Rotate((30, 30), border_mode="replicate", p=1)
    cut = [wf.CenterCrop(20, 20), wf.PadIfNeeded(40, 52, fill=9)]
    assert (Predictor(same, [[], turn, cut], tile=32)(batch) - batch).abs().max() < 0.5 / 64
    with pytest.raises(ValueError, match="no view shows a part of the picture"):
        Predictor(same, [turn, cut])(batch)


def test_the_fill_around_a_small_view_stays_out_of_the_result():
    result = Predictor(same, scales([0.5]), tile=32, fill=9)(image=np.ones((20, 26), np.float32))
    np.testing.assert_allclose(result, 1, atol=1e-6)


def test_a_view_may_prepare_the_input():
    image = np.uint8(noise(20, 30, 3) * 255)
    prepare = [wf.Normalize(0, 1), wf.ToTensorV2()]
    result = Predictor(same, product(flips(), [prepare]), tile=16)(image=image)
    torch.testing.assert_close(result, torch.from_numpy(image).permute(2, 0, 1) / 255)


def test_sided_channels_and_ids_swap_in_mirrors_only():
    def sides(batch):
        """Calls the left half of what it sees class 1, and the right half class 2."""
        ids = np.ones(batch.shape[:3], np.int64)
        ids[..., 4:] = 2
        return {"ids": ids, "logits": np.eye(3)[ids], "scores": np.eye(3)[ids[:, 0, 0]], "unused": None}

    batch = noise(1, 6, 8, 1)
    outputs = {"ids": LabelMap(pairs=[(1, 2)]), "logits": Logits(pairs=[(1, 2)]), "scores": Scores(pairs=[(1, 2)])}
    plain = sides(batch)
    mirrored = Predictor(sides, [wf.HorizontalFlip(p=1)], outputs)(batch)
    turned = Predictor(sides, [[wf.HorizontalFlip(p=1), wf.VerticalFlip(p=1)]], outputs)(batch)
    assert list(mirrored) == list(outputs)
    for name in "ids", "logits":
        np.testing.assert_array_equal(mirrored[name], plain[name])
        np.testing.assert_array_equal(turned[name], plain[name][:, :, ::-1])
    assert mirrored["scores"].tolist() == [[0, 0, 1]] and turned["scores"].tolist() == [[0, 1, 0]]
    assert Predictor(sides, flips(), outputs)(batch)["scores"].tolist() == [[0, 0.5, 0.5]]


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_ids_are_voted_on_and_never_blended(convert):
    ids = np.int64(noise(21, 30) * 3) * 2**40
    answers = iter([ids * 0 + 7, ids[:, ::-1].copy(), ids[::-1].copy(), ids * 0 + 5] * 2)

    def model(batch):
        return convert(next(answers))[None]

    image = convert(noise(21, 30))
    assert (Predictor(model, flips(True), LabelMap())(image=image) == convert(ids)).all()
    assert (Predictor(model, flips(), LabelMap())(image=image) == 7).all()
    bools = Predictor(lambda batch: batch > 0.5, symmetries(), LabelMap(), tile=16)(image=image)
    assert bools.dtype == (image > 0.5).dtype and (bools == (image > 0.5)).all()


def test_the_model_gets_full_batches_and_no_gradient():
    sizes = []

    def model(batch):
        sizes.append(len(batch))
        assert not torch.is_grad_enabled()
        return batch.bfloat16(), None, batch.mean((1, 2, 3))

    predict = Predictor(model, flips(), (Logits(), None, Scores()), tile=8, overlap=0, batch_size=5)
    dense, skipped, means = predict(torch.ones(2, 1, 8, 24, requires_grad=True))
    assert sizes == [5, 5, 2] and skipped is None and means.tolist() == [1, 1]
    assert dense.dtype == torch.float32 and (dense == 1).all()


def test_a_scan_takes_the_memory_of_its_result_and_a_few_tiles():
    scan = np.broadcast_to(np.float32(1), (64, 128, 120))
    predict = Predictor(lambda batch: batch[:, ::4, ::4, ::4], [[], wf.HorizontalFlip(p=1)], Logits(4), tile=32)
    predict(volume=scan[:40, :40, :40])
    recycling.release()  # a block that is used again would not be counted
    tracemalloc.start()
    try:
        result = predict(volume=scan)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.allclose(result, 1) and peak < scan.nbytes / 4


def test_a_predictor_pickles():
    predict = pickle.loads(pickle.dumps(Predictor(blurred, flips(), Logits(merge="max"))))
    batch = torch.from_numpy(noise(1, 1, 6, 7))
    torch.testing.assert_close(predict(batch), torch.maximum(blurred(batch), blurred(batch.flip(3)).flip(3)))


@pytest.mark.parametrize("name", ["array", pytest.param("triton", marks=pytest.mark.device)])
def test_tensors_stay_on_their_device(name):
    batch = torch.from_numpy(noise(1, 2, 6, 10)).to(DEVICE)
    views = [wf.Compose([wf.Transpose(p=1)], backend=name)]
    predict = Predictor(lambda batch: (batch, (batch[:, 0] * 3).long()), views, (Logits(), LabelMap()), tile=8)
    logits, ids = predict(batch)
    torch.testing.assert_close(logits, batch)
    torch.testing.assert_close(ids, (batch[:, 0] * 3).long())


@pytest.mark.parametrize(
    "model, arguments, message",
    [
        (same, {"views": [wf.HorizontalFlip()]}, "view 0: HorizontalFlip would apply only by chance"),
        (same, {"views": [wf.Lambda(image=same)]}, "Lambda runs code whose map is unknown"),
        (same, {"views": [wf.ElasticTransform(p=1)]}, "ElasticTransform can't be a view"),
        (same, {"views": []}, "at least one view"),
        (same, {"outputs": "logits"}, "expected an output such as"),
        (same, {"tile": (4, 4, 4)}, "tile: .* the picture's 2 axes"),
        (same, {"overlap": 1}, "overlap: must be"),
        (same, {"outputs": Logits(2)}, "a stride of .* can't make"),
        (same, {"outputs": Logits(pairs=[(0, 2)])}, "past the 2 that the model gives"),
        (same, {"outputs": LabelMap()}, "declare floats as Logits"),
        (same, {"outputs": {"out": Logits()}}, "output 'out': Logits: expected a dict"),
        (lambda batch: batch.transpose(0, 3, 1, 2), {}, "channels first, and an array last"),
        (lambda batch: batch[0], {}, "an entry for each of the model's 1 inputs"),
        (lambda batch: {"out": batch}, {}, "declare its entries"),
    ],
)
def test_mistakes_are_named(model, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Predictor(model, **arguments)(noise(1, 8, 8, 2))
