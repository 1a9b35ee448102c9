"""Files as people write them, and files that must be refused."""

import io
import sys

import pytest

import warpfold as wf

YAML = """\
__warpfold__: 1
transform:
  __class_fullname__: Compose
  transforms:
  - __class_fullname__: HorizontalFlip
  - __class_fullname__: Rotate
    limit: [-10, 10]
    p: 0.25
"""
JSON = """\
{"__warpfold__": 1,
 "transform": {
  "__class_fullname__": "Compose", "additional_targets": {"a \\"}{ name": "mask"},
  "transforms": [
    {"__class_fullname__": "HorizontalFlip"},
    {"__class_fullname__": "Rotate",
     "limit": [-10, 10],
     "p": 0.25}]}}
"""


@pytest.mark.parametrize(("name", "text"), [("a.yaml", YAML), ("a.json", JSON)], ids=["yaml", "json"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Rotate", "Rotat", "line 6: unknown transform 'Rotat'; did you mean 'Rotate'"),
        ("limit", "limt", "line 7: Rotate: unknown argument 'limt'; did you mean 'limit'"),
        ("0.25", "25", "line 8: Rotate: p: must be"),
        ("limit", "p", "line 8: the key 'p' is given twice, first on line 7"),
        (": 1", ": 2", "line 1: it has format version 2.*upgrade warpfold"),
        ("Rotate", "antigravity.Fly", "line 6: unknown transform 'antigravity.Fly'; import or define"),
        ("Rotate", "subprocess.Popen", "line 6: unknown transform"),
        ("[-10, 10]", "[" * 50_000, "line 7: .*nested over 100 deep"),
        ("[-10, 10]", "[-10, 10}", "line 7: this is not (YAML|JSON)"),
    ],
    ids=lambda value: value[:12],
)
def test_errors_name_the_file_the_line_and_the_cause(tmp_path, name, text, old, new, message):
    (tmp_path / name).write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=f"{name}, {message}"):
        wf.load(tmp_path / name)
    assert "antigravity" not in sys.modules


def _laughs(spelling):
    return "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {spelling.replace('*', f'*a{n}')}\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (_laughs("[*, *, *]"), "aliases repeat"),
        (_laughs("{<<: [*, *, *]}"), "aliases repeat"),
        ("transform: &a {transforms: [*a]}", "holds it"),
        ("transform: !!python/object/apply:os.getcwd []", "line 1: the tag !!python/object/apply:os.getcwd"),
        ("? [a]\n: 1", "not YAML"),
        ("a: !!bool maybe", "not YAML"),
        ("", "it is empty"),
        ("# a comment", "found nothing"),
        ("[1]", "found a list"),
        ("transforms: []", "'transform' is missing; it has 'transforms'"),
        ("transform: {}", "__class_fullname__"),
        ("transform: {__class_fullname__: BboxParams, format: coco}", "not a transform"),
        ("transform: {__class_fullname__: Resize}", "Resize.*height"),
        (YAML.replace("[-10, 10]", "1:30"), "expected a number, not '1:30'"),
        (YAML.replace("[-10, 10]", "{__array__: {dtype: object, shape: [1], values: [1]}}"), "numeric type"),
        (YAML.replace("[-10, 10]", "{__array__: {dtype: int8, shape: [99999999999], values: [1]}}"), "1 values"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        wf.load(io.StringIO(text))


@pytest.mark.parametrize(
    "content",
    [
        YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML.encode("utf-16"),
        YAML.replace("0.25", "25e-2").replace("[-10, 10]", "!!python/tuple [-010, 1E1]").encode(),
        YAML.replace("p: 0.25", "<<: {p: 0.25, limit: 3}").encode(),
        YAML.replace("[-10, 10]", "[-10, &n 10]\n    fill: *n").replace("fill: *n", "<<: {limit: *n}").encode(),
    ],
    ids=["windows", "utf-16", "numbers", "merge", "alias"],
)
def test_yaml_as_people_write_it(content):
    assert wf.load(io.BytesIO(content)) == wf.Compose([wf.HorizontalFlip(), wf.Rotate(10, p=0.25)])


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "marked"])
def test_each_unicode_encoding_opens_and_keeps_its_lines(text, encoding, mark):
    assert wf.load(io.BytesIO((mark + text).encode(encoding))) == wf.load(io.StringIO(mark + text))
    with pytest.raises(ValueError, match="line 6: unknown transform"):
        wf.load(io.BytesIO((mark + text.replace("Rotate", "Rotat")).encode(encoding)))


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"], ids=["plain", "marked"])
def test_another_encoding_is_refused_with_its_line(tmp_path, mark):
    (tmp_path / "a.yaml").write_bytes(mark + YAML.replace("Flip", "Flip  # grün").encode("cp1252"))
    with pytest.raises(ValueError, match=r"a\.yaml: line 5 is not UTF-8 text"):
        wf.load(tmp_path / "a.yaml")


def test_a_dict_that_holds_itself_is_refused():
    loop = {"__class_fullname__": "Compose"}
    loop["transforms"] = [loop]
    with pytest.raises(ValueError, match="holds itself"):
        wf.from_dict({"transform": loop})
