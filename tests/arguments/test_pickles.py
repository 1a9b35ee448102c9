"""Pickles get stored in checkpoints, so they must name nothing that may move."""

import dataclasses
import io
import pickle
import subprocess
import sys
from collections import Counter

import pytest

import warpfold as wf
from warpfold.arguments import Checked
from warpfold.arguments.registry import class_named, descendants, is_built_in

from tests.catalogue import rows
from tests.support.paths import SAMPLES

STORED_NAMES = {
    "warpfold.arguments.parsers.PerAxis",
    "warpfold.arguments.parsers.per_axis",
    "warpfold.arguments.registry.instance_of",
    "warpfold.compose.stream.Stream",
    "warpfold.transforms.colour.references.read_rgb_image",
}
"""If one of these moves, `old_pickles.py` needs a row for it."""


def names_in(data):
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(data)).load()
    return {name for name in found if name.startswith("warpfold")}


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_names_no_module_of_a_transform(protocol):
    members = [row.make() for row in rows()] + [wf.PiecewiseAffine(always_apply=True), wf.OneOf([wf.Blur()])]
    pipeline = wf.ReplayCompose(members, wf.BboxParams("coco"), wf.KeypointParams("xy"))
    assert names_in(pickle.dumps(pipeline, protocol)) == STORED_NAMES


def test_each_name_in_a_pickle_stands_for_one_class():
    import warpfold.interop.adapters.albumentations
    import warpfold.interop.nnunet.device_recipe  # noqa: F401

    vars(wf)  # imports the deferred packages
    kinds = {kind for kind in descendants(Checked) if is_built_in(kind) and dataclasses.is_dataclass(kind)}
    names = Counter(kind.__name__ for kind in kinds if kind.__name__[0] != "_" and "_variant" not in vars(kind))
    assert len(names) > 150 and set(names.values()) == {1}
    assert all(class_named(name).__name__ == name for name in names)


def test_a_pickle_of_version_1_opens_before_warpfold_is_imported():
    program = "import gzip, pickle, sys; print(len(pickle.load(gzip.open(sys.argv[1]))))"
    command = [sys.executable, "-c", program, SAMPLES / "pipelines-1.pickle.gz"]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) > 100
