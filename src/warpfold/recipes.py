"""Well-known training pipelines, ready to use. Each call builds new objects, which may be changed or saved."""

from typing import Any

from .arguments import one_of
from .compose import Compose
from .targets import BboxParams, KeypointParams
from .transforms.base import Transform
from .transforms.colour import (
    CLAHE,
    ColorJitter,
    HSVGains,
    HueSaturationValue,
    Normalize,
    RandomBrightnessContrast,
    Solarize,
    ToFloat,
    ToGray,
    ToTensorV2,
)
from .transforms.containers import DuringEpochs, OneOf, Sequential
from .transforms.dropout import CoarseDropout
from .transforms.filters import Blur, GaussianBlur, MedianBlur
from .transforms.geometry import (
    Affine,
    CenterCrop,
    ClassBalancedCrop,
    HorizontalFlip,
    LongestMaxSize,
    PadIfNeeded,
    RandomResizedCrop,
    SmallestMaxSize,
    WarpAroundBox,
)
from .transforms.mixing import CopyPaste, CornerMosaic, SampleCutMix, SampleMixUp
from .transforms.vision import CutMix, MixUp, RandAugment, RandomErasing, ScaleJitter

__all__ = ["cityscapes", "dinov2", "imagenet", "mvit", "mvit_mixing", "rtmpose", "simclr", "yolo"]

_GREY = 114
_YOLO_FIELDS = {"detect": [], "segment": ["polygons"], "pose": ["keypoints"], "obb": []}


def imagenet(size: int = 224) -> Compose:
    """Return the usual pipeline for ImageNet: a random resized crop and a flip, then a normalised tensor.

    Args:
        size: The side of the square result, in pixels.
    """
    return Compose([RandomResizedCrop((size, size)), HorizontalFlip(), Normalize(), ToTensorV2()])


