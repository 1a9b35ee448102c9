"""SmaugLab's default config on batches of two volumes. It needs an older Kornia than the other sections do."""

import json
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path

import torch
from smauglab.transforms.gpu.transforms import AugTransformsGPU

import warpfold as wf
from tests.scans import phantom

from .timing import print_table
from .volumes import DRAWS, mean_of_draws, megabytes


def _idle(node):
    return {key: 0 if key == "p" else _idle(own) for key, own in node.items()} if isinstance(node, dict) else node


def _entrants(path, side, device):
    volume, labels = (torch.tensor(own).float().reshape(1, 1, *(side,) * 3) for own in phantom((side,) * 3))
    batch = [own.repeat(2, 1, 1, 1, 1).to(device) for own in ((volume - volume.mean()) / volume.std(), labels)]
    ours = wf.load(path)
    ours.set_random_seed(0)

    def finished(function, *tensors):
        result = function(*tensors)
        if device == "cuda":
            torch.cuda.synchronize()
        return result

    def prepared(function):
        return partial(finished, function, *finished(lambda: [own.clone() for own in batch]))

    functions = {
        "warpfold": lambda volume, labels: ours.batch(volume=volume, mask3d=labels, threads=1),
        "SmaugLab": AugTransformsGPU(str(path)).to(device),
        "copy": lambda volume, labels: (volume.clone(), labels.clone()),
    }
    return {name: partial(prepared, function) for name, function in functions.items()}


def report(device="cpu"):
    torch.set_num_threads(1)
    default, rows = json.loads((files("smauglab") / "configs" / "transform_params_gpu.json").read_text()), []
    with tempfile.TemporaryDirectory() as folder:
        for name, config in (("default", default), ("every p=0", _idle(default))):
            (path := Path(folder, f"{name}.json")).write_text(json.dumps(config))
            for side in DRAWS:
                ours, theirs, copied = mean_of_draws(entrants := _entrants(path, side, device), side)
                rows.append(
                    [name, f"{side}³", f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x", f"{copied:.2f}"]
                )
                rows[-1] += [megabytes(entrants[who]) if device == "cpu" else "" for who in ("warpfold", "SmaugLab")]
    header = [
        "config",
        "volumes",
        "warpfold, ms",
        "SmaugLab, ms",
        "speed-up",
        "a copy, ms",
        "warpfold, MB",
        "SmaugLab, MB",
    ]
    print_table(f"SmaugLab's config on the {device}, batches of 2", header, rows)


def report_gpu():
    report("cuda")
