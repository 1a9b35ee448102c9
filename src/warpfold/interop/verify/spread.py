"""Comparing the distributions of many results: a Kolmogorov-Smirnov test on each of a few dozen measures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, SupportsFloat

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
_ABSENT = -1e30
"""The value of a measure that a result lacks."""


class Measure(NamedTuple):
    """One number that describes a target of this kind, such as its contrast."""

    kind: str
    value: float
    tolerance: float
    """A shift of the distribution by this much counts as no difference."""


Measures = dict[tuple[str, str], Measure]
"""The measures of one result, by the names of the target and of the measure."""


def measures(outcome: Outcome, given: Outcome) -> Measures:
    """Measure each target of a result. `given` has the targets of the call that it came from."""
    found = {}
    for path, target in outcome.items():
        values = target.values
        rows: list[tuple[str, SupportsFloat, float]] = [("size", values.size, 0)]
        if target.kind == "image" and values.size:
            rows += _picture_measures(target, given.get(path))
        elif target.kind == "mask" and values.size:
            rows += _mask_measures(values)
        elif values.dtype.kind in "buif" and values.size:
            rows += _row_measures(values.astype(float))
        found.update({(path, name): Measure(target.kind, float(value), tolerance) for name, value, tolerance in rows})
    return found


def _thinned(frames: np.ndarray) -> NDArray[np.float32]:
    return frames[:, :: frames.shape[1] // _SIDE or 1, :: frames.shape[2] // _SIDE or 1, :4].astype(np.float32)


def _picture_measures(target: Target, given: Target | None) -> Iterator[tuple[str, SupportsFloat, float]]:
    """Yield the name, the value and the tolerance of each measure of a picture."""
    _, height, width, _ = target.values.shape
    frames = _thinned(target.values)
    tolerance = LEVELS * target._replace(values=frames if target.values.dtype.kind == "f" else target.values).level
    first = frames[0]
    yield "height", height, 0
    for channel, mean in enumerate(first.mean(axis=(0, 1))):
        yield f"mean of channel {channel}", mean, tolerance
    grey = first.mean(axis=2)
    yield "colourfulness", np.abs(first - grey[..., None]).mean(), tolerance
    for row, band in enumerate(np.array_split(grey, min(3, grey.shape[0]))):
        for column, cell in enumerate(np.array_split(band, min(3, grey.shape[1]), axis=1)):
            yield f"brightness in row {row}, column {column} of 3x3", cell.mean(), tolerance
    top, left = max(height // 2 - _SIDE, 0), max(width // 2 - _SIDE, 0)
    fine = detail(target.values[:1, top : top + 2 * _SIDE, left : left + 2 * _SIDE, :4].astype(np.float32))
    yield _DETAIL, fine, tolerance / 3 + 0.03 * fine
    yield "contrast", grey.std(), tolerance + 0.1 * fine  # a sharper picture has a little more
    change = frames
    if given and (given.values.shape, given.values.dtype) == (target.values.shape, target.values.dtype):
        change = np.abs(frames - _thinned(given.values))
        yield "distance from the input", change[0].mean(), tolerance + 0.2 * fine
    if len(frames) > 1:
        yield "spread over the batch", change.mean(axis=(1, 2, 3)).std(), tolerance


def _mask_measures(mask: np.ndarray) -> Iterator[tuple[str, SupportsFloat, float]]:
    mask = np.atleast_2d(mask.squeeze())
    marked = mask[tuple(slice(None, None, side // (2 * _SIDE) or 1) for side in mask.shape)] != 0
    yield "labelled share", marked.mean(), 0.01
    for axis, places in enumerate(marked.nonzero()) if marked.any() else ():
        yield f"centre along axis {axis}", places.mean() / marked.shape[axis], 0.02


def _row_measures(values: np.ndarray) -> Iterator[tuple[str, SupportsFloat, float]]:
    rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)[:, :6]
    tolerance = 10 * slack(rows)
    for column, (mean, first) in enumerate(zip(rows.mean(axis=0), rows[0])):
        yield f"mean of column {column}", mean, tolerance
        yield f"column {column} of the first row", first, tolerance


def _excess(a: np.ndarray, b: np.ndarray, tolerance: float) -> float:
    """Return the one-sided Kolmogorov-Smirnov statistic of two sorted samples, with `b` lowered by the tolerance."""
    return float(((np.searchsorted(a, a, "right") - np.searchsorted(b, a + tolerance, "right")) / len(a)).max())


def compare(theirs: Sequence[Measures], ours: Sequence[Measures], excuses: Mapping[str, str], chain: bool) -> Finding:
    """Compare the measures of the original's results with those of as many fused ones.

    `excuses` has the reasons why kinds of target differ on purpose. A `chain`, or whole pipeline, has twice the
    tolerance.
    """
    names = dict.fromkeys(name for draw in (*theirs, *ours) for name in draw)
    # Equal distributions exceed d with a chance of at most 2 exp(-n d^2).
    limit = math.sqrt(math.log(2 * len(names) / FALSE_ALARMS) / len(theirs))
    findings = [Finding(State.AGREES, "same")]
    for name in names:
        seen = [draw[name] for draw in (*theirs, *ours) if name in draw]
        kind = seen[0].kind
        tolerance = float(np.median([measure.tolerance for measure in seen])) * (1 + chain)
        a, b = (
            np.sort(np.nan_to_num([draw[name].value if name in draw else np.nan for draw in side], nan=_ABSENT))
            for side in (theirs, ours)
        )
        larger, smaller = _excess(a, b, tolerance), _excess(b, a, tolerance)
        if max(larger, smaller) <= limit:
            continue
        excuse = excuses.get(kind)
        if not excuse and kind == "other":  # class labels go with the rows that are kept
            excuse = excuses.get("boxes") or excuses.get("keypoints")
        if excuse:
            findings.append(intended("see below", excuse))
        elif chain and name[1] == _DETAIL and smaller <= limit:
            findings.append(intended("sharper", f"{name[0]} keeps more fine detail, since it is resampled once"))
        else:
            spans = f"{_span(b)} fused, but {_span(a)} in the original"
            findings.append(differs(f"{name[0]}: its {name[1]} is {spans}")._replace(size=max(larger, smaller)))
    return worst(findings)


def _span(values: np.ndarray) -> str:
    """Describe a measure's values by their median and their 10th and 90th percentiles."""
    values = values[values > _ABSENT]
    if not len(values):
        return "absent"
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    return f"{middle:.4g} (mostly {low:.4g} to {high:.4g})"
