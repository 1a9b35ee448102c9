"""Kornia's containers, and the ways of calling them."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest

import warpfold as wf

from tests.interop.adapters.test_kornia import BEFORE_0_8_3, BEFORE_0_9, KEYS, K, both, kornia_adapter, sample, torch

Boxes = pytest.importorskip("kornia.geometry.boxes").Boxes
DataKey = pytest.importorskip("kornia.constants").DataKey
Resample = pytest.importorskip("kornia.constants").Resample
Keypoints = pytest.importorskip("kornia.geometry.keypoints").Keypoints

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
from_0_9 = pytest.mark.skipif(BEFORE_0_9, reason="Kornia itself fails")


def lossless(**options):
    members = K.RandomHorizontalFlip(), K.RandomCrop((20, 24), 3), K.RandomContrast((0.5, 1.5), p=0.5)
    return K.AugmentationSequential(*members, **options)


def fixed(*middle, **options):
    """It draws nothing, so that a plain call can be compared."""
    return K.AugmentationSequential(K.RandomVerticalFlip(p=1), *middle, K.CenterCrop((20, 24)), **options)


def smooth(count=3):
    return torch.nn.functional.interpolate(sample(count, (4, 5))[0].clamp(0, 1), (96, 128), mode="bicubic").clamp(0, 1)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[name] for name in theirs], list(theirs.values())
    if isinstance(theirs, list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs):
            assert_same(*pair)
    elif isinstance(theirs, Boxes | Keypoints):
        assert_same([ours.data, ours.to_tensor()], [theirs.data, theirs.to_tensor()])
    elif isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)
    else:
        assert ours == theirs


def compare(native, *args, **kwargs):
    fused = wf.fuse(native)
    assert_same(fused(*args, **kwargs), native(*map(copy.copy, args), **kwargs))
    return fused.explain(*args, **kwargs)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("batch", [(), (3,), (1, 3), (2, 3)])
@pytest.mark.parametrize("mask_batch", [(), (1,), (2,), (4,), (1, 2)])
def test_shapes(batch, mask_batch, keepdim):
    native = fixed(data_keys=["input", "mask"], keepdim=keepdim)
    explanation = compare(native, torch.rand(*batch, 30, 40), torch.randint(9, (*mask_batch, 30, 40)))
    assert "pass 1" in explanation or (BEFORE_0_9 and (batch, mask_batch) not in [((2, 3), (2,)), ((3,), ())])


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_an_augmentation_alone_and_an_image_sequential(dtype, keepdim):
    flip, image = K.RandomVerticalFlip(p=1, keepdim=keepdim), sample()[0].to(dtype)
    for native in (flip, K.ImageSequential(flip, K.Normalize(0.5, 0.25), keepdim=keepdim)):
        assert isinstance(wf.fuse(native), torch.nn.Module)
        for given in (image, image[0], image[0, 0], image.transpose(2, 3), image[:, :, ::2]):
            assert "pass 1" in compare(native, given)


def test_every_kind_of_target():
    image, mask, boxes, points = sample()
    corners = Boxes.from_tensor(boxes, "xyxy_plus")
    targets = [
        ("mask", mask > 4),
        ("mask", mask.float() / 3),
        ("mask", [mask[0, 0], mask[1].byte(), mask[2:].expand(1, 2, -1, -1)]),
        ("bbox", corners.data),
        ("bbox", corners),
        ("bbox_xywh", boxes.long() + 1),
        ("bbox_xyxy", [boxes[0], boxes[1, :2], boxes[2, :0]]),
        ("bbox_xyxy", boxes[:, :0]),
        ("keypoints", Keypoints(points)),
        ("keypoints", points if BEFORE_0_8_3 else points.double()),
        ("label", torch.arange(3)),
        ("image", 1 - image),
    ]
    keys, values = zip(("input", image), *targets[3 if BEFORE_0_9 else 0 :])
    native = K.AugmentationSequential(
        K.RandomHorizontalFlip(),
        K.RandomRotation90((2, 2)),
        K.RandomCrop((20, 24), 3),
        K.RandomErasing(),
        data_keys=keys,
    )
    assert "pass 1" in wf.fuse(native).explain(*values)
    for seed in range(3):
        theirs, ours, _ = both(native, *values, seed=seed)
        assert_same(ours, theirs)


def test_keys_in_the_call_and_dicts():
    image, mask, boxes, points = sample(1)
    assert "pass 1" in compare(fixed(), image[0], boxes[0], points[0], data_keys=["input", "bbox_xyxy", 5])
    data = {"id": "a", "image": image, "mask-b": mask, "bbox_xyxy": boxes, "class": torch.ones(1), "masked": mask}
    assert "pass 1" in compare(fixed(data_keys=None), data)
    if not BEFORE_0_9:
        assert "pass 1" in compare(fixed(), boxes[0], image[0], data_keys=["bbox_xyxy", "input"])
        assert "pass 1" in compare(fixed(data_keys=None), {"bbox_xyxy_2": boxes, "image": image})


@pytest.mark.parametrize("key", [key for key in DataKey if key.name.startswith(("BBOX", "KEYPOINTS"))], ids=str)
@pytest.mark.parametrize("middle", [K.RandomRotation((20, 20), p=1), torch.nn.Identity()], ids=["fused", "native"])
def test_each_key_keeps_its_convention(key, middle):
    image, _, boxes, points = sample()
    given = points if "KEYPOINTS" in key.name else boxes if "XY" in key.name else Boxes.from_tensor(boxes).data
    native = fixed(K.Resize((90, 77)), middle, K.RandomHorizontalFlip(p=1), data_keys=["input", key])
    assert_same(wf.fuse(native)(image, given)[1], native(image, given)[1])


def test_inputs_are_neither_written_nor_shared():
    values = sample()
    results = wf.fuse(K.AugmentationSequential(K.RandomInvert(p=0), data_keys=KEYS))(*values)
    for result in results:
        assert result.is_contiguous()
        result.zero_()
    assert_same(list(values), list(sample()))


def test_a_chain_is_resampled_once_and_moves_labels_alike():
    native = K.AugmentationSequential(
        K.RandomRotation((5, 15), p=0.7),
        K.ImageSequential(K.RandomBrightness((0.9, 1.2)), K.RandomHorizontalFlip()),
        K.AugmentationSequential(K.RandomAffine(0, shear=(3, 9), p=0.7), K.RandomPerspective(0.2)),
        K.RandomResizedCrop((64, 80), (0.5, 0.9)),
        data_keys=["input", "bbox_xyxy", "keypoints"],
    )
    values = smooth(), *sample()[2:]
    assert "pass 2" not in wf.fuse(native, strict=True).explain(*values)
    for seed in range(4):
        theirs, ours, _ = both(native, *values, seed=seed)
        assert (ours[0] - theirs[0]).abs().mean() * 255 < 1.5
        assert_same(ours[1:], theirs[1:])


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_extra_args(dtype):
    extra = {DataKey.MASK: {"resample": Resample.BILINEAR, "align_corners": False}}
    extra[DataKey.INPUT] = {"resample": Resample.BICUBIC}
    native = K.AugmentationSequential(K.Resize((64, 32)), data_keys=KEYS, extra_args=extra)
    image, mask, boxes, points = sample()
    assert "cubic" in compare(native, image, mask.to(dtype), boxes, points)
    extra[DataKey.INPUT] = {"antialias": True}
    assert "extra_args set antialias" in compare(K.AugmentationSequential(K.Resize(9), extra_args=extra), image)


def test_thirteen_bands_are_not_clamped_after_normalize():
    native = K.AugmentationSequential(
        K.Normalize(torch.linspace(900, 3000, 13), torch.linspace(300, 900, 13)),
        K.RandomResizedCrop((64, 64), scale=(0.6, 1.0)),
        K.RandomVerticalFlip(),
        K.RandomHorizontalFlip(),
        data_keys=None,
        keepdim=True,
    )
    image, mask, *_ = sample(4, (80, 80), 13)
    data = {"image": image * 9000, "mask": mask[:, 0], "crs": "EPSG:3857"}
    assert "pass 2" not in wf.fuse(native, strict=True).explain(data)
    theirs, ours, _ = both(native, data)
    assert ours["image"].min() < -3 and ours["image"].max() > 10
    assert (ours.pop("mask") != theirs.pop("mask")).float().mean() < 0.001
    assert_same(ours, theirs)


def distinct(batch):
    return len(batch.unique(dim=0))


def test_one_draw_for_each_sample_or_for_the_batch():
    image = sample(1)[0].expand(16, -1, -1, -1)
    assert distinct(wf.fuse(lossless())(image)) > 12
    same, noise = wf.fuse(lossless(same_on_batch=True)), wf.fuse(K.RandomGaussianNoise(p=1, same_on_batch=True))
    assert (distinct(same(image)), distinct(noise(image))) == (1, 16 if BEFORE_0_9 else 1)
    assert distinct(torch.stack([same(image)[0] for _ in range(8)])) > 5
    jitter = wf.fuse(K.ColorJiggle((1.3, 1.3), (0.5, 0.5)))
    batches = torch.stack([jitter(image) for _ in range(20)])
    assert (max(map(distinct, batches)), distinct(batches)) == (1, 2)


@from_0_9
def test_the_batch_and_the_sample_each_have_a_chance():
    torch.manual_seed(0)
    native = K.RandomInvert(p=0.25)
    native.p_batch = 0.6
    fused, crop = wf.fuse(native), wf.fuse(K.CenterCrop(2, p=0.3))
    shares = np.array([fused(torch.zeros(40, 1, 2, 2)).mean() for _ in range(300)])
    assert ((shares > 0).mean(), shares[shares > 0].mean()) == pytest.approx((0.6, 0.25), rel=0.12)
    assert np.mean([crop(torch.zeros(3, 1, 4, 4)).shape[-1] == 2 for _ in range(400)]) == pytest.approx(0.3, abs=0.07)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("count", "weights"),
    [(True, None), (1, [1, 0, 3]), ((0, 2), [3, 1, 1]), (2, [0.6, 0.3, 0.1]), ((2,), [1, 2, 0]), (True, [0.1] * 3)],
)
def test_random_apply(count, weights):
    """Each member appends its digit to the pixel's value."""
    members = [K.Denormalize(digit, 10.0) for digit in (1.0, 2.0, 3.0)]
    if BEFORE_0_9 and type(count) is tuple:
        pytest.skip("Kornia itself can't choose no member, and may choose one whose weight is 0")
    weights = weights and list(map(float, weights))
    native, calls = K.ImageSequential(*members, random_apply=count, random_apply_weights=weights), 1500
    torch.manual_seed(0)
    fused, zeros = wf.fuse(native, strict=True), torch.zeros(2, 1, 1, 1)
    ours = Counter(int(fused(zeros).unique()) for _ in range(calls))
    chosen = (native.get_forward_sequence() for _ in range(calls))
    theirs = Counter(int("0" + "".join(str(members.index(each) + 1) for _, each in one)) for one in chosen)
    assert ours.keys() == theirs.keys()
    assert max(abs(ours[key] - theirs[key]) for key in ours) < 0.05 * calls


