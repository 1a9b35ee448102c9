"""Rules for the transforms that read labels, change only labels, or choose among the items of a batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

from ....steps import Steps
from ....transforms.frame import Array, Frame
from ....transforms.vision import CutMix, MixUp, RandomIoUCrop, SanitizeBoundingBoxes
from ....transforms.vision import geometry_ops as ops
from ....transforms.vision.batches import soft_labels
from ...fusing.rules import Config, Params, Rule
from .appliers import alike, cropping, no_steps, our_draw
from .pictures import Pillow, to_array
from .sample import Sample, is_plain
from .shapes import UPRIGHT, Boxes, KeyPoints, Shapes

HANDED_OVER = frozenset(["RandomIoUCrop", "SanitizeBoundingBoxes", "MixUp", "CutMix"])
"""In a call by keywords these fire `settings.ours` itself, since steps alone don't say what happens to labels."""
_OUR_FORMATS = {"XYXY": "pascal_voc", "XYWH": "coco", "CXCYWH": "cxcywh"}


def _iou_crop(settings: Config) -> dict[str, RandomIoUCrop]:
    names = "min_scale", "max_scale", "min_aspect_ratio", "max_aspect_ratio", "trials"
    return {
        "ours": RandomIoUCrop(sampler_options=settings.options, **{name: getattr(settings, name) for name in names})
    }


def _crop(settings: Config, params: Params, frame: Frame) -> Steps:
    return ops.crop(frame, params["left"], params["top"], params["width"], params["height"]) if params else []


