"""Everything that is saved comes back."""

import copy
import dataclasses
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import yaml

import warpfold as wf
from warpfold.arguments import from_plain, to_plain
from warpfold.arguments.registry import class_named, descendants, is_built_in
from warpfold.transforms.base import Transform

from tests.catalogue import rows
from tests.support.paths import SAMPLES
from tests.support.pictures import photo

ROWS = rows()


@pytest.fixture(params=["json", "yaml"])
def data_format(request):
    return request.param


def reloaded(transform, data_format="json", **options):
    buffer = io.StringIO()
    wf.save(transform, buffer, data_format)
    return wf.load(io.StringIO(buffer.getvalue()), **options)


def same(a, b):
    """Equal in type and value all the way down, without the code under test."""
    if type(a) is not type(b):
        return False
    if dataclasses.is_dataclass(a):
        return all(same(getattr(a, field.name), getattr(b, field.name)) for field in dataclasses.fields(a))
    if isinstance(a, np.ndarray):
        return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True)
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a == b


def sample():
    """What tests/samples/version-1.* hold."""
    return wf.Compose(
        [
            wf.PadIfNeeded(150, 200, position="top_left", fill=(1, 2, 3)),
            wf.OneOf(
                [wf.Affine(scale={"x": (0.5, 2)}, translate_px={"y": 3}), wf.Sequential([wf.GaussNoise()])], p=0.9
            ),
            wf.Normalize(mean=0.5, std=(0.1, 0.2, 1e-05)),
        ],
        bbox_params=wf.BboxParams("coco", label_fields=["étiquette", "1e3", "no"], min_visibility=0.25),
        keypoint_params=wf.KeypointParams("xy", pairs=[(0, 1)]),
        additional_targets={"depth": "mask"},
        seed=2**70 + 1,
        antialias=True,
        value_range=None,
    )


@dataclasses.dataclass
class Holder(Transform):
    anything: Any = None
    p: float = 0.5


def test_every_row_comes_back(data_format):
    pipeline = wf.Compose([row.make() for row in ROWS])
    for before, after in zip(pipeline, reloaded(pipeline, data_format), strict=True):
        assert same(before, after), before


def test_no_two_built_in_classes_share_a_name():
    for kind in descendants(Transform):
        if is_built_in(kind) and "__dataclass_fields__" in vars(kind) and kind.__name__[0] != "_":
            assert class_named(kind.__name__) is kind


def _others(value):
    """Candidates for a value other than this one."""
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from (value + 1, value + 2, value / 2, value - 1, 0.125)
    elif isinstance(value, tuple | list) and value:
        for place in (-1, 0):
            for other in _others(value[place]):
                yield (*value[:-1], other) if place else (other, *value[1:])
    elif isinstance(value, dict) and value:
        key = next(iter(value))
        yield from ({**value, key: other} for other in _others(value[key]))
    yield from (3, 2, (3, 5), (0.25, 0.5), 0.5, "other", ("a",), ((0, 1),), {"a": "mask"}, {"format": "yolo"})
    yield from ({"format": "xy"}, (1, 2, 3), None)


def _choices(owner, name):
    """The names that a field takes, as its refusal lists them."""
    try:
        setattr(copy.copy(owner), name, "?")
    except (TypeError, ValueError) as error:
        return str(error).split("'")[1:-2:2]
    return []


def moved(owner):
    """A copy with every field changed that can be, given the others."""
    for name in [field.name for field in dataclasses.fields(owner) if field.name != "transforms"]:
        for other in (*_choices(owner, name), *_others(getattr(owner, name))):
            changed = copy.copy(owner)
            try:
                setattr(changed, name, other)
                changed._settle()
            except (TypeError, ValueError, OSError):
                continue
            if not same(getattr(changed, name), getattr(owner, name)):
                owner = changed
                break
    return owner


def test_every_field_survives_off_its_default():
    owners = {row.name: row.make() for row in ROWS}
    owners.update(BboxParams=wf.BboxParams("coco"), KeypointParams=wf.KeypointParams("xy"))
    changed = total = 0
    for name in wf.__all__:
        kind = getattr(wf, name)
        if not dataclasses.is_dataclass(kind):
            continue
        names = [field.name for field in dataclasses.fields(kind)]
        side = (8, 8, 8) if name.endswith("3D") else (8, 8) if name == "WarpAroundBox" else 8
        needed = {field.name: side for field in dataclasses.fields(kind) if field.default is dataclasses.MISSING}
        needed.update({"pre_transforms": [wf.VerticalFlip()]} if "pre_transforms" in names else {})
        needed.update({"a_max": 9} if "a_max" in needed else {})
        needed.update({"min_zyx": side} if "min_zyx" in names else {})
        members = {"transforms": [wf.InvertImg(), wf.ToGray()]} if "transforms" in names else {}
        first = owners[name] if name in owners else kind(**needed | members)
        owner = moved(first)
        assert same(owner, from_plain(json.loads(json.dumps(to_plain(owner))))), name
        changed += sum(not same(getattr(owner, field), getattr(first, field)) for field in names)
        total += len(names)
    assert changed > 0.9 * total  # the rest exclude one another, or have one value


