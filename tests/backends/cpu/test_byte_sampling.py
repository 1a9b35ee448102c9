"""Linear sampling of bytes into floats, which has code for each layout of source and destination, against SciPy."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import warpfold as wf
from warpfold.backends import Runner
from warpfold.plan import Options
from warpfold.steps import Encoding, Form, Map, Pixel, line, named

from tests.support.pictures import speckle

if sys.platform == "win32":
    everything_guarded, guarded = nullcontext, lambda array, at_end: array.copy()
else:
    from tests.support.guards import everything_guarded, guarded

FILL = 77
MAPS = [
    *(
        ((x, 0, -3.3, 0, y, 0.4), size)
        for x, y, size in [(0.37, 0.3, (531, 21)), (1.3, 1.4, (64, 19)), (2.9, 2, (5, 9))]
    ),
    ((-1.1, 0, 70.2, 0, -0.9, 25.1), (77, 30)),
    ((7.6, 0, 0.2, 0, 0.7, -2.0), (13, 30)),
    ((0.16, 0.1, -2.1, -0.02, 0.9, 6.3), (523, 33)),
    ((0.2, -1.1, 40.0, 0.9, 0.3, -9.0), (70, 67)),
    ((61.0, 0.2, -40.0, 0.03, 1.0, 2.2), (3, 20)),
    ((1.0, 0.02, 60.3, 0.03, 1.0, 20.2), (3, 2)),
]


def laid_out(array, arrangement, at_end):
    if arrangement == "planar":
        return guarded(array.transpose(2, 0, 1), at_end).transpose(1, 2, 0)
    return guarded(array[..., ::-1], at_end)[..., ::-1] if arrangement == "backwards" else guarded(array, at_end)


@pytest.mark.parametrize(
    ("channels", "reads", "writes"),
    [
        *((count, "packed", "packed") for count in (1, 2, 3, 4)),
        (3, "packed", "planar"),
        (3, "backwards", "packed"),
        (4, "backwards", "planar"),
        (3, "planar", "packed"),
        (6, "planar", "planar"),
    ],
)
def test_every_layout(channels, reads, writes):
    image, factors, offsets = speckle(23, 67, channels), np.arange(channels) + 2.0, np.arange(channels) - 1.5
    form, floats = Form((67, 23), channels, Encoding.of(image.dtype)), Encoding.of(np.dtype(np.float32), None)
    scaling = Pixel(line, tuple(factors.tolist()), tuple(offsets.tolist()), encoding=floats)
    for number, (matrix, canvas) in enumerate(MAPS * 2):
        at_end, steps = number < len(MAPS), [Map((*matrix, 0, 0, 1), canvas, "linear", None, "constant", FILL), scaling]
        result = laid_out(np.full((*canvas[::-1], channels), np.nan, np.float32), writes, at_end)
        with everything_guarded(at_end):
            Runner("cpu").run(named(steps, "test"), form, Options(), laid_out(image, reads, at_end), result)
        y, x = np.indices(canvas[::-1]) + 0.5
        seen = np.tensordot(np.reshape(matrix, (2, 3)), [x, y, np.ones_like(x)], 1)[::-1] - 0.5
        for channel, plane in enumerate(image.transpose(2, 0, 1)):
            expected = ndimage.map_coordinates(plane, seen, float, order=1, mode="grid-constant", cval=FILL)
            np.testing.assert_allclose(
                (result[..., channel] - offsets[channel]) / factors[channel] * 255, expected, atol=0.03
            )


@pytest.mark.parametrize(("channels", "reads"), [(1, "packed"), (3, "packed"), (4, "packed"), (3, "planar")])
@pytest.mark.parametrize(("kernel", "theirs"), [("triangle", "BILINEAR"), ("lanczos3", "LANCZOS")])
def test_wide_kernels(channels, reads, kernel, theirs):
    image = speckle(150, 131, channels) // 2 + 64
    image[30:70], image[70:110] = 0, 255  # which a kernel may overshoot
    form, floats = Form((131, 150), channels, Encoding.of(image.dtype)), Encoding.of(np.dtype(np.float32), None)
    for at_end, (width, height) in enumerate([(40, 67), (97, 13)]):
        resize = Map((131 / width, 0, 0, 0, 150 / height, 0, 0, 0, 1), (width, height), kernel, None, "replicate")
        steps, result = [resize, Pixel(line, 255.0, 0.0, encoding=floats)], np.empty((height, width, channels), "f")
        with everything_guarded(at_end):
            Runner("cpu").run(named(steps, "test"), form, Options(), laid_out(image, reads, at_end), result)
        for channel, plane in enumerate(image.transpose(2, 0, 1).astype(np.float32)):
            expected = np.array(Image.fromarray(plane).resize((width, height), Image.Resampling[theirs]))
            np.testing.assert_allclose(result[4:-4, 4:-4, channel], expected[4:-4, 4:-4].clip(0, 255), atol=0.03)


@pytest.mark.parametrize("shape", [(993, 64), (64, 993)])
def test_fine_stripes_average_out_under_a_steep_shrink(shape):
    """Each weight is half a unit of fixed point off, and the stripes follow the rounding."""
    stripes = np.indices(shape)[np.argmax(shape)] % 2 * 255
    size = [1 if side == max(shape) else side for side in shape]
    result = wf.Resize(*size, "area")(image=stripes.astype(np.uint8))["image"]
    np.testing.assert_allclose(result, stripes.mean(), atol=0.6)
