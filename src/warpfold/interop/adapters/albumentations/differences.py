"""Where a translation differs from the original on purpose. `explain()` and `check` name these."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .seeds import walk
from .translation import refusal


class _Difference(NamedTuple):
    names: str
    targets: str
    reason: str
    applies: Callable[[Any], Any] = lambda native: True


def _repeats(native: Any) -> bool:
    return getattr(native, "border_mode", 0) in (2, 3, 4) and getattr(native, "pad_if_needed", True)


def _keypoints_have(letters: str) -> Callable[[Any], Any]:
    return lambda t: "keypoints" in t.processors and set(letters) & set(t.processors["keypoints"].params.format)


_AFFINE = "Affine Rotate SafeRotate ShiftScaleRotate"
_TABLE = (
    _Difference(
        "ElasticTransform GridDistortion GridElasticDeform OpticalDistortion PiecewiseAffine ThinPlateSpline",
        "boxes keypoints",
        "boxes and keypoints follow the warp itself, not a mask of whole pixels, and angles turn with it",
    ),
    _Difference(
        "CoarseDropout ConstrainedCoarseDropout Erasing FrequencyMasking GridDropout MaskDropout PixelDropout "
        "RandomGridShuffle TimeMasking XYMasking",
        "boxes keypoints",
        "boxes are not cut to whole pixels, and a keypoint goes with the pixel that it is nearest to",
    ),
    _Difference(
        f"{_AFFINE} CenterCrop Crop CropAndPad Pad PadIfNeeded Perspective RandomCrop",
        "boxes keypoints",
        "each copy that the border shows of an object gets a label, which comes after the objects' own",
        _repeats,
    ),
    _Difference("SafeRotate", "boxes", "boxes stay on the picture, from which the original's are half a pixel off"),
    _Difference("Morphological", "boxes", "boxes keep their size"),
    _Difference(
        "RandomScale LongestMaxSize SmallestMaxSize",
        "keypoints",
        "keypoints are scaled as the picture is, whose size is rounded to whole pixels",
        lambda t: getattr(t, "max_size", None) is None,
    ),
    _Difference(
        "Affine SafeRotate",
        "keypoints",
        "the size of a keypoint grows as much as the longer-stretched axis does, shear included",
        lambda t: _keypoints_have("s")(t) and (hasattr(t, "limit") or any(map(any, t.shear.values()))),
    ),
    _Difference("Perspective", "keypoints", "angles and sizes of keypoints follow the map", _keypoints_have("as")),
    _Difference("D4 SquareSymmetry Transpose", "keypoints", "angles over 180 degrees mirror too", _keypoints_have("a")),
    _Difference(
        "Mosaic",
        "mask boxes keypoints",
        "the mask takes the pixel under each centre, and the rows of the call's own sample come first",
    ),
    _Difference("TextImage", "boxes other", "`overlay_data` has each text's own box"),
    _Difference(
        "ColorJitter HueSaturationValue",
        "rounding",
        "hue is continuous, and values are not cut down to 8 bits on the way",
    ),
    _Difference(
        "ReplayCompose Compose",
        "record",
        "the record of a draw is warpfold's own; a ReplayCompose's is for the fused pipeline's `replay`",
        lambda t: t.save_applied_params or hasattr(t, "save_key"),
    ),
    _Difference(
        "Compose",
        "record",
        "its transforms draw independently, where the original's seed gives them all the same random numbers",
        lambda t: t.main_compose and t.seed is not None and len(t) > 1,
    ),
)


def differences(native: Any) -> dict[str, str]:
    """Why each kind of target may differ after this transform or container, as `Pinned.differences` has it."""
    return {target: f"{name}: {row.reason}" for name, row in _rows(native) for target in row.targets.split()}


def _rows(native: Any) -> list[tuple[str, _Difference]]:
    named = [(type(each).__name__, each) for each in walk(native) if not refusal(each)]
    return [(name, row) for name, each in named for row in _TABLE if name in row.names.split() and row.applies(each)]


def notes(native: Any) -> list[str]:
    """Without those about labels that the pipeline doesn't take."""
    absent = {"boxes", "keypoints"} - {name.removeprefix("b") for name in getattr(native, "processors", ())}
    rows = [(name, row) for name, row in _rows(native) if set(row.targets.split()) - absent]
    return list(dict.fromkeys(f"{name} differs on purpose: {row.reason}" for name, row in rows))
