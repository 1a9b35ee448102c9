"""A plan in words."""

from collections.abc import Sequence

from ..steps import Form
from .passes import Measurement, Pass


def describe(passes: Sequence[Pass], last_reason: str = "") -> list[str]:
    """`last_reason` is why the last pass ends, if the output is not complete."""
    lines, number = [], 0
    for one in passes:
        story, measures = one.story.value, [own.step for own in one.operations if type(own) is Measurement]
        kinds = ", ".join(getattr(own.statistic, "kind", type(own.statistic).__name__.lower()) for own in measures)
        if story.derives:
            lines.append(f"without a pass: {kinds} for {measures[0].by}, through linear steps")
            continue
        number += 1
        outcome = _form(one.result) if one.stores else "nothing stored"
        if story.before:
            lines.append(f"between passes: {story.before.by} {story.before.reason}")
        lines.append(f"pass {number}: {_form(one.source)} -> {outcome}, {_sampling(one)}")
        if story.names:
            lines.append(f"  steps: {', '.join(story.names)}")
        if measures:
            lines.append(f"  measures: {kinds}")
        lines.append(f"  ends: {(one is passes[-1] and last_reason) or story.reason}")
    return lines


def _form(form: Form) -> str:
    return "x".join(map(str, (*reversed(form.canvas), form.channels))) + f" {form.encoding.dtype}"


def _sampling(one: Pass) -> str:
    if one.filter:
        return one.filter.describe()
    if not one.kernel:
        return "whole pixels"
    widened = one.kernel not in ("nearest", "area") and one.widened
    return f"one {'antialiased ' if widened else ''}{one.kernel} resampling"
