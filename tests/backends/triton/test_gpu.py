"""What only a real GPU can show: streams, pinned memory, full sizes, and accesses outside a buffer."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import warpfold as wf
from benchmarks.batches import as_tensors, batch_of, pipeline_for
from benchmarks.recipes import CORE

from tests.backends.cpu.test_guard_pages import FAR
from tests.backends.triton.test_device_costs import FUSING, stack
from tests.support import datasets
from tests.support.devices import DEVICE, on_device
from tests.support.pictures import speckle

pytestmark = [pytest.mark.device, pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")]


def test_nothing_synchronises_and_the_callers_stream_is_used():
    pipeline, images = wf.Compose([*FUSING[:2], wf.ColorJitter(p=1), *FUSING[2:]]), stack(8)
    expected = pipeline.batch(image=images, keys=range(8))["image"]
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            late = torch.zeros_like(images)
            torch.cuda._sleep(200_000_000)  # a launch on any other stream would read zeros
            result = pipeline.batch(image=late.copy_(images), keys=range(8))["image"]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    torch.testing.assert_close(result, expected)


def test_labels_on_the_device_come_back_there():
    boxes = [torch.tensor([[2.0, 3, 20, 21]] * count).view(-1, 4) for count in (2, 0, 1)]
    data = {"image": stack(3).cpu(), "bboxes": boxes, "labels": [torch.arange(len(rows)) for rows in boxes]}
    pipeline = wf.Compose(FUSING[:1], wf.BboxParams("pascal_voc", ["labels"]))
    result = pipeline.batch(**wf.to_device(data, DEVICE), keys=range(3))
    torch.testing.assert_close(result, wf.to_device(pipeline.batch(**data, keys=range(3)), DEVICE))


@pytest.mark.parametrize("name", CORE)
def test_the_core_recipes_match_the_cpu_from_the_first_batch_until_all_is_traced(name):
    host, device = (as_tensors(batch_of(CORE[name], 32), place) for place in ("cpu", DEVICE))
    reference, augment = pipeline_for(CORE[name]), pipeline_for(CORE[name])
    for turn in range(12):
        keys = range(turn * 32, turn * 32 + 32)
        expected, result = reference.batch(**host, keys=keys), augment.batch(**device, keys=keys)
        error = (result.pop("image") - expected.pop("image").to(DEVICE)).abs()
        assert error.mean((1, 2, 3)).max() < 0.01  # a level is 0.017
        if "mask" in host:
            assert (result.pop("mask").cpu() != expected.pop("mask")).float().mean() < 1e-4
        torch.testing.assert_close(result, expected, atol=0, rtol=0)


def test_batches_that_are_still_queued_keep_their_own_parameters():
    augment, images = wf.Compose(FUSING), stack(8)
    keys = [range(turn, turn + 8) for turn in range(40)]
    expected = [augment.batch(image=images, keys=batch_keys)["image"].cpu() for batch_keys in keys]

    def queued(batch_keys):
        with torch.cuda.stream(streams[batch_keys.start % 3]):
            torch.cuda._sleep(20_000_000)
            return augment.batch(image=images, keys=batch_keys)["image"]

    streams = [torch.cuda.Stream() for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(queued, keys))
    torch.cuda.synchronize()
    torch.testing.assert_close([result.cpu() for result in results], expected)


def test_a_loader_pins_its_batches_or_hands_them_over_on_the_callers_stream(tmp_path):
    dataset, augment = wf.CocoDataset(datasets.coco(tmp_path)), wf.recipes.imagenet(64)
    torch.cuda.init()
    expected = list(wf.Loader(dataset, augment, 1))
    assert all(batch["image"].is_pinned() for batch in expected)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)  # so that all transfers wait, while later batches ask for pinned memory
        batches = list(wf.Loader(dataset, augment, 1, device=DEVICE))
        assert all(tensor.is_cuda for batch in batches for tensor in (batch["image"], *batch["bboxes"]))
        torch.testing.assert_close(wf.to_host(batches), expected, atol=0, rtol=0)


@pytest.mark.parametrize("transforms", FAR, ids=lambda transforms: type(transforms[0]).__name__)
def test_offsets_beyond_32_bits(transforms):
    """Rows that lie 100 MB apart span 5 GB."""
    image, augment = on_device(speckle(50, 40, 3)), wf.Compose(transforms)
    expected = augment(image=image, key=0)["image"]
    memory = torch.empty(5 * 10**9, dtype=torch.uint8, device=DEVICE)
    source, out = (memory.as_strided(like.shape, (64, 10**8, 1), at) for like, at in ((image, 0), (expected, 192)))
    assert torch.equal(augment(image=source.copy_(image), key=0)["image"], expected)
    assert torch.equal(augment(image=image, key=0, out=out)["image"], expected)


def sanitized(script):
    """Without torch's cache, each tensor is an allocation whose bounds NVIDIA's checker knows."""
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    command = ["compute-sanitizer", "--error-exitcode=9", "--padding=4096", sys.executable, "-c", script]
    environment = {**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("first", range(0, 120, 15))
def test_hostile_chains_stay_inside_their_buffers(first):
    run = sanitized(
        f"from tests.support import hostile; print(sum(map(hostile.chain_on_gpu, range({first}, {first + 15}))), 'ran')"
    )
    assert not run.returncode, run.stdout[:3000] + run.stderr[-3000:]
    assert int(run.stdout.split(" ran")[0].split()[-1]) > 7


def test_a_kernel_that_strays_is_caught():
    script = """
import torch, warpfold as wf
from warpfold.backends.triton.kernels import samplers
samplers.fold = lambda code, value, *_: value + 1.0
wf.Compose([wf.Pad(8)])(image=torch.zeros(1, 16, 16, dtype=torch.uint8, device="cuda"))["image"].cpu()
"""
    assert "Invalid __global__ read" in sanitized(script).stdout
