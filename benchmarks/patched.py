"""Unedited frameworks that build their own pipelines, under `python` and under `warpfold run`.

RF-DETR's rows need `pip install --no-deps rfdetr==1.13.0 supervision pyDeprecate==0.9.* defusedxml`.
"""

import compileall
import importlib.util
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import warpfold

from .loading import dataset_of
from .patched_job import EPOCHS, JOBS
from .timing import print_table

COUNTS, TURNS = {"Timm": 1000, "RF-DETR": 300}, 2
WHITE = 255 * 0.226
"""Grey levels in one unit of a picture that has ImageNet's normalisation."""


def _write(folder, count):
    """The same photographs as COCO's annotations and as folders of classes."""
    dataset_of(folder, (375, 500), count)
    document = json.loads((path := folder / "annotations.json").read_text())
    for id, row in enumerate(document["annotations"]):
        row.update(id=id, area=row["bbox"][2] * row["bbox"][3], iscrowd=0)
    path.write_text(json.dumps({**document, "categories": [{"id": id, "name": str(id)} for id in range(80)]}))
    for row in document["images"]:
        (class_folder := folder / "classes" / Path(row["file_name"]).stem).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / row["file_name"], class_folder / f"{row['id']}.jpg")


def _job(name, folder, *launcher):
    """Its CPU seconds after the imports, its fixed samples, and what `run` printed."""
    command = [sys.executable, *launcher, "-m", "benchmarks.patched_job", name, folder, folder / "results"]
    variables = {**os.environ, "WARPFOLD_CACHE": str(folder / "cache")}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return *pickle.loads((folder / "results").read_bytes()), done.stderr[done.stderr.find("warpfold: ") :]


def _differences(ours, theirs):
    """Of the pictures in grey levels, and of the labels in words."""
    levels = np.mean([np.abs(one[0] - other[0]).mean() for one, other in zip(ours, theirs)]) * WHITE
    unequal = {}
    for (_, one), (_, other) in zip(ours, theirs):
        assert one.keys() == other.keys()
        for key in one:
            assert one[key].shape == other[key].shape, key
            if share := np.mean(~np.isclose(one[key], other[key], rtol=1e-5, atol=1e-5)):
                unequal[key] = max(share, unequal.get(key, 0))
    return f"{levels:.2f}", ", ".join(f"{key}: {share:.4%} differ" for key, share in unequal.items()) or "equal"


def report(*names, turns=TURNS):
    compileall.compile_dir(warpfold.__path__[0], quiet=1)  # as installing does
    rows, summaries = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (module, _) in JOBS.items():
            if names and name not in names:
                continue
            if not importlib.util.find_spec(package := module.partition(".")[0]):
                print(f"{name}: {package} is not installed")
                continue
            (folder := Path(scratch, name)).mkdir()
            _write(folder, COUNTS[name])
            first = _job(name, folder, "-m", "warpfold", "run")[0]
            pairs = [(_job(name, folder), _job(name, folder, "-m", "warpfold", "run")) for _ in range(turns)]
            before, again = np.mean([[theirs[0], ours[0]] for theirs, ours in pairs], axis=0)
            theirs, ours = pairs[-1]
            times = f"{before:.1f}", f"{before / first:.2f}x", f"{before / again:.2f}x"
            rows.append([name, COUNTS[name], *times, *_differences(ours[1], theirs[1])])
            summaries.append(f"{name}\n{ours[2]}")
    header = ["framework", "files", "python, s", "run, first", "run, again", "pictures differ by", "labels"]
    print_table(f"{EPOCHS} epochs of JPEG files: CPU time of all processes after the imports", header, rows)
    print("", *summaries, sep="\n")
