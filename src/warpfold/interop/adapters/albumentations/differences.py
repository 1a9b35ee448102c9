"""Where a translation differs from the original on purpose. `explain()` and `check` name these."""

from collections.abc import Callable
from typing import NamedTuple

from ...fusing.libraries import Foreign
from .seeds import walk
from .translation import refusal


class _Difference(NamedTuple):
    """One deliberate difference. `names` lists classes, and `targets` kinds of target, separated by spaces."""

    names: str
    targets: str
    reason: str
    applies: Callable[[Foreign], object] = lambda native: True
    """Tests whether a transform of those classes has the settings with which it differs."""


def _repeats(native: Foreign) -> bool:
    """Whether the transform has a border that repeats the picture: OpenCV's two reflections, or its wrap."""
    return getattr(native, "border_mode", 0) in (2, 3, 4) and getattr(native, "pad_if_needed", True)


def _keypoints_have(letters: str) -> Callable[[Foreign], object]:
    """Return a test of whether a transform's keypoint format has any of these letters."""
    return lambda native: (
        "keypoints" in native.processors and set(letters) & set(native.processors["keypoints"].params.format)
    )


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
        lambda native: getattr(native, "max_size", None) is None,
    ),
    _Difference(
        "Affine SafeRotate",
        "keypoints",
        "the size of a keypoint grows as much as the longer-stretched axis does, shear included",
        lambda native: (
            _keypoints_have("s")(native) and (hasattr(native, "limit") or any(map(any, native.shear.values())))
        ),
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
        lambda native: native.save_applied_params or hasattr(native, "save_key"),
    ),
    _Difference(
        "Compose",
        "record",
        "its transforms draw independently, where the original's seed gives them all the same random numbers",
        lambda native: native.main_compose and native.seed is not None and len(native) > 1,
    ),
)


def differences(native: Foreign) -> dict[str, str]:
    """Return why each kind of target may differ after this pipeline, as in `Injected.differences`."""
    return {
        target: f"{name}: {difference.reason}"
        for name, difference in _differences_in(native)
        for target in difference.targets.split()
    }


def _differences_in(native: Foreign) -> list[tuple[str, _Difference]]:
    """Return each difference that applies to a translated part, with the name of that part's class."""
    named = [(type(each).__name__, each) for each in walk(native) if not refusal(each)]
    return [
        (name, difference)
        for name, each in named
        for difference in _TABLE
        if name in difference.names.split() and difference.applies(each)
    ]


def notes(native: Foreign) -> list[str]:
    """Return a line of `explain()` for each difference, except those about labels that the pipeline doesn't take."""
    absent = {"boxes", "keypoints"} - {name.removeprefix("b") for name in getattr(native, "processors", ())}
    found = [
        (name, difference) for name, difference in _differences_in(native) if set(difference.targets.split()) - absent
    ]
    return list(dict.fromkeys(f"{name} differs on purpose: {difference.reason}" for name, difference in found))