@pytest.mark.parametrize("member", [K.RandomHue((-0.3, 0.3)), K.RandomRain((9, 20), (2, 4), (-2, 2), p=1)])
def test_seeds_and_copies(member):
    native, image = K.AugmentationSequential(lossless(), member), smooth()
    fused = wf.fuse(native)

    def seeded(run, seed):
        torch.manual_seed(seed)
        fused.explain(image)
        return torch.stack([run(image), run(image)])

    first = seeded(fused, 1)
    assert distinct(first) == 2 and not seeded(fused, 2).equal(first)
    for twin in (fused, copy.deepcopy(fused), pickle.loads(pickle.dumps(fused))):
        assert seeded(twin, 1).equal(first)
    assert seeded(wf.fuse(native, seed=5), 1).equal(seeded(wf.fuse(native, seed=5), 2))
    torch.manual_seed(1)
    assert_same(wf.fuse(native, backend="array")(image), first[0])


class Upright(K.RandomVerticalFlip):
    def apply_transform(self, input, params, flags, transform=None):
        return input.flip(-2) * 0.5


def hooked():
    native = K.RandomInvert(p=1)
    native.register_forward_hook(lambda module, args, result: result * 2)
    return native


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (Upright(p=1), "not one of Kornia's own"),
        (torch.nn.Conv2d(3, 2, 1), "requires a gradient"),
        pytest.param(K.RandomClahe(grid_size=(2, 2), p=1), "our CLAHE", marks=from_0_9),
        (K.RandomCrop((41, 53), (-1, 0, 1, 0)), "padding is negative"),
        (K.RandomRotation(torch.nn.Parameter(torch.tensor([9.0, 9.0])), p=1), "learnable"),
        (hooked(), "hooks"),
    ],
)
def test_members_that_run_natively(member, reason):
    native = fixed(member, data_keys=KEYS)
    assert reason in compare(native, *sample())
    with pytest.raises(ValueError, match=type(member).__name__):
        wf.fuse(native, strict=True)


