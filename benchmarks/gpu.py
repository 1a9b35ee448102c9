"""The core recipes on a GPU, against Kornia and against torchvision drawing for each sample."""

import statistics
import sys
import time
from functools import partial

import torch
from torchvision import tv_tensors

from warpfold.backends.triton.kernel import kernel_for

from .batches import as_tensors, batch_of, pipeline_for
from .entrants import kornia_pipeline, torchvision_pipeline
from .recipes import CORE
from .timing import geometric_mean, mean_times, print_table

WARM_UP = 10_000
"""Samples, in which the kernel compiles and most traces are recorded."""


def _kornia(recipe, batch, device):
    """It takes floats, so the conversion is part of its time, as it is of ours."""
    pipeline = kornia_pipeline(recipe).to(device)
    boxes = [torch.stack([*map(torch.from_numpy, batch["bboxes"])]).to(device)] if recipe.boxes else []
    return lambda: pipeline(batch["image"] / 255, *[batch["mask"][:, None].float()] if recipe.mask else (), *boxes)


def _torchvision(recipe, batch, device):
    pipeline, samples = torchvision_pipeline(recipe), [{"image": tv_tensors.Image(own)} for own in batch["image"]]
    for index, sample in enumerate(samples):
        if recipe.mask:
            sample["mask"] = tv_tensors.Mask(batch["mask"][index])
        if recipe.boxes:
            boxes = batch["bboxes"][index]
            sample["boxes"] = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=recipe.size, device=device)
            sample["labels"] = torch.from_numpy(batch["labels"][index]).to(device)

    def run():
        results = list(map(pipeline, samples))
        return [torch.stack([own[name] for own in results]) for name in ("image", "mask") if name in results[0]]

    return run


def entrants(recipe, count, device):
    batch = as_tensors(batch_of(recipe, count), device)
    ours = partial(pipeline_for(recipe, backend="triton").batch, **batch)
    return {
        "warpfold": ours,
        "kornia": _kornia(recipe, batch, device),
        "torchvision": _torchvision(recipe, batch, device),
    }


def _finished(call):
    call()
    torch.cuda.synchronize()


def _host_time(call):
    """Microseconds until the call returns, with the device idle at its start."""
    times = []
    for _ in range(50):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        torch.cuda.synchronize()
    return statistics.mean(times) * 1e6


def _steady_times(own):
    """Our time, our host's and the peers', without compiling, which a rare draw can cause long after the warm-up."""
    calls = {who: [partial(_finished, call)] for who, call in own.items()}
    while True:
        compiled = kernel_for.cache_info().misses
        ours, *theirs = mean_times(calls, rounds=8, patience=1.5, warm_up=0.3).values()
        host = _host_time(own["warpfold"])
        if kernel_for.cache_info().misses == compiled:
            return ours, host, *theirs
        print("A kernel compiled, so this recipe is timed again.", file=sys.stderr)


def report(*names):
    if not torch.cuda.is_available():
        sys.exit("this section needs a CUDA device")
    for count in (32, 256):
        rows, ratios = [], []
        for name in [name.lower() for name in names] or CORE:
            own = entrants(CORE[name], count, "cuda")
            for _ in range(WARM_UP // count):
                own["warpfold"]()
            ours, host, *theirs = _steady_times(own)
            ratios.append([taken / ours for taken in theirs])
            times = (f"{taken / 1e3:.2f}" for taken in (ours, host, *theirs))
            rows.append([name, *times, *(f"{ratio:.1f}x" for ratio in ratios[-1])])
        rows.append(["geometric mean", *[""] * 4, *(f"**{geometric_mean(own):.1f}x**" for own in zip(*ratios))])
        header = ["recipe", "warpfold", "its host", "kornia", "torchvision", "over kornia", "over torchvision"]
        print_table(f"{torch.cuda.get_device_name()}, batches of {count}: milliseconds", header, rows)
