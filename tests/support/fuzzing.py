"""Damaged and hostile files for our parsers. Each is read and used, or refused with a ValueError, within caps.

`python -m tests.support.fuzzing KIND FIRST COUNT` tries that many, and prints those that go wrong in any other way.
"""

import contextlib
import copy
import json
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import yaml

import warpfold as wf
from warpfold.data.coco import rle
from warpfold.steps import memory

from tests.catalogue import rows
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support import datasets
from tests.support.paths import SAMPLES
from tests.support.pictures import speckle
from tests.support.smauglab_cases import FIXED, RANDOM, config

SECONDS = 10
BYTES = 3 << 30
NUMBERS = [0, -1, 1, 2, 0.5, 1e-30, -1e-9, 255, 999, 10**5, 2**31, -(2**31), 10**12, 2**64, 1e30, -1e38, 1e308, 10**400]
VALUES = [*NUMBERS, float("nan"), float("inf"), None, True, "", "7", "é\0\ud800", [], {}, [[]], [None], [1, 2]]
VALUES += [
    {"__tuple__": 3},
    {"__array__": {"dtype": "int8", "shape": [10**12, 0], "values": []}},
    {"__items__": [[[], 1]]},
]
SCRAPS = [
    *"{}[]:,\"'\\-.#&*!|>%@ \t\r\n\0;e9",
    "\ufeff",
    "1e999",
    "nan",
    "<<: ",
    "&a ",
    "*a",
    "!!set ",
    "? ",
    "9" * 5000,
]


@contextlib.contextmanager
def capped():
    """A cap on memory turns into MemoryError, and one on processor time into TimeoutError."""

    def too_slow(*_):
        raise TimeoutError

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (used + BYTES, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def _slots(holder):
    """Yield each (dict or list, key or index) in a document, at any depth."""
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _slots(holder[key])


def changed(rng, document):
    """Return a copy of the document with a few values replaced, removed or repeated."""
    document = copy.deepcopy(document)
    for _ in range(rng.choice([1, 1, 2, 4])):
        if not (slots := list(_slots(document))):
            break
        (holder, key) = rng.choice(slots)
        (other, its_key) = rng.choice(slots)
        way = rng.random()
        if way < 0.1:
            del holder[key]
        elif way < 0.2:
            holder[key] = copy.deepcopy(other[its_key])
        elif way < 0.3 and isinstance(holder[key], list):
            holder[key] = [rng.choice(NUMBERS)] * len(holder[key]) if way < 0.27 else holder[key] * 3
        else:
            numeric = type(holder[key]) in (int, float) and way < 0.8
            holder[key] = copy.deepcopy(rng.choice(NUMBERS if numeric else VALUES))
    return document


def damaged(rng, text):
    """Return the text with a few spans replaced by scraps, by nothing, or by other parts of itself."""
    for _ in range(rng.choice([1, 1, 3])):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 5, 40, len(text)])
        elsewhere = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice([*SCRAPS, "", text[elsewhere : elsewhere + 30]]) + text[end:]
    return text


def _written(path, text):
    path.write_bytes(text.encode(errors="surrogatepass"))
    return path


@cache
def _configs():
    """Return lists of documents, each with whether it is for volumes. A list that repeats is chosen more often."""
    files = [yaml.full_load(path.read_text("utf-8")) for path in sorted(SAMPLES.glob("[av]*-1*.*"))]
    planar = [wf.to_dict(wf.Compose([row.make()])) for row in rows() if not row.data]
    volumetric = [wf.to_dict(wf.Compose([row.make()])) for row in VOLUME_ROWS + INTENSITY_ROWS]
    smauglab = [config(*case) for case in {**FIXED, **RANDOM}.items() if "Domain" not in case[0]]
    return [(files, False), *[(planar, False)] * 4, (volumetric, True), (json.loads(json.dumps(smauglab)), True)]


