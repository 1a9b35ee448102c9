"""One entry of a COCO file: its fields, as exporters write them."""

import json
import math
import re
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..report import REPAIRED, SKIPPED, Refusal, shown
from ..table import bounding_box, floats
from . import rle

Entry = Mapping[str, Any]
Note = Callable[[str, str], None]
"""Reports an oddity of the entry that is being read. It takes the outcome and the oddity, as `Report.note` does."""

_MOST_PIXELS = 2**32 - 1
_WHOLE = re.compile(r"(-?[1-9][0-9]{0,17}|0)(\.0*)?")
_FLAGS = {"0": False, "1": True, "false": False, "true": True, "none": False, "": False}


def identifier(value: object, what: str) -> int | str:
    """Return an id in one spelling: 7, 7.0 and "7" are the same id. `what` names the field in a refusal."""
    if type(value) is int:
        return value
    if type(value) not in (str, float):
        raise Refusal(f"{what} is missing, or is neither a number nor a text", shown(value))
    text = str(value).strip()
    return int(whole[1]) if (whole := _WHOLE.fullmatch(text)) else text


def numbers(values: Any, what: str, note: Note) -> "array[float]":
    """Return a list of numbers, of their texts or of points, as flat floats. `what` names the field in a report."""
    if type(values) is not list:
        raise Refusal(f"{what} is not a list", shown(values))
    if values and type(values[0]) is list and all(type(point) is list for point in values):
        note(REPAIRED, f"{what} given as a list of points")
        values = [value for point in values for value in point]
    found = floats(values, what)
    if values and type(values[0]) is str:
        note(REPAIRED, "numbers given as text")
    return found


def side(value: Any) -> int:
    """Return a width or a height as a whole number, or 0 if the value is not a valid one."""
    try:
        return int(length) if (length := float(value)) == int(length) and 0 < length < 2**31 else 0
    except (TypeError, ValueError, OverflowError):
        return 0


def is_crowd(entry: Entry, note: Note) -> bool:
    value = entry.get("iscrowd", 0)
    if value in (0, 1):
        return bool(value)
    if (flag := _FLAGS.get(str(value).strip().lower().removesuffix(".0"))) is None:
        raise Refusal("iscrowd is neither 0 nor 1", shown(value))
    return flag


def rings_of(segmentation: Any, note: Note) -> list["array[float]"]:
    """Return a segmentation's polygons, each as flat x, y, x, y, and so on."""
    if type(segmentation) is not list:
        raise Refusal("a segmentation is neither polygons nor run lengths", shown(segmentation))
    are_points = len(segmentation) > 2 and all(type(part) is list and len(part) == 2 for part in segmentation)
    if are_points or (segmentation and type(segmentation[0]) is not list):
        note(REPAIRED, "a polygon that is not in a list of polygons")
        segmentation = [segmentation]
    rings = []
    for part in segmentation:
        ring = numbers(part, "a polygon", note)
        if len(ring) % 2:
            raise Refusal("a polygon with an odd count of numbers", shown(part))
        if len(ring) >= 6:
            rings.append(ring)
        elif ring:
            note(SKIPPED, "a polygon of under three points")
    return rings


def runs_of(segmentation: Entry, note: Note) -> tuple[rle.Runs, tuple[int, int]]:
    """Return a segmentation's run lengths, and the (width, height) of their mask."""
    size = segmentation.get("size")
    counts = segmentation.get("counts")
    height, width = map(side, size) if type(size) is list and len(size) == 2 else (0, 0)
    if not 0 < width * height <= _MOST_PIXELS:
        raise Refusal("run lengths without a size of [height, width]", shown(size))
    if type(counts) is str:
        if counts[:2] in ("b'", 'b"'):  # no quote is a character of the format
            note(REPAIRED, "run lengths written as Python prints bytes")
            counts = counts[2:-1].replace("\\\\", "\\")
        try:
            runs: Any = rle.from_text(counts)
        except ValueError as error:
            raise Refusal("run lengths that can't be read", str(error)) from None
    else:
        runs = np.array(numbers(counts, "a list of run lengths", note))
    if runs.min(initial=0) < 0 or (runs % 1).any() or runs.sum(dtype=np.float64) != width * height:
        raise Refusal("run lengths that don't add up to their size", f"{width}x{height}")
    return runs.astype(np.int64), (width, height)


def joints_of(entry: Entry, note: Note) -> Sequence[float]:
    joints = numbers(entry.get("keypoints") or [], "a list of keypoints", note)
    if len(joints) % 3:
        raise Refusal("keypoints that are not triples of x, y and visibility", f"{len(joints)} numbers")
    return joints


def given_corners(entry: Entry, note: Note) -> tuple[float, ...] | None:
    """Return the entry's box as (x0, y0, x1, y1), or None if there is no box or it has no area."""
    box = numbers(entry.get("bbox") or [], "a bbox", note)
    if len(box) not in (0, 4):
        raise Refusal("a bbox that is not x, y, width and height", shown(entry["bbox"]))
    return (box[0], box[1], box[0] + box[2], box[1] + box[3]) if box and box[2] and box[3] else None


def attributes_of(entry: Entry) -> Entry:
    attributes = entry.get("attributes")
    return attributes if type(attributes) is dict else {}


def rotation_of(entry: Entry) -> float:
    """Return the degrees by which CVAT turns a plain box clockwise. A segmentation is turned already."""
    given = attributes_of(entry).get("rotation")
    if not given or entry.get("segmentation"):
        return 0.0
    return floats([given], "a box's rotation")[0] % 360


def turned_ring(corners: Sequence[float], degrees: float) -> "array[float]":
    """Return the polygon of a box that is turned clockwise about its centre."""
    x0, y0, x1, y1 = corners
    if x1 < x0 or y1 < y0:
        raise Refusal("a box with a negative width or height")
    centre = complex(x0 + x1, y0 + y1) / 2
    turn = complex(round(math.cos(math.radians(degrees)), 15), round(math.sin(math.radians(degrees)), 15))
    points = [centre + (complex(x, y) - centre) * turn for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
    return array("d", [value for point in points for value in (point.real, point.imag)])


def fitted_corners(rings: Sequence[Sequence[float]], joints: Sequence[float]) -> tuple[float, ...]:
    """Return the box around the polygons or, if there are none, around the visible joints."""
    if rings:
        return bounding_box([x for ring in rings for x in ring[::2]], [y for ring in rings for y in ring[1::2]])
    xs, ys = ([at + 0.5 for at, seen in zip(joints[axis::3], joints[2::3]) if seen > 0] for axis in (0, 1))
    return bounding_box(xs, ys)


def notes_of(entry: Entry, known: Collection[str]) -> str:
    """Return the entry's keys that are not among `known`, as JSON, or "" if it has none."""
    others = {key: value for key, value in entry.items() if key not in known}
    return json.dumps(others, separators=(",", ":")) if others else ""