def _crop_around_boxes(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    """Apply RandomIoUCrop, which sets each box whose centre is outside the crop to zeros."""
    if params:
        within = np.asarray(params["is_within_crop_area"], bool)
        cropping(rule, settings, {**params, "is_within_crop_area": torch.from_numpy(within)}, sample)
        for boxes in sample.shapes:
            if type(boxes) is Boxes and boxes.points is not None:
                boxes.set(np.where(within[:, None, None], boxes.points, 0))


def _label_places(settings: Config, sample: Sample, count: int | None = None) -> list[int]:
    """Return the indices in `sample.leaves` of the labels that the transform's `labels_getter` picks.

    The getter is shown the structure as it came in. Each label must be a plain tensor, of `count` rows if that is
    given.
    """
    labels = settings._labels_getter(sample.value)
    places = []
    for label in () if labels is None else labels if isinstance(labels, tuple | list) else [labels]:
        found = sample.places_of(label)
        if not found or not is_plain(now := sample.now[found[0]]) or not now.ndim or count not in (None, now.shape[0]):
            raise ValueError("the labels are not plain tensors of the input, with a row for each object")
        places += [place for place in found if place not in places]
    return places


def _keep(settings: Config, sample: Sample, valid: Array, kind: type[Shapes]) -> None:
    """Keep the `valid` rows of each table of this kind and of the labels, and with boxes those of the masks too."""
    tables = [shapes for shapes in sample.shapes if type(shapes) is kind]
    places = _label_places(settings, sample, len(valid))
    if any(len(table) != len(valid) for table in tables):
        raise ValueError("its tables differ in length")
    rows = valid.nonzero()[0]
    index = torch.from_numpy(rows)
    for place in places:
        sample.now[place] = sample.now[place][index]
    for table in tables:
        table.select(rows)
    for mask in sample.label_maps if kind is Boxes else ():
        if mask.lead[:1] == valid.shape:
            mask.detach()
            if len(rows) < len(valid):
                mask.select(0, rows)


def _sanitize_boxes(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    boxes = sample.first(Boxes)
    limits = {"min_size": settings.min_size, "min_area": settings.min_area}
    if boxes.points is None:
        valid = to_array(functional.sanitize_bounding_boxes(boxes.value(), **limits)[1])
    else:
        valid = boxes.valid(boxes.points, **limits)
    _keep(settings, sample, valid, Boxes)


def _sanitize_keypoints(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    table = sample.first(KeyPoints)
    points = to_array(table.value()) if table.points is None else table.points
    inside = (points >= 0) & (points < table.canvas)
    _keep(settings, sample, inside.all(axis=tuple(range(1, inside.ndim))), KeyPoints)


def _for_each(
    kind: type[Shapes], change: Callable[[Config, Any], bool], steps: Callable[..., Steps] = no_steps
) -> Rule:
    """Return a rule that calls `change` on each table of this kind. On False, torchvision's kernel runs."""

    def applier(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
        for table in sample.shapes:
            if type(table) is not kind:
                continue
            table.detach()
            if table.points is None or not change(settings, table):
                sample.delegate(table, settings, params)

    return Rule(steps, applier=applier)


def _format_name(settings: Config) -> str:
    return settings.format.upper() if isinstance(settings.format, str) else settings.format.name


def _reformat(settings: Config, boxes: Boxes) -> bool:
    wanted = tv_tensors.BoundingBoxFormat[_format_name(settings)]
    if wanted is not boxes.format and wanted in UPRIGHT:
        boxes.format = wanted
        boxes.given = None
    return wanted in UPRIGHT


def _check_format(settings: Config, params: Params, frame: Frame) -> Steps:
    if "bboxes" in frame.data and frame.pipeline.bbox_params.format != _OUR_FORMATS.get(_format_name(settings)):
        raise ValueError("in a call by keywords, boxes keep the format of bbox_params")
    return []


def _clamp(settings: Config, table: Any) -> bool:
    mode = getattr(settings, "clamping_mode", "hard")
    if table.clamping_mode if mode == "auto" else mode:
        table.clamp()
    return True


def _set_mode(settings: Config, boxes: Boxes) -> bool:
    boxes.clamping_mode = settings.clamping_mode
    boxes.given = None
    return True


def _refusing(target: str, settings: Config, params: Params, frame: Frame) -> Steps:
    """Return no steps, but refuse a call by keywords that has this target."""
    if target in frame.data:
        raise ValueError(f"can't change the {target} of a call by keywords")
    return []


def _subsample(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    clips = [image for image in sample.images if image.kind in (torch.Tensor, tv_tensors.Video)]
    if not all(clip.lead and clip.lead[-1] for clip in clips):
        raise ValueError("the clip has no frames")
    for clip in clips:
        clip.select(-1, torch.linspace(0, clip.lead[-1] - 1, settings.num_samples).long().numpy())


def _mix(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    """Apply MixUp or CutMix, which mix each item of a batch with the one before it."""
    places = _label_places(settings, sample)
    if len(places) != 1 or sample.label_maps or sample.shapes:
        raise ValueError("it takes images and one tensor of labels")
    labels = sample.now[places[0]]
    for image in sample.images:
        dims = 2 if image.kind is tv_tensors.Video else 1
        if image.kind is Pillow or len(image.lead) != dims or image.lead[0] != len(labels) or not image.count:
            raise ValueError("the images are not a batch with a label for each")
        if image.encoding.integer and type(settings.ours) is MixUp:
            raise ValueError("it blends only floats")
    sample.now[places[0]] = soft_labels(labels, settings.num_classes, settings.ours.share(params))
    for image in sample.images:
        image.settle()
        back = image.count // len(labels)
        others = [image.source[item - back] for item in range(image.count)]
        image.add_each([settings.ours.steps(params, image, other) for other in others], type(settings).__name__)


def _mixer(kind: type[MixUp | CutMix]) -> Rule:
    def read(settings: Config) -> dict[str, MixUp | CutMix]:
        return {
            "ours": kind(alpha=settings.alpha, num_classes=settings.num_classes, labels_getter=settings._labels_getter)
        }

    return Rule(no_steps, draw=our_draw, applier=_mix, read=read)


RULES = {
    "RandomIoUCrop": Rule(_crop, draw=our_draw, applier=_crop_around_boxes, read=_iou_crop),
    "SanitizeBoundingBoxes": Rule(
        no_steps, applier=_sanitize_boxes, read=alike(SanitizeBoundingBoxes, "min_size", "min_area")
    ),
    "SanitizeKeyPoints": Rule(partial(_refusing, "keypoints"), applier=_sanitize_keypoints),
    "ConvertBoundingBoxFormat": _for_each(Boxes, _reformat, _check_format),
    "ClampBoundingBoxes": _for_each(Boxes, _clamp),
    "ClampKeyPoints": _for_each(KeyPoints, _clamp, partial(_refusing, "keypoints")),
    "SetClampingMode": _for_each(Boxes, _set_mode),
    "UniformTemporalSubsample": Rule(partial(_refusing, "images"), applier=_subsample),
    "MixUp": _mixer(MixUp),
    "CutMix": _mixer(CutMix),
}
