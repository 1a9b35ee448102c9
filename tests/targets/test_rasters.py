"""Images and masks: what comes in comes out, and who owns the memory."""

import albumentations
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import warpfold as wf

from tests.support.pictures import as_type, photo, speckle

FLIP = wf.Compose([wf.HorizontalFlip(p=1)])


def test_tensors_are_channels_first_and_keep_their_class():
    augment = wf.Compose([wf.Rotate(p=1), wf.ColorJitter(p=1)])
    expected = augment(image=photo(), mask=photo()[..., 0], key=0)
    image = torch.tensor(photo()).permute(2, 0, 1).contiguous()
    result = augment(image=tv_tensors.Image(image), mask=tv_tensors.Mask(image[0].long()), key=0)
    assert type(result["image"]) is tv_tensors.Image and type(result["mask"]) is tv_tensors.Mask
    assert np.abs(result["image"].permute(1, 2, 0).numpy() - expected["image"].astype(int)).max() <= 1
    assert result["mask"].dtype == torch.int64 and (result["mask"].numpy() == expected["mask"]).all()


def test_a_tensor_subclass_causes_no_dispatch():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    image = torch.zeros(3, 8, 8).as_subclass(Watched)
    result = FLIP(image=image)["image"]
    assert not seen and type(result) is Watched
    assert result.sum() == 0 and seen


def test_autocast_changes_nothing():
    images, augment = torch.rand(2, 3, 384, 640), wf.Compose([wf.GaussianBlur(p=0.5), wf.Rotate(p=0.5)])
    for key in range(4):
        with torch.autocast("cpu"):
            result = augment(images=images, key=key)["images"]
        assert result.dtype == torch.float32 and torch.equal(result, augment(images=images, key=key)["images"])


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "CMYK", "F"])
def test_pillow_images_keep_their_mode(mode):
    image = Image.fromarray(photo()).convert(mode)
    assert FLIP(image=image)["image"] == image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def test_a_palette_is_colours_in_an_image_and_ids_in_a_mask():
    palette = Image.fromarray(photo()).quantize(8)
    result = FLIP(image=palette, mask=palette)
    np.testing.assert_array_equal(result["image"], np.array(palette.convert("RGB"))[:, ::-1])
    assert result["mask"] == palette.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


@pytest.mark.parametrize("transpose_mask", [False, True])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 1), (5, 7, 3)])
def test_to_tensor_is_albumentations(shape, transpose_mask):
    data = {"image": speckle(*shape), "mask": speckle(*shape, seed=1)}
    ours, theirs = (library.ToTensorV2(transpose_mask)(**data) for library in (wf, albumentations))
    assert all(torch.equal(ours[name], theirs[name]) and ours[name].is_contiguous() for name in data)


@pytest.mark.parametrize("kind", ["standard", "image", "image_per_channel", "min_max", "min_max_per_channel"])
def test_normalize_is_albumentations(backend, kind):
    expected = albumentations.Normalize(normalization=kind)(image=photo().copy())["image"]
    result = wf.Compose([wf.Normalize(normalization=kind)], backend=backend)(image=photo())["image"]
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["image", "min_max"])
def test_normalizing_a_constant_gives_zeros(backend, kind):
    augment = wf.Compose([wf.Normalize(normalization=kind)], backend=backend)
    assert not augment(image=np.full((8, 8), 7, np.uint8))["image"].any()


def test_nothing_clamps_after_normalize_or_without_a_range(backend):
    gain = wf.RandomBrightnessContrast(0, (0.1, 0.1), p=1)
    image = np.float32([[-1000, 0, 240]])
    for augment in (
        wf.Compose([gain], value_range=None, backend=backend),
        wf.Compose([wf.Normalize(0, 1, 1), gain], backend=backend),
    ):
        np.testing.assert_allclose(augment(image=image)["image"], [[-1100, 0, 264]], atol=1e-3)
    clamped = wf.Compose([gain], value_range=(0, 255))(image=np.float32([[-100, 0, 240]]))
    assert clamped["image"].tolist() == [[0, 0, 255]]


@pytest.mark.parametrize("ids", [[2048, 2049], [16777216, 16777217], [2**63 - 1, -(2**63)]])
def test_ids_never_pass_through_floats(backend, ids):
    augment = wf.Compose([wf.Resize(1, 4), FLIP], additional_targets={"flags": "mask"}, backend=backend)
    result = augment(image=np.zeros((1, 2), np.float16), mask=np.int64([ids]), flags=np.array([[True, False]]))
    assert result["mask"].tolist() == [[ids[1]] * 2 + [ids[0]] * 2] and result["mask"].dtype == np.int64
    assert result["flags"].tolist() == [[False, False, True, True]] and result["flags"].dtype == bool


def test_antialiasing_invents_no_class(backend):
    board = np.indices((6, 8)).sum(axis=0).astype(np.uint8) % 2 + 2
    mask = board.repeat(2, 0).repeat(2, 1)
    augment = wf.Compose([wf.OneOf([wf.Resize(6, 8)], p=1)], antialias=True, backend=backend)
    np.testing.assert_array_equal(augment(image=mask, mask=mask)["mask"], board)


def test_a_mask_has_its_own_fill(backend):
    shift = wf.Affine(translate_px={"x": 2}, fill=114, fill_mask=255, p=1)
    ones = np.ones((4, 4), np.uint8)
    result = wf.Compose([shift], backend=backend)(image=ones, mask=ones)
    assert result["image"][0].tolist() == [114, 114, 1, 1] and result["mask"][0].tolist() == [255, 255, 1, 1]


