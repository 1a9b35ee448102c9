"""Comparing two results of the same draw."""

from collections.abc import Mapping

import numpy as np

from .outcomes import Outcome, Target
from .report import Finding, State, differs, intended, worst

LEVELS = 1.5
"""The mean difference, in grey levels of 255, up to which pictures agree."""
_TIES = 0.05
"""How many pixels of a mask may differ, for each pixel of its outlines. A halfway position may round either way."""
_BLOCK = 8
_EQUAL = Finding(State.AGREES, "equal")


def compare(theirs: Outcome, ours: Outcome, differences: Mapping[str, str], chain: bool) -> tuple[Finding, Finding]:
    """Return the worst finding about pictures, and the worst about labels.

    `differences` has the reasons why kinds of target differ on purpose. `chain` says that the results are of a whole
    pipeline, which resamples once where the original does so several times.
    """
    if theirs.keys() != ours.keys():
        return differs(f"the result has {sorted(ours)}, not {sorted(theirs)}"), worst([])
    found = {path: _compare_target(path, theirs[path], ours[path], chain) for path in theirs}
    for path, target in theirs.items():
        if not found[path] and target.form == ours[path].form and target.kind in differences:
            found[path] = intended("see below", differences[target.kind])
        elif not found[path] and 0 < found[path].size <= 2 * LEVELS and "rounding" in differences:
            found[path] = intended(f"{found[path].size:.2f} levels", differences["rounding"])
    rows = [path for path in theirs if theirs[path].kind in ("boxes", "keypoints")]
    if any(found[path].state == State.INTENDED for path in rows):
        # Class labels go with the rows that are kept.
        found = {path: finding for path, finding in found.items() if finding or theirs[path].kind != "other"}
    return (
        worst(finding for path, finding in found.items() if theirs[path].kind == "image"),
        worst(finding for path, finding in found.items() if theirs[path].kind != "image"),
    )


def _compare_target(path: str, theirs: Target, ours: Target, chain: bool) -> Finding:
    """Compare one target. Here and below, `a` has the original's values and `b` the fused ones."""
    a, b = theirs.values, ours.values
    if theirs.form != ours.form and a.size:
        return differs(f"{path} is {ours.form}, not {theirs.form}")
    if theirs.kind not in ("image", "mask") and close(a, b):
        return _EQUAL
    if chain and theirs.kind == "boxes" and _tighter(a, b):
        return intended("tighter", f"{path} are tighter, since they are not refitted after each turn")
    if a.shape != b.shape:
        return differs(f"{path} has the shape {b.shape}, not {a.shape}")
    if not a.size:
        return _EQUAL
    if theirs.kind == "image":
        return _compare_pictures(path, a.astype(np.float32) / theirs.level, b.astype(np.float32) / theirs.level, chain)
    if theirs.kind == "mask":
        return _compare_masks(path, a.astype(np.float64), b.astype(np.float64), chain)
    numeric = a.dtype.kind in "buif" and b.dtype.kind in "buif"
    return differs(f"{path} are up to {np.abs(a.astype(float) - b).max():.3g} apart" if numeric else f"{path} differ")


def slack(values: np.ndarray) -> float:
    """Return the error that float32 arithmetic may leave in these coordinates, be they pixels or fractions."""
    return 1e-4 * max(1.0, float(np.abs(values[np.isfinite(values)]).max(initial=0)))


def close(a: np.ndarray, b: np.ndarray) -> bool:
    if a.shape != b.shape or not a.size:
        return a.size == b.size == 0
    if "f" not in a.dtype.kind + b.dtype.kind:
        return bool((a == b).all())
    return np.allclose(a, b, 0, slack(a), equal_nan=True)


def detail(frames: np.ndarray) -> float:
    """Return the mean difference between neighbouring pixels."""
    return float(sum(np.abs(np.diff(frames, axis=axis)).mean() / 2 for axis in (1, 2) if frames.shape[axis] > 1))


def _blocks(frames: np.ndarray) -> np.ndarray:
    """Return the means of square blocks of pixels, which a difference in sharpness hardly changes."""
    for axis in (1, 2):
        frames = np.add.reduceat(frames, range(0, frames.shape[axis], _BLOCK), axis) / _BLOCK
    return frames


def _compare_pictures(path: str, a: np.ndarray, b: np.ndarray, chain: bool) -> Finding:
    distance = float(np.abs(a - b).mean())
    gain = detail(b) / (detail(a) or 1) - 1 if chain else 0
    if gain > 0.03 and np.abs(_blocks(a - b)).mean() <= 2 * LEVELS:
        return intended("sharper", f"{path} has {gain:.0%} more fine detail, since it is resampled once")
    if distance <= LEVELS:
        return Finding(State.AGREES, f"{distance:.2f} levels", size=distance)
    if chain and np.abs(_blocks(a - b)).mean() <= 2 * LEVELS:
        return intended("finer", f"{path} differs slightly, since it is resampled and rounded only once")
    return differs(f"{path} is {distance:.1f} grey levels away on average")._replace(size=distance)


def _compare_masks(path: str, a: np.ndarray, b: np.ndarray, chain: bool) -> Finding:
    least = 0.01 * np.ptp(a) if (a % 1).any() else 0  # a blended mask has rounding errors
    wrong = np.count_nonzero(~(np.abs(a - b) <= least))
    axes = np.argsort(a.shape, kind="stable")[-2:]
    outlines = sum(np.count_nonzero(np.diff(a, axis=axis)) for axis in axes)
    if wrong <= _TIES * outlines:
        return _EQUAL
    if chain and wrong <= outlines:
        return intended("smoother", f"the outlines in {path} move by under a pixel, since it is resampled once")
    return differs(f"{path} differs in {wrong / a.size:.2%} of its pixels")


def _tighter(a: np.ndarray, b: np.ndarray) -> bool:
    """Return whether our boxes lie within theirs. Rows need not pair off, since a looser box meets other limits."""
    if a.shape[-2:] == (4, 2) == b.shape[-2:]:
        a, b = (np.concatenate([quads.min(axis=-2), quads.max(axis=-2)], axis=-1) for quads in (a, b))
    if not a.size or not b.size or min(a.shape[-1], b.shape[-1]) < 4:
        return False
    a, b = (boxes.reshape(-1, boxes.shape[-1])[:, :4].astype(float) for boxes in (a, b))
    for theirs, ours in zip(_as_corners(a), _as_corners(b)):
        margins = (ours[:, None] - theirs) * (1, 1, -1, -1)
        within = (margins >= -slack(a)).all(axis=2)
        if within.any(axis=int(len(b) <= len(a))).all() and margins[within].max() > slack(a):
            return True
    return False


def _as_corners(boxes: np.ndarray) -> list[np.ndarray]:
    """Return the boxes' corners under each reading: as two corners, a corner and a size, or a centre and a size.

    A plain array doesn't say which of these it holds.
    """
    first, second = boxes[:, :2], boxes[:, 2:]
    return [boxes, np.hstack([first, first + second]), np.hstack([first - second / 2, first + second / 2])]
