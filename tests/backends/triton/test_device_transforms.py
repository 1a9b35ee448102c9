"""Every transform on tensors, by the triton and the array back end, against the reference on NumPy."""

import numpy as np
import pytest
import torch

import warpfold as wf

from tests.catalogue import rows
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.types import TYPE_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.devices import on_device, on_host
from tests.support.pictures import as_type, distance, photo, speckle

pytestmark = pytest.mark.device
engines = pytest.mark.parametrize("engine", ["triton", "array"])


SLOW = "GibbsRinging", "Defocus"
"""Their filters have so many taps that they take Triton's interpreter long."""


def each(selected):
    marked = [pytest.param(row, id=row.name, marks=[pytest.mark.slow] * (row.name in SLOW)) for row in selected]
    return pytest.mark.parametrize("row", marked)


def both(transforms, engine, data, key=0, **options):
    """The reference's results and the engine's, as arrays."""
    pictures = {name: name in ("image", "volume") for name in ("image", "volume", "mask", "mask3d") if name in data}
    expected = wf.Compose(transforms, backend="array", **options)(**data, key=key)
    given = {**data, **{name: on_device(data[name], channels) for name, channels in pictures.items()}}
    result = wf.Compose(transforms, backend=engine, **options)(**given, key=key)
    return expected, {name: on_host(result[name], channels) for name, channels in pictures.items()}


def assert_alike(expected, result, levels=0.05):
    for name, ours in result.items():
        assert ours.dtype == expected[name].dtype
        if name.startswith("mask"):
            assert (ours != expected[name]).mean() < 1e-3
        else:
            assert distance(ours, expected[name]) < levels


@engines
@each([*rows(), *MASK_ROWS])
def test_every_transform(row, engine):
    data = {"image": photo(), "mask": photo()[..., 0], **row.data}
    assert_alike(*both([row.make()], engine, data), 0.5 if row.stepped else 0.05)


@engines
@each([row for row in TYPE_ROWS if not row.name.startswith("ToTensor")])
def test_changes_of_type(row, engine):
    image = as_type(photo(), np.float32) if row.name == "FromFloat" else photo()
    assert_alike(*both([row.make()], engine, {"image": image}))


@engines
@each([row for row in VOLUME_ROWS if row.name != "ToTensor3D"])
def test_volumes_among_2d_steps(row, engine):
    data = {"volume": speckle(9, 11, 14, 2), "mask3d": speckle(9, 11, 14, seed=1)}
    assert_alike(*both([row.make(), wf.HorizontalFlip(p=1)], engine, data, key=3))


CHAIN = [
    wf.RandomCrop(100, 140),
    wf.Pad((5, 9), border_mode="reflect_101"),
    wf.Affine(rotate=(20, 30), scale=0.8, fill_mask=1, p=1),
    wf.RandomBrightnessContrast(brightness_by_max=False, p=1),
    wf.Perspective(p=1),
    wf.GaussianBlur(sigma_limit=(1, 1.5), p=1),
    wf.CoarseDropout(fill_mask=0, p=1),
    wf.GaussNoise(std_range=(0.02, 0.05), p=1),
    wf.Resize(51, 77, "cubic"),
]


@engines
@pytest.mark.parametrize(
    "options", [{}, pytest.param({"fuse": False}, marks=pytest.mark.slow), {"antialias": True}], ids=str
)
@pytest.mark.parametrize(
    ("dtype", "channels", "labels"),
    [
        ("uint8", 1, "bool"),
        ("uint16", 5, "int16"),
        ("float16", 3, "int64"),
        pytest.param("float64", 8, "float64", marks=pytest.mark.slow),
    ],
)
def test_a_chain_in_every_type(dtype, channels, labels, options, engine):
    image = as_type(photo()[..., np.arange(channels) % 3], np.dtype(dtype).type)
    mask = (photo()[..., 1] // 64).astype(labels)
    assert_alike(*both(CHAIN, engine, {"image": image, "mask": mask}, **options), 0.1)


@engines
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"])
def test_selected_values_keep_every_bit(dtype, engine):
    mask = speckle(13, 17, 3 * np.dtype(dtype).itemsize).view(dtype)
    pipeline = wf.Compose([wf.Transpose(p=1), wf.Pad(2, fill_mask=100)], backend=engine)
    expected = np.pad(mask.transpose(1, 0, 2), ((2, 2), (2, 2), (0, 0)), constant_values=100)
    assert on_host(pipeline(mask=on_device(mask))["mask"]).tobytes() == expected.tobytes()


@engines
def test_bytes_become_the_host_s_floats(engine):
    image = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    result = wf.Compose([wf.ToFloat()], backend=engine)(image=on_device(image))["image"]
    assert torch.equal(result.cpu(), on_device(image).cpu() / 255)


@engines
@pytest.mark.parametrize("normalization", ["image", "image_per_channel", "min_max", "min_max_per_channel"])
def test_statistics_far_from_zero(normalization, engine):
    image = speckle(150, 160, 6, dtype=np.float32) - np.float32(300)
    expected, result = both([wf.Normalize(normalization=normalization)], engine, {"image": image}, value_range=None)
    np.testing.assert_allclose(result["image"], expected["image"], atol=1e-3)
