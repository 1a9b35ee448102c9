"""The page's sections of pictures."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from ..watcher import Watcher, history_of
from .geometry import coverage_of
from .markup import element, percent, picture
from .measuring import Measured, brightness_of
from .sweeps import Sweep
from .tables import factor, known, level

_SHOWN = 4


class _Extreme(NamedTuple):
    title: str
    measure: str
    """The field of `Measured` that ranks the draws."""
    is_highest: bool
    written: Callable[[float], str]


_EXTREMES = [
    _Extreme("Most boxes lost", "lost", True, lambda share: f"{percent(share)} of boxes lost"),
    _Extreme("Most fill", "fill", True, lambda share: f"{percent(share)} fill"),
    _Extreme("Darkest", "brightness", False, lambda value: f"Brightness {level(value)}"),
    _Extreme("Brightest", "brightness", True, lambda value: f"Brightness {level(value)}"),
    _Extreme("Smallest scale", "scale", False, lambda value: f"Scale {factor(value)}"),
    _Extreme("Largest scale", "scale", True, lambda value: f"Scale {factor(value)}"),
]


def _ranked(draws: Sequence[Measured], extreme: _Extreme) -> list[Measured]:
    """Return the most extreme draws. One that equals the other end of the ranking is not extreme."""
    if not len(values := known(draws, extreme.measure)):
        return []
    value_of = attrgetter(extreme.measure)
    other_end = values.min() if extreme.is_highest else values.max()
    apart = [draw for draw in draws if math.isfinite(value_of(draw)) and not math.isclose(value_of(draw), other_end)]
    return sorted(apart, key=value_of, reverse=extreme.is_highest)[:_SHOWN]


def _card(watcher: Watcher, measured: Measured, title: str) -> Element:
    """Draw again by the key, and return the picture with all that made it."""
    item, key = measured.drawn
    draw = watcher.watch(item, key)
    history = history_of(draw)
    source = os.path.basename(watcher.dataset.path(item))
    if (label := draw.targets.get("label")) is not None:
        source = f"{watcher.dataset.classes[label]}: {source}"
    steps = [element("li", step.name, " ", element("small", step.caption)) for step in history.applied]
    lines = [element("b", title), element("code", f"--item {item} --key {key}"), element("small", source)]
    if not np.isclose(brightness_of(draw, coverage_of(history)), measured.brightness, equal_nan=True):
        lines.append(element("b", "This is another draw: a transform of your own doesn't follow the key."))
    caption = element("figcaption", *(element("div", line) for line in lines), element("ol", *steps))
    return element("figure", picture(watcher.cell(draw), title), caption)


def extremes(watcher: Watcher, draws: Sequence[Measured], command: str) -> Iterator[Element]:
    """`command` is the preview that shows a draw step by step, without its --item and --key."""
    rankings = [(extreme, ranked) for extreme in _EXTREMES if (ranked := _ranked(draws, extreme))]
    if not rankings:
        yield element("p", "All draws have the same brightness, scale, fill and share of lost boxes.")
        return
    item, key = rankings[0][1][0].drawn
    yield element("p", "To see one of these draws step by step, put its item and key into this command:")
    yield element("pre", f"{command} --item {item} --key {key}")
    for extreme, ranked in rankings:
        cards = [_card(watcher, draw, extreme.written(getattr(draw, extreme.measure))) for draw in ranked]
        yield element("h3", extreme.title)
        yield element("div", *cards, class_="grid draws")


def strengths(sweeps: Iterable[Sweep]) -> Iterator[Element]:
    if not (rows := list(sweeps)):
        yield element("p", "No transform of this recipe has a range or a strength to sweep.")
        return
    yield element(
        "p",
        "Each row fixes one argument at values across its range, and the transform's other ranges at their middle. A "
        "strength that is one number runs from 0 to twice that. Only the transforms that gave the picture its size and "
        "type come before it.",
    )
    for sweep in rows:
        detail = "; the middle of the picture, not shrunk" if sweep.is_detail else ""
        title = f"{sweep.transform}: {sweep.argument}"
        yield element("h3", f"{title} ", element("small", f"{sweep.setting} in the recipe{detail}"))
        figures = []
        for value, result in sweep.cells:
            shown = element("small", result) if isinstance(result, str) else picture(result, f"{title} at {value}")
            figures.append(element("figure", shown, element("figcaption", value)))
        yield element("div", *figures, class_="grid sweep")
