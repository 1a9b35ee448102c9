"""Appliers, which apply a rule's draw to all the targets of a sample, and helpers that many rules share.

A rule's settings are a copy of the v2 transform that always fires. In a pipeline that is called by keywords, only the
rule's steps are used, and no applier. If torchvision must take over, an applier raises a ValueError before it has
changed anything.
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
from .sample import Sample


def add_to(pictures: list[Picture], rule: Rule, settings: Config, params: Params, views: bool = False) -> Steps:
    """Give each picture the steps for its own size, class and type, and return the first picture's steps.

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


def recolour(rule: Rule, settings: Config, params: Params, sample: Sample, views: bool = False) -> None:
    """Change only the images. This is the default applier."""
    add_to(sample.images, rule, settings, params, views)


def recolour_each(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    """Change only the images, with separate steps for each item of a batch. The rule gets its index as
    `params["item"]`.
    """
    if all(image.count == 1 for image in sample.images):
        return recolour(rule, settings, params, sample)
    for image in sample.images:
        steps = [rule.apply(settings, {**params, "item": item}, image) for item in range(image.count)]
        image.add_each(steps, type(settings).__name__)


def move(
    rule: Rule,
    settings: Config,
    params: Params,
    sample: Sample,
    views: bool = False,
    clamps: bool = False,
    labels_follow: Callable[[Config, Params, Canvas], bool] = lambda settings, params, canvas: True,
) -> None:
    """Move the images, the masks, the boxes and the keypoints.

    views: as for `add_to`.
    clamps: whether boxes are clamped afterwards, if their clamping mode asks for that.
    labels_follow: returns False if torchvision moves boxes and keypoints otherwise than by the picture's maps. They
        then go through its own kernel.
    """
    pictures = sample.images + sample.label_maps
    canvas = pictures[0].canvas if pictures else None
    steps = add_to(pictures, rule, settings, params, views)
    for picture in pictures if clamps else ():
        if picture.kind is Pillow:  # Pillow has no views, so a crop always copies. Crops are among those that clamp.
            picture.detach()
    for shapes in sample.shapes:
        if shapes.points is None or shapes.canvas != canvas or not labels_follow(settings, params, shapes.canvas):
            sample.delegate(shapes, settings, params)
            continue
        shapes.follow(steps)
        shapes.detach()
        if clamps and getattr(shapes, "clamping_mode", None):
            shapes.clamp()


converting = partial(recolour, views=True)
resizing = partial(move, views=True)
cropping = partial(move, views=True, clamps=True)
warping = partial(move, clamps=True)


def alike(kind: Callable[..., object], *names: str) -> Callable[[Config], Any]:
    """Return a `Rule.read` that builds our transform `kind` from the named arguments, as the setting `ours`."""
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
    """Return the fills for the image and for the mask. Pads and Pillow cut fractions off, whereas a tensor's warp
    rounds.
    """
    kind = kind_of(frame)
    encoding = frame.encoding
    if kind is not tv_tensors.Mask:
        fill = _fill_for(settings._fill, kind, encoding.integer and (pads or is_pil(frame)))
        return fill, 0 if isinstance(frame, Picture) else _fill_for(settings._fill, tv_tensors.Mask, False)
    label = _fill_for(settings._fill, kind, encoding.integer)
    if isinstance(label, tuple) and len(label) > 1:
        raise ValueError(f"a mask can't take the fill {label}")
    return 0, int(bool(label)) if encoding.dtype.kind == "b" else label
