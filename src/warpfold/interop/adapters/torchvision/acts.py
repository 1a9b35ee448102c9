"""How the steps of a rule reach the several targets of one of torchvision's calls, and what many rules share.

A rule's settings are a copy of the v2 transform, which always fires. A call by keywords needs only its steps. An act
raises a ValueError before it has changed anything, if torchvision must take over.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from torchvision import tv_tensors

from ....steps import Canvas, Fill, Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ...fusing.rules import Config, Params, Rule
from .pictures import Picture, Pillow, is_pil, kind_of
from .scene import Scene


def add_to(pictures: list[Picture], rule: Rule, settings: Config, params: Params, views: bool = False) -> Steps:
    """Each gets steps for its own size, class and type. The first one's are returned.

    views: whether the original returns its input, or a view of it, where it has nothing to do but crop.
    """
    name = type(settings).__name__
    if len(pictures) == 1:
        pictures[0].add(steps := rule.apply(settings, params, pictures[0]), name)
    else:
        drawn = [rule.apply(settings, params, picture) for picture in pictures]
        for picture, each in zip(pictures, drawn):
            picture.add(each, name)
        steps = drawn[0] if drawn else ()
    if not views or params.get("needs_pad"):
        for picture in pictures:
            picture.detach()
    return steps


def recolour(rule: Rule, settings: Config, params: Params, scene: Scene, views: bool = False) -> None:
    add_to(scene.images, rule, settings, params, views)


def recolour_each(rule: Rule, settings: Config, params: Params, scene: Scene) -> None:
    """For a draw that gives each item of a batch steps of its own."""
    if all(image.count == 1 for image in scene.images):
        return recolour(rule, settings, params, scene)
    for image in scene.images:
        steps = [rule.apply(settings, {**params, "item": item}, image) for item in range(image.count)]
        image.add_each(steps, type(settings).__name__)


def move(
    rule: Rule,
    settings: Config,
    params: Params,
    scene: Scene,
    views: bool = False,
    clamps: bool = False,
    labels_follow: Callable[[Config, Params, Canvas], bool] = lambda settings, params, canvas: True,
) -> None:
    """Move the images, the masks and the objects.

    clamps: whether boxes are clamped after it, if their mode asks.
    labels_follow: false where torchvision moves boxes and keypoints otherwise than by the picture's maps.
    """
    pictures = scene.images + scene.label_maps
    canvas = pictures[0].canvas if pictures else None
    steps = add_to(pictures, rule, settings, params, views)
    for picture in pictures if clamps else ():
        if picture.kind is Pillow:  # it has no views, so its crops, which are the ones that clamp, always copy
            picture.detach()
    for shapes in scene.shapes:
        if shapes.points is None or shapes.canvas != canvas or not labels_follow(settings, params, shapes.canvas):
            scene.delegate(shapes, settings, params)
            continue
        shapes.follow(steps)
        shapes.detach()
        if clamps and getattr(shapes, "clamping_mode", None):
            shapes.clamp()


converting = partial(recolour, views=True)
resizing = partial(move, views=True)
cropping = partial(move, views=True, clamps=True)
warping = partial(move, clamps=True)


def alike(kind: Any, *names: str) -> Callable[[Config], Any]:
    """Reads the setting `ours`: our transform, with these of the original's arguments."""
    return lambda settings: {"ours": kind(**{name: getattr(settings, name) for name in names})}


def our_draw(settings: Config, rng: Rng, frame: Frame) -> Params:
    return settings.ours.make_params(rng, frame)


def our_steps(settings: Config, params: Params, frame: Frame) -> Steps:
    return settings.ours.steps(params, frame, is_pil(frame))


def no_steps(settings: Config, params: Params, frame: Frame) -> Steps:
    return []


def _fill_for(fills: dict[Any, Any], kind: type, truncates: bool) -> Fill:
    fill = fills.get(kind, fills.get("others")) or 0
    if type(fill) is list:
        return tuple(map(int, fill)) if truncates else tuple(fill)
    return int(fill) if truncates else fill


def fills(settings: Config, frame: Frame, pads: bool = False) -> tuple[Fill, Fill]:
    """Those of the image and of the mask. Pads and Pillow cut fractions off, where a tensor's warp rounds."""
    kind, encoding = kind_of(frame), frame.encoding
    if kind is not tv_tensors.Mask:
        fill = _fill_for(settings._fill, kind, encoding.integer and (pads or is_pil(frame)))
        return fill, 0 if isinstance(frame, Picture) else _fill_for(settings._fill, tv_tensors.Mask, False)
    label = _fill_for(settings._fill, kind, encoding.integer)
    if isinstance(label, tuple) and len(label) > 1:
        raise ValueError(f"a mask can't take the fill {label}")
    return 0, int(bool(label)) if encoding.dtype.kind == "b" else label
