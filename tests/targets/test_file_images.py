"""Paths and encoded bytes as a call's image."""

import io

import numpy as np
import pytest
import skimage.data
from PIL import Image

import warpfold as wf

from tests.support.pictures import distance, photo, smooth

CHAINS = [
    [wf.RandomResizedCrop((40, 50), (0.05, 1)), wf.HorizontalFlip()],
    [wf.RandomCrop(30, 30), wf.Rotate(p=1, border_mode="reflect"), wf.Blur(p=1)],
    [wf.Affine(scale=0.3, rotate=(-30, 30), border_mode="wrap", p=1), wf.CenterCrop(100, 100)],
    [wf.Resize(30, 41, interpolation="lanczos4"), wf.Equalize(p=0.5), wf.Lambda(image=lambda image, **_: image[::-1])],
    [wf.ColorJitter(p=1), wf.Resize(30, 41)],
    [wf.CornerMosaic(60), wf.RandomCrop(70, 70)],
    [],
]


def jpeg(pixels, orientation=1):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=95, exif=exif)
    return stream.getvalue()


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_without_reducing_it_is_the_decoded_arrays_result(chain, orientation):
    file, pipeline = wf.ImageFile(jpeg(photo(243, 325), orientation), reduced=False), wf.Compose(chain, antialias=True)
    for key in range(5):
        ours, theirs = (
            pipeline(image=image, mosaic_metadata=[{"image": image}] * 3, key=key) for image in (file, file.decode())
        )
        np.testing.assert_array_equal(ours["image"], theirs["image"])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("shrink", [2, 4, 8])
def test_a_reduced_picture_lies_where_the_full_one_does(orientation, shrink):
    file = wf.ImageFile(jpeg(np.dstack([smooth(243, 329)[..., 0]] * 3), orientation), reduced=True)
    pipeline = wf.Compose([wf.Crop(9, 9, 9 + 28 * shrink, 9 + 28 * shrink), wf.Resize(27, 27)], wf.BboxParams("coco"))
    ours, full = (pipeline(image=image, bboxes=[[20, 20, 30, 30]]) for image in (file, file.decode()))
    assert f"decoding at 1/{shrink}" in pipeline.explain(image=file) and ours["bboxes"] == full["bboxes"]
    assert 0 < distance(ours["image"], full["image"]) < {2: 1, 4: 2, 8: 5}[shrink]


@pytest.mark.parametrize(
    ("kernel", "antialias"), [("linear", False), ("linear", True), ("area", False), ("nearest", True)]
)
@pytest.mark.parametrize("then", [[], [wf.ColorJitter(p=1)], [wf.Sharpen(1, p=1)], [wf.AutoContrast(p=1)]])
def test_by_default_a_path_gives_what_its_pixels_give(kernel, antialias, then):
    for picture in (skimage.data.coffee(), skimage.data.grass()):
        data = jpeg(picture)
        pixels = np.array(Image.open(io.BytesIO(data)).convert("RGB"))
        for side in (15, 31, 64):
            pipeline = wf.Compose([wf.Resize(side, side, interpolation=kernel), *then], antialias=antialias)
            assert distance(pipeline(image=data, key=0)["image"], pipeline(image=pixels, key=0)["image"]) < 1.5


def test_by_default_a_steep_average_is_decoded_at_a_reduced_size_and_in_one_pass():
    data = jpeg(skimage.data.coffee())
    plan = wf.Compose([wf.Resize(15, 15, interpolation="area"), wf.Normalize()]).explain(image=data)
    assert "decoding at 1/4" in plan and "pass 2" not in plan
    assert "decoding" not in wf.Compose([wf.Resize(15, 15)]).explain(image=data)
    assert "decoding at 1/4" in wf.Compose([wf.Resize(15, 15)], antialias=True).explain(image=data)
    stretch = wf.Compose([wf.Resize(15, 15, interpolation="area"), wf.Normalize(normalization="min_max")])
    assert "decoding" not in stretch.explain(image=data)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("buffer", [False, True])
def test_a_batch_of_files_is_its_single_calls(tmp_path, threads, buffer):
    (path := tmp_path / "a.jpg").write_bytes(jpeg(photo(243, 325)))
    Image.fromarray(photo()).save(tmp_path / "b.png")
    files, pipeline = [path, str(tmp_path / "b.png"), path.read_bytes(), photo()], wf.Compose(CHAINS[0])
    out = np.empty((4, 40, 50, 3), np.uint8) if buffer else None
    batch = pipeline.batch(image=files, keys=range(4), threads=threads, out=out)["image"]
    np.testing.assert_array_equal(batch, [pipeline(image=image, key=key)["image"] for key, image in enumerate(files)])


def test_a_mask_file_gives_its_indices(tmp_path):
    mask = Image.fromarray(photo()[..., 0] // 64)
    mask.putpalette(range(0, 240, 20))
    mask.save(tmp_path / "mask.png")
    result = wf.Compose([wf.VerticalFlip(p=1)])(image=jpeg(photo()), mask=tmp_path / "mask.png")
    np.testing.assert_array_equal(result["mask"], photo()[::-1, :, 0] // 64)


def test_a_bad_file_names_itself(tmp_path):
    (path := tmp_path / "cut.jpg").write_bytes(jpeg(photo())[:3000])
    for source in (path, tmp_path / "absent.jpg"):
        with pytest.raises(wf.ImageFileError, match=source.name):
            wf.Compose([wf.HorizontalFlip()])(image=source)


def test_a_mosaics_own_picture_is_hardly_decoded_if_it_is_cropped_away(monkeypatch):
    file, others = wf.ImageFile(jpeg(photo())), [{"image": photo()}] * 3
    pipeline = wf.Compose([wf.CornerMosaic(60), wf.Crop(90, 0, 120, 120)])
    expected = pipeline(image=file.decode(), mosaic_metadata=others, key=0)["image"]
    boxes, decoded = [], file._decoded
    monkeypatch.setattr(file, "_decoded", lambda shrink, box: boxes.append(box) or decoded(shrink, box))
    np.testing.assert_array_equal(pipeline(image=file, mosaic_metadata=others, key=0)["image"], expected)
    assert boxes == [(0, 0, 0, 0)]
