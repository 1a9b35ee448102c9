"""A row of torchvision's table, and the usual ways in which its steps reach a call's several targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torchvision import tv_tensors

from ....steps import Fill, Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ..rules import Params, Rule, Settings
from .pictures import Picture, Pillow, is_pil, kind_of
from .scene import Scene

Act = Callable[["Port", Settings, Params, Scene], None]
"""It raises a ValueError before it has changed anything, if torchvision must take over."""


def add_to(pictures: list[Picture], port: "Port", settings: Settings, params: Params) -> Steps:
    """Each gets steps for its own size, class and type. The first one's are returned."""
    name = type(settings).__name__
    if len(pictures) == 1:
        pictures[0].add(steps := port.steps(settings, params, pictures[0]), name)
    else:
        drawn = [port.steps(settings, params, picture) for picture in pictures]
        for picture, each in zip(pictures, drawn):
            picture.add(each, name)
        steps = drawn[0] if drawn else ()
    copies = not port.views or params.get("needs_pad")
    for picture in pictures:
        # Pillow has no views, so its crops, which are the ones that clamp, always copy.
        if copies or (port.clamps and picture.kind is Pillow):
            picture.detach()
    return steps


def recolour(port: "Port", settings: Settings, params: Params, scene: Scene) -> None:
    add_to(scene.images, port, settings, params)


def recolour_each(port: "Port", settings: Settings, params: Params, scene: Scene) -> None:
    """For a draw that gives each item of a batch steps of its own."""
    if all(image.count == 1 for image in scene.images):
        return recolour(port, settings, params, scene)
    for image in scene.images:
        steps = [port.steps(settings, {**params, "item": item}, image) for item in range(image.count)]
        image.add_each(steps, type(settings).__name__)


def move(port: "Port", settings: Settings, params: Params, scene: Scene) -> None:
    pictures = scene.images + scene.label_maps
    canvas = pictures[0].canvas if pictures else None
    steps = add_to(pictures, port, settings, params)
    for shapes in scene.shapes:
        if shapes.points is None or shapes.canvas != canvas or not port.labels_follow(settings, params, shapes.canvas):
            scene.delegate(shapes, settings, params)
            continue
        shapes.follow(steps)
        shapes.detach()
        if port.clamps and getattr(shapes, "clamping_mode", None):
            shapes.clamp()


@dataclass(frozen=True)
class Port(Rule):
    """Its settings are a copy of the v2 transform, which always fires. A call by keywords needs only its `steps`."""

    act: Act = recolour
    clamps: bool = False
    """Whether boxes are clamped after it, if their mode asks."""
    views: bool = False
    """Whether the original returns its input, or a view of it, where it has nothing to do but crop."""
    labels_follow: Callable[[Settings, Params, tuple[int, ...]], bool] = lambda settings, params, canvas: True
    """False where torchvision moves boxes and keypoints otherwise than by the picture's maps."""
    public: Callable[[Settings], Any] | None = None
    """Makes our own transform of the same name, which the settings then hold as `ours`."""
    hands_over: bool = False
    """Whether a call by keywords fires `ours` itself, since steps alone don't say what happens to labels."""


def alike(kind: Any, *names: str) -> Callable[[Settings], Any]:
    """Our transform, with these of the original's arguments."""
    return lambda settings: kind(**{name: getattr(settings, name) for name in names})


def our_draw(settings: Settings, rng: Rng, frame: Frame) -> Params:
    return settings.ours.make_params(rng, frame)


def our_steps(settings: Settings, params: Params, frame: Frame) -> Steps:
    return settings.ours.steps(params, frame, is_pil(frame))


def no_steps(settings: Settings, params: Params, frame: Frame) -> Steps:
    return []


def _fill_for(fills: dict[Any, Any], kind: type, truncates: bool) -> Fill:
    fill = fills.get(kind, fills.get("others")) or 0
    if type(fill) is list:
        return tuple(map(int, fill)) if truncates else tuple(fill)
    return int(fill) if truncates else fill


def fills(settings: Settings, frame: Frame, pads: bool = False) -> tuple[Fill, Fill]:
    """Those of the image and of the mask. Pads and Pillow cut fractions off, where a tensor's warp rounds."""
    kind, encoding = kind_of(frame), frame.encoding
    if kind is not tv_tensors.Mask:
        fill = _fill_for(settings._fill, kind, encoding.integer and (pads or is_pil(frame)))
        return fill, 0 if type(frame) is Picture else _fill_for(settings._fill, tv_tensors.Mask, False)
    label = _fill_for(settings._fill, kind, encoding.integer)
    if isinstance(label, tuple) and len(label) > 1:
        raise ValueError(f"a mask can't take the fill {label}")
    return 0, int(bool(label)) if encoding.dtype.kind == "b" else label