@pytest.mark.parametrize("member", [K.RandomMixUpV2(p=1), K.auto.RandAugment(2, 5), K.RandomElasticTransform((9, 9))])
@pytest.mark.parametrize("random_apply", [False, 2])
def test_random_members_that_run_natively(member, random_apply):
    fused = wf.fuse(K.AugmentationSequential(K.RandomInvert(), member, random_apply=random_apply))
    assert "runs natively:" in fused.explain()
    assert fused(smooth()).shape == smooth().shape


@from_0_9
def test_calls_that_run_natively():
    image, mask, boxes, points = sample()
    native = fixed(data_keys=KEYS)
    assert "bfloat16" in compare(native, image.bfloat16(), mask, boxes, points)
    assert "int64" in compare(native, image, mask, boxes, points.long())
    assert "ndarray" in compare(fixed(), np.zeros((30, 40, 3), np.uint8))
    assert "shape" in compare(fixed(), image[:0])
    assert wf.fuse(native)(image.clone().requires_grad_(), mask, boxes, points)[0].grad_fn
    with pytest.raises(ValueError, match="matching spatial"):
        wf.fuse(native)(image, mask[..., 1:], boxes, points)


def test_the_last_draw_is_not_kept_but_params_work():
    native, image = K.AugmentationSequential(K.RandomHorizontalFlip(), K.RandomVerticalFlip()), sample(8)[0]
    fused = wf.fuse(native)
    params = fused.forward_parameters(image.shape)
    assert "given params" in compare(native, image, params=params)
    assert_same(fused.inverse(fused(image, params=params), params=params), image)
    assert_same(fused.inverse(fused(image, params=params)), image)
    assert_same(fused.transform_matrix, native.transform_matrix)
    result = fused(image)
    assert_same(fused.inverse(native(image, params=params), params=params), image)
    fused(image)
    for stale in fused.inverse, native.inverse:
        with pytest.raises(ValueError, match="no record"):
            stale(result)
    for name in ("transform_matrix", "_params"):
        with pytest.raises(AttributeError, match="no record"):
            getattr(fused, name)
    for record in native.transform_matrix, fused[0].transform_matrix, fused[0]._params:
        with pytest.raises(ValueError, match="no record"):
            record[0]
    with pytest.raises(ValueError, match="no record"):
        native(result, params=native._params)
    fused(image)
    assert_same(native.to("cpu").inverse(native(image)), image)


