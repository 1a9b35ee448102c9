"""Epochs after the first, from our cache and from other loaders' caches: images for each second of CPU time.

Each entrant has a process of its own (`cached_loaders`), and they take turns at an epoch each.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from .recipes import Recipe
from .timing import print_table
from tests.support.releases import installed

EPOCHS = 8
TURBOLOADER = ["turboloader==2.39.0"]
ULTRALYTICS = ["ultralytics==8.4.190", "psutil==7.2.2"]
DALI = [
    *("nvidia-dali-cuda130==2.4.0", "nvidia-nvimgcodec-cu13==0.9.0.20", "nvidia-libnvcomp-cu13==5.3.0.16"),
    *("astunparse==1.6.3", "gast==0.7.0", "libcst==1.10.0", "makefun==1.16.0", "nvtx==0.2.17", "optree==0.20.0"),
]
CASES = {
    "Imagenet": (
        (375, 500),
        1024,
        {
            "warpfold, cache": ("imagenet cache", []),
            "warpfold, files": ("imagenet", []),
            "TurboLoader, cache of 433x433": ("turboloader 433", TURBOLOADER),
            "TurboLoader, files": ("turboloader", TURBOLOADER),
            "DALI on the CPU, files": ("dali", DALI),
            "warpfold, cache of 222x296": ("imagenet cache 296", []),
            "TurboLoader, cache of 256x256": ("turboloader 256", TURBOLOADER),
        },
    ),
    "YOLO": (
        (480, 640),
        256,
        {
            "warpfold, cache": ("yolo cache", []),
            "warpfold, files": ("yolo", []),
            'Ultralytics, cache="ram"': ("ultralytics ram", ULTRALYTICS),
            "Ultralytics, files": ("ultralytics", ULTRALYTICS),
        },
    ),
}
"""The images' size and count, and each entrant's arguments and packages. TurboLoader's cache holds only squares, so it
gets one with as many pixels as the images have, and also a small one."""
OFFLINE = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "NO_ALBUMENTATIONS_UPDATE": "1",
}


def write_dataset(folder, size, count):
    """Four photographs at quality 90, each in many files, as a YOLO dataset, a class folder and a tar file."""
    images, labels = folder / "images/train", folder / "labels/train"
    images.mkdir(parents=True)
    labels.mkdir(parents=True)
    for place, sample in enumerate(Recipe(size, [], boxes=12).samples()):
        Image.fromarray(sample["image"]).save(photo := folder / "photo.jpg", quality=90)
        low, high = np.split(sample["bboxes"] / (size[::-1] * 2), 2, axis=1)
        rows = np.column_stack([sample["labels"], (low + high) / 2, high - low])
        for index in range(place, count, 4):
            (images / f"{index:05}.jpg").write_bytes(photo.read_bytes())
            np.savetxt(labels / f"{index:05}.txt", rows, "%.6g")
    (folder / "data.yaml").write_text("train: images/train\nnc: 80\n")
    with tarfile.open(folder / "images.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for path in sorted(images.iterdir()):
            archive.add(path, path.name)


def _answer(process):
    """The words of the entrant's next answer. Its library may print other lines."""
    line = next((line for line in process.stdout if line.startswith("answer: ")), "answer: failed its process ended")
    if (words := line.split()[1:])[0] == "failed":
        raise RuntimeError(" ".join(words[1:]))
    return words


def _started(stack, folder, setting):
    """The entrant's process, once it has made its loader."""
    arguments, requirements = setting
    try:
        packages = list(map(str, map(installed, requirements)))
    except AssertionError as error:
        raise RuntimeError(f"pip failed: {str(error).strip().splitlines()[-1]}") from None
    path = os.pathsep.join(filter(None, [*packages, os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, **OFFLINE, "PYTHONPATH": path, "YOLO_CONFIG_DIR": str(folder)}
    # DALI looks for its decoders beside itself, or else on this path.
    decoders = [str(place) for package in packages for place in Path(package).glob("nvidia/nvimgcodec")]
    variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [*decoders, os.environ.get("LD_LIBRARY_PATH")]))
    command = [sys.executable, "-W", "ignore", "-m", "benchmarks.cached_loaders", folder, *arguments.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = stack.enter_context(subprocess.Popen(command, env=variables, **pipes))
    _answer(process)
    return process


def _epoch(process):
    """Images, CPU seconds, seconds on the clock, and page faults that went to the disk."""
    print(file=process.stdin, flush=True)
    return list(map(float, _answer(process)))


def _of_those_that_work(entrants, function):
    results = {}
    for entrant, value in entrants.items():
        try:
            results[entrant] = function(value)
        except RuntimeError as error:
            print(f"{entrant} is skipped: {error}")
    return results


def report(*names):
    for name in names or CASES:
        size, count, entrants = CASES[name]
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            write_dataset(Path(folder), size, count)
            processes = _of_those_that_work(entrants, partial(_started, stack, Path(folder)))
            processes = {entrant: processes[entrant] for entrant in _of_those_that_work(processes, _epoch)}
            epochs = np.array([list(map(_epoch, processes.values())) for _ in range(EPOCHS)])
        images, cpu, clock, faults = epochs.sum(axis=0).T
        rates = images / cpu
        second = epochs[0, :, 0] / epochs[0, :, 1]
        rows = [
            [entrant, *(f"{figure:,.0f}" for figure in figures), f"{rates[0] / figures[0]:.1f}x"]
            for entrant, *figures in zip(processes, rates, second, images / clock, faults)
        ]
        header = [
            "loader",
            "for each CPU second",
            "in epoch 2 alone",
            "for each second",
            "disk reads",
            "the first row's speed-up",
        ]
        print_table(f"{name}, {count:,} JPEGs of {size[0]}x{size[1]}, epochs 2 to {EPOCHS + 1}: images", header, rows)
