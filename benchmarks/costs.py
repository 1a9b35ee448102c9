"""What the container, start-up, memory and antialiasing cost."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial

import albumentations
import augrs
import torch
from torchvision import tv_tensors

import warpfold

from .entrants import OURS, same_vocabulary
from .memory import traced_peak
from .recipes import CORE, TINY, built, photographs
from .timing import cpu_times, print_table


def _echo(**data):
    return data


def container():
    image = photographs(32, 32)[0]
    keys = {f"key{n}": [n] for n in range(100)}
    names = "HorizontalFlip VerticalFlip Transpose RandomRotate90 Rotate Affine Perspective ColorJitter"
    names += " RandomBrightnessContrast RandomGamma ToGray GaussianBlur GaussNoise"
    idle = [(name, {"p": 0}) for name in names.split() * 2]
    calls = {"bare": partial(_echo, image=image), "bare keys": partial(_echo, image=image, **keys)}
    for library in (warpfold, albumentations):
        name, flip = library.__name__, library.Compose([library.HorizontalFlip(p=1)])
        calls[name, "none"] = partial(library.Compose([]), image=image)
        calls[name, "idle"] = partial(library.Compose(built(library, idle)), image=image)
        calls[name, "flip"], calls[name, "keys"] = partial(flip, image=image), partial(flip, image=image, **keys)
    tensor, flip = (
        torch.from_numpy(image).permute(2, 0, 1).contiguous(),
        warpfold.Compose([warpfold.HorizontalFlip(p=1)]),
    )
    calls["tensor"], calls["TVTensor"] = partial(flip, image=tensor), partial(flip, image=tv_tensors.Image(tensor))
    times = cpu_times({name: [call] for name, call in calls.items()}, rounds=100, seconds=0.005, warm_up=0.1)

    libraries, python = ("warpfold", "albumentations"), times["bare keys"] - times["bare"]
    rows = [
        ["an empty pipeline", *(times[name, "none"] for name in libraries)],
        ["26 transforms at p=0 add", *(times[name, "idle"] - times[name, "none"] for name in libraries)],
        [
            f"100 pass-through keys add, over Python's own {python:.1f}",
            *(times[name, "keys"] - times[name, "flip"] - python for name in libraries),
        ],
    ]
    rows = [[label, *(f"{time:.1f}" for time in cells)] for label, *cells in rows]
    rows.append(["a TVTensor adds, over a plain tensor", f"{times['TVTensor'] - times['tensor']:.1f}", "-"])
    print_table("The container: microseconds per call", ["", *libraries], rows)

    samples = TINY.samples()
    tiny = cpu_times({lib.__name__: same_vocabulary(lib, TINY, samples) for lib in (warpfold, augrs, albumentations)})
    print_table(
        "32x32 through pad, crop, flip and brightness: microseconds", list(tiny), [[f"{t:.1f}" for t in tiny.values()]]
    )


_START_UP = """
import time
start = time.perf_counter()
import warpfold
imported = time.perf_counter()
import sys, numpy
assert "torch" not in sys.modules
augment = warpfold.Compose([getattr(warpfold, name)(**arguments) for name, arguments in {transforms}])
sample = dict(image=numpy.ones((*{size}, 3), "uint8"), mask=numpy.ones({size}, "uint8") if {mask} else None)
ready = time.perf_counter()
augment(**sample)
print(imported - start, time.perf_counter() - ready)
"""


def start_up_and_memory():
    compileall.compile_dir(warpfold.__path__[0], quiet=1)  # as installing does
    rows = []
    for name, recipe in CORE.items():
        # Every transform fires, so that everything is compiled and every intermediate is made.
        recipe = replace(recipe, transforms=[(n, {**a, "p": 1}) for n, a in recipe.transforms])
        script = _START_UP.format(**vars(recipe))
        runs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder:
                command, cache = [sys.executable, "-c", script], {**os.environ, "WARPFOLD_CACHE": folder}
                first, again = (subprocess.check_output(command, env=cache, text=True).split() for _ in range(2))
            runs.append([*first, again[1]])
        seconds = [f"{statistics.median(map(float, column)):.2f}" for column in zip(*runs)]
        call = partial(OURS["channels last"](recipe, recipe.samples())[0], key=0)
        call()
        peak, result = traced_peak(call)
        output = sum(result[target].nbytes for target in ("image", "mask") if target in result)
        rows.append([name, *seconds, f"{peak / 1e6:.2f}", f"{output / 1e6:.2f}"])
    header = ["recipe", "import, s", "first call, s", "with the cache filled, s", "peak, MB", "of which output, MB"]
    print_table("Start-up and memory", header, rows)


def antialiasing():
    photos = photographs(224, 224)
    pipelines = {flag: warpfold.Compose([warpfold.Resize(56, 56)], antialias=flag) for flag in (False, True)}
    entrants = {flag: [partial(pipeline, image=photo) for photo in photos] for flag, pipeline in pipelines.items()}
    plain, antialiased = cpu_times(entrants, rounds=50, seconds=0.01).values()
    row = [f"{plain:.1f}", f"{antialiased:.1f}", f"{antialiased / plain:.2f}x"]
    print_table("Resizing 224 to 56: microseconds", ["plain", "antialiased", "ratio"], [row])
