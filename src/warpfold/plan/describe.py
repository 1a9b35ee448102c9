"""Describing a plan in words, for `explain()`."""

from collections.abc import Sequence

from ..steps import Form
from .passes import Measurement, Pass


def describe(passes: Sequence[Pass], last_reason: str = "") -> list[str]:
    """Return the lines that describe the passes. If more steps follow them, `last_reason` says why the last ends."""
    lines = []
    number = 0
    for pass_ in passes:
        explanation = pass_.explanation.value
        measures = [operation.step for operation in pass_.operations if type(operation) is Measurement]
        kinds = ", ".join(getattr(step.statistic, "kind", type(step.statistic).__name__.lower()) for step in measures)
        if explanation.derives:
            lines.append(f"without a pass: {kinds} for {measures[0].by}, through linear steps")
            continue
        number += 1
        outcome = _form(pass_.result) if pass_.stores else "nothing stored"
        if explanation.before:
            lines.append(f"between passes: {explanation.before.by} {explanation.before.reason}")
        lines.append(f"pass {number}: {_form(pass_.source)} -> {outcome}, {_sampling(pass_)}")
        if explanation.names:
            lines.append(f"  steps: {', '.join(explanation.names)}")
        if measures:
            lines.append(f"  measures: {kinds}")
        lines.append(f"  ends: {(pass_ is passes[-1] and last_reason) or explanation.reason}")
    return lines


def _form(form: Form) -> str:
    return "x".join(map(str, (*reversed(form.canvas), form.channels))) + f" {form.encoding.dtype}"


def _sampling(pass_: Pass) -> str:
    if pass_.filter:
        return pass_.filter.describe()
    if not pass_.kernel:
        return "whole pixels"
    widened = pass_.kernel not in ("nearest", "area") and pass_.widened
    return f"one {'antialiased ' if widened else ''}{pass_.kernel} resampling"
