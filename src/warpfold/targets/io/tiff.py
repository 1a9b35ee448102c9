"""TIFF, through tifffile. Pages count as further bands, and previews are passed over."""

import io
import math
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any

import numpy as np

from ..aliases import Array
from .samples import FileInfo

SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"

DESCRIPTION, PHOTOMETRIC, ORIENTATION, MAX_SAMPLE_VALUE, S_MAX_SAMPLE_VALUE = 270, 262, 274, 281, 341
"""The numbers of tags."""
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, CMYK, YCBCR, LAB = 0, 1, 2, 3, 5, 6, 8
"""The values of the tag PHOTOMETRIC."""
_ALPHAS = _PREMULTIPLIED, _STRAIGHT = 1, 2
_JPEG_COMPRESSIONS = 6, 7
_OME_BITS = re.compile(r'SignificantBits="(\d\d?)"')

TiffFile = Any
"""A `tifffile.TiffFile`. The library is optional."""
Page = Any
"""A `tifffile.TiffPage`."""


@cache
def has_libraries() -> bool:
    """Return whether tifffile and imagecodecs are both installed. Alone, tifffile lacks most compressions."""
    return bool(find_spec("tifffile") and find_spec("imagecodecs"))


def declared_white(bits: int, tags: Mapping[int, Any]) -> int:
    """Return the number for full intensity: that of the depth which the tags declare, or else of `bits`.

    Some writers put the picture's own maximum in MaxSampleValue, so only a whole depth of 8 bits or more counts.
    """
    stated = [tags.get(tag) for tag in (MAX_SAMPLE_VALUE, S_MAX_SAMPLE_VALUE)]
    whites = [np.max(value) for value in stated if value is not None]
    if found := _OME_BITS.search(str(tags.get(DESCRIPTION))):
        whites.append((1 << int(found[1])) - 1)
    depths = [depth for depth in range(8, bits) if (1 << depth) - 1 in whites]
    return (1 << min(depths, default=bits)) - 1


def _opened(stream: IO[bytes]) -> TiffFile:
    stream.seek(0)
    # As OME-TIFF, a file could name other files, and have them opened.
    return import_module("tifffile").TiffFile(stream, is_ome=False)


def _pages(file: TiffFile) -> list[Page]:
    """Return the pages that hold the picture, without previews and transparency masks."""
    pages = [page.aspage() for page in file.pages]
    file.filehandle.seek(file.pages.next_page_offset)
    if not pages or any(file.filehandle.read(file.tiff.offsetsize)):
        raise ValueError("is truncated: it names a page that is not there")
    pages = [page for page in pages if not page.is_reduced and not page.is_mask] or pages[:1]
    first = pages[0]
    pages = [page for page in pages if not _is_preview(page, first)]
    if len({(page.shaped, page.dtype) for page in pages}) > 1:
        raise ValueError(f"has {len(pages)} pages that differ in size or type; save each as a file of its own")
    return pages


def _is_preview(page: Page, first: Page) -> bool:
    """Return whether a page has the first one's proportions at half its size or less, as a pyramid's levels do."""
    scale = page.imagewidth / first.imagewidth
    return page.imagewidth <= first.imagewidth // 2 + 1 < first.imagewidth and (
        abs(page.imagelength - scale * first.imagelength) <= 1 + first.imagelength / first.imagewidth
    )


def _planes(file: TiffFile, pages: list[Page]) -> int:
    """Return how many pages of pixels the file holds.

    ImageJ describes only the first page of a large stack, and the others follow it directly.
    """
    if len(file.pages) == 1 and (file.is_imagej or file.is_shaped):
        return max(file.series[0].size // pages[0].size, 1)
    return len(pages)


def _mode(page: Page, planes: int) -> str:
    if planes > 1 or page.imagedepth > 1:
        return "bands"
    extras = tuple(page.extrasamples)
    alpha = "A" if len(extras) == 1 and extras[0] in _ALPHAS else ""
    colours = page.samplesperpixel - len(alpha)
    if page.photometric in (WHITE_IS_ZERO, BLACK_IS_ZERO):
        return "L" + alpha if colours == 1 else "bands"
    if page.photometric == RGB or (page.photometric == YCBCR and page.compression in _JPEG_COMPRESSIONS):
        return "RGB" + alpha if colours >= 3 else "bands"
    modes = {PALETTE: "P", CMYK: "CMYK", YCBCR: "YCbCr", LAB: "LAB"}
    return modes.get(page.photometric, "bands")


def read_header(stream: IO[bytes]) -> FileInfo:
    with _opened(stream) as file:
        pages = _pages(file)
        page = pages[0]
        planes = _planes(file, pages)
        wanted = DESCRIPTION, ORIENTATION, MAX_SAMPLE_VALUE, S_MAX_SAMPLE_VALUE
        tags = {tag: page.tags.valueof(tag) for tag in wanted}
    if page.dtype is None or not page.size:
        raise ValueError("has no pixels of a known type")
    bits = int(np.max(page.bitspersample))
    white = declared_white(bits, tags) if page.dtype.kind in "ub" and bits <= 16 else None
    orientation = int(tags[ORIENTATION]) if tags[ORIENTATION] in range(1, 9) else 1
    size = page.imagewidth, page.imagelength
    return FileInfo(size, "TIFF", _mode(page, planes), orientation, white, planes * page.size // math.prod(size))


def decode(data: bytes, info: FileInfo, as_mask: bool) -> Array:
    """Return the stored numbers. Unless `as_mask`, zero is black and colours are not multiplied by their alpha."""
    with _opened(io.BytesIO(data)) as file:
        pages = _pages(file)
        page = pages[0]
        if _planes(file, pages) > len(pages):
            stack = file.series[0].asarray(maxworkers=1)
        else:
            stack = np.stack([each.asarray(maxworkers=1) for each in pages])
    # A page's axes are separate samples, depth, height, width and interleaved samples.
    *_, height, width, interleaved = page.shaped
    samples = stack.reshape(-1, height, width, interleaved).transpose(1, 2, 0, 3).reshape(height, width, -1)
    samples = np.ascontiguousarray(samples, np.uint8 if samples.dtype == bool else samples.dtype.newbyteorder("="))
    if not as_mask and info.white:
        colours = samples[..., :-1] if info.mode in ("LA", "RGBA") else samples
        if page.photometric == WHITE_IS_ZERO and info.mode != "bands":
            colours[...] = info.white - np.minimum(colours, info.white)
        if info.mode in ("LA", "RGBA") and page.extrasamples[0] == _PREMULTIPLIED:
            opacity = np.maximum(samples[..., -1:], 1) / info.white
            colours[...] = np.minimum(np.rint(colours / opacity), info.white)
    return samples[..., 0] if samples.shape[2] == 1 else samples
