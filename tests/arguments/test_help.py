"""`help()` explains every argument of every class that users configure, and of the datasets, loaders and functions."""

import dataclasses
import inspect
import pydoc
import re
import typing

import pytest

import warpfold as wf
from tools import reference
from warpfold.arguments import Checked, accepted_by, parsers_of
from warpfold.arguments.checked import hints_of
from warpfold.arguments.manual import arguments_of, documented_in

EXPORTED = [getattr(wf, name) for name in wf.__all__]
KINDS = [kind for kind in EXPORTED if isinstance(kind, type) and "__dataclass_fields__" in vars(kind)]


def each_argument():
    return [(kind, argument) for kind in KINDS for argument in arguments_of(kind)]


def test_every_argument_has_a_sentence_in_its_classes_help():
    assert len(KINDS) > 200
    for kind in [*KINDS, wf.Lambda]:
        assert issubclass(kind, Checked)
        for name in inspect.signature(kind).parameters:
            assert re.search(rf"^    {name}: \S.*", inspect.getdoc(kind), re.MULTILINE), f"{kind.__name__}: {name}"
    assert [
        f"{kind.__name__}: {argument.name}" for kind, argument in each_argument() if not argument.meaning.endswith(".")
    ] == []


def test_datasets_recipes_and_functions_explain_their_arguments_in_order():
    homes = ("warpfold.data.", *(f"warpfold.interop.{name}." for name in ("serialization", "patching", "verify")))
    public = [value for value in EXPORTED if getattr(value, "__module__", "").startswith(homes)]
    assert {wf.Loader, wf.CocoDataset, wf.save, wf.load, wf.check, wf.patch} <= set(public)
    public.remove(wf.DatasetError)  # it takes only a message
    for value in [*public, *(getattr(wf.recipes, name) for name in wf.recipes.__all__)]:
        section = inspect.getdoc(value).partition("\n\nArgs:\n")[2]
        entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", section, re.MULTILINE)
        assert [name for name, _ in entries] == list(inspect.signature(value).parameters), value.__name__
        assert all(meaning.endswith(".") for _, meaning in entries), value.__name__


def test_no_docstring_explains_an_argument_that_nobody_takes():
    for base in {base for kind in KINDS for base in kind.__mro__}:
        taken = {name for kind in KINDS if issubclass(kind, base) for name in parsers_of(kind)}
        assert documented_in(base).keys() <= taken, base


def test_signatures_hold_no_parsers():
    for kind in KINDS:
        assert "Annotated" not in str(inspect.signature(kind)), kind
    text = pydoc.plain(pydoc.render_doc(wf.Rotate))
    assert "Rotate(limit=(-90, 90), interpolation: int | str = 'linear', " in text and " at 0x" not in text
    assert "limit: The anticlockwise angle, in degrees." in text and "One number n means (-n, n)." in text


def test_each_shorthand_that_help_gives_is_what_the_parser_does():
    checked = 0
    for kind, argument in each_argument():
        if found := re.search(r"One number n means (\([^)]*\))", argument.accepts):
            parse = parsers_of(kind)[argument.name]
            for n in (0.25, 5):
                try:
                    wanted = parse(eval(found[1], {"n": n}))
                except ValueError:
                    continue
                assert parse(n) == wanted, f"{kind.__name__}: {argument.name}"
                checked += 1
    assert checked > 100


def literals(hint):
    if typing.get_origin(hint) is typing.Literal:
        return set(typing.get_args(hint))
    inner = typing.get_args(hint)[:1] if typing.get_origin(hint) is typing.Annotated else typing.get_args(hint)
    return {choice for part in inner for choice in literals(part)}


def test_editors_see_the_choices_of_each_mode():
    for kind in KINDS:
        for name, hint in hints_of(kind).items():
            parse = parsers_of(kind)[name]
            if accepted_by(parse).removeprefix("None, or ").startswith("one of"):
                assert set(re.findall(r"'(\w+)'", accepted_by(parse))) <= literals(hint), f"{kind.__name__}: {name}"
            for choice in literals(hint):
                parse(choice)


def test_a_subclass_keeps_its_own_docstring_and_signature():
    class Tilt(wf.Rotate):
        """Mine."""

        def __init__(self, degrees: float = 5):
            super().__init__(degrees)

    assert (Tilt.__doc__, str(inspect.signature(Tilt))) == ("Mine.", "(degrees: float = 5)")
    assert Tilt(3).limit == dataclasses.asdict(Tilt(3))["limit"] == (-3, 3)
    with pytest.raises(ValueError, match="rotate_method: expected one of 'largest_box', 'ellipse', not 'circle'"):
        wf.Rotate(rotate_method="circle")


def test_the_reference_has_a_page_for_each_class_and_shows_it(tmp_path):
    packages = {package for family in reference.FAMILIES.values() for package in family}
    assert {reference.package_of(kind) for kind in KINDS} <= packages
    lines = reference.section(wf.RandomGamma, tmp_path)
    assert r"| `gamma_limit` | `(80, 120)` | The exponent, in percent." in "\n".join(lines)
    assert (tmp_path / "RandomGamma.webp").stat().st_size > 1000


@pytest.mark.slow
def test_the_whole_reference_is_written(tmp_path):
    reference.write(tmp_path)
    assert len(list(tmp_path.glob("pages/reference/pictures/*.webp"))) > 190
