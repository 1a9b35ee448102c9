"""Each page's Python examples run, in order, and its links lead somewhere."""

import re

import pytest

from tools import catalogue, chart

from tests.support.paths import ROOT

PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def examples(name):
    return re.findall(r"^```python\n(.*?)^```", PAGES[name].read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join(examples(name)), "utf-8")
    exec(compile(script.read_text("utf-8"), script, "exec", dont_inherit=True), {"__name__": "__main__"})


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target in re.findall(r"\]\(([^)#:]+)[#)]", PAGES[name].read_text("utf-8")):
        assert (PAGES[name].parent / target).exists(), target


def test_the_catalogue_is_up_to_date():
    assert catalogue.PAGE.read_text("utf-8") == catalogue.page(), "run: python -m tools.catalogue"


def test_the_chart_is_up_to_date():
    assert chart.CHART.read_text("utf-8") == chart.chart(), "run: python -m tools.chart"
