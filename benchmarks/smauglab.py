"""SmaugLab's default config on batches of two volumes. It needs an older Kornia than the other sections do."""

import json
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path

import torch
from smauglab.transforms.gpu.transforms import AugTransformsGPU

import warpfold as wf
from warpfold.backends.triton.kernels.operation import FAMILY_NAMES

from . import launches
from .device import finished, host_time, name_of, print_profile
from .timing import cpu_times, print_table
from .volumes import DRAWS, mean_of_draws, megabytes
from tests.support.scans import phantom


def _idle(node):
    return {key: 0 if key == "p" else _idle(child) for key, child in node.items()} if isinstance(node, dict) else node


def _configs():
    """Each one's name, and a file of it."""
    default = json.loads((files("smauglab") / "configs" / "transform_params_gpu.json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        for name, config in (("default", default), ("every p=0", _idle(default))):
            (path := Path(folder, f"{name}.json")).write_text(json.dumps(config))
            yield name, path


def _entrants(path, side, device, backend="auto"):
    volume, labels = (torch.tensor(array).float().reshape(1, 1, *(side,) * 3) for array in phantom((side,) * 3))
    batch = [tensor.repeat(2, 1, 1, 1, 1).to(device) for tensor in ((volume - volume.mean()) / volume.std(), labels)]
    ours = wf.load(path)
    ours.seed, ours.backend = 0, backend

    def prepared(function):
        return partial(finished, device, function, *finished(device, lambda: [tensor.clone() for tensor in batch]))

    functions = {
        "warpfold": lambda volume, labels: ours.batch(volume=volume, mask3d=labels, threads=1),
        "stand-in": wf.fuse(AugTransformsGPU(str(path)).to(device), strict=True, backend=backend),
        "SmaugLab": AugTransformsGPU(str(path)).to(device),
        "copy": lambda volume, labels: (volume.clone(), labels.clone()),
    }
    return {name: partial(prepared, function) for name, function in functions.items()}


def _unfinished(prepare):
    """The call, without the wait for the device."""
    _, *call = prepare().args
    return partial(*call)


def _compared(device, more_header, more):
    """`more(entrants)` gives the last columns."""
    torch.set_num_threads(1)
    rows = []
    for name, path in _configs():
        for side in DRAWS:
            entrants = _entrants(path, side, device)
            for _ in range(200):  # as many as our other entrant makes before it is timed
                entrants["stand-in"]()()
            ours, fused, theirs, copied = mean_of_draws(entrants, side)
            times = f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x", f"{copied:.2f}"
            stand_in = f"{fused:.2f}", f"{theirs / fused:.1f}x"
            rows.append([name, f"{side}³", *times, *stand_in, *more(f"{name}, {side}³", entrants)])
    header = ["config", "volumes", "warpfold, ms", "SmaugLab, ms", "speed-up", "a copy, ms"]
    header += ["stand-in, ms", "its speed-up", *more_header]
    print_table(f"SmaugLab's config on the {name_of(device)}, batches of 2", header, rows)


def report():
    header = "warpfold, MB", "SmaugLab, MB"
    _compared("cpu", header, lambda _, entrants: [megabytes(entrants[who]) for who in ("warpfold", "SmaugLab")])


def report_gpu(device="cuda"):
    calls = {}

    def host(name, entrants):
        return [f"{host_time(device, calls.setdefault(name, _unfinished(entrants['warpfold']))) / 1e3:.2f}"]

    _compared(device, ["our host, ms"], host)
    print_profile("Its kernels", device, calls)


def report_host():
    """What can be shown without a GPU. At 8³, nearly all of SmaugLab's time is what its host would spend."""
    torch.set_num_threads(1)
    rows, kernels = [], []
    for name, path in _configs():
        entrants = _entrants(path, 8, "cpu", "triton")
        calls = {
            "ours": [_unfinished(entrants["warpfold"])],
            "theirs": [lambda makers=entrants: makers["SmaugLab"]()()],
        }
        calls["stand-in"] = [_unfinished(entrants["stand-in"])]
        with launches.skipped() as counted:
            for _ in range(1000):
                calls["ours"][0]()
            each = [f"{count / 1000:.1f}" for count in (counted.count, counted.waits)]
            used = sorted(counted.kernels, key=lambda operations: min(operations).family)
            for _ in range(1000):
                calls["stand-in"][0]()
            ours, theirs, fused = cpu_times(calls, rounds=30, seconds=0.2).values()
        times = f"{ours / 1e3:.2f}", f"{theirs / 1e3:.2f}", f"{theirs / ours:.1f}x"
        rows.append([name, *times, *each, len(used), f"{fused / 1e3:.2f}", f"{theirs / fused:.1f}x"])
        kernels = kernels or used
    header = ["config", "our host, ms", "SmaugLab, ms", "ratio", "launches", "waits", "kernels"]
    header += ["stand-in, ms", "its ratio"]
    print_table("Batches of two 8³ volumes, with our launches skipped", header, rows)
    rows = [
        [
            FAMILY_NAMES[min(operations).family],
            len(operations),
            f"{report['seconds']:.1f}",
            report["registers"],
            report["spilled"],
        ]
        for operations, report in zip(kernels, launches.compiled(kernels, 90))
    ]
    header = ["kernel", "operations", "seconds to compile", "registers", "spilled bytes"]
    print_table("The default config's kernels, for sm_90", header, rows)
