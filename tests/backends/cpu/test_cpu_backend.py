"""How the cpu back end runs: what compiles, how often native code is entered, and on which processors."""

import os
import platform
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import warpfold as wf
from warpfold.backends.cpu import dispatch
from warpfold.jit import library
from warpfold.jit.llvm import target

from tests.support.paths import files_of_tests
from tests.support.pictures import photo, speckle
from tests.support.untraced import in_python


def recipe():
    geometry = [wf.RandomResizedCrop((40, 56)), wf.HorizontalFlip(), wf.Affine(rotate=(-30, 30), p=1)]
    return wf.Compose([*geometry, wf.ColorJitter(p=1), wf.GaussianBlur(), wf.Normalize()], seed=0)


def test_nothing_compiles_for_a_new_draw_or_shape():
    augment = recipe()
    for _ in range(150):
        augment(image=photo())
    compiled = len(library.current()._formats)
    for size in range(60, 160):
        augment(image=speckle(size, 230 - size, 3))
    assert len(library.current()._formats) == compiled


def test_a_sample_of_several_passes_is_one_native_call(monkeypatch):
    augment, runs = recipe(), []
    assert augment.explain(image=photo(), key=0).count("pass ") > 1
    augment(image=photo(), key=0)
    run = dispatch.native().run
    monkeypatch.setattr(dispatch.native(), "run", lambda *job: runs.append(0) or run(*job))
    augment(image=photo(), key=0)
    assert len(runs) == 1


@pytest.mark.parametrize(
    "first",
    [
        wf.NoOp(),
        wf.CenterCrop3D((5, 6, 19)),
        wf.GaussianBlur3D((0.7, 0.7), p=1),
        wf.GaussNoise3D(p=1),
        wf.SpatialTransform((6, 19), p_rotation=1),
    ],
    ids=lambda first: type(first).__name__,
)
def test_traces_serve_every_mirror_of_a_volume(first):
    augment, volume = wf.Compose([first, wf.Flip3D(p=1)], seed=0), speckle(7, 9, 23, 1, dtype=np.float32)
    samples = [{"volume": volume, "mask3d": (volume * 4).astype(np.int16), "key": key} for key in range(100)]
    for sample in samples:
        np.testing.assert_equal(augment(**sample), in_python(augment, **sample))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_nearest_columns_are_those_of_the_reference(dtype):
    """Enlarged or mildly shrunk, a vector's columns lie in one window of the row. Otherwise they are fetched singly."""
    steps = [wf.Pad((9, 2, 30, 5), fill_mask=7), wf.RandomScale((-0.85, 2), p=1), wf.HorizontalFlip(), wf.Pad(11)]
    fast, plain = (wf.Compose(steps, backend=name, seed=0) for name in ("cpu", "array"))
    for key, width in enumerate([1, 7, 31, 32, 33, 64, 301, 700] * 3):
        mask = speckle(9, width, 1)[..., 0].astype(dtype)
        sample = {"image": np.zeros((9, width), np.uint8), "mask": mask, "key": key}
        np.testing.assert_array_equal(fast(**sample)["mask"], plain(**sample)["mask"])


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 6, 8, 12, 16])
def test_mirrors_of_pixels_of_any_size(size):
    alone, padded = (wf.Compose([wf.HorizontalFlip(p=1), *later]) for later in ([], [wf.Pad((3, 0, 2, 0))]))
    for width in (1, 7, 8, 16, 31, 32, 33, 64, 65, 131):
        image = speckle(3, width, size)
        np.testing.assert_array_equal(alone(image=image)["image"], image[:, ::-1])
        np.testing.assert_array_equal(padded(image=image)["image"], np.pad(image[:, ::-1], ((0, 0), (3, 2), (0, 0))))


def test_other_threads_run_during_a_call():
    augment, image = wf.Compose([wf.GaussianBlur(sigma_limit=(60, 60), p=1)]), speckle(900, 900, 3)
    augment(image=image)
    stamps, interval = [], sys.getswitchinterval()
    worker = threading.Thread(target=lambda: (stamps.append("start"), augment(image=image), stamps.append("end")))
    sys.setswitchinterval(60)  # so that only a released lock lets this thread in
    try:
        worker.start()
        while worker.is_alive():
            stamps.append("tick")
            time.sleep(0)
    finally:
        sys.setswitchinterval(interval)
    assert "tick" in stamps[stamps.index("start") : stamps.index("end")]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="limits x86 code")
def test_float16_where_the_processor_cannot_convert_it():
    script = """
import numpy as np, pytest, warpfold as wf
from warpfold.backends.cpu.stage import stage
from warpfold.jit.llvm.values import F16, F32
volume, labels = np.ones((4, 5, 6), np.float32), np.indices((4, 5, 6))[2] % 2
for kinds in ("fe", "ef"):
    result = wf.MaskIntensity(1, -5)(volume=volume.astype(kinds[0]), mask3d=labels.astype(kinds[1]))
    np.testing.assert_array_equal(result["volume"], np.where(labels, 1, -5))
def widen(code):
    code.tile.store(code.tile.load(F16).to(F32))
with pytest.raises(RuntimeError, match="float16"):
    stage(widen)()
"""
    environment = {**os.environ, "WARPFOLD_ISA": "baseline"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.skipif(platform.machine() != "x86_64" or not target.AVX2, reason="needs an x86 processor with AVX2")
@pytest.mark.parametrize("instructions", ["avx2", "baseline", "avx512"])
@pytest.mark.slow
def test_other_instruction_sets_give_the_same_pictures(instructions):
    names = "colour", "every_transform", "filter_steps", "fusing", "geometry", "sampling", "space", "steps", "traces"
    names += "long_pipelines", "native_labels", "filters"
    tests = files_of_tests((*names, "intensity", "volumes"))
    tests += (
        "tests/backends/cpu/test_guard_pages.py::test_every_transform",
        f"{__file__}::test_mirrors_of_pixels_of_any_size",
    )
    wide = instructions == "avx512"
    command = [sys.executable, "-m", "pytest", *["-p", "tests.support.wide_vectors"] * wide, *tests]
    environment = {**os.environ, "WARPFOLD_ISA": "" if wide else instructions}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]