def outcome(run, *args):
    try:
        return run(*args)
    except (RuntimeError, ValueError, NotImplementedError) as error:
        return type(error)


def edited(native, change):
    change(native)
    return native


FLIP = K.RandomHorizontalFlip(p=1)
ODD = {
    "a crop larger than the picture": lambda: [K.RandomCrop((50, 53))],
    "a quarter turn of an oblong": lambda: [K.RandomRotation90((1, 1), p=1, resample="bicubic")],
    "a member listed twice": lambda: [FLIP, FLIP],
    "torch's own container": lambda: [torch.nn.Sequential(FLIP)],
    "a flip after padding": lambda: [K.PadTo((60, 70)), FLIP],
    "antialiased masks": lambda: [K.Resize(11, antialias=True)],
    "a size changed in one place": lambda: [edited(K.CenterCrop(31), lambda crop: crop.flags.update(size=(31, 33)))],
    "a replaced method": lambda: [
        edited(K.RandomInvert(p=1), lambda module: setattr(module, "apply_transform", lambda x, *_, **__: x / 2))
    ],
    "a value that the generator holds": lambda: [
        edited(K.RandomErasing((1.0, 1.0), (41 / 53, 41 / 53), 0.3, p=1), lambda module: setattr(module, "value", 0.9))
    ],
}


