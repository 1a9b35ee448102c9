"""Depths, bands, pages and metadata. Each file is written by another library than reads it, or byte by byte."""

import io
import struct
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from warpfold.cli import pictures
from warpfold.targets.io import tiff
from warpfold.targets.io.files import ImageFileError, image_info, read_image, read_mask
from warpfold.transforms.colour.references import read_rgb_image

from tests.targets.test_decoding import encoded

DEEP = np.random.default_rng(0).integers(0, 65536, (20, 32, 10), np.uint16)
BYTES = (DEEP >> 8).astype(np.uint8)
GREY, COLOUR = BYTES[..., 0].copy(), BYTES[..., :3].copy()


def same(ours, expected):
    np.testing.assert_array_equal(ours, expected, strict=True)
    assert ours.flags.c_contiguous and ours.flags.writeable


def as_tiff(*pages, **options):
    with tifffile.TiffWriter(stream := io.BytesIO(), byteorder=options.pop("byteorder", None)) as writer:
        for page in pages:
            writer.write(page, **options)
    return stream.getvalue()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def packed(numbers, bits):
    """Rows of bytes."""
    digits = (numbers[..., None].astype(int) >> np.arange(bits)[::-1]) & 1
    return np.packbits(digits.reshape(len(numbers), -1), axis=1)


def packed_png(numbers, bits, colours=0):
    header = struct.pack(">IIBBBBB", *numbers.shape[1::-1], bits, colours, 0, 0, 0)
    rows = zlib.compress(np.pad(packed(numbers, bits), ((0, 0), (1, 0))).tobytes())
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def packed_tiff(numbers, bits, photometric=1):
    rows, (height, width) = packed(numbers, bits).tobytes(), numbers.shape
    tags = {256: width, 257: height, 258: bits, 259: 1, 262: photometric, 273: 8, 277: 1, 278: height, 279: len(rows)}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(rows)) + rows + struct.pack("<H", len(tags)) + entries + bytes(4)


def netpbm(numbers, white, plain=False):
    header = f"P{(2 if plain else 5) + (numbers.ndim == 3)}\n# a comment\n32 20\n{white}\n".encode()
    body = " ".join(map(str, numbers.ravel())).encode() if plain else numbers.astype(">u2" if white > 255 else "u1")
    return header + bytes(body)


