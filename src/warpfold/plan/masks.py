"""What the image's steps mean for a mask."""

from copy import copy

from ..steps import Encoding, Erase, Fill, Map, Step, Steps


def mask_steps(steps: Steps, encoding: Encoding) -> list[Step]:
    """The same maps and holes, with the mask's own kernel and fill, and no colour."""
    kept: list[Step] = []
    for step in steps:
        twin: Step
        if type(step) is Map:
            twin = copy(step)
            twin.kernel, twin.fill = step.mask_kernel, step.fill_mask
            if step.border == "constant":
                _check_label(step, step.fill_mask, encoding)
            if twin.kernel not in (None, "nearest") and not _can_blend(encoding):
                raise ValueError(
                    f"{step.by}: mask_interpolation={twin.kernel!r} blends values, which {encoding.dtype} labels "
                    "can't take; use 'nearest', or pass a float mask"
                )
        elif type(step) is Erase and step.fill_mask is not None:
            twin = Erase(step.corner, step.size, step.fill_mask, None)
            _check_label(step, step.fill_mask, encoding)
        else:
            continue
        twin.by = step.by
        kept.append(twin)
    return kept


def _can_blend(encoding: Encoding) -> bool:
    """Blending is done in float32, which holds integers of up to 16 bits."""
    return not encoding.integer or (encoding.dtype.kind != "b" and encoding.dtype.itemsize <= 2)


def _check_label(step: Step, fill: Fill, encoding: Encoding) -> None:
    if encoding.integer and any(value % 1 for value in (fill if isinstance(fill, tuple) else (fill,))):
        raise ValueError(f"{step.by}: {encoding.dtype} can't hold the fill {fill}")
