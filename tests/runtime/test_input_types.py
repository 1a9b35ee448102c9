"""Images of unusual types, and arrays that only the user's first transform can take."""

import albumentations as A
import numpy as np
import pytest
import torch

import warpfold as wf

TYPES = ["int8", "int16", "int32", "uint32", "int64", "uint64", "bool"]


def of_all_bits(dtype, shape=(21, 26, 3)):
    generator = np.random.default_rng(0)
    if dtype == "bool":
        return generator.random(shape) < 0.5
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def run(transforms, backend, image):
    augment = wf.Compose(transforms, backend=backend, seed=0)
    if backend != "triton":
        return augment(image=image)["image"]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensor = torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1))).to(device)
    return augment(image=tensor)["image"].cpu().numpy().transpose(1, 2, 0)


BACKENDS = ["cpu", "array", pytest.param("triton", marks=pytest.mark.slow)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", TYPES)
def test_moving_and_selecting_keep_every_bit(dtype, backend):
    image = of_all_bits(dtype)
    moves = [wf.HorizontalFlip(p=1), wf.Pad(2, fill=1), wf.Transpose(p=1), wf.Resize(60, 50, interpolation=0)]
    padded = np.pad(image[:, ::-1], ((2, 2), (2, 2), (0, 0)), constant_values=1)
    result = run(moves, backend, image)
    assert result.dtype == dtype
    assert np.array_equal(result, padded.transpose(1, 0, 2).repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "dtype", [name if name in ("uint32", "bool") else pytest.param(name, marks=pytest.mark.slow) for name in TYPES]
)
@pytest.mark.parametrize(
    "transform",
    [
        wf.Resize(30, 41),
        wf.Rotate((20, 20), p=1),
        pytest.param(wf.Rotate((20, 20), interpolation=2, p=1), marks=pytest.mark.slow),
        pytest.param(wf.Resize(9, 11, interpolation=3), marks=pytest.mark.slow),
        pytest.param(wf.Blur((3, 3), p=1), marks=pytest.mark.slow),
        pytest.param(wf.MedianBlur((3, 3), p=1), marks=pytest.mark.slow),
        pytest.param(wf.MedianBlur((7, 7), p=1), marks=pytest.mark.slow),
    ],
)
def test_blending_gives_the_rounded_result_of_floats(transform, dtype, backend):
    image = of_all_bits(dtype)
    low, high = (0, 1) if dtype == "bool" else (float(np.iinfo(dtype).min), float(np.iinfo(dtype).max))
    floats = wf.Compose([transform], backend="array", value_range=None)(image=image.astype(np.float32))["image"]
    result = run([transform], backend, image)
    assert result.dtype == dtype
    assert np.abs(result.astype(float) - floats.astype(float).clip(low, high)).max() <= 0.501 + 2e-5 * high


@pytest.mark.parametrize("backend", BACKENDS)
def test_int16_goes_through_intensities_and_keeps_its_negative_values(backend):
    image = of_all_bits("int16")
    brighter = wf.RandomBrightnessContrast((0.1, 0.1), (0.2, 0.2), p=1)
    expected = (image * 1.2 + 3276.7).clip(-32768, 32767)
    assert np.abs(run([brighter], backend, image) - expected).max() < 0.6
    assert np.allclose(run([wf.Normalize(0.5, 2, 1000)], backend, image), (image - 500.0) / 2000, atol=1e-4)


def test_int16_keeps_its_negative_values_after_a_function():
    image = of_all_bits("int16")
    steps = [wf.Lambda(lambda image, **_: image), wf.RandomBrightnessContrast((0, 0), (-0.5, -0.5), p=1)]
    assert np.abs(run(steps, "cpu", image) - image / 2).max() < 0.6


def test_a_type_without_white_is_refused_by_colour_until_it_is_converted():
    image = np.full((4, 5), 250, np.int32)
    gamma = wf.RandomGamma((200, 200), p=1)
    augment = wf.Compose([gamma])
    for _ in range(20):
        augment(image=image.astype(np.uint8))
    with pytest.raises(TypeError, match="image: RandomGamma needs to know the value of white, which int32"):
        augment(image=image)
    assert np.allclose(wf.Compose([wf.ToFloat(1000), gamma])(image=image)["image"], 1 / 16)


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 1)])
def test_normalize_takes_a_grey_image_as_albumentations_does(shape):
    image = of_all_bits("uint8", shape)
    ours, theirs = (library.Normalize()(image=image)["image"] for library in (wf, A))
    assert ours.shape == theirs.shape
    assert np.allclose(ours, theirs, atol=1e-5)


class Frames(wf.ImageOnlyTransform):
    def apply(self, img, **params):
        return np.abs(img).reshape(-1, 8)


WAVE = np.linspace(-1, 1, 48, dtype=np.float32)


@pytest.mark.parametrize("wave", [WAVE, WAVE.reshape(1, 2, 3, 8), WAVE.astype(np.complex64)])
def test_the_users_first_transforms_may_take_any_array(wave):
    augment = wf.Compose([wf.Lambda(lambda wave, **_: wave / 2), Frames(p=1), wf.HorizontalFlip(p=1)])
    expected = np.abs(WAVE / 2).reshape(6, 8)[:, ::-1]
    for _ in range(20):
        assert np.array_equal(augment(image=wave)["image"], expected)
    for column in ([wave, wave], np.stack([wave, wave])):
        assert np.array_equal(augment.batch(image=column)["image"], [expected] * 2)
    mask = np.arange(48).reshape(6, 8)
    out = augment(image=wave, mask=mask)
    assert np.array_equal(out["image"], expected)
    assert np.array_equal(out["mask"], mask[:, ::-1])


def test_an_array_that_stays_no_picture_comes_back_unless_a_built_in_applies():
    double = wf.Lambda(lambda wave, **_: wave * 2)
    assert np.array_equal(wf.Compose([double])(image=WAVE)["image"], WAVE * 2)
    for rest in ([wf.HorizontalFlip(p=1)], [wf.RandomCrop(4, 4)], [wf.HorizontalFlip(p=1), Frames(p=1)]):
        with pytest.raises(ValueError, match=r"image: expected the shape .* not \(48,\)"):
            wf.Compose([double, *rest])(image=WAVE)


def test_a_batch_of_volumes_runs_once_the_pipeline_is_warm():
    volumes = of_all_bits("int16", (20, 3, 4, 5))
    assert np.array_equal(wf.Compose([wf.HorizontalFlip(p=1)]).batch(volume=volumes)["volume"], volumes[..., ::-1])
