"""Comparing the distributions of many results: a Kolmogorov-Smirnov test on each of a few dozen measures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .fixed import LEVELS, detail, slack
from .outcomes import Outcome, Target
from .report import Finding, State, differs, intended, worst

FALSE_ALARMS = 1e-4
"""The most often that two equal distributions are told apart, over all their measures together."""
_SIDE = 48
"""Pictures are thinned to between this and twice as many pixels a side."""
_DETAIL = "fine detail"


class Measure(NamedTuple):
    kind: str
    value: float
    tolerance: float
    """A shift by this much is no difference."""


Measures = dict[tuple[str, str], Measure]


def measures(outcome: Outcome, given: Outcome) -> Measures:
    found = {}
    for path, target in outcome.items():
        values = target.values
        own: list[tuple[str, Any, float]] = [("size", values.size, 0)]
        if target.kind == "image" and values.size:
            own += _of_picture(target, given.get(path))
        elif target.kind == "mask" and values.size:
            own += _of_mask(values)
        elif values.dtype.kind in "buif" and values.size:
            own += _of_rows(values.astype(float))
        found.update({(path, name): Measure(target.kind, float(value), slop) for name, value, slop in own})
    return found


def _thinned(frames: NDArray[Any]) -> NDArray[np.float32]:
    return frames[:, :: frames.shape[1] // _SIDE or 1, :: frames.shape[2] // _SIDE or 1, :4].astype(np.float32)


def _of_picture(target: Target, given: Target | None) -> Iterator[tuple[str, Any, float]]:
    _, height, width, _ = target.values.shape
    frames = _thinned(target.values)
    slop = LEVELS * target._replace(values=frames if target.values.dtype.kind == "f" else target.values).level
    first = frames[0]
    yield "height", height, 0
    for channel, mean in enumerate(first.mean(axis=(0, 1))):
        yield f"mean of channel {channel}", mean, slop
    grey = first.mean(axis=2)
    yield "colourfulness", np.abs(first - grey[..., None]).mean(), slop
    for row, band in enumerate(np.array_split(grey, min(3, grey.shape[0]))):
        for column, cell in enumerate(np.array_split(band, min(3, grey.shape[1]), axis=1)):
            yield f"brightness in row {row}, column {column} of 3x3", cell.mean(), slop
    top, left = max(height // 2 - _SIDE, 0), max(width // 2 - _SIDE, 0)
    fine = detail(target.values[:1, top : top + 2 * _SIDE, left : left + 2 * _SIDE, :4].astype(np.float32))
    yield _DETAIL, fine, slop / 3 + 0.03 * fine
    yield "contrast", grey.std(), slop + 0.1 * fine  # a sharper picture has a little more
    change = frames
    if given and (given.values.shape, given.values.dtype) == (target.values.shape, target.values.dtype):
        change = np.abs(frames - _thinned(given.values))
        yield "distance from the input", change[0].mean(), slop + 0.2 * fine
    if len(frames) > 1:
        yield "spread over the batch", change.mean(axis=(1, 2, 3)).std(), slop


def _of_mask(mask: NDArray[Any]) -> Iterator[tuple[str, Any, float]]:
    mask = np.atleast_2d(mask.squeeze())
    marked = mask[tuple(slice(None, None, side // (2 * _SIDE) or 1) for side in mask.shape)] != 0
    yield "labelled share", marked.mean(), 0.01
    for axis, places in enumerate(marked.nonzero()) if marked.any() else ():
        yield f"centre along axis {axis}", places.mean() / marked.shape[axis], 0.02


def _of_rows(values: NDArray[Any]) -> Iterator[tuple[str, Any, float]]:
    rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)[:, :6]
    slop = 10 * slack(rows)
    for column, (mean, first) in enumerate(zip(rows.mean(axis=0), rows[0])):
        yield f"mean of column {column}", mean, slop
        yield f"column {column} of the first row", first, slop


def _excess(a: NDArray[Any], b: NDArray[Any], tolerance: float) -> float:
    """By how much more often the sorted `a` is below some value than `b` is below that value and the tolerance."""
    return float(((np.searchsorted(a, a, "right") - np.searchsorted(b, a + tolerance, "right")) / len(a)).max())


def compare(theirs: Sequence[Measures], ours: Sequence[Measures], excuses: Mapping[str, str], chain: bool) -> Finding:
    """`excuses` are the reasons why kinds of target differ on purpose."""
    names = dict.fromkeys(name for draw in (*theirs, *ours) for name in draw)
    # Equal distributions exceed d with a chance of at most 2 exp(-n d^2).
    limit = math.sqrt(math.log(2 * len(names) / FALSE_ALARMS) / len(theirs))
    findings = [Finding(State.AGREES, "same")]
    for name in names:
        seen = [draw[name] for draw in (*theirs, *ours) if name in draw]
        kind, tolerance = seen[0].kind, float(np.median([measure.tolerance for measure in seen])) * (1 + chain)
        a, b = (
            np.sort(np.nan_to_num([draw[name].value if name in draw else np.nan for draw in side], nan=-1e30))
            for side in (theirs, ours)
        )
        larger, smaller = _excess(a, b, tolerance), _excess(b, a, tolerance)
        if max(larger, smaller) <= limit:
            continue
        if excuse := excuses.get(kind) or (kind == "other" and (excuses.get("boxes") or excuses.get("keypoints"))):
            findings.append(intended("see below", excuse))
        elif chain and name[1] == _DETAIL and smaller <= limit:
            findings.append(intended("sharper", f"{name[0]} keeps more fine detail, since it is resampled once"))
        else:
            spans = f"{_span(b)} fused, but {_span(a)} in the original"
            findings.append(differs(f"{name[0]}: its {name[1]} is {spans}")._replace(size=max(larger, smaller)))
    return worst(findings)


def _span(values: NDArray[Any]) -> str:
    if not len(values := values[values > -1e30]):
        return "absent"
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    return f"{middle:.4g} (mostly {low:.4g} to {high:.4g})"
