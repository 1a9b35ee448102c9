"""A pipeline's kernels hold all that it can need from the first batch on."""

import pytest
import torch

import warpfold as wf
from benchmarks import device, gpu, launches
from benchmarks.long_recipes import LONG
from benchmarks.recipes import CORE, built

from tests.support.devices import DEVICE

pytestmark = pytest.mark.device


def assert_compiles_once(pipeline, batches):
    with launches.skipped() as seen:
        pipeline.batch(**next(batches))
        first = set(seen.kernels)
        for batch in batches:
            pipeline.batch(**batch)
    assert {operation.name for kernel in seen.kernels - first for operation in kernel.difference(*first)} == set()


def blanks(sizes, count, masked):
    for size in sizes:
        images = torch.zeros(3, *size, dtype=torch.uint8, device=DEVICE).expand(count, -1, -1, -1)
        yield {"image": images, **({"mask": images[:, 0]} if masked else {})}


def never_waiting(transforms):
    """Without the codec, which would need real pixels."""
    return [transform for transform in transforms if "ImageCompression" not in repr(transform)]


QUICK = "imagenet", "ssl", "segment", "leaves", "eleven", "six groups"
RECIPES = [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in {**CORE, **LONG}]


@pytest.mark.parametrize("name", RECIPES)
def test_no_later_draw_needs_a_new_operation(name):
    recipe = {**CORE, **LONG}[name]
    pipeline = wf.Compose(never_waiting(built(wf, recipe.transforms)), backend="triton", seed=0)
    sizes = [recipe.size] * 8 if name in CORE else [(375, 500), (224, 224), (256, 256), (330, 300)] * 2
    assert_compiles_once(pipeline, blanks(sizes, 32, recipe.mask))


def test_what_is_rare_or_depends_on_the_size_is_there_from_the_start():
    transforms = [
        wf.PadIfNeeded(30, 30, border_mode="reflect"),
        wf.Resize(40, 40),
        wf.OneOf([wf.MedianBlur(p=0.001), wf.NoOp(p=1)], p=1),
        wf.DuringEpochs([wf.Solarize(p=1)], start=2),
    ]
    batches = (
        batch | {"epoch": epoch} for epoch, batch in enumerate(blanks([(40, 40), (20, 25), (90, 70)], 1000, True))
    )
    assert_compiles_once(wf.Compose(transforms, backend="triton", seed=0), batches)


def test_your_own_code_sees_only_the_real_samples():
    calls = []

    def noted(image, **_):
        calls.append(image.shape)
        return image

    pipeline = wf.Compose([wf.Lambda(image=noted), wf.Rotate()], backend="triton")
    pipeline.batch(**next(blanks([(9, 9)], 2, False)))
    assert len(calls) == 2


@pytest.mark.slow
def test_the_gpus_benchmarks_run_through(monkeypatch, capsys):
    """On the CPU and with launches skipped, so that a short loan of a GPU meets no slip of the pen."""
    for name, value in {"WARM_UP": 8, "COUNTS": (2,), "NNUNET_SIDE": 8, "NNUNET_DRAWS": 3}.items():
        monkeypatch.setattr(gpu, name, value)
    monkeypatch.setattr(device, "PROFILED", 2)
    with launches.skipped():
        gpu.core("cpu", ["Segment"])
        gpu.nnunet("cpu")
    gpu.transfers("cpu")
    assert capsys.readouterr().out.count("###") == 5


def test_the_names_of_transforms_do_not_change_the_kernels():
    def declared(names):
        turns = [type(name, (wf.Rotate,), {})(border_mode="reflect") for name in names]
        with launches.skipped() as seen:
            wf.Compose([wf.OneOf(turns, p=1)], backend="triton", seed=0).batch(**next(blanks([(9, 9)], 2, False)))
        return seen.kernels

    assert declared(["Turn", "Turn"]) == declared(["Turn", "Spin"])
