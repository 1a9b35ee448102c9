"""torchvision's functional operations as steps, against torchvision on tensors and on PIL images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms.v2 import functional as F

import warpfold as wf
from warpfold.transforms.base import Transform
from warpfold.transforms.vision import colour_ops as colour
from warpfold.transforms.vision import geometry_ops as geometry

_NOISE = gaussian_filter(np.random.default_rng(0).normal(size=(121, 160, 3)), (2, 2, 0))
IMAGE = np.clip(120 + _NOISE * 250, 15, 230).astype(np.uint8)
MASK = np.random.default_rng(1).integers(1, 200, IMAGE.shape[:2], np.uint8)
START, END = [[0, 0], [159, 0], [159, 120], [0, 120]], [[9, 4], [140, 17], [151, 110], [22, 99]]


@dataclass
class Op(Transform):
    steps: Any
    p: float = 1.0

    def draw(self, rng, frame):
        return self.steps(frame)


def native(function, image, kind):
    if kind == "pil":
        return np.atleast_3d(function(PIL.Image.fromarray(image)))
    return function(torch.from_numpy(image).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def compare(ours, theirs, kind, tolerance):
    image, white = (IMAGE.astype(np.float32) / 255, 1) if kind == "float" else (IMAGE, 255)
    got = np.atleast_3d(wf.Compose([Op(lambda frame: ours(frame, kind == "pil"))])(image=image)["image"])
    wanted = native(theirs, image, kind)
    assert got.shape == wanted.shape
    assert np.abs(got.astype(float) - wanted).mean() * 255 / white <= tolerance


def white(image):
    return 1 if torch.is_tensor(image) and image.is_floating_point() else 255


COLOUR = {
    "brightness": (lambda f, pil: colour.brightness(f, 1.37), lambda x: F.adjust_brightness(x, 1.37), 0.02),
    "contrast": (lambda f, pil: colour.contrast(f, 0.43, pil), lambda x: F.adjust_contrast(x, 0.43), 0.3),
    "saturation": (lambda f, pil: colour.saturation(f, 1.63, pil), lambda x: F.adjust_saturation(x, 1.63), 0.2),
    "hue": (lambda f, pil: colour.hue(f, -0.13, pil), lambda x: F.adjust_hue(x, -0.13), 0.1),
    "sharpness": (lambda f, pil: colour.sharpness(f, 1.83), lambda x: F.adjust_sharpness(x, 1.83), 0.25),
    "gamma": (lambda f, pil: colour.gamma(f, 0.7, 0.9), lambda x: F.adjust_gamma(x, 0.7, 0.9), 0.2),
    "posterize": (lambda f, pil: colour.posterize(f, 3), lambda x: F.posterize(x, 3), 1e-4),
    "solarize": (
        lambda f, pil: colour.solarize(f, 0.41 * f.encoding.span),
        lambda x: F.solarize(x, 0.41 * white(x)),
        1e-4,
    ),
    "autocontrast": (lambda f, pil: colour.autocontrast(f), F.autocontrast, 0.05),
    "equalize": (lambda f, pil: colour.equalize(f), F.equalize, 1e-4),
    "invert": (lambda f, pil: colour.invert(f), F.invert, 1e-4),
    "grey": (lambda f, pil: colour.grey(f, 1, pil), F.rgb_to_grayscale, 0.05),
    "grey3": (lambda f, pil: colour.grey(f, 3, pil), lambda x: F.rgb_to_grayscale(x, 3), 0.05),
    "blur": (
        lambda f, pil: colour.gaussian_blur(f, (9, 3), (2.0, 0.6)),
        lambda x: F.gaussian_blur(x, [9, 3], [2.0, 0.6]),
        0.05,
    ),
    "permute": (lambda f, pil: colour.permute_channels(f, [2, 0, 1]), lambda x: F.permute_channels(x, [2, 0, 1]), 1e-4),
}


@pytest.mark.parametrize("kind", ["uint8", "float", "pil"])
@pytest.mark.parametrize("name", COLOUR)
def test_colour_is_torchvisions(name, kind):
    ours, theirs, tolerance = COLOUR[name]
    compare(ours, theirs, kind, tolerance)


def _affine(mode, centre):
    return (
        lambda f, pil: geometry.affine(f, 17.0, (5, -9), 1.13, (8.0, -14.0), mode.value, centre=centre),
        lambda x: F.affine(x, 17.0, [5, -9], 1.13, [8.0, -14.0], mode, center=centre),
    )


def _rotate(angle, expand, centre):
    return (
        lambda f, pil: geometry.rotate(f, angle, "nearest", expand, centre, pil=pil),
        lambda x: F.rotate(x, angle, Mode.NEAREST, expand, centre),
    )


def _resize(width, height, mode, antialias):
    return (
        lambda f, pil: geometry.resize(f, width, height, mode.value, antialias, pil),
        lambda x: F.resize(x, [height, width], mode, antialias=antialias),
    )


def _pad(padding, mode):
    return lambda f, pil: geometry.pad(f, padding, mode), lambda x: F.pad(x, padding, padding_mode=mode)


GEOMETRY = {
    "affine": _affine(Mode.NEAREST, None),
    "affine about a point": _affine(Mode.BILINEAR, [30.0, 70.0]),
    "rotate": _rotate(25.0, False, [40.0, 30.0]),
    "rotate expanded": _rotate(-33.0, True, None),
    "rotate expanded about a point": _rotate(33.0, True, [40.0, 30.0]),
    "quarter turn expanded": _rotate(90.0, True, None),
    "perspective": (lambda f, pil: geometry.perspective(f, START, END), lambda x: F.perspective(x, START, END)),
    **{
        f"resize {size} {mode.value} {antialias}": _resize(*size, mode, antialias)
        for size in [(53, 47), (203, 171)]
        for mode in (Mode.NEAREST, Mode.NEAREST_EXACT, Mode.BILINEAR, Mode.BICUBIC, Mode.LANCZOS)
        for antialias in ([True, False] if mode in (Mode.BILINEAR, Mode.BICUBIC) else [True])
    },
    **{
        f"pad {padding} {mode}": _pad(padding, mode)
        for padding in ([3, 7, 11, 2], [-3, 7, 11, -2])
        for mode in ("constant", "edge", "reflect", "symmetric")
    },
    "crop": (lambda f, pil: geometry.crop(f, -7, 30, 90, 110), lambda x: F.crop(x, 30, -7, 110, 90)),
}


@pytest.mark.filterwarnings("ignore:Anti-alias")
@pytest.mark.parametrize("kind", ["uint8", "pil"])
@pytest.mark.parametrize("name", GEOMETRY)
def test_geometry_is_torchvisions(name, kind):
    compare(*GEOMETRY[name], kind, 1.0 if kind == "pil" else 0.25)


@pytest.mark.parametrize("name", GEOMETRY)
def test_masks_are_torchvisions(name):
    ours, theirs = GEOMETRY[name]
    got = wf.Compose([Op(lambda frame: ours(frame, False))])(image=IMAGE, mask=MASK)["mask"]
    assert (got != theirs(tv_tensors.Mask(MASK)).numpy()).mean() < 1e-3


def test_erase_fills_the_box_of_the_image_alone():
    out = wf.Compose([Op(lambda frame: geometry.erase(frame, 5, 9, 30, 20, (1, 2, 3)))])(image=IMAGE, mask=MASK)
    wanted = IMAGE.copy()
    wanted[9:29, 5:35] = 1, 2, 3
    assert (out["image"] == wanted).all()
    assert (out["mask"] == MASK).all()


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_erasing_noise_is_a_standard_normal_cast_to_the_type(dtype):
    image = np.full((121, 160, 3), 0.5 if dtype is np.float32 else 99, dtype)
    out = wf.Compose([Op(lambda frame: geometry.erase_with_noise(frame, 5, 9, 130, 100, 7))])(image=image)["image"]
    noise = out[9:109, 5:135].copy()
    out[9:109, 5:135] = image[0, 0]
    assert (out == image).all()
    if dtype is np.float32:
        assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.02)
    else:
        assert [(noise == level).mean() for level in (0, 1, 255)] == pytest.approx([0.683, 0.136, 0.136], abs=0.01)


def test_autocontrast_takes_a_narrow_range_to_black_and_white(backend):
    stretch = wf.Compose([Op(colour.autocontrast)], backend=backend)
    for low in range(128, 254):
        for levels in (2, 3):
            image = np.resize(np.arange(low, low + levels, dtype=np.uint8), (32, 32, 1))
            expected = (image.astype(int) - low) * 255 // (levels - 1)
            assert np.array_equal(stretch(image=image)["image"], expected), (low, levels)
