"""A plan in words."""

from collections.abc import Sequence
from itertools import groupby

from ..steps import Form
from .passes import Pass


def describe(passes: Sequence[Pass]) -> list[str]:
    lines, number = [], 0
    for one in passes:
        if one.derives:
            lines.append(f"without a pass: {_kinds(one)} for {one.measures[0].by}, through linear steps")
            continue
        number += 1
        outcome = _form(one.result) if one.stores else "nothing stored"
        names = ", ".join(name for name, _ in groupby(step.by for step in one.steps))
        if one.before:
            lines.append(f"between passes: {one.before.by} {one.before.reason}")
        lines.append(f"pass {number}: {_form(one.source)} -> {outcome}, {_sampling(one)}")
        if names:
            lines.append(f"  steps: {names}")
        if one.measures:
            lines.append(f"  measures: {_kinds(one)}")
        lines.append(f"  ends: {one.reason}")
    return lines


def _kinds(one: Pass) -> str:
    statistics = [measure.statistic for measure in one.measures]
    return ", ".join(getattr(statistic, "kind", type(statistic).__name__.lower()) for statistic in statistics)


def _form(form: Form) -> str:
    return "x".join(map(str, (*reversed(form.canvas), form.channels))) + f" {form.encoding.dtype}"


def _sampling(one: Pass) -> str:
    if one.filter:
        return one.filter.describe()
    if not one.kernel:
        return "whole pixels"
    widened = one.kernel not in ("nearest", "area") and one.widened
    return f"one {'antialiased ' if widened else ''}{one.kernel} resampling"