def uninstall_the_extra(monkeypatch):
    monkeypatch.setattr(tiff, "has_libraries", lambda: False)
    for name in ("tifffile", "imagecodecs"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture(params=["with the extra", "without"])
def either_way(request, monkeypatch):
    """Call it once the files are written."""
    return lambda: request.param == "without" and uninstall_the_extra(monkeypatch)


IDS = GREY % 4
MASKS = {
    "boolean TIFF": (IDS // 2, lambda: as_tiff(IDS > 1)),
    "boolean TIFF of Pillow's": (IDS // 2, lambda: encoded(IDS > 1, "TIFF", compression="group4")),
    "TIFF where zero is white": (IDS, lambda: as_tiff(IDS, photometric="miniswhite")),
    "TIFF of 2 bits": (IDS, lambda: packed_tiff(IDS, 2)),
    "TIFF of 4 bits where zero is white": (IDS, lambda: packed_tiff(IDS, 4, 0)),
    "TIFF with a palette": (IDS, lambda: as_tiff(IDS, colormap=np.full((3, 256), 999, np.uint16))),
    "big-endian TIFF": (DEEP[..., 0], lambda: as_tiff(DEEP[..., 0], byteorder=">", compression="lzw")),
    "PNG of 1 bit": (IDS // 2, lambda: packed_png(IDS // 2, 1)),
    "PNG of 2 bits": (IDS, lambda: packed_png(IDS, 2)),
    "PGM": (IDS, lambda: netpbm(IDS, 3)),
    "plain PGM": (IDS, lambda: netpbm(IDS, 20, plain=True)),
    "PGM of 1000 ids": (DEEP[..., 0] % 1000, lambda: netpbm(DEEP[..., 0] % 1000, 999)),
    "JPEG 2000 of 2 bits": (IDS, lambda: imagecodecs.jpeg2k_encode(IDS, bitspersample=2, reversible=True)),
    "GIF": (IDS, lambda: imagecodecs.gif_encode(IDS)),
    "BMP": (IDS, lambda: cv2.imencode(".bmp", IDS)[1].tobytes()),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_keeps_its_stored_numbers(kind, either_way):
    ids, write = MASKS[kind]
    data = write()
    either_way()
    same(read_mask(data), ids)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "u4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
def test_a_tiff_keeps_its_type_or_names_the_extra(dtype, byteorder, monkeypatch):
    numbers = (GREY.astype(int) - 100).astype(dtype)
    data = as_tiff(numbers, byteorder=byteorder, compression="zlib")
    same(read_mask(data), numbers)
    same(read_image(data, "stored"), numbers)
    with pytest.raises(ImageFileError, match="no agreed white"):
        read_image(data)
    uninstall_the_extra(monkeypatch)
    if byteorder + dtype in ("<i4", "<f4"):
        same(read_mask(data), numbers)
    else:
        with pytest.raises(ImportError, match="`codecs` extra"):
            read_mask(data)


def test_zero_is_black_in_a_picture(either_way):
    files = as_tiff(GREY, photometric="miniswhite"), as_tiff(GREY > 99)
    either_way()
    for data, expected in zip(files, (255 - GREY, np.where(GREY > 99, 0, 255).astype(np.uint8))):
        same(read_image(data, "stored"), expected)
        same(read_image(data, "grey"), expected)


PLANES = DEEP.transpose(2, 0, 1)
STACKS = {
    "pages": lambda: as_tiff(PLANES, photometric="minisblack"),
    "pages that were appended": lambda: as_tiff(*PLANES, compression="lzw"),
    "pages of OpenCV's": lambda: cv2.imencodemulti(".tif", list(PLANES.copy()))[1].tobytes(),
    "one description for all pages": lambda: as_tiff(PLANES, photometric="minisblack", truncate=True),
    "planes": lambda: as_tiff(PLANES, photometric="minisblack", planarconfig="separate"),
    "interleaved": lambda: as_tiff(DEEP, photometric="minisblack", planarconfig="contig", tile=(16, 16)),
}


@pytest.mark.parametrize("kind", STACKS)
def test_pages_and_bands_are_channels(kind, monkeypatch):
    data = STACKS[kind]()
    assert image_info(data).size == (32, 20)
    same(read_image(data, "stored"), DEEP)
    same(read_mask(data), DEEP)
    with pytest.raises(ImageFileError, match=r'10 bands or pages.*mode="stored"'):
        read_image(data)
    uninstall_the_extra(monkeypatch)
    with pytest.raises(ImportError, match="`codecs` extra"):
        read_image(data, "stored")


def test_previews_are_no_pages_and_unlike_pages_are_refused():
    same(read_image(as_tiff(COLOUR, COLOUR[::2, ::2], COLOUR[::4, ::4])), COLOUR)
    with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
        writer.write(GREY[:9, :9], subfiletype=1)
        writer.write(COLOUR)
    same(read_image(stream.getvalue()), COLOUR)
    with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
        writer.write(GREY[:9, :9], subfiletype=1)
        writer.write(GREY > 99)
    with pytest.raises(ImageFileError, match="starts with a preview"):
        read_image(stream.getvalue())
    with pytest.raises(ImageFileError, match="2 pages that differ"):
        read_image(as_tiff(GREY, GREY.T), "stored")


def test_a_tiff_that_has_lost_pages_is_refused():
    data = as_tiff(*PLANES)
    for end in range(200, len(data), 500):
        with pytest.raises(ImageFileError):
            read_image(data[:end], "stored")


def test_a_fourth_band_is_alpha_only_if_the_file_says_so(monkeypatch):
    infrared, alpha = (as_tiff(BYTES[..., :4], photometric="rgb", extrasamples=[kind]) for kind in (0, 2))
    assert [image_info(data).mode for data in (infrared, alpha)] == ["RGB", "RGBA"]
    for data in (infrared, alpha):
        same(read_image(data, "stored"), BYTES[..., :4])
        same(read_image(data), COLOUR)
    premultiplied = as_tiff(np.uint8([[[20, 10, 0, 51]]]), photometric="rgb", extrasamples=[1])
    assert read_image(premultiplied, "stored").tolist() == [[[100, 50, 0, 51]]]
    uninstall_the_extra(monkeypatch)
    same(read_image(infrared), COLOUR)
    with pytest.raises(ImportError, match="`codecs` extra"):
        read_image(infrared, "stored")


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_turned_tiff_is_what_pillow_shows(mode, compression, either_way):
    picture = Image.fromarray(COLOUR).convert(mode)
    data = encoded(picture, "TIFF", 6, compression=compression)
    either_way()
    same(read_image(data), np.rot90(np.array(picture.convert("RGB")), -1))
    assert read_mask(data).shape[:2] == read_image(data, "stored").shape[:2] == (32, 20)


SIXTEEN = {
    "PNG": (3, lambda numbers: cv2.imencode(".png", numbers[..., ::-1])[1].tobytes()),
    "PNG with alpha": (4, lambda numbers: packed_png(numbers, 16, 6)),
    "PNG with a transparent colour": (
        3,
        lambda numbers: (data := packed_png(numbers, 16, 2))[:33] + chunk(b"tRNS", bytes(6)) + data[33:],
    ),
    "grey PNG with alpha": (2, lambda numbers: packed_png(numbers, 16, 4)),
    "TIFF": (3, lambda numbers: cv2.imencode(".tif", numbers[..., ::-1])[1].tobytes()),
    "JPEG 2000": (3, lambda numbers: imagecodecs.jpeg2k_encode(numbers, reversible=True)),
}


@pytest.mark.parametrize("kind", SIXTEEN)
def test_colour_of_16_bits_is_kept_or_names_the_extra(kind, monkeypatch):
    channels, write = SIXTEEN[kind]
    pixels = np.minimum(DEEP[..., :channels], 65000)
    data, rgb = write(pixels), pixels[..., [0, 1, 2] if channels > 2 else [0, 0, 0]]
    same(read_image(data, "stored"), pixels)
    np.testing.assert_allclose(read_image(data), rgb >> 8, atol=kind == "JPEG 2000")
    uninstall_the_extra(monkeypatch)
    np.testing.assert_allclose(read_image(data), rgb >> 8, atol=kind == "JPEG 2000")
    with pytest.raises(ImportError, match="`codecs` extra"):
        read_image(data, "stored")


TWELVE = {
    "TIFF of 12 bits": (1, lambda numbers: packed_tiff(numbers, 12)),
    "MaxSampleValue": (1, lambda numbers: as_tiff(numbers, extratags=[(281, "H", 1, 4095)])),
    "MaxSampleValue in colour": (3, lambda numbers: as_tiff(numbers, extratags=[(281, "H", 3, (4095,) * 3)])),
    "OME": (
        1,
        lambda numbers: as_tiff(numbers, description='<OME><Pixels SignificantBits="12"/></OME>', metadata=None),
    ),
    "PGM": (1, lambda numbers: netpbm(numbers, 4095)),
    "PPM": (3, lambda numbers: netpbm(numbers, 4095)),
    "JPEG 2000": (1, lambda numbers: imagecodecs.jpeg2k_encode(numbers, bitspersample=12, reversible=True)),
    "AVIF": (3, lambda numbers: imagecodecs.avif_encode(numbers, 100, bitspersample=12, speed=10)),
}


@pytest.mark.parametrize("kind", TWELVE)
def test_a_declared_depth_sets_white(kind):
    channels, write = TWELVE[kind]
    pixels = np.ascontiguousarray(np.squeeze(DEEP[..., :channels] >> 4))
    data = write(pixels)
    assert image_info(data).white == 4095
    same(read_image(data, "stored"), pixels)
    np.testing.assert_allclose(read_image(data)[..., :channels], BYTES[..., :channels], atol=kind == "AVIF")


@pytest.mark.parametrize("kind", ["TIFF of 12 bits", "MaxSampleValue", "PGM", "JPEG 2000"])
def test_a_declared_depth_of_grey_needs_no_extra(kind, monkeypatch):
    data = TWELVE[kind][1](DEEP[..., 0] >> 4)
    uninstall_the_extra(monkeypatch)
    same(read_image(data, "grey"), GREY)


def test_a_jpeg_of_12_bits():
    data = imagecodecs.jpeg8_encode(np.full((16, 16), 2048, np.uint16), 100, bitspersample=12)
    assert (read_image(data, "stored") == 2048).all() and (read_image(data) == 128).all()


def test_no_range_is_guessed_from_the_pixels():
    dark = DEEP[..., 0] % 3000
    for data in (encoded(dark, "PNG"), as_tiff(dark, extratags=[(281, "H", 1, int(dark.max()))])):
        same(read_image(data, "grey"), (dark >> 8).astype(np.uint8))


def test_a_large_profile_or_text_does_not_matter():
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    for options in ({"icc_profile": bytes(3_000_000)}, {"pnginfo": text}):
        same(read_image(encoded(COLOUR, "PNG", **options)), COLOUR)


@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize("kind", ["eXIf", "tEXt", "zTXt", "iTXt"])
def test_a_pngs_orientation_is_found_wherever_pillow_finds_it(kind, place):
    (exif := Image.Exif())[0x0112] = 6
    block = exif.tobytes()
    profile = f"\nexif\n{len(block):8}\n{block.hex()[:40]}\n{block.hex()[40:]}\n".encode()
    body = {
        "eXIf": block[6:],
        "tEXt": b"Raw profile type exif\0" + profile,
        "zTXt": b"Raw profile type exif\0\0" + zlib.compress(profile),
        "iTXt": b"XML:com.adobe.xmp\0\0\0\0\0<tiff:Orientation>6</tiff:Orientation>",
    }[kind]
    clean = encoded(COLOUR, "PNG")
    data = clean[:place] + chunk(kind.encode(), body) + clean[place:]
    assert image_info(data).size == (20, 32)
    same(read_image(data), np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))))


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_says_so_and_gives_its_first_frame(format):
    data = encoded(GREY, format, save_all=True, append_images=[Image.fromarray(~GREY)], lossless=True)
    assert image_info(data).animated and not image_info(encoded(GREY, format)).animated
    same(read_image(data, "grey"), GREY)


def test_previews_and_references_use_the_same_reader(tmp_path):
    (twelve := tmp_path / "a.tif").write_bytes(packed_tiff(np.uint16([[0, 4095]]), 12))
    assert pictures.read_photo(twelve).tolist() == [[[0] * 3, [255] * 3]]
    assert read_rgb_image(twelve).tolist() == [[[0] * 3, [65535] * 3]]
    Image.fromarray(COLOUR).save(other := tmp_path / "a.tga")
    same(pictures.read_photo(other), COLOUR)
    same(read_rgb_image(other), COLOUR)
    tifffile.imwrite(floats := tmp_path / "floats.tif", np.float32([[0.2, 0.4]]))
    assert pictures.read_photo(floats)[0, :, 0].tolist() == [51, 102]
    tifffile.imwrite(floats, np.float32([[20, 40]]))
    with pytest.raises(ImageFileError, match="no agreed white"):
        pictures.read_photo(floats)
    tifffile.imwrite(mask := tmp_path / "mask.tif", IDS > 1)
    np.testing.assert_array_equal(pictures.read_mask(mask), IDS > 1)
