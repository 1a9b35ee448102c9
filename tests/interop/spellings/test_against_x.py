"""Each of AlbumentationsX's spellings has the meaning and the units that it has there."""

import inspect
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import warpfold as wf
from warpfold.interop.spellings.releases import SpellingX

from tests.samples import record_x
from tests.support.paths import ROOT, SAMPLES
from tests.support.pictures import distance
from tests.support.releases import installed

pytestmark = pytest.mark.slow
SAMPLE = "albumentationsx-2.5.1.json"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    offline = dict.fromkeys(("ALBUMENTATIONS_OFFLINE", "ALBUMENTATIONS_NO_TELEMETRY", "NO_ALBUMENTATIONS_UPDATE"), "1")
    path = os.pathsep.join(str(installed(release)) for release in record_x.RELEASES)
    command = [sys.executable, "-W", "ignore", "-m", record_x.__name__, folder]
    subprocess.run(command, env={**os.environ, **offline, "PYTHONPATH": path}, cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def facts(recorded):
    return json.loads((recorded / "facts.json").read_text())


@pytest.fixture(scope="module")
def loaded(recorded):
    return dict(zip(record_x.CALLS, wf.load(recorded / SAMPLE).transforms))


def test_the_sample_is_what_it_saves(recorded):
    assert json.loads((recorded / SAMPLE).read_text()) == json.loads((SAMPLES / SAMPLE).read_text())


@pytest.mark.parametrize(("place", "call"), list(enumerate(record_x.FIXED)))
def test_draws_its_picture(recorded, loaded, place, call):
    with np.load(recorded / "pictures.npz") as pictures:
        theirs = pictures[f"arr_{place}"]
    for transform in (record_x.made(wf, call), loaded[call]):
        assert distance(record_x.picture(transform, call), theirs) < 1


@pytest.mark.parametrize("call", [*record_x.RANDOM, *record_x.IN_FILES])
def test_is_as_strong(facts, loaded, call):
    theirs, their_error = facts["strengths"][call]
    ours, our_error = record_x.strength(loaded[call], call)
    slack = 0.2 if "RandomShadow" in call else 0.03  # its shadows are not quite those of 2.0.8
    assert abs(ours - theirs) < 3 * np.hypot(our_error, their_error) + slack * theirs


def test_the_table_has_its_signatures(facts):
    for name, signature in facts["signatures"].items():
        kind = getattr(wf, name, None)
        if not hasattr(kind, "__dataclass_fields__"):
            continue
        if SpellingX.differs(kind):
            order, names = SpellingX(kind).order, SpellingX(kind).names
        else:
            order = names = list(inspect.signature(kind).parameters)
        assert order[: len(signature["positional"])] == signature["positional"], name
        assert signature["defaults"].keys() <= set(names), name


def test_a_call_that_only_it_accepts_has_its_defaults(facts):
    for call in (*record_x.FIXED, *record_x.RANDOM):
        name = call.partition("(")[0]
        signature = facts["signatures"][name]
        args, kwargs = eval("bind" + call.removeprefix(name), {"bind": lambda *a, **k: (a, k), "np": np})
        in_full = {**signature["defaults"], **dict(zip(signature["positional"], args)), **kwargs}
        assert getattr(wf, name)(**in_full) == record_x.made(wf, call), call
