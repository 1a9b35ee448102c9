"""Which library reads an image file. Pillow does wherever it gives the right numbers, so few files need an extra."""

import io
from typing import IO

import numpy as np

from ..aliases import Array, PillowImage
from . import jpeg, pillow_files, png, tiff
from .samples import PLAIN_MODES, FileInfo, as_rgb, imagecodecs_for, in_full_range

_MOST_BANDS_AT_THE_LIMIT = 4
"""The limit on pixels is for files of up to this many bands. With more it falls in proportion."""


def read_header(stream: IO[bytes]) -> tuple[FileInfo, jpeg.Header | None]:
    """Return what the header says, and also a JPEG's own header if the fast decoder can take the file."""
    if header := jpeg.read_header(stream):
        mode = {1: "L", 3: "RGB", 4: "CMYK"}[header.components]
        white = (1 << header.bits) - 1
        info = FileInfo((header.width, header.height), "JPEG", mode, header.orientation, white, header.components)
    else:
        stream.seek(0)
        signature = stream.read(len(png.SIGNATURE))
        if signature == png.SIGNATURE:
            info = png.read_header(stream)
        elif signature.startswith(tiff.SIGNATURES) and tiff.has_libraries():
            info = tiff.read_header(stream)
        else:
            info = pillow_files.read_header(stream)
    width, height = info.size
    _check_size(width, height, info.bands)
    if 5 <= info.orientation <= 8:
        info = info._replace(size=(height, width))
    return info, header if info.white == 255 else None


def _check_size(width: int, height: int, bands: int) -> None:
    from PIL import Image

    most = Image.MAX_IMAGE_PIXELS
    if most and width * height * max(bands / _MOST_BANDS_AT_THE_LIMIT, 1) > 2 * most:
        size = f"{width} x {height} pixels"
        if bands > _MOST_BANDS_AT_THE_LIMIT:
            size += f" in {bands} bands"
        raise ValueError(f"has {size}, over the limit of twice PIL.Image.MAX_IMAGE_PIXELS")


def comes_upright(info: FileInfo, mode: str) -> bool:
    """Return whether the result of `decode` is already upright. Pillow turns only TIFFs by itself."""
    return info.orientation == 1 or (info.format == "TIFF" and not _is_for_tifffile(info, mode))


def decode(data: bytes, info: FileInfo, mode: str, shrink: int = 1) -> Array:
    """Return the pixels in one of `ImageFile`'s modes. Only a JPEG can be reduced by `shrink`."""
    if mode == "mask":
        return _samples(data, info, mode)
    if mode == "stored":
        samples = _samples(data, info, mode)
        if info.white and info.white < 255 and info.mode in PLAIN_MODES:
            return in_full_range(samples, info.white, np.uint8)
        return samples
    if not _is_for_tifffile(info, mode) and not _is_odd_netpbm(data, info) and not _is_deep_jpeg(info):
        image = in_pillow(data, info)
        if image.mode[0] not in "IF":  # Pillow would clip these
            return pillow_files.in_8_bits(image, "RGB" if mode == "rgb" else "L", shrink)
    from PIL import Image

    rgb = as_rgb(_samples(data, info, mode), info, np.uint8)
    return rgb if mode == "rgb" else np.array(Image.fromarray(rgb).convert("L"))


def _samples(data: bytes, info: FileInfo, mode: str) -> Array:
    """Return the stored numbers.

    In any mode but "mask", zero is black, and a palette or another colour space becomes RGB.
    """
    if _is_for_tifffile(info, mode):
        return tiff.decode(data, info, mode == "mask")
    if _is_odd_netpbm(data, info):
        return pillow_files.netpbm_samples(data, info)
    if _is_deep_jpeg(info):
        return imagecodecs_for("a JPEG of 12 bits").jpeg8_decode(data)
    if info.format == "PNG" and info.white == 65535 and info.mode != "L":
        samples = imagecodecs_for("a PNG's channels of 16 bits").png_decode(png.without_metadata(data))
        return np.ascontiguousarray(samples[..., : len(info.mode)])  # libpng adds alpha for a transparent colour
    if info.format == "JPEG2000" and (info.white is None or (info.white != 255 and info.mode != "L")):
        return imagecodecs_for("JPEG 2000 at its own depth").jpeg2k_decode(data)
    if info.format == "AVIF" and info.white != 255:
        return imagecodecs_for("AVIF at its own depth").avif_decode(data, index=0)
    return pillow_files.samples_of(in_pillow(data, info), info, mode == "mask")


def in_pillow(data: bytes, info: FileInfo) -> PillowImage:
    """Open the file with Pillow, and check that Pillow has found the picture that the header describes."""
    image = pillow_files.opened(io.BytesIO(png.without_metadata(data) if info.format == "PNG" else data))
    if sorted(image.size) != sorted(info.size):
        raise ValueError("starts with a preview; save its picture as a file of its own")
    return image


def _is_for_tifffile(info: FileInfo, mode: str) -> bool:
    """Return whether tifffile decodes the file.

    Pillow keeps palettes and colour spaces, which it converts, and bilevel files, whose fax compressions only the
    newest tifffile has.
    """
    if info.format != "TIFF" or (info.white, info.bands) == (1, 1):
        return False
    return (mode == "mask" or info.mode in (*PLAIN_MODES, "bands")) and tiff.has_libraries()


def _is_odd_netpbm(data: bytes, info: FileInfo) -> bool:
    """Return whether it is a PGM or a PPM whose white is not 255."""
    return data[:2] in (b"P2", b"P3", b"P5", b"P6") and info.white != 255


def _is_deep_jpeg(info: FileInfo) -> bool:
    return info.format == "JPEG" and info.white != 255