def yolo(
    task: str = "detect",
    size: int = 640,
    *,
    close_mosaic_at: int = 90,
    mixup: float = 0.0,
    cutmix: float = 0.0,
    copy_paste: float = 0.0,
) -> Compose:
    """Return Ultralytics YOLO's pipeline: a mosaic or a letterbox, then a warp and colour. Images stay uint8.

    Args:
        task: Which labels it takes: "detect", "segment", "pose" or "obb".
        size: The side of the square result, in pixels.
        close_mosaic_at: The epoch from which a letterbox takes the place of the mosaic, and MixUp and CutMix stop.
        mixup: The chance of blending in another sample.
        cutmix: The chance of pasting in a rectangle of another sample.
        copy_paste: The `share` of CopyPaste: the fraction of objects that are pasted again, mirrored. 0 turns it off.
    """
    fields = ["labels", *_YOLO_FIELDS[one_of(*_YOLO_FIELDS)(task)]]

    def geometry() -> list[Transform]:
        letterbox = [LongestMaxSize(size), PadIfNeeded(size, size, fill=_GREY)]
        return [
            DuringEpochs([CornerMosaic(size, fill=_GREY)], stop=close_mosaic_at),
            DuringEpochs(letterbox, start=close_mosaic_at),
            CopyPaste(source="mirror", share=copy_paste, p=float(copy_paste > 0)),
            Affine((0.5, 1.5), translate_px=(-(size // 10), size // 10), keep_ratio=True, fill=_GREY, p=1),
            CenterCrop(size, size),
        ]

    mixes = [SampleMixUp(geometry(), p=mixup), SampleCutMix(geometry(), "cutmix_metadata", p=cutmix)]
    rare = [Blur(p=0.01), MedianBlur(p=0.01), ToGray(p=0.01), CLAHE(p=0.01)]
    min_visibility = 0.01 if task == "segment" else 0.1
    return Compose(
        [*geometry(), DuringEpochs(mixes, stop=close_mosaic_at), *rare, HSVGains(p=1), HorizontalFlip(), ToTensorV2()],
        BboxParams(
            "yolo", fields, 0, min_visibility, min_width=2, min_height=2, max_accept_ratio=100, obb_format="yolo"
        ),
        KeypointParams("xy", origin="corner") if task == "pose" else None,
    )


def rtmpose(size: tuple[int, int] = (256, 192), *, calm_at: int = 390) -> Compose:
    """Return RTMPose's pipeline, which takes one person at a time, with COCO's 17 joints.

    Args:
        size: The (height, width) of the result, in pixels.
        calm_at: The epoch from which the warp and the dropout are milder.
    """

    def stage(p_dropout: float, **warp: Any) -> list[Transform]:
        colour = [HueSaturationValue(5, 30, 30, p=1), Blur(p=0.1), MedianBlur(p=0.1)]
        hole = CoarseDropout((1, 1), (0.2, 0.4), (0.2, 0.4), p=p_dropout)
        return [HorizontalFlip(), WarpAroundBox(size, p_half_body=0.3, **warp), *colour, hole]

    stages = [
        DuringEpochs(stage(1.0, scale=(0.6, 1.4), shift=0.16, rotate=80), stop=calm_at),
        DuringEpochs(stage(0.5, scale=(0.75, 1.25), rotate=60), start=calm_at),
    ]
    joints = KeypointParams("xy", pairs=[(left, left + 1) for left in range(1, 17, 2)])
    return Compose([*stages, Normalize(), ToTensorV2()], BboxParams("coco", ["labels", "keypoints"]), joints)


def cityscapes(size: tuple[int, int] = (512, 1024), scale: tuple[int, int] = (1024, 2048)) -> Compose:
    """Return mmsegmentation's pipeline: a random resize, a class-balanced crop, a flip, colour and padding.

    The mask is padded with 255, the id that its losses ignore.

    Args:
        size: The (height, width) of the result, in pixels.
        scale: The (height, width) that the image is fitted into before the crop, times a random factor from 0.5 to 2.
    """

    def colour(contrast_first: bool) -> Sequential:
        contrast = [RandomBrightnessContrast(0, 0.5)]
        rest = [HSVGains(0, 0.5, 0), HueSaturationValue(18, 0, 0)]
        return Sequential([*contrast, *rest] if contrast_first else [*rest, *contrast], p=1)

    geometry = [ScaleJitter(scale[::-1], (0.5, 2), antialias=False), ClassBalancedCrop(*size), HorizontalFlip()]
    colours = [RandomBrightnessContrast(32 / 255, 0), OneOf([colour(True), colour(False)], p=1)]
    padding = PadIfNeeded(*size, position="top_left", fill=0, fill_mask=255)
    return Compose([*geometry, *colours, Normalize(), padding, ToTensorV2()])


def _view(crop: RandomResizedCrop, jitter: tuple[float, ...], *rest: Transform) -> Compose:
    """Return one view of a self-supervised recipe: the crop, a flip, colour jitter, greying, and then the rest."""
    colour = [ColorJitter(*jitter, p=0.8), ToGray(p=0.2)]  # type: ignore[misc]
    return Compose([crop, HorizontalFlip(), *colour, *rest, ToTensorV2()], antialias=True)


def simclr(size: int = 224) -> list[Compose]:
    """Return SimCLR's two views, as a pipeline for each.

    Args:
        size: The side of each square view, in pixels.
    """
    taps = size // 20 * 2 + 1
    return [
        _view(RandomResizedCrop((size, size)), (0.8, 0.8, 0.8, 0.2), GaussianBlur((taps, taps), (0.1, 2), 1), ToFloat())
        for _ in range(2)
    ]


def dinov2(global_size: int = 224, local_size: int = 96, local_views: int = 8) -> list[Compose]:
    """Return DINOv2's two global views and then its local ones, as a pipeline for each.

    The chances of a blur are those that its code runs: 0 and 0.9 for the global views, and 0.5 for the local ones.

    Args:
        global_size: The side of a global view, in pixels.
        local_size: The side of a local view, in pixels.
        local_views: How many local views there are.
    """

    def view(size: int, scale: tuple[float, float], blur: float, solarize: float = 0) -> Compose:
        crop = RandomResizedCrop((size, size), scale, interpolation="cubic")
        return _view(
            crop, (0.4, 0.4, 0.2, 0.1), GaussianBlur((9, 9), (0.1, 2), blur), Solarize(p=solarize), Normalize()
        )

    local = [view(local_size, (0.05, 0.32), 0.5) for _ in range(local_views)]
    return [view(global_size, (0.32, 1), 0), view(global_size, (0.32, 1), 0.9, 0.2), *local]


def mvit(size: int = 224) -> Compose:
    """Return MViT's pipeline for Kinetics, which takes a clip as `images`.

    Args:
        size: The side of each square frame of the result, in pixels.
    """
    policy = RandAugment.from_timm("rand-m7-n4-mstd0.5-inc1")
    geometry = [SmallestMaxSize(size * 8 // 7), policy, RandomResizedCrop((size, size)), HorizontalFlip()]
    return Compose([*geometry, Normalize(0.45, 0.225), RandomErasing(0.25, value="random"), ToTensorV2()])


def mvit_mixing(num_classes: int = 400) -> Compose:
    """Return MViT's MixUp or CutMix, for a batch of clips with time and channels flattened into one axis.

    Args:
        num_classes: The number of classes, and so the length of each mixed label.
    """
    mixes = [MixUp(alpha=0.8, num_classes=num_classes), CutMix(alpha=1, num_classes=num_classes)]
    return Compose([OneOf(mixes, p=1)], value_range=None)
