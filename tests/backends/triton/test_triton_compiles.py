"""Every operation compiles for real GPUs, with exact divisions and without heavy spills."""

from itertools import groupby

import numpy as np
import pytest
import torch

import warpfold as wf
from benchmarks import launches
from benchmarks.recipes import CORE
from warpfold.backends.triton import kernel, launch
from warpfold.backends.triton.kernels.operation import TABLES

from tests.backends.triton.test_device_transforms import CHAIN
from tests.catalogue import rows
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.devices import DEVICE, on_device
from tests.support.pictures import as_type, photo, speckle
from tests.support.scans import phantom
from tests.support.smauglab_cases import DEFAULT, FIXED, RANDOM, config
from tests.transforms.test_space import BENT, made

pytestmark = pytest.mark.device
MOST_SPILLED = 64
"""Bytes for each thread."""
SMAUGLAB = [config(*case) for case in {**FIXED, **RANDOM}.items() if "Domain" not in case[0]]
MOST_OPERATIONS = 48
"""All those of a family are dealt among kernels of about so many. Few real pipelines have as many."""


@pytest.fixture
def needed(monkeypatch):
    """The operations of all kernels. None really runs, unless the host waits for what it measures."""
    found, idle, launched, real = set(), launches.Launches(), launch._Submission.launch, kernel.kernel_for

    def launch_for_waits(submission):
        waits = any(job[4] is None for job in submission.programs.built.values())
        monkeypatch.setattr(launch, "kernel_for", real if waits else idle.kernel_for)
        launched(submission)
        found.update(*submission.kernels.families)

    monkeypatch.setattr(launch._Submission, "launch", launch_for_waits)
    return found


def dealt(operations, most=MOST_OPERATIONS):
    for _, family in groupby(
        sorted(operations, key=lambda operation: (operation.family, operation.code)), lambda operation: operation.family
    ):
        count = -(-len(family := list(family)) // most)
        yield from (family[start::count] for start in range(count))


def assert_compiles(kernels, capability):
    reports = launches.compiled(kernels, capability)
    print(reports)
    assert max(report["spilled"] for report in reports) <= MOST_SPILLED
    assert {name for report in reports for name in report["divisions"]} - {"sqrt.rn.f32"} == {"div.rn.f32"}
    return reports


@pytest.mark.parametrize("capability", [pytest.param(80, marks=pytest.mark.slow), 90])
def test_every_transform_compiles(capability, needed):
    image, mask = on_device(photo()), on_device(photo()[..., :1])
    for row in rows():
        wf.Compose([row.make()], backend="triton")(image=image, mask=mask, key=0, **row.data)
    for row in VOLUME_ROWS:
        wf.Compose([row.make()], backend="triton")(volume=on_device(speckle(9, 11, 14, 2)), key=0)
    for dtype in (np.float16, np.float64):
        data = {"image": on_device(as_type(photo(), dtype))[None], "mask": mask.long()[None], "keys": [0]}
        wf.Compose(CHAIN, backend="triton", antialias=True).batch(**data, dtype="bfloat16")
    assert_compiles(dealt(needed), capability)


@pytest.mark.slow
def test_what_only_volumes_need_compiles(monkeypatch):
    """These launches run, since the host waits for what most of them make."""
    found, (volume, labels) = set(), phantom((6, 7, 9))
    monkeypatch.setattr(
        launch,
        "kernel_for",
        lambda operations, device: found.update(operations) or kernel.kernel_for(operations, device),
    )
    for transform in [*(row.make() for row in INTENSITY_ROWS), *map(made, BENT), *map(wf.from_dict, SMAUGLAB)]:
        wf.Compose([transform], backend="triton")(volume=on_device(volume), mask3d=on_device(labels[..., None]), key=0)
    for capability in (80, 90):
        assert_compiles(dealt(found), capability)


@pytest.mark.parametrize("capability", [75, 90])
def test_the_core_recipes_leave_room_for_many_blocks(capability, needed):
    kernels = []
    for name in ("imagenet", "ssl", "segment"):
        needed.clear()
        transforms = [getattr(wf, kind)(**arguments) for kind, arguments in CORE[name].transforms]
        images = torch.zeros(3, *CORE[name].size, dtype=torch.uint8, device=DEVICE).expand(32, -1, -1, -1)
        masks = images[:, 0] if CORE[name].mask else None
        wf.Compose(transforms, backend="triton").batch(image=images, mask=masks, keys=range(32))
        kernels += dealt(needed, 1000)
    assert max(report["registers"] for report in assert_compiles(kernels, capability)) <= 128


def test_smauglabs_default_config_leaves_room_for_many_blocks(needed):
    pipeline, volumes = wf.from_dict(DEFAULT), torch.zeros(2, 1, 8, 8, 8, device=DEVICE)
    pipeline.backend = "triton"
    pipeline.batch(volume=volumes, mask3d=volumes)
    kernels = list(dealt(needed, 1000))
    reports = {operations[0].family: report for operations, report in zip(kernels, assert_compiles(kernels, 90))}
    assert max(report["registers"] for family, report in reports.items() if family != TABLES) <= 128
