"""The page's sections of numbers."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ...compose import Compose
from ...data import Dataset
from ...transforms.base import Transform
from ...transforms.containers import DuringEpochs
from ..watching import Place, members_of, name_of, places_in
from .charts import histogram
from .markup import Content, element, percent, share_bar, table
from .measuring import Measured, Totals

_OPEN_ROWS = 20
"""How many classes are listed before the rest are folded away."""


def known(draws: Sequence[Measured], name: str) -> np.ndarray:
    """Return this number of each draw for which it is known."""
    values = np.array([getattr(draw, name) for draw in draws], float)
    return values[np.isfinite(values)]


def level(value: float) -> str:
    return f"{value:.2f}"


def factor(value: float) -> str:
    return f"{value:.3g}\N{MULTIPLICATION SIGN}"


def headline(draws: Sequence[Measured], totals: Totals) -> Element:
    """Return the few numbers that sum the page up."""
    tiles = []
    if totals.boxes:
        tiles.append((percent(totals.boxes_lost.total() / totals.boxes.total()), "of boxes are lost"))
        emptied = np.count_nonzero(known(draws, "lost") == 1)
        tiles.append((percent(emptied / len(draws)), "of draws lose every box"))
    if totals.joints.total():
        tiles.append((percent(totals.joints_lost.total() / totals.joints.total()), "of keypoints are lost"))
    if len(fills := known(draws, "fill")):
        tiles.append((percent(float(fills.mean())), "of a picture is fill"))
    for name, written in (("scale", factor), ("brightness", level)):
        if len(values := known(draws, name)):
            tiles.append((written(float(np.median(values))), f"median {name}"))
    shown = (element("div", element("b", number), element("small", meaning)) for number, meaning in tiles)
    return element("div", *shown, class_="grid tiles")


def _firing_row(place: Place, transform: Transform, count: int, draws: int) -> list[Content]:
    name = element("span", name_of(transform), style=f"padding-left:{20 * (len(place) - 1)}px")
    chance = f"{getattr(transform, 'p', 1):g}"
    if "__call__" in getattr(transform, "_overridden", ()):  # whether it then applies is hidden in its own code
        name.append(element("small", " (called; it decides by itself)"))
    if isinstance(transform, DuringEpochs):
        last = "on" if transform.stop is None else f"to {transform.stop - 1}"
        name.append(element("small", f" from {transform.start} {last}"))
    return [name, chance, f"{count:,}", share_bar(count, draws)]


def firing(recipes: Sequence[Compose], draws_by_view: Sequence[Sequence[Measured]]) -> Iterator[Element]:
    nests = any(members_of(member) for recipe in recipes for member in recipe)
    note = " A container counts if any of its members was. Within OneOf, p is a weight." if nests else ""
    yield element("p", f"The draws in which each transform was applied.{note}")
    for view, (recipe, draws) in enumerate(zip(recipes, draws_by_view)):
        if len(recipes) > 1:
            yield element("h3", f"View {view + 1} ", element("small", f"{len(draws):,} draws"))
        counts = Counter(place for draw in draws for place in draw.fired)
        rows = [_firing_row(place, member, counts[place], len(draws)) for place, member in places_in(recipe)]
        yield table(["Transform", "p", "Draws", "Share"], rows)


def _folded(headings: Sequence[str], rows: Sequence[Sequence[Content]]) -> Iterator[Element]:
    yield table(headings, rows[:_OPEN_ROWS])
    if rest := rows[_OPEN_ROWS:]:
        yield element("details", element("summary", f"{len(rest):,} more"), table(headings, rest))


def lost_objects(totals: Totals, dataset: Dataset) -> Iterator[Element]:
    classes = dataset.classes
    yield element(
        "p",
        "A box is lost if the result has neither it nor a copy of it: it was cut off, hidden, or dropped by a limit in "
        "bbox_params. A keypoint is lost if it was visible and no longer is. The objects of the other samples in a "
        "mosaic or a mix count too. The classes that lose most come first.",
    )
    if {"polygons", "masks"} & set(dataset.targets):
        yield element("p", "Each box follows its object's outline. If you train on boxes alone, pass --boxes-only.")
    has_joints = bool(totals.joints.total())
    rows = []
    for label in sorted(totals.boxes, key=lambda label: (-totals.boxes_lost[label] / totals.boxes[label], label)):
        row: list[Content] = [classes[label] if 0 <= label < len(classes) else str(label)]
        for given, lost in [(totals.boxes, totals.boxes_lost), (totals.joints, totals.joints_lost)][: 1 + has_joints]:
            row += [f"{given[label]:,}", f"{lost[label]:,}", share_bar(lost[label], given[label])]
        rows.append(row)
    yield from _folded(["Class", "Boxes", "Lost", "Share", *["Keypoints", "Lost", "Share"] * has_joints], rows)
    if absent := len(set(range(len(classes))) - totals.boxes.keys()):
        yield element("p", f"{absent:,} of the {len(classes):,} classes had no object in these draws.")


def lost_regions(totals: Totals, draws: int) -> Iterator[Element]:
    yield element(
        "p",
        "For each id in the masks: its mean share of the pixels before and after the recipe, the draws whose item has "
        "it, and those of them in whose result no pixel of it is left. Fill counts under the id of fill_mask.",
    )
    rows = []
    ids = totals.area_before.keys() | totals.area_after.keys()
    for number in sorted(ids, key=lambda number: (-totals.vanished[number] / (totals.present[number] or 1), number)):
        areas = [percent(round(area[number] / draws, 9)) for area in (totals.area_before, totals.area_after)]
        present = totals.present[number]
        vanished = totals.vanished[number]
        rows.append([str(number), *areas, f"{present:,}", f"{vanished:,}", share_bar(vanished, present)])
    yield from _folded(["Id", "Pixels before", "Pixels after", "Draws", "Lost", "Share"], rows)


def _quantiles(name: str, values: np.ndarray, written: Callable[[float], str]) -> list[str]:
    numbers = [*np.quantile(values, [0, 0.05, 0.5, 0.95, 1]), values.mean()]
    return [name, *(written(float(number)) for number in numbers)]


def _chart(title: str, about: str, drawing: Element) -> Element:
    return element("figure", element("h3", title), drawing, element("figcaption", element("small", about)))


def spreads(draws: Sequence[Measured]) -> Iterator[Element]:
    charts = []
    rows = []
    if len(fills := known(draws, "fill")):
        about = "The share of the result that is constant border, padding, a gap in a mosaic, or a dropout hole."
        ticks = np.linspace(0, max(math.ceil(fills.max() * 5), 1) / 5, 5)
        charts.append(_chart("Fill", about, histogram("Fill", fills, ticks, lambda share: f"{share:.0%}")))
        rows.append(_quantiles("Fill", fills, percent))
    if len(after := known(draws, "brightness")) and len(before := known(draws, "input_brightness")):
        about = "The mean level of all but the fill, from 0 (black) to 1 (white). The orange outline is the input's."
        ticks = np.linspace(min(0, after.min(), before.min()), max(1, after.max(), before.max()), 5)
        charts.append(_chart("Brightness", about, histogram("Brightness", after, ticks, level, before)))
        rows += [_quantiles("Brightness", after, level), _quantiles("Brightness of the input", before, level)]
    if len(scales := known(draws, "scale")):
        about = "How many times larger things are in the result than in the item's file, in pixels along a side."
        powers = np.log2(scales).round(9)
        low = math.floor(min(powers.min(), -0.5))
        high = math.ceil(max(powers.max(), 0.5))
        drawing = histogram("Scale", powers, np.arange(low, high + 1), lambda power: factor(2.0**power))
        charts.append(_chart("Scale", about, drawing))
        rows.append(_quantiles("Scale", scales, factor))
    yield element("div", *charts, class_="grid charts", style="margin-bottom:16px")
    yield table(["", "Least", "5%", "Median", "95%", "Most", "Mean"], rows)
    if unknown := len(draws) - len(fills):
        yield element(
            "p",
            f"Fill and scale leave out the {unknown:,} draws in which a transform of your own may have moved pixels. "
            "The brightness of those draws includes any fill.",
        )