@pytest.mark.parametrize("name", ODD)
def test_odd_settings_give_what_the_original_gives(name):
    native = K.AugmentationSequential(*ODD[name](), data_keys=KEYS)
    assert_same(outcome(wf.fuse(native), *sample()), outcome(native, *sample()))


def test_a_reason_names_what_no_rule_reads():
    turn = K.RandomRotation(9)
    fused = wf.fuse(turn)
    turn._param_generator.sampler_dict["degrees"] = torch.distributions.Normal(0.0, 5.0)
    assert "its degrees is not a fixed uniform range" in fused.explain()
    assert (
        "its flag wobble" in wf.fuse(edited(K.RandomInvert(), lambda module: module.flags.update(wobble=1))).explain()
    )


def test_contrast_of_grey_batches_is_the_originals():
    compare(
        K.ColorJitter(contrast=(0.4, 0.4)),
        sample(channels=1)[0].clamp(0, 1) * torch.tensor([1, 0.5, 0.1]).view(3, 1, 1, 1),
    )


def test_a_stand_in_inside_a_container_moves_labels():
    native = K.AugmentationSequential(wf.fuse(K.RandomHorizontalFlip(p=1)), data_keys=KEYS)
    assert_same(native(*sample()), K.AugmentationSequential(FLIP, data_keys=KEYS)(*sample()))


@pytest.mark.parametrize(
    ("native", "message"),
    [
        (K.CenterCrop(50), "CenterCrop: the size"),
        (K.RandomHue((0.1, 0.2)), "RandomHue: needs an image of 3 channels"),
        (K.Normalize((0, 1, 2), 1), "mean has 3 values"),
    ],
)
def test_errors_name_the_augmentation(native, message):
    with pytest.raises(ValueError, match=message):
        wf.fuse(native)(sample(channels=2)[0])


@pytest.mark.skipif(BEFORE_0_8_3, reason="its masks lie up to half a pixel from its pictures")
@pytest.mark.parametrize("middle", [K.RandomGamma((0.7, 0.7)), Upright(p=1), torch.nn.Hardtanh(0.2, 0.6)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_translation_works_in_a_compose(middle, dtype):
    turn = K.RandomAffine((20, 20), padding_mode="fill", fill_value=0.5, align_corners=True, p=1)
    native = K.AugmentationSequential(turn, middle, K.CenterCrop((80, 110)), K.Normalize(0.4, 0.5))
    image, mask, points = smooth(1), sample(1, (96, 128))[1], torch.tensor([[[50.0, 40.0], [70.5, 60.0]]])
    keys = ["input", "mask", "bbox_xyxy", "keypoints"]
    theirs = native(image, mask, points.reshape(1, 1, 4), points, data_keys=keys)
    pixels = image[0].permute(1, 2, 0).numpy()
    ours = wf.Compose([kornia_adapter.translate(native)], wf.BboxParams("pascal_voc"), wf.KeypointParams("xy"))(
        image=np.rint(pixels * 255).astype(dtype) if dtype is np.uint8 else pixels,
        mask=mask[0, 0].numpy(),
        bboxes=points.reshape(1, 4).numpy() + 0.5,
        keypoints=points[0].numpy(),
    )
    assert np.abs(ours["image"] - theirs[0][0].permute(1, 2, 0).numpy()).mean() * 0.5 * 255 < 1.5
    assert (ours["mask"] != theirs[1][0, 0].numpy()).mean() < 0.001
    np.testing.assert_allclose(ours["bboxes"] - 0.5, theirs[2][0], atol=1e-3)
    np.testing.assert_allclose(ours["keypoints"], theirs[3][0], atol=1e-3)
