import io
import struct

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageOps

from warpfold.targets.io import jpeg
from warpfold.targets.io.files import ImageFile, ImageFileError, image_info, read_image, read_mask

PHOTO = skimage.data.astronaut()[:203, 100:397]


def encoded(picture, format="JPEG", orientation=None, **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    if orientation:
        options["exif"] = exif = Image.Exif()
        exif[0x0112] = orientation
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def test_damage_to_other_exif_tags_leaves_the_orientation():
    exif = Image.Exif()
    exif[0x010F] = "The maker's name, which is stored after all the entries"
    exif[0x0112] = 6
    block = exif.tobytes()
    picture = Image.fromarray(PHOTO)
    for length, orientation in ((len(block) - 20, 6), (30, 1)):
        picture.save(buffer := io.BytesIO(), "JPEG", exif=block[:length])
        assert image_info(buffer.getvalue()).orientation == orientation


@pytest.fixture(params=["simplejpeg", "pillow"])
def decoder(request, monkeypatch):
    assert jpeg.turbo()
    if request.param == "pillow":
        monkeypatch.setattr(jpeg, "turbo", lambda: None)
    return request.param


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_size_and_pixels_are_upright(format, orientation, decoder):
    data = encoded(PHOTO[:40, :100], format, orientation)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert image_info(data).size == expected.shape[1::-1] == ((40, 100) if orientation > 4 else (100, 40))
    np.testing.assert_array_equal(read_image(data), expected)


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_jpeg_equals_opencvs(options, decoder):
    data = encoded(PHOTO, **options)
    stored = np.frombuffer(data, np.uint8)
    np.testing.assert_array_equal(read_image(data), cv2.imdecode(stored, cv2.IMREAD_COLOR)[..., ::-1])
    np.testing.assert_array_equal(read_image(data, "grey"), cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE))


def test_cmyk_and_grey_become_rgb(decoder):
    red = read_image(encoded(Image.new("RGB", (8, 8), "red").convert("CMYK")))
    np.testing.assert_allclose(red, np.broadcast_to([255, 0, 0], (8, 8, 3)), atol=2)
    grey = encoded(np.full((8, 8), 90, np.uint8))
    np.testing.assert_array_equal(read_image(grey), np.full((8, 8, 3), 90))
    assert read_image(grey, "stored").shape == (8, 8)


def test_a_palette_is_indices_as_a_mask_and_colours_as_an_image():
    picture = Image.fromarray(np.array([[0, 1, 2, 255]], np.uint8))
    picture.putpalette([value for index in range(256) for value in (255 - index, index, 7)])
    data = encoded(picture, "PNG", transparency=bytes([9, 9]))
    assert read_mask(data).tolist() == [[0, 1, 2, 255]]
    assert read_image(data).tolist() == [[[255, 0, 7], [254, 1, 7], [253, 2, 7], [0, 255, 7]]]
    assert read_mask(encoded(np.array([[True, False]]), "PNG")).tolist() == [[1, 0]]


def test_16_bits_are_scaled_for_an_image_and_kept_for_a_mask():
    deep = np.array([[0, 300, 100 * 257, 65535]], np.uint16)
    data = encoded(deep, "PNG")
    assert read_image(data).tolist() == [[[level] * 3 for level in (0, 1, 100, 255)]]
    for kept in (read_mask(data), read_image(data, "stored")):
        np.testing.assert_array_equal(kept, deep, strict=True)
    colour = cv2.imencode(".png", np.dstack([deep] * 3))[1].tobytes()
    np.testing.assert_array_equal(read_image(colour), read_image(data))
    with pytest.raises(ImageFileError, match="no agreed white"):
        read_image(encoded(deep.astype(np.float32), "TIFF"))


def test_untidy_files_load_and_are_left_alone(tmp_path, decoder):
    clean = encoded(PHOTO)
    untidy = {
        "trailing é.JPG": clean + b"\0 more bytes",
        "padded.jpg": clean[:20] + b"\xff\xff" + clean[20:],
        "really a png.jpg": encoded(read_image(clean), "PNG"),
    }
    for name, data in untidy.items():
        (path := tmp_path / name).write_bytes(data)
        np.testing.assert_array_equal(read_image(path), read_image(clean))
        assert image_info(str(path)).size == (297, 203) and path.read_bytes() == data


def test_a_bad_file_names_itself(tmp_path, decoder):
    clean = encoded(PHOTO)
    at = clean.index(b"\xff\xc0") + 5
    bad = {
        "truncated": clean[:-2000],
        "is truncated": encoded(PHOTO, "PNG")[:-2000],
        "empty": b"",
        "none of the formats": b"<html>",
        "over the limit": clean[:at] + struct.pack(">HH", 60000, 60000) + clean[at + 4 :],
    }
    for cause, data in bad.items():
        (tmp_path / "bad.jpg").write_bytes(data)
        with pytest.raises(ImageFileError, match=rf"bad\.jpg: .*{cause}"):
            read_image(tmp_path / "bad.jpg")
    with pytest.raises(ImageFileError, match=r"absent\.jpg: No such file"):
        image_info(tmp_path / "absent.jpg")


@pytest.mark.parametrize("shrink", [1, 2, 4, 8])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_holds_the_pixels_of_the_whole(shrink, orientation, monkeypatch):
    file = ImageFile(encoded(PHOTO[:200, :296], orientation=orientation))
    boxes = [(start, start, end, end) for start, end in [(0, 64), (72, 80), (104, 200)]]
    regions = [file._decoded(shrink, box) for box in boxes]
    monkeypatch.setattr(jpeg, "turbo", lambda: None)
    whole = file._decoded(shrink, None)
    assert any((region != whole).any() for region in regions), "no row was skipped"
    for (start, _, end, _), region in zip(boxes, regions):
        inside = (slice(start // shrink, end // shrink),) * 2
        np.testing.assert_array_equal(region[inside], whole[inside])