def test_values_that_json_has_no_word_for_survive(data_format):
    arrays = [np.float32([[0.1, np.nan]]), photo(), np.zeros((0, 4), bool), np.arange(99, dtype=np.int16)[::-1]]
    odd = [Path("a/é b.ttf"), (1, [2.0, (3,)]), {1: "a", (2, 3): None}, {"__tuple__": [1]}, {3, 4}, b"\0\xff"]
    holder = Holder([*arrays, *odd, np.dtype("uint16"), -np.inf, 1e-9, "010", "1:30", "09", "-.5", "~", 2**80])
    assert same(reloaded(holder, data_format), holder)


def test_a_loaded_pipeline_draws_the_same_and_still_checks_changes(data_format):
    before, after = sample(), reloaded(sample(), data_format)
    assert after == before
    before.bbox_params = after.bbox_params = before.keypoint_params = after.keypoint_params = None
    for _ in range(4):
        assert np.array_equal(after(image=photo())["image"], before(image=photo())["image"])
    with pytest.raises(ValueError, match="Affine: scale"):
        after[1][0].scale["x"] = (2, 1)


def test_padding_stays_anchored(data_format):
    pad = reloaded(wf.PadIfNeeded(4, 4, position="top_left"), data_format)
    assert pad(image=np.ones((2, 2), np.uint8))["image"].tolist() == [[1, 1, 0, 0]] * 2 + [[0] * 4] * 2


def test_files_of_version_1_still_load(data_format):
    assert wf.load(SAMPLES / f"version-1.{data_format}") == sample()


def test_the_format_follows_the_extension_unless_given(tmp_path):
    for name, given, is_json in (
        ("a.YML", None, False),
        ("a.json", None, True),
        ("a", None, True),
        ("b", "yaml", False),
    ):
        wf.save(sample(), str(tmp_path / name), given)
        text = (tmp_path / name).read_text()
        assert text.startswith("{") == is_json
        assert yaml.safe_load(text)["__warpfold__"] == 1 and wf.load(tmp_path / name) == sample()
    for mode in ("", "b"):
        with open(tmp_path / "c.yaml", "w" + mode) as file:
            wf.save(sample(), file)
        with open(tmp_path / "c.yaml", "r" + mode) as file:
            assert wf.load(file, "yaml") == sample()
    with pytest.raises(ValueError, match="'json' or 'yaml', not 'toml'"):
        wf.save(sample(), tmp_path / "d", "toml")


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.json").write_text("earlier")
    with pytest.raises(NotImplementedError):
        wf.save(Holder(object()), tmp_path / "a.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*a\.json"):
        wf.save(sample(), tmp_path / "a.json")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.json": "earlier"}


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    (tmp_path / "real.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("real.json")
    wf.save(sample(), tmp_path / "link.json")
    assert wf.load(tmp_path / "real.json") == sample() and (tmp_path / "real.json").stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_saved_is_named_and_never_loads_as_a_default():
    with pytest.raises(NotImplementedError, match="Holder: anything"):
        wf.to_dict(Holder(lambda: 0))
    with pytest.warns(UserWarning, match="Holder: anything"):
        saved = wf.to_dict(Holder(object()), on_not_implemented_error="warn")
    with pytest.raises(ValueError, match="left out when it was saved"):
        wf.from_dict(saved)
    loop = wf.Compose([])
    loop.transforms.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        wf.to_dict(loop)


def test_a_function_is_saved_by_name_and_brought_along():
    assert reloaded(Holder(photo), nonserializable={"photo": len}).anything is len
    with pytest.raises(ValueError, match=r"nonserializable=\{'photo'"):
        reloaded(Holder(photo))


class Doubled(wf.Rotate):
    def __init__(self, limit, label="a"):
        super().__init__(limit * 2 if isinstance(limit, int) else limit, fill=7)
        self.label = label


def test_a_subclass_of_a_built_in_keeps_its_own_arguments_and_later_changes():
    mine = Doubled(10, label=("b",))
    mine.p, mine.fill = 0.25, 9
    again = reloaded(mine)
    assert same(again, mine) and again.label == ("b",)


def test_json_needs_neither_yaml_nor_albumentations():
    script = "import sys; sys.modules.update(yaml=None, albumentations=None); import warpfold as wf\n"
    script += "for name in sys.argv[1:]: wf.to_dict(wf.load(name))"
    pipelines = [path for path in SAMPLES.glob("*.json") if not path.name.startswith("replay")]
    subprocess.run([sys.executable, "-c", script, *pipelines], check=True)
