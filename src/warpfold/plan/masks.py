"""What the image's steps mean for a mask."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..steps import Call, Encoding, Erase, Fill, Filter, Map, Mix, Step, Steps, expanded, named
from ..steps.sampling import SELECTING
from .fills import stored_fill


def mask_steps(steps: Steps, encoding: Encoding) -> list[Step]:
    """Return the steps that a mask takes: the same maps and holes, with the mask's kernel and fill, and no colour."""
    return [converted for step in expanded(steps) if (converted := for_mask(step, encoding))]


def for_mask(step: Step, encoding: Encoding) -> Step | None:
    """Return the step that a mask of this encoding takes in place of this one, or None if it takes none."""
    if converted := _for_mask(step, encoding):
        converted.by = step.by
    return converted


def _for_mask(step: Step, encoding: Encoding) -> Step | None:
    if type(step) is Map:
        if step.border == "constant":
            _check_label(step, step.fill_mask, encoding)
        if step.mask_kernel not in SELECTING and not _can_blend(encoding):
            raise ValueError(
                f"{step.by}: mask_interpolation={step.mask_kernel!r} blends values, which {encoding.dtype} labels "
                "can't take; use 'nearest' or 'best_class', or pass a float mask"
            )
        return step.restyled(step.mask_kernel, step.mask_kernel, step.fill_mask)
    if type(step) is Erase and step.fill_mask is not None:
        _check_label(step, step.fill_mask, encoding)
        if step.region:
            return Call(partial(_erase_region, step, step.region, step.fill_mask, encoding))
        return Erase(step.corner, step.size, step.fill_mask, None)
    if type(step) is Mix:
        _check_label(step, step.fill_mask, encoding)
        pieces = [piece._replace(steps=mask_steps(named(piece.steps, step.by), encoding)) for piece in step.pieces]
        return Mix(step.canvas, pieces, step.fill_mask)
    return step.for_mask() if isinstance(step, Filter) else None


def _erase_region(
    step: Erase, region: Callable[[], np.ndarray], fill: Fill, encoding: Encoding, mask: np.ndarray
) -> np.ndarray:
    values = np.array(stored_fill(step, fill, mask.shape[-1], encoding), mask.dtype)
    mask = mask.copy()
    box = tuple(slice(start, start + side) for start, side in zip(step.corner, step.size))[::-1]
    np.copyto(mask[box], values, where=region()[..., None])
    return mask


def _can_blend(encoding: Encoding) -> bool:
    """Whether float32, in which blending is done, can hold the values. It can for integers of up to 16 bits."""
    return not encoding.integer or (encoding.dtype.kind != "b" and encoding.dtype.itemsize <= 2)


def _check_label(step: Step, fill: Fill, encoding: Encoding) -> None:
    if encoding.integer and any(value % 1 for value in (fill if isinstance(fill, tuple) else (fill,))):
        raise ValueError(f"{step.by}: {encoding.dtype} can't hold the fill {fill}")
