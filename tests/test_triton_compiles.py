"""Every operation compiles for real GPUs, with exact divisions and without heavy spills."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

import warpfold as wf
from benchmarks.recipes import CORE
from warpfold.backends.triton import kernel, launch

from .catalogue import rows
from .catalogue.intensity import INTENSITY_ROWS
from .catalogue.volumes import VOLUME_ROWS
from .devices import DEVICE, on_device
from .pictures import as_type, photo, speckle
from .scans import phantom
from .smauglab_cases import FIXED, RANDOM, config
from .test_device_transforms import CHAIN
from .test_space import BENT, made

pytestmark = pytest.mark.device
MOST_SPILLED = 64
"""Bytes for each thread."""
SMAUGLAB = [config(*case) for case in {**FIXED, **RANDOM}.items() if "Domain" not in case[0]]
KERNELS = 8
"""All operations are dealt among so many. Each is then several times larger than a real pipeline's."""


@pytest.fixture
def needed(monkeypatch):
    """The operations of all launches. None really runs, unless the host waits for what it measures."""
    found = set()

    def recorded(operations):
        found.update(operations)
        is_survey = not any(operation.name.startswith("store") for operation in operations)
        return kernel.kernel_for(operations) if is_survey else defaultdict(lambda: lambda *args, **kwargs: None)

    monkeypatch.setattr(launch, "kernel_for", recorded)
    return found


def assert_compiles(kernels, capability, tmp_path):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    jobs = json.dumps([[kernel.source_of(frozenset(operations)), capability] for operations in kernels])
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py")]
    done = subprocess.run(command, input=jobs, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]
    reports = json.loads(done.stdout)
    print(reports)
    assert max(report["spilled"] for report in reports) <= MOST_SPILLED
    assert {name for report in reports for name in report["divisions"]} - {"sqrt.rn.f32"} == {"div.rn.f32"}
    return reports


@pytest.mark.parametrize("capability", [pytest.param(80, marks=pytest.mark.slow), 90])
def test_every_transform_compiles(capability, needed, tmp_path):
    image, mask = on_device(photo()), on_device(photo()[..., :1])
    for row in rows():
        wf.Compose([row.make()], backend="triton")(image=image, mask=mask, key=0, **row.data)
    for row in VOLUME_ROWS:
        wf.Compose([row.make()], backend="triton")(volume=on_device(speckle(9, 11, 14, 2)), key=0)
    for dtype in (np.float16, np.float64):
        data = {"image": on_device(as_type(photo(), dtype))[None], "mask": mask.long()[None], "keys": [0]}
        wf.Compose(CHAIN, backend="triton", antialias=True).batch(**data, dtype="bfloat16")
    assert_compiles([sorted(needed)[start::KERNELS] for start in range(KERNELS)], capability, tmp_path)


@pytest.mark.slow
def test_what_only_volumes_need_compiles(monkeypatch, tmp_path):
    """These launches run, since the host waits for what most of them make."""
    found, (volume, labels) = set(), phantom((6, 7, 9))
    monkeypatch.setattr(launch, "kernel_for", lambda own: found.update(own) or kernel.kernel_for(own))
    for transform in [*(row.make() for row in INTENSITY_ROWS), *map(made, BENT), *map(wf.from_dict, SMAUGLAB)]:
        wf.Compose([transform], backend="triton")(volume=on_device(volume), mask3d=on_device(labels[..., None]), key=0)
    for capability, start in ((80, 0), (90, 1)):
        assert_compiles([sorted(found)[own::4] for own in (start, start + 2)], capability, tmp_path)


@pytest.mark.parametrize("capability", [75, 90])
def test_the_core_recipes_leave_room_for_many_blocks(capability, needed, tmp_path):
    kernels = []
    for name in ("imagenet", "ssl", "segment"):
        needed.clear()
        transforms = [getattr(wf, kind)(**arguments) for kind, arguments in CORE[name].transforms]
        images = torch.zeros(3, *CORE[name].size, dtype=torch.uint8, device=DEVICE).expand(32, -1, -1, -1)
        masks = images[:, 0] if CORE[name].mask else None
        wf.Compose(transforms, backend="triton").batch(image=images, mask=masks, keys=range(32))
        kernels.append(set(needed))
    assert max(report["registers"] for report in assert_compiles(kernels, capability, tmp_path)) <= 128
