"""The numbers of one draw, and their sums over many."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...steps import Mix
from ..drawing import Draw
from ..recipes import viewable
from ..watcher import OBJECT_IDS, DrawKey, history_of
from ..watching import HISTORY, History, Place
from .geometry import Coverage, coverage_of, scale_of


class Measured(NamedTuple):
    """One draw. A number that is not known is NaN."""

    drawn: DrawKey
    fired: frozenset[Place]
    """The places of the transforms that were applied, and of the containers around them."""
    brightness: float
    input_brightness: float
    input_chroma: float
    fill: float
    scale: float
    lost: float
    """The share of its boxes that were lost."""


class Original(NamedTuple):
    """An item before any transform."""

    brightness: float
    chroma: float
    """The mean difference between a pixel's largest and smallest channel, in levels of 255."""
    shares: dict[int, float]
    """For each id in its mask, the share of the pixels."""


@dataclass
class Totals:
    """Sums over draws, each by label or by a mask's id."""

    boxes: Counter[int] = field(default_factory=Counter)
    boxes_lost: Counter[int] = field(default_factory=Counter)
    joints: Counter[int] = field(default_factory=Counter)
    joints_lost: Counter[int] = field(default_factory=Counter)
    present: Counter[int] = field(default_factory=Counter)
    """The draws whose item's mask has the id."""
    vanished: Counter[int] = field(default_factory=Counter)
    """Those of them whose result lacks it."""
    area_before: Counter[int] = field(default_factory=Counter)
    area_after: Counter[int] = field(default_factory=Counter)

    def add(self, other: "Totals") -> None:
        for name, counter in vars(self).items():
            counter.update(getattr(other, name))


def brightness_of(draw: Draw, covered: Coverage | None = None) -> float:
    """Return the mean of all channels over the pixels that are not fill, with black at 0 and white at 1."""
    colours = draw.colours
    white = draw.white or (np.iinfo(colours.dtype).max if colours.dtype.kind in "iu" else 1)
    if covered is not None and not covered.all():
        colours = np.compress(covered.ravel().view(bool), colours.reshape(-1, colours.shape[2]), axis=0)
    if colours.dtype.kind == "f":
        colours = colours[np.isfinite(colours)]
    return float(colours.mean(dtype=np.float64)) / white if colours.size else math.nan


def _shares_in(draw: Draw) -> dict[int, float]:
    if (mask := draw.targets.get("mask")) is None:
        return {}
    ids, counts = np.unique(mask, return_counts=True)
    return dict(zip(ids.tolist(), (counts / mask.size).tolist()))


def original_of(draw: Draw) -> Original:
    chroma = float(np.ptp(viewable(draw.colours[::8, ::8], draw.white), axis=2).mean())
    return Original(brightness_of(draw), chroma, _shares_in(draw))


def _objects_in(sample: Mapping[str, Any]) -> Iterable[tuple[int, int, set[float]]]:
    """Yield the id, the label and the numbers of the visible joints of each row."""
    skeletons = sample.get("keypoints")
    for row, (number, label) in enumerate(zip(sample.get(OBJECT_IDS, ()), sample.get("labels", ()))):
        yield int(number), int(label), set() if skeletons is None else set(skeletons[row][:, 2].tolist()) - {0}


def _offered(history: History) -> dict[int, tuple[int, set[float]]]:
    """Return by id the label and visible joints of each object that went in, be it the item's or a partner's."""
    offered = {number: (label, joints) for number, label, joints in _objects_in(history.given)}
    mixes = [step for applied in history.applied for step in applied.steps or () if type(step) is Mix]
    for sample in (piece.sample for mix in mixes for piece in mix.pieces if piece.sample):
        theirs = {number: (label, joints) for number, label, joints in _objects_in(sample)}
        offered = {**(_offered(sample[HISTORY]) if HISTORY in sample else theirs), **offered}
    return offered


def _count_objects(draw: Draw, totals: Totals) -> None:
    """Count an object or a joint as lost if the result has neither it nor a copy of it."""
    kept: dict[int, set[float]] = {}
    for number, _, joints in _objects_in(draw.targets):
        kept.setdefault(number, set()).update(joints)
    for number, (label, joints) in _offered(history_of(draw)).items():
        totals.boxes[label] += 1
        totals.boxes_lost[label] += number not in kept
        totals.joints[label] += len(joints)
        totals.joints_lost[label] += len(joints - kept.get(number, set()))


def measure(drawn: DrawKey, draw: Draw, original: Original) -> tuple[Measured, Totals]:
    history = history_of(draw)
    covered = coverage_of(history)
    shares = _shares_in(draw)
    totals = Totals()
    _count_objects(draw, totals)
    totals.present.update(original.shares.keys())
    totals.vanished.update(original.shares.keys() - shares.keys())
    totals.area_before.update(original.shares)
    totals.area_after.update(shares)
    measured = Measured(
        drawn,
        fired=frozenset(step.place[: depth + 1] for step in history.applied for depth in range(len(step.place))),
        brightness=brightness_of(draw, covered),
        input_brightness=original.brightness,
        input_chroma=original.chroma,
        fill=math.nan if covered is None else 1 - np.count_nonzero(covered) / covered.size,
        scale=scale_of(history),
        lost=totals.boxes_lost.total() / totals.boxes.total() if totals.boxes else math.nan,
    )
    return measured, totals
