"""Each transform alone, against Albumentations' own."""

import statistics
import warnings
from functools import partial

import albumentations
import cv2
import numpy as np
import torch

import warpfold

from .recipes import photographs
from .timing import cpu_times, print_table
from tests.catalogue import Row, rows
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.types import TYPE_ROWS
from tests.catalogue.volumes import VOLUME_ROWS

SIDES = 256, 1024
FUNCTION_ROWS = [Row("NoOp"), Row("Lambda")]

cv2.setNumThreads(0)
warnings.filterwarnings("ignore", module="albumentations")


def _copying(pipeline, target, **data):
    """Ours always returns a fresh, contiguous array, so where theirs returns its input or a view, it is copied."""
    result = pipeline(**data)[target]
    if isinstance(result, np.ndarray):
        return result.copy() if np.may_share_memory(result, data[target]) else np.ascontiguousarray(result)
    return (
        result.clone(memory_format=torch.contiguous_format)
        if np.may_share_memory(result.numpy(), data[target])
        else result.contiguous()
    )


def _calls(library, row, side):
    arguments = row.timed(side) if callable(row.timed) else row.timed or {}
    arguments, extra = arguments if isinstance(arguments, tuple) else (arguments, row.data)
    options = {"bbox_params": library.BboxParams("pascal_voc")} if "bboxes" in extra else {}
    pipeline = library.Compose([getattr(library, row.name)(**arguments, p=1)], seed=0, **options)
    target = "volume" if "volume" in extra else "image"
    call = pipeline if library is warpfold else partial(_copying, pipeline, target)
    return [partial(call, **{target: photo, **extra}) for photo in photographs(side, side)[:2]]


def report(*names):
    first = {row.name: row for row in reversed([*rows(), *MASK_ROWS, *TYPE_ROWS, *VOLUME_ROWS, *FUNCTION_ROWS])}
    table, ratios = [], {side: [] for side in SIDES}
    for name in names or sorted(first.keys() & dir(albumentations)):
        table.append([name])
        for side in SIDES:
            entrants = {library: _calls(library, first[name], side) for library in (warpfold, albumentations)}
            if side == SIDES[0]:  # where a trace that is still to be recorded would show
                cpu_times({warpfold: entrants[warpfold]}, rounds=1, warm_up=1)
            ours, theirs = cpu_times(entrants, rounds=8, seconds=0.015, warm_up=0.1, patience=3).values()
            ratios[side].append(theirs / ours)
            table[-1] += f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.2f}x"
    table.append(
        ["median", *(cell for side in SIDES for cell in ("", "", f"**{statistics.median(ratios[side]):.2f}x**"))]
    )
    header = [f"{side}: {column}" for side in SIDES for column in ("warpfold", "albumentations", "speed-up")]
    print_table("Each transform alone: microseconds per call", ["transform", *header], table)
