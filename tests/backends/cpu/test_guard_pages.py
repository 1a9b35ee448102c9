"""Generated code stays inside its buffers: beside each lies a page whose touch would end the process."""

import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import warpfold as wf
from warpfold.jit.llvm import target

from tests.catalogue import rows
from tests.support.long_pipelines import long_pipeline, long_sample
from tests.support.pictures import levels, speckle

if sys.platform == "win32":
    pytest.skip("needs mprotect", allow_module_level=True)

from tests.support.guards import everything_guarded, guarded, guarded_zeros, workspace_guarded

ONLY_WITH_AVX2 = {"warp_bytes", "resize_bytes", "tabulate_pairs", "tabulate_steps", "list_rows", "blend_byte_rows"}
NOT_WITH_AVX512 = {"classify", "regroup", "resample_by_dot_products"}


@pytest.mark.parametrize("row", rows(), ids=lambda row: row.name)
def test_every_transform(row):
    augment, targets = wf.Compose([row.make()]), {"image": speckle(121, 163, 3), "mask": speckle(121, 163) // 64}
    expected = augment(**targets, **row.data, key=0)
    for at_end in (False, True):
        with everything_guarded(at_end):
            result = augment(**{name: guarded(array, at_end) for name, array in targets.items()}, **row.data, key=0)
        for name in targets:
            np.testing.assert_array_equal(result[name], expected[name])


@pytest.mark.parametrize("seed", range(4))
def test_long_pipelines_and_their_traces(seed):
    augment = long_pipeline(seed)
    expected = [augment(**long_sample(key)) for key in range(30)]
    for key, result in enumerate(expected):
        with workspace_guarded(bool(key // 4 % 2)):
            np.testing.assert_equal(augment(**long_sample(key)), result)
    for key, result in enumerate(expected[:8]):
        with everything_guarded(bool(key // 4)):
            np.testing.assert_equal(long_pipeline(seed)(**long_sample(key)), result)


def test_a_stage_that_strays_is_caught():
    script = """
from tests.support import hostile
from warpfold.backends.cpu.resample import separable
separable.table_bytes = lambda length, taps: 64
hostile.tour()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode < 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for the host's x86 features")
@pytest.mark.parametrize("instructions", ["", pytest.param("baseline", marks=pytest.mark.slow)])
def test_every_stage_takes_hostile_values_and_compiles_for_other_systems(instructions):
    command = [
        sys.executable,
        "-X",
        "faulthandler",
        "-m",
        "tests.support.other_systems",
        "20" if instructions else "70",
    ]
    run = subprocess.run(command, env={**os.environ, "WARPFOLD_ISA": instructions}, capture_output=True, text=True)
    assert not run.returncode, run.stdout[-20:] + run.stderr
    report = json.loads(run.stdout.splitlines()[-1])
    assert report.pop("ran") > int(command[-1]) / 2
    absent = ONLY_WITH_AVX2 if instructions or not target.AVX2 else NOT_WITH_AVX512 if target.AVX512 else set()
    assert set(report.pop("unused")) <= absent
    for triple, found in report.items():
        assert "memcpy" in found["calls"]
        assert set(found["calls"]) <= {*target.C_FUNCTIONS, "__chkstk" if "windows" in triple else "bzero"}
        # Without AVX2 the code names no x86 instruction, and is what other processors get.
        assert not found["left out"] or ("x86" not in triple and not instructions)


FAR = [
    [wf.HorizontalFlip(p=1)],
    [wf.Transpose(p=1)],
    [wf.Rotate((20, 20), border_mode="reflect", p=1)],
    [wf.Affine(scale=1.2, p=1)],
    [wf.Affine(shear=9, interpolation="cubic", p=1)],
    [wf.GaussianBlur(p=1), wf.RandomGamma(p=1)],
    [wf.Equalize(p=1)],
]


@pytest.mark.parametrize("transforms", FAR, ids=lambda transforms: type(transforms[0]).__name__)
@pytest.mark.parametrize("direction", [1, -1])
def test_offsets_beyond_32_bits(transforms, direction):
    """Rows that lie 100 MB apart span 5 GB, of which only they take memory."""
    image, augment = speckle(50, 40, 3), wf.Compose(transforms)
    expected = augment(image=image, mask=image[..., 0], key=0)

    def spread(array):
        rows = guarded_zeros((len(array), 100_000_000 // array[0].size, *array.shape[1:]), np.uint8, True)
        rows[::direction, -1] = array
        return rows[::direction, -1]

    out = {name: spread(np.zeros_like(array)) for name, array in expected.items()}
    augment(image=spread(image), mask=spread(image[..., 0]), key=0, out=out)
    assert np.abs(out["image"].astype(int) - expected["image"]).max() <= 1
    np.testing.assert_array_equal(out["mask"], expected["mask"])


@pytest.mark.slow
def test_a_dense_picture_of_over_2_gib():
    image = guarded_zeros((27_000, 27_001, 3), np.uint8, True)
    image[-60:, -70:] = corner = speckle(60, 70, 3)
    flipped = wf.Compose([wf.VerticalFlip(p=1), wf.HorizontalFlip(p=1), wf.InvertImg(p=1)])(image=image)["image"]
    np.testing.assert_array_equal(flipped[:60, :70], 255 - corner[::-1, ::-1])
    assert flipped[60:].min() == 255
    turned = wf.Compose([wf.Affine(rotate=1e-7, p=1), wf.Blur((3, 3), p=1)])(image=image)["image"]
    assert (
        np.abs(turned[-50:-5, -50:-5] - wf.Blur((3, 3), p=1)(image=corner)["image"][-50:-5, -50:-5].astype(int)).max()
        <= 2
    )


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("width", [1, 2, 9])
@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (4, np.uint8), (2, np.uint16), (2, np.float16)])
def test_pixels_that_are_fetched_as_words(channels, dtype, width, at_end):
    """A pixel of three bytes has no fourth, at the end of the image or in a row of its own."""
    image = guarded(speckle(7, width, channels, dtype=dtype), at_end)
    turn = wf.Rotate((30, 30), "cubic", "reflect", p=1)
    for view in image, image[::-1]:
        ours, reference = (wf.Compose([turn], backend=name)(image=view)["image"] for name in ("cpu", "array"))
        np.testing.assert_allclose(levels(ours), levels(reference), atol=1.01)
