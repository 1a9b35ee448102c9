"""`warpfold augment` keeps a picture's units, depth, bands and alpha, and a mask's numbers."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.targets.io.files import image_info

from tests.catalogue import rows
from tests.support.pictures import photo

RNG = np.random.default_rng(0)
BYTES = RNG.integers(0, 256, (40, 48, 10), np.uint8)
WORDS = RNG.integers(0, 65536, (40, 48, 10), np.uint16)
RGB = BYTES[..., :3]
FLIP = wf.HorizontalFlip(p=1)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/cat").mkdir(parents=True)


def in_opencv_order(pixels):
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def put(pixels, name="a.png", **options):
    if name.endswith(".tif"):
        tifffile.imwrite(f"in/cat/{name}", pixels, **options)
    elif pixels.shape[2:] == (2,):
        Image.fromarray(pixels).save(f"in/cat/{name}")
    else:
        cv2.imwrite(f"in/cat/{name}", in_opencv_order(pixels))


def read(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    if Image.open(path).mode == "LA":
        return np.array(Image.open(path))
    return in_opencv_order(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


def augmented(transforms, *flags, folder="cat", dataset="in"):
    wf.save(transforms if isinstance(transforms, wf.Compose) else wf.Compose(transforms), "recipe.json")
    assert main(["augment", "recipe.json", dataset, "--out", "out", "--overwrite", *map(str, flags)]) == 0
    return [read(path) for path in sorted(Path("out", folder).iterdir())]


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found, expected)


def padded(pixels, colour):
    result = np.full((44, 52, *pixels.shape[2:]), colour, pixels.dtype)
    result[2:-2, 2:-2] = pixels
    return result


def pad(fill):
    return wf.Pad(2, fill=fill)


UNITS = {
    "through floats": ([wf.ToFloat(), pad(0.2), wf.FromFloat("uint8")], 51),
    "ending in floats": ([wf.ToFloat(), pad(0.2), wf.ToTensorV2()], 51),
    "another white": ([wf.ToFloat(510), pad(0.2)], 102),
    "normalized": ([wf.Normalize(), pad(0)], (124, 116, 104)),
    "both": ([wf.ToFloat(), wf.Normalize(0.4, 0.2, 1), pad(1)], 153),
    "twice": ([wf.ToFloat(), wf.FromFloat("uint8"), wf.Normalize(0.4, 0.2), pad(-1), wf.Normalize()], 51),
    "nested": ([wf.Sequential([wf.OneOf([wf.ToFloat()], p=1)], p=1), wf.Compose([pad(0.2)])], 51),
    "not chosen": ([wf.OneOrOther(wf.NoOp(), wf.ToFloat(), p=1), pad(51)], 51),
    "last, whatever its chance": ([pad(51), wf.OneOrOther(wf.NoOp(), wf.Normalize(), p=0)], 51),
    "by its own mean": ([wf.Normalize(normalization="image_per_channel"), pad(0)], np.rint(RGB.mean((0, 1)))),
    "by its own extremes": ([wf.Normalize(normalization="min_max"), pad(1)], 255),
    "recorded": (wf.ReplayCompose([wf.ToFloat(), pad(0.2)]), 51),
}


@pytest.mark.parametrize("recipe", UNITS)
def test_steps_keep_their_units(recipe):
    transforms, colour = UNITS[recipe]
    put(RGB)
    assert_same(*augmented(transforms), padded(RGB, colour))


def test_from_float_chooses_the_depth():
    put(RGB)
    assert_same(*augmented([wf.ToFloat(), wf.FromFloat("uint16"), wf.Normalize()]), RGB * np.uint16(257))
    np.testing.assert_allclose(*augmented([wf.ToFloat(), wf.FromFloat("float32")]), RGB / 255, atol=1e-6)


def test_a_member_that_is_left_out_keeps_its_share_of_a_choice():
    put(RGB)
    recipe = wf.Compose([wf.OneOf([wf.InvertImg(p=1), wf.Normalize()], p=1)])
    inverted = [recipe(image=RGB, key=(0, 0, copy))["image"].dtype == np.uint8 for copy in range(8)]
    assert 0 < sum(inverted) < 8
    for found, is_inverted in zip(augmented(recipe, "--copies", 8), inverted, strict=True):
        assert_same(found, 255 - RGB if is_inverted else RGB)


def test_a_preview_keeps_the_units_too():
    put(np.full((256, 256, 3), 90, np.uint8))
    wf.save(wf.Compose([wf.ToFloat(510), FLIP, wf.FromFloat("uint8", 510), wf.Normalize(0, 2), FLIP]), "recipe.json")
    for source in ("in", "in/cat/a.png"):
        assert main(["preview", source, "--recipe", "recipe.json", "--draws", "1"]) == 0
        assert Image.open("sheet.png").getpixel((400, 128)) == (90, 90, 90)


BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
FILES = {
    "grey": (BYTES[..., 0], "a.png", {}),
    "grey of 16 bits": (WORDS[..., 0], "a.png", {}),
    "colour of 16 bits": (WORDS[..., :3], "a.png", {}),
    "grey and alpha": (BYTES[..., :2], "a.png", {}),
    "alpha": (BYTES[..., :4], "a.png", {}),
    "alpha of 16 bits": (WORDS[..., :4], "a.png", {}),
    "heights": (WORDS[..., 0].astype(np.float32) - 400.25, "a.tif", {}),
    "doubles": (WORDS[..., :3] / 65535, "a.tif", {"photometric": "rgb"}),
    "ten bands": (WORDS, "a.tif", BANDS),
    "two bands": (BYTES[..., :2], "a.tif", BANDS),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_flip_keeps_every_number(kind):
    pixels, name, options = FILES[kind]
    put(pixels, name, **options)
    assert_same(*augmented([FLIP, wf.Normalize(), wf.ToTensorV2()]), pixels[:, ::-1])
    assert image_info(next(Path("out/cat").iterdir())).mode == image_info(f"in/cat/{name}").mode


def test_a_palette_gives_its_colours_and_transparency():
    picture = Image.fromarray(BYTES[..., 0] % 3)
    picture.putpalette([9, 8, 7, 200, 0, 0, 0, 0, 200])
    picture.save("in/cat/a.png", transparency=1)
    colours = np.uint8([(246, 247, 248, 255), (55, 255, 255, 0), (255, 255, 55, 255)])
    assert_same(*augmented([wf.InvertImg(p=1)]), colours[BYTES[..., 0] % 3])


def test_mode_asks_for_eight_bits_of_rgb():
    put(WORDS[..., :4])
    assert_same(*augmented([], "--mode", "rgb"), np.uint8(WORDS[..., :3] >> 8))


def test_a_fourth_band_is_no_alpha():
    put(BYTES[..., :4], "a.tif", photometric="rgb", extrasamples=["unspecified"])
    assert_same(*augmented([wf.InvertImg(p=1)]), 255 - BYTES[..., :4])


@pytest.mark.parametrize("ends", [(), (wf.ToFloat(4095), wf.FromFloat("uint16", 4095)), (wf.ToFloat(), wf.NoOp())])
def test_a_declared_depth_is_white_and_stays_declared(ends):
    put(WORDS[..., 0] >> 4, "a.tif", extratags=[(281, "H", 1, 4095)])
    assert_same(*augmented([*ends[:1], wf.InvertImg(p=1), *ends[1:]]), 4095 - (WORDS[..., 0] >> 4))
    with tifffile.TiffFile(next(Path("out/cat").iterdir())) as file:
        assert file.pages[0].tags["MaxSampleValue"].value == 4095


def test_a_netpbm_file_keeps_its_white():
    levels = WORDS[..., 0] % 1001
    Path("in/cat/a.pgm").write_bytes(b"P5 48 40 1000\n" + levels.astype(">u2").tobytes())
    assert_same(*augmented([wf.InvertImg(p=1)]), 1000 - levels)


def test_grey_becomes_colour_only_where_the_recipe_needs_it():
    put(BYTES[..., 0], "a.jpg")
    assert augmented([wf.GaussNoise(p=1)])[0].ndim == 2
    assert augmented([pad((255, 0, 0))])[0].shape == (44, 52, 3)


def test_a_mosaic_widens_its_pictures_to_one_kind():
    put(np.full((32, 32), 50, np.uint8), "a.png")
    put(np.full((32, 32, 4), (1000, 2000, 3000, 40000), np.uint16), "b.png")
    for found in augmented([wf.Mosaic((3, 3), (96, 96), (32, 32), p=1)]):
        assert np.unique(found.reshape(-1, 4), axis=0).tolist() == [[1000, 2000, 3000, 40000], [*[50 * 257] * 3, 65535]]


GEOMETRY = {
    "warps": [wf.Affine(scale=(0.7, 1.3), rotate=(-40, 40), p=1), wf.ElasticTransform(30, 6, p=1)],
    "tiles": [wf.RandomGridShuffle(p=1), wf.OneOf([wf.Resize(20, 30), wf.Transpose()], p=1)],
    "a mosaic": [wf.CornerMosaic(32), wf.Rotate(p=1)],
    "a paste": [wf.SampleCutMix([wf.Rotate(p=1)], p=1), wf.SampleMixUp([FLIP], p=1)],
}


@pytest.mark.parametrize("geometry", GEOMETRY)
def test_alpha_moves_as_a_colour_does(geometry):
    for name, alpha in (("a.png", 0), ("b.png", 5)):
        put(BYTES[..., [alpha, 1, 2, alpha]], name)
    for found in augmented(GEOMETRY[geometry], "--copies", 2):
        assert found[..., 3].std() > 20
        np.testing.assert_allclose(found[..., 3], found[..., 0], atol=1)


def test_alpha_takes_no_colour_and_the_colours_ignore_it():
    put(BYTES[..., :4])
    holes = wf.CoarseDropout(fill=9, fill_mask=7, p=1)
    colours = [wf.ColorJitter(p=1), wf.GaussNoise(p=1), wf.Blur(p=1), holes, wf.ToGray(p=1), wf.Normalize()]
    (found,) = augmented([*colours, wf.Pad(2, fill=1, fill_mask=255)])
    assert_same(found[..., 3], padded(BYTES[..., 3], 0))
    assert_same(found[..., :3], *augmented([*colours, pad(1)], "--mode", "rgb"))


@pytest.mark.slow
@pytest.mark.parametrize("row", [row for row in rows() if not row.data], ids=lambda row: row.name)
def test_every_transform_moves_alpha_as_it_moves_a_mask(row):
    alpha = np.zeros(photo().shape[:2], np.uint8)
    alpha[20:90, 30:100] = 255
    put(np.dstack([photo(), alpha]))
    recipe = wf.Compose([row.make()])
    (found,) = augmented(recipe)
    expected = recipe(image=photo(), mask=alpha, key=(0, 0, 0))
    assert_same(np.atleast_3d(found[..., :-1]), np.atleast_3d(expected["image"]))
    if row.moves or row.name in ("AtLeastOneBBoxRandomCrop", "PixelSpread", "RandAugment"):
        assert ((found[..., -1] > 127) != (expected["mask"] > 127)).mean() < 0.02
    else:
        assert_same(found[..., -1], alpha)


def test_a_fill_of_four_numbers_fills_alpha_too():
    put(BYTES[..., :4])
    expected = np.dstack([255 - RGB, BYTES[..., 3]])
    assert_same(*augmented([wf.InvertImg(p=1), pad((1, 2, 3, 4))]), padded(expected, (1, 2, 3, 4)))


def test_the_error_is_that_of_the_colours(capsys):
    put(BYTES[..., :4])
    wf.save(wf.Compose([wf.HueSaturationValue(p=1), wf.RandomCrop(99, 99)]), "recipe.json")
    assert main(["augment", "recipe.json", "in", "--out", "out"]) == 1 and "RandomCrop" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int8", "int16", "int32", "uint32", "int64", "float32"])
def test_masks_keep_their_numbers(dtype):
    put(RGB)
    Path("masks").mkdir()
    limits = np.iinfo(dtype if "int" in dtype else "int16")
    tifffile.imwrite("masks/a.tif", mask := np.array([limits.min, 1, limits.max], dtype)[BYTES[..., 0] % 3])
    assert_same(*augmented([FLIP], "--masks", "masks", folder="masks", dataset="in/cat"), mask[:, ::-1])


def test_a_mask_keeps_its_palette_and_takes_a_fill_beyond_it():
    put(RGB)
    Path("masks").mkdir()
    mask = Image.fromarray(BYTES[..., 0] % 2)
    mask.putpalette([0, 0, 0, 128, 64, 0])
    mask.save("masks/a.png")
    augmented([wf.Pad(2, fill_mask=255)], "--masks", "masks", folder="masks", dataset="in/cat")
    written = Image.open(next(Path("out/masks").iterdir()))
    assert_same(np.array(written), padded(BYTES[..., 0] % 2, 255))
    assert written.getpalette()[:6] == [0, 0, 0, 128, 64, 0]


@pytest.mark.parametrize(
    ("pixels", "declared", "transform", "channels"),
    [(WORDS, 10, FLIP, 10), (WORDS[..., 0], 1, FLIP, 1), (WORDS[..., 0], 1, wf.ToRGB(p=1), 3)],
)
def test_yolo_declares_the_channels_that_were_written(pixels, declared, transform, channels):
    put(pixels, "a.tif", **BANDS if declared > 1 else {})
    Path("in/cat/a.txt").write_text("0 0.5 0.5 0.2 0.2")
    Path("in/data.yaml").write_text(f"train: cat\nnames: [cat]\nchannels: {declared}")
    (found,) = augmented([transform], folder="images/train")
    assert found.dtype == np.uint16 and np.atleast_3d(found).shape[2] == channels
    assert yaml.safe_load(Path("out/data.yaml").read_text())["channels"] == channels
