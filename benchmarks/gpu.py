"""The core recipes on a GPU, against Kornia and against torchvision drawing for each sample."""

import sys
from functools import partial

import torch
from torchvision import tv_tensors

from .batches import as_tensors, batch_of, pipeline_for
from .entrants import kornia_pipeline, torchvision_pipeline
from .recipes import CORE
from .timing import geometric_mean, mean_times, print_table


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


def report(*names):
    if not torch.cuda.is_available():
        sys.exit("this section needs a CUDA device")
    for count in (32, 256):
        rows, ratios = [], []
        for name in [name.lower() for name in names] or CORE:
            calls = {who: [partial(_finished, call)] for who, call in entrants(CORE[name], count, "cuda").items()}
            for _ in range(5):
                calls["warpfold"][0]()  # compiling is no part of the warm-up's second
            ours, *theirs = mean_times(calls, rounds=5, patience=2, warm_up=0.3).values()
            ratios.append([time / ours for time in theirs])
            rows.append([name, *(f"{time / 1e3:.2f}" for time in (ours, *theirs)), *(f"{r:.1f}x" for r in ratios[-1])])
        rows.append(["geometric mean", "", "", "", *(f"**{geometric_mean(own):.1f}x**" for own in zip(*ratios))])
        header = ["recipe", "warpfold", "kornia", "torchvision", "over kornia", "over torchvision"]
        print_table(f"{torch.cuda.get_device_name()}, batches of {count}: milliseconds", header, rows)
