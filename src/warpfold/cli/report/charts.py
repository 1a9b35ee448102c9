"""Histograms, as inline SVG."""

from collections.abc import Callable
from xml.etree.ElementTree import Element

import numpy as np

from .markup import element

_BINS = 30
_LEFT = 22
_WIDTH = 300
_HEIGHT = 120


def histogram(
    title: str,
    values: np.ndarray,
    ticks: np.ndarray,
    written: Callable[[float], str],
    outlined: np.ndarray | None = None,
) -> Element:
    """Return a histogram. All values must lie between the first tick and the last.

    Args:
        title: What the chart shows, for screen readers.
        values: The values that are counted in bars.
        ticks: The evenly spaced values that the axis names.
        written: Gives a value of the axis as text.
        outlined: Further values, which are counted in an outline.
    """
    edges = np.linspace(ticks[0], ticks[-1], _BINS + 1)
    counts = np.histogram(values.clip(edges[0], edges[-1]), edges)[0]
    others = np.zeros(1) if outlined is None else np.histogram(outlined.clip(edges[0], edges[-1]), edges)[0]
    unit = _HEIGHT / max(counts.max(), others.max(), 1)
    step = _WIDTH / _BINS
    parts = [element("path", d=f"M{_LEFT} {_HEIGHT}h{_WIDTH}")]
    for index in np.flatnonzero(counts).tolist():
        height = max(counts[index] * unit, 1.5)  # a single extreme draw stays visible
        hint = element("title", f"{written(edges[index])} to {written(edges[index + 1])}: {counts[index]:,} draws")
        corner = {"x": _LEFT + index * step, "y": f"{_HEIGHT - height:.1f}"}
        parts.append(element("rect", hint, **corner, width=step - 1, height=f"{height:.1f}"))
    if outlined is not None:
        outline = "".join(f"V{_HEIGHT - count * unit:.1f}h{step}" for count in others)
        parts.append(element("path", d=f"M{_LEFT} {_HEIGHT}{outline}V{_HEIGHT}", class_="other"))
    for x, tick in zip(np.linspace(_LEFT, _LEFT + _WIDTH, len(ticks)), ticks):
        parts.append(element("text", written(tick), x=f"{x:.1f}", y=_HEIGHT + 15, text_anchor="middle"))
    box = f"0 -4 {_WIDTH + 2 * _LEFT} {_HEIGHT + 24}"
    return element("svg", *parts, viewBox=box, role="img", aria_label=title)
