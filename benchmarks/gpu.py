"""On a GPU: the core recipes against Kornia and against torchvision drawing for each sample, nnU-Net, and transfers."""

import sys
from functools import partial

import torch
from torchvision import tv_tensors

import warpfold as wf
from warpfold.backends.triton.kernel import kernel_for
from warpfold.interop.nnunet.device_recipe import DeviceRecipe

from . import volume_recipes
from .batches import as_tensors, batch_of, pipeline_for
from .device import finished, host_time, name_of, print_profile
from .recipes import CORE
from .timing import geometric_mean, mean_times, print_table
from .torch_peers import kornia_pipeline, torchvision_pipeline

WARM_UP = 10_000
"""Samples, in which the kernels compile and most traces are recorded."""
COUNTS = 32, 256
NNUNET_SIDE, NNUNET_DRAWS = 128, 400


def _kornia(recipe, batch, device):
    """It takes floats, so the conversion is part of its time, as it is of ours."""
    pipeline = kornia_pipeline(recipe).to(device)
    boxes = [torch.stack([*map(torch.from_numpy, batch["bboxes"])]).to(device)] if recipe.boxes else []
    return lambda: pipeline(batch["image"] / 255, *[batch["mask"][:, None].float()] if recipe.mask else (), *boxes)


def _torchvision(recipe, batch, device):
    pipeline, samples = torchvision_pipeline(recipe), [{"image": tv_tensors.Image(image)} for image in batch["image"]]
    for index, sample in enumerate(samples):
        if recipe.mask:
            sample["mask"] = tv_tensors.Mask(batch["mask"][index])
        if recipe.boxes:
            boxes = batch["bboxes"][index]
            sample["boxes"] = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=recipe.size, device=device)
            sample["labels"] = torch.from_numpy(batch["labels"][index]).to(device)

    def run():
        results = list(map(pipeline, samples))
        return [torch.stack([result[name] for result in results]) for name in ("image", "mask") if name in results[0]]

    return run


def entrants(recipe, count, device):
    batch = as_tensors(batch_of(recipe, count), device)
    ours = partial(pipeline_for(recipe, backend="triton").batch, **batch)
    return {
        "warpfold": ours,
        "kornia": _kornia(recipe, batch, device),
        "torchvision": _torchvision(recipe, batch, device),
    }


def _times(device, calls):
    """Mean microseconds until each call's results are complete."""
    entrants = {who: [partial(finished, device, call)] for who, call in calls.items()}
    return mean_times(entrants, rounds=8, patience=1.5, warm_up=0.3).values()


def _warm_up(call, calls):
    """Return how many kernels compiled after the first call."""
    call()
    compiled = kernel_for.cache_info().misses
    for _ in range(calls):
        call()
    return kernel_for.cache_info().misses - compiled


def core(device, names=()):
    for count in COUNTS:
        rows, ratios, ours_by_name = [], [], {}
        for name in [name.lower() for name in names] or CORE:
            calls = entrants(CORE[name], count, device)
            late = _warm_up(ours_by_name.setdefault(name, calls["warpfold"]), WARM_UP // count)
            (ours, *theirs), host = _times(device, calls), host_time(device, calls["warpfold"])
            ratios.append([taken / ours for taken in theirs])
            times = (f"{taken / 1e3:.2f}" for taken in (ours, host, *theirs))
            rows.append([name, *times, *(f"{ratio:.1f}x" for ratio in ratios[-1]), late])
        rows.append(
            ["geometric mean", *[""] * 4, *(f"**{geometric_mean(column):.1f}x**" for column in zip(*ratios)), ""]
        )
        header = ["recipe", "warpfold", "its host", "kornia", "torchvision", "over kornia", "over torchvision"]
        print_table(f"{name_of(device)}, batches of {count}: milliseconds", [*header, "late compiles"], rows)
        print_profile(f"The kernels for batches of {count}", device, ours_by_name)


def nnunet(device):
    """The patches that nnU-Net cuts out are larger than its results, so their upload is timed too."""
    recipe = DeviceRecipe(volume_recipes.nnunet(NNUNET_SIDE), seed=0, backend="triton")
    host = [torch.stack([tensor] * 2) for tensor in volume_recipes.nnunet_sample(NNUNET_SIDE).values()]
    host = [tensor.pin_memory() for tensor in host] if device == "cuda" else host
    call = partial(recipe, *(tensor.to(device) for tensor in host))
    late = _warm_up(call, NNUNET_DRAWS)
    uploading = {"there": call, "uploaded": lambda: recipe(*(tensor.to(device, non_blocking=True) for tensor in host))}
    times = [f"{taken / 1e3:.2f}" for taken in (*_times(device, uploading), host_time(device, call))]
    header = ["on the device", "with the upload", "its host", "late compiles"]
    print_table(f"nnU-Net's recipe for 2x{NNUNET_SIDE}³, with deep supervision: milliseconds", header, [[*times, late]])
    print_profile("Its kernels", device, {"nnU-Net": call})


def transfers(device):
    """A detection batch on its way to the host: 16 images, each with 7 boxes and their labels."""
    labels = {"bboxes": [torch.rand(7, 4) for _ in range(16)], "labels": [torch.arange(7) for _ in range(16)]}
    pictures = {"image": [torch.zeros(3, 224, 224, dtype=torch.uint8) for _ in range(16)]}
    rows = []
    for name, given in (("boxes and labels", labels), ("with the images", pictures | labels)):
        batch = wf.to_device(given, device)
        each = partial(lambda batch: {key: [tensor.cpu() for tensor in column] for key, column in batch.items()}, batch)
        ours, theirs = _times(device, {"to_host": partial(wf.to_host, batch), "each": each})
        rows.append([name, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x"])
    print_table("16 images of 7 boxes: microseconds", ["batch", "to_host", "a transfer for each", "speed-up"], rows)


def report(*names):
    if not torch.cuda.is_available():
        sys.exit("this section needs a CUDA device")
    core("cuda", names)
    if not names:
        nnunet("cuda")
        transfers("cuda")
