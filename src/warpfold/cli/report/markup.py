"""The elements of a page. It is built as a tree, in which a string is always text and never markup."""

import base64
import io
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

import numpy as np
from PIL import Image

Content = Element | str

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --ink: #1b1f24; --soft: #5c6670; --line: #d9dee3; --paper: #fff; --card: #f3f5f7;
  --main: #2563c9; --other: #d9730d }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e7eb; --soft: #9aa4af; --line: #363c44; --paper: #14171b;
  --card: #20252b; --main: #6ba3f5; --other: #f0a04b } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1120px;
  margin: 0 auto; padding: 16px 20px 60px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin-bottom: 4px } h3 { font-size: 15px; margin: 20px 0 6px }
h2 { font-size: 19px; margin: 36px 0 4px; padding-top: 14px; border-top: 1px solid var(--line) }
p { margin: 6px 0 12px; max-width: 820px } p, small, summary, th { color: var(--soft) } h3 small { font-weight: 400 }
a { color: var(--main) } nav a { margin-right: 16px; white-space: nowrap } summary { cursor: pointer }
code, pre { font: 13px ui-monospace, monospace } pre { background: var(--card); padding: 10px; white-space: pre-wrap }
table { border-collapse: collapse; margin-bottom: 10px } th { font-weight: 500 }
td, th { padding: 3px 14px 3px 0; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap }
td:first-child, th:first-child { text-align: left; white-space: normal; min-width: 150px }
.scroll { overflow-x: auto } figure { margin: 0 } figcaption { font-size: 13px; margin-top: 4px }
.bar { display: inline-block; width: 120px; height: 9px; background: var(--card) }
.share { display: inline-block; width: 4.2em } small { font-size: 13px }
.bar span { display: block; height: 100%; background: var(--main) }
.grid { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(var(--least), 1fr)) }
.tiles { --least: 150px; margin: 16px 0 } .tiles div { background: var(--card); padding: 10px 12px }
.tiles b { display: block; font-size: 21px } .charts { --least: 300px } .draws { --least: 240px }
.sweep { --least: 190px } .sweep figcaption { text-align: center }
img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain; background: var(--card) }
ol { margin: 4px 0; padding-left: 20px } svg { width: 100% } svg text { font-size: 11px; fill: var(--soft) }
svg rect { fill: var(--main) } svg path { fill: none; stroke: var(--line) }
svg .other { stroke: var(--other); stroke-width: 2 }
"""


def element(tag: str, *contents: Content, **attributes: object) -> Element:
    """Return an element. In an attribute's name, a final underscore is dropped and any other is a hyphen."""
    made = Element(tag, {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()})
    for content in contents:
        if isinstance(content, Element):
            made.append(content)
        elif len(made):
            made[-1].tail = (made[-1].tail or "") + content
        else:
            made.text = (made.text or "") + content
    return made


def percent(share: float) -> str:
    """Return a share as a percentage, which is 0% or 100% only if it is exactly that."""
    if share in (0, 1):
        return f"{share:.0%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text := f"{share:.1%}", text)


def share_bar(part: float, whole: float) -> Content:
    """Return a percentage beside a bar of that length, or a dash if it is a part of nothing."""
    if not whole:
        return "\N{EN DASH}"
    bar = element("span", element("span", style=f"width:{part / whole:.1%}"), class_="bar")
    return element("span", bar, element("span", percent(part / whole), class_="share"))


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    head = element("tr", *(element("th", heading) for heading in headings))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    return element("div", element("table", head, *body), class_="scroll")


def picture(pixels: np.ndarray, description: str) -> Element:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=88)
    return element(
        "img", src=f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}", alt=description
    )


def document(title: str, *contents: Content) -> bytes:
    """Return the whole page, whose policy forbids scripts and any fetching."""
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", _STYLE),
    )
    text = tostring(element("html", head, element("body", *contents), lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{text}\n".encode(errors="backslashreplace")  # a file's name may be no valid Unicode
