"""torchvision's pipelines, as they are and through `fuse`."""

from functools import partial

import torch

import warpfold

from .memory import peak_bytes
from .timing import cpu_times, geometric_mean, print_table
from .vision_recipes import RECIPES, inputs, unused_annotations

torch.set_num_threads(1)

TIMED = "imagenet", "C1", "C2", "D1", "D2", "D3", "S1"


def _calls(pipeline, arguments):
    return [partial(pipeline, *one) for one in arguments]


def _pair(name):
    return RECIPES[name](), warpfold.fuse(RECIPES[name](), strict=True)


def report(*names):
    rows, ratios = [], []
    for name in [name if name in RECIPES else name.lower() for name in names] or TIMED:
        rows.append([name])
        ratios.append([])
        for pillow in (True, False):
            entrants = dict(enumerate(_calls(pipeline, inputs(name, pillow)) for pipeline in _pair(name)))
            native, ours = cpu_times(entrants, rounds=20).values()
            ratios[-1].append(native / ours)
            rows[-1] += f"{native:,.0f}", f"{ours:,.0f}", f"{native / ours:.1f}x"
        rows[-1] += (f"{peak_bytes(calls[0], 16) / 1e6:.1f}" for calls in entrants.values())
    means = [cell for column in zip(*ratios) for cell in ("", "", f"**{geometric_mean(column):.1f}x**")]
    header = [f"{kind}: {column}" for kind in ("PIL", "tensor") for column in ("native", "fused", "speed-up")]
    header = ["recipe", *header, "peak MB, native", "peak MB, fused"]
    print_table("torchvision's recipes: microseconds per sample", header, [*rows, ["geometric mean", *means, "", ""]])
    if not names:
        _unused_keys()


def _unused_keys():
    lean = inputs("D1", pillow=False)
    full = [(image, {**target, **unused_annotations()}) for image, target in lean]
    pipelines = dict(zip(("native", "fused"), _pair("D1")))
    times = cpu_times(
        {
            (name, given is full): _calls(pipeline, given)
            for name, pipeline in pipelines.items()
            for given in (lean, full)
        },
        rounds=40,
    )
    rows = [[name, f"{times[name, False]:,.0f}", f"{times[name, True]:,.0f}"] for name in pipelines]
    print_table("D1 with COCO's unused keys: microseconds", ["", "without", "with"], rows)