def test_a_mask_is_blended_only_on_request():
    depth = np.float32([[0, 1]])
    result = wf.Compose([wf.Resize(1, 4)], mask_interpolation="linear")(image=depth, mask=depth)
    assert result["mask"].tolist() == [[0, 0.25, 0.75, 1]]


def test_uint16_and_big_endian_values_survive():
    values = [[0, 255, 40000, 65535]]
    for dtype in ("<u2", ">u2"):
        assert FLIP(image=np.array(values, dtype))["image"].tolist() == [values[0][::-1]]
        floats = wf.ToFloat()(image=np.array(values, dtype))["image"]
        np.testing.assert_allclose(floats, [[0, 0.00389, 0.61036, 1]], atol=1e-5)


def test_flipped_and_reversed_views_come_back_fit_for_torch(backend):
    image, masks = speckle(224, 224, 3)[..., ::-1], speckle(2, 224, 224)
    result = wf.Compose([FLIP], backend=backend)(image=image, masks=masks)
    np.testing.assert_array_equal(torch.from_numpy(result["image"]), image[:, ::-1])
    np.testing.assert_array_equal(torch.from_numpy(result["masks"]), masks[..., ::-1])


@pytest.mark.parametrize("channels", [1, 5, 129, 192, 513])
def test_any_number_of_channels_moves_as_each_alone(backend, channels):
    augment, image = wf.Compose([wf.Rotate(p=1), wf.Resize(11, 23)], backend=backend), speckle(16, 16, channels)
    result = augment(image=image, mask=image, key=0)
    for channel in (0, channels // 2, channels - 1):
        alone = augment(image=image[..., channel], mask=image[..., channel], key=0)
        np.testing.assert_array_equal(result["mask"][..., channel], alone["mask"])
        np.testing.assert_allclose(result["image"][..., channel], alone["image"], atol=1)


def test_a_label_volume_keeps_its_ids_through_chained_resamplings(backend):
    labels = speckle(16, 16, 16) % 3
    augment = wf.Compose([wf.Resize(11, 11), wf.Rotate(p=1)], backend=backend)
    assert set(np.unique(augment(volume=labels * 100, mask3d=labels * 100)["mask3d"])) == {0, 100, 200}


def test_shrinking_gives_one_picture_for_every_kind_of_input():
    stripes, augment = np.tile(np.uint8([255, 0, 0, 0]), (32, 16)), wf.Compose([wf.Resize(8, 16)], antialias=True)
    for image in (Image.fromarray(stripes), torch.from_numpy(stripes)):
        assert np.abs(np.asarray(augment(image=image)["image"])[:, 1:-1] - 64.0).max() <= 1


@pytest.mark.parametrize("level", [0, 7])
def test_standardising_a_constant_volume_gives_zeros(backend, level):
    augment = wf.Compose([wf.Normalize(normalization="image")], backend=backend)
    assert not augment(volume=np.full((8, 8, 8), level, np.float32))["volume"].any()


def test_outputs_are_fresh_even_when_nothing_fires(backend):
    image, augment = speckle(8, 8, 3), wf.Compose([wf.Rotate(p=0)], backend=backend)
    first, second = augment(image=image, mask=image), augment(image=image, mask=image)
    arrays = image, first["image"], first["mask"], second["image"]
    assert not any(np.shares_memory(a, b) for n, a in enumerate(arrays) for b in arrays[:n])
    np.testing.assert_array_equal(first["image"], image)


def test_a_cached_image_is_never_written(backend):
    cached = np.full((8, 8, 3), 100, np.uint8)
    augment = wf.Compose([wf.RandomBrightnessContrast((10 / 255, 10 / 255), 0, p=1)], backend=backend)
    assert all((augment(image=cached)["image"] == 110).all() for _ in range(3)) and (cached == 100).all()


def test_additional_images_get_the_same_draw_in_their_own_type():
    augment = wf.Compose([wf.Rotate(p=1), wf.ColorJitter(p=1)], additional_targets={"other": "image"})
    result = augment(image=photo(), other=as_type(photo(), np.float32))
    assert np.abs(result["other"] * 255 - result["image"]).mean() < 0.6


def test_other_keys_pass_through_as_the_same_objects():
    meta = {"array": np.zeros((3, 3))}
    assert FLIP(image=photo(), meta=meta)["meta"] is meta


def test_out_writes_into_a_batch(backend):
    augment = wf.Compose([wf.Resize(20, 30), wf.GaussianBlur(p=1), wf.Normalize(), wf.ToTensorV2()], backend=backend)
    batch, masks = torch.zeros(3, 3, 20, 30), np.zeros((20, 60), np.uint8)
    data = {"image": photo(), "mask": photo()[..., 0], "key": 0}
    slot = batch[1]
    assert augment(**data, out={"image": slot, "mask": masks[:, ::2]})["image"] is slot
    expected = augment(**data)
    assert torch.equal(batch[1], expected["image"]) and not batch[::2].any()
    assert (masks[:, ::2] == expected["mask"].numpy()).all() and not masks[:, 1::2].any()


def test_a_refused_call_leaves_out_untouched():
    out, image = np.full((8, 8), 9, np.uint8), speckle(8, 8)
    with pytest.raises(ValueError, match="can't hold the fill -100"):
        wf.Compose([wf.Rotate(fill_mask=-100, p=1)])(image=image, mask=image, out=out)
    with pytest.raises(ValueError, match="shares memory with image"):
        FLIP(image=out, out=out)
    assert (out == 9).all()