def try_config(rng, folder):
    documents, is_volumetric = rng.choice(_configs())
    document = rng.choice(documents)
    way = rng.random()
    if way < 0.8:
        path = _written(folder / "recipe.json", json.dumps(changed(rng, document)))
    elif way < 0.87:
        path = _written(folder / "recipe.json", damaged(rng, json.dumps(document, indent=1)))
    else:
        path = _written(folder / "recipe.yaml", damaged(rng, yaml.dump(document)))
    try:
        augment = wf.load(path)
    except ValueError as error:
        assert str(path) in str(error)
        return
    wf.from_dict(wf.to_dict(augment))
    if is_volumetric:
        augment(volume=speckle(9, 12, 14, 1, dtype=np.float32), mask3d=speckle(9, 12, 14) // 100)
    elif isinstance(augment, wf.Compose) and not (augment.bbox_params or augment.keypoint_params):
        augment.bbox_params = {"format": "pascal_voc"}
        augment.keypoint_params = {"format": "xy"}
        labels = {"bboxes": [[3, 4, 50, 60]], "keypoints": [[9, 9]]} if rng.random() < 0.5 else {}
        augment(image=speckle(121, 163, 3), mask=speckle(121, 163) // 100, **labels, key=0)
    else:
        augment(image=speckle(121, 163, 3))


@cache
def _records():
    stored = [json.loads((SAMPLES / f"replay-{version}.json").read_text("utf-8")) for version in (1, 3)]
    return [record for each in stored for record, *_ in each.values()]


def try_replay(rng, folder):
    record = rng.choice(_records())
    part = rng.choice(["draws", "draws", "transforms", None])
    record = {**record, part: changed(rng, record[part])} if part else changed(rng, record)
    with contextlib.suppress(ValueError):
        wf.ReplayCompose.replay(record, image=speckle(121, 163, 3), mask=speckle(121, 163))


def _use(kind, path, **options):
    try:
        list(kind(path, **options).with_transform(wf.Compose([wf.Rotate(p=1)], seed=0)))
    except ValueError as error:
        assert str(path.parent) in str(error), error


@cache
def _coco(folder):
    def with_runs(document):
        for entry, encode in zip(document["annotations"], (rle.to_text, np.ndarray.tolist)):
            size = [document["images"][0][side] for side in ("height", "width")]
            entry["segmentation"] = {"size": size, "counts": encode(rle.from_mask(np.tri(*size, -70)))}
        document["annotations"][2].update(segmentation=[], attributes={"occluded": False, "rotation": 30.0})

    return json.loads(datasets.coco(folder, 2, with_runs).read_text("utf-8"))


def try_coco(rng, folder):
    document = _coco(folder)
    text = json.dumps(changed(rng, document)) if rng.random() < 0.8 else damaged(rng, json.dumps(document, indent=1))
    targets = rng.sample(["labels", "polygons", "masks", "keypoints", "iscrowd", "rows", "image_id"], 4)
    _use(wf.CocoDataset, _written(folder / "changed.json", text), targets=targets, errors=rng.choice(["raise", "skip"]))


def try_rle(rng, folder):
    runs = rle.from_mask(np.random.default_rng(rng.getrandbits(32)).random((9, 40)) < rng.random() ** 4)
    text = rle.to_text(runs)
    np.testing.assert_array_equal(rle.from_text(text), runs)
    at = rng.randrange(len(text))
    text = (
        damaged(rng, text)
        if rng.random() < 0.3
        else text[:at] + chr(rng.randint(48, 111)) * rng.randint(1, 8) + text[at:]
    )
    document = copy.deepcopy(_coco(folder))
    document["annotations"][0].update(segmentation={"size": [9, 40], "counts": text}, bbox=[])
    _use(wf.CocoDataset, _written(folder / "changed.json", json.dumps(document)), targets=["masks"])


@cache
def _yolo(folder, task):
    with datasets.yolo(folder / task, task, 2).open("a", encoding="utf-8") as config:
        config.write("path: .\nchannels: 3\n")
    return {
        path: path.read_text("utf-8") for path in (folder / task / "data.yaml", folder / task / "labels/train/0.txt")
    }


def try_yolo(rng, folder):
    task = rng.choice(["detect", "segment", "pose", "obb"])
    files = dict(_yolo(folder, task))
    way = rng.random()
    settings, labels = files
    if way < 0.3:
        files[settings] = json.dumps(changed(rng, yaml.safe_load(files[settings])))
    elif way < 0.6:
        table = changed(rng, [[float(word) for word in line.split()] for line in files[labels].split("\n")])
        files[labels] = "\n".join(" ".join(map(str, row)) if isinstance(row, list) else str(row) for row in table)
    else:
        path = rng.choice([settings, labels])
        files[path] = damaged(rng, files[path])
    for path, text in files.items():
        _written(path, text)
    _use(wf.YoloDataset, settings, errors=rng.choice(["raise", "skip"]))


KINDS = {"config": try_config, "replay": try_replay, "coco": try_coco, "rle": try_rle, "yolo": try_yolo}


def faults(kind, seeds, folder):
    """Yield a line for each seed whose file ends in anything but a result or a clear refusal."""
    for seed in seeds:
        try:
            with capped(), mock.patch.object(memory, "MOST_BYTES", BYTES // 12), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                KINDS[kind](random.Random(seed), folder)
        except Exception as error:
            if isinstance(error, ValueError | TypeError) and re.match(r"[\w\[\] ]+(, line \d+)?: ", str(error)):
                continue  # it starts by naming a transform or a target
            place = [frame for frame in traceback.extract_tb(error.__traceback__) if "warpfold" in frame.filename]
            where = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in place[-3:]]
            yield f"{kind} {seed}: {error!r:.160} at {' '.join(where)}"


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    with tempfile.TemporaryDirectory() as scratch:
        for fault in faults(sys.argv[1], range(first, first + count), Path(scratch)):
            print(fault, flush=True)
    print("done")
