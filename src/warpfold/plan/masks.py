"""What the image's steps mean for a mask."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Call, Encoding, Erase, Fill, Filter, Map, Mix, Step, Steps, expanded, named
from ..steps.sampling import SELECTING
from .fills import stored_fill


def mask_steps(steps: Steps, encoding: Encoding) -> list[Step]:
    """The same maps and holes, with the mask's own kernel and fill, and no colour."""
    return [twin for step in expanded(steps) if (twin := for_mask(step, encoding))]


def for_mask(step: Step, encoding: Encoding) -> Step | None:
    if twin := _for_mask(step, encoding):
        twin.by = step.by
    return twin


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


def _erase_region(step: Erase, region: Any, fill: Fill, encoding: Encoding, mask: NDArray[Any]) -> NDArray[Any]:
    values = np.array(stored_fill(step, fill, mask.shape[-1], encoding), mask.dtype)
    mask = mask.copy()
    box = tuple(slice(start, start + side) for start, side in zip(step.corner, step.size))[::-1]
    np.copyto(mask[box], values, where=region()[..., None])
    return mask


def _can_blend(encoding: Encoding) -> bool:
    """Blending is done in float32, which holds integers of up to 16 bits."""
    return not encoding.integer or (encoding.dtype.kind != "b" and encoding.dtype.itemsize <= 2)


def _check_label(step: Step, fill: Fill, encoding: Encoding) -> None:
    if encoding.integer and any(value % 1 for value in (fill if isinstance(fill, tuple) else (fill,))):
        raise ValueError(f"{step.by}: {encoding.dtype} can't hold the fill {fill}")
