"""Draws that show what a pipeline's transforms can need, so that a device's kernels hold it all from the start."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple, NoReturn, get_args

from ..arguments import parsers_of
from ..jit.loading import imported
from ..jit.symbols import Untraceable
from ..plan import Options
from ..steps import Canvas, Encoding, Form, Layer, Steps, View
from ..targets import Raster
from ..transforms.base import offer
from ..transforms.container_base import Container, leaves
from ..transforms.containers import DuringEpochs, Sequential
from ..transforms.fields import Probability
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from .moving import runs_of
from .settings import Settings
from .volumes import shrinking

_LEAST_DRAWS, _DRAWS_PER_TRANSFORM, _MOST_DRAWS = 24, 4, 160
_SCALES = 1.0, 1.0, 0.63, 1.0, 1.0, 1.37
"""The factors by which the draws scale the input, in turn, since a pad or a resize may do nothing at one size."""
_CHANCE = get_args(Probability)[-1]


def evened(transform: Any, with_opaque: bool = True) -> Any:
    """Return a copy of a transform in which every chance between 0 and 1 is a half, so that nothing is rare.

    Unless `with_opaque`, transforms that run the user's code are left out.
    """
    if transform._opaque and not with_opaque and not isinstance(transform, Container):
        return NoOp()
    twin: Any = Sequential(transform.transforms) if type(transform) is DuringEpochs else copy(transform)
    arguments = vars(twin)
    if isinstance(twin, Container):
        arguments["transforms"] = [evened(member, with_opaque) for member in twin.transforms]
    for name in {"p", *(name for name, parser in parsers_of(twin.__class__).items() if parser is _CHANCE)}:
        if isinstance(arguments.get(name), float) and 0 < arguments[name] < 1:
            arguments[name] = 0.5
    return twin


class _NoSample:
    """Stands in for a sample. It knows only the type of the label map, and refuses any other question."""

    def __init__(self, labels: Form | None) -> None:
        self._labels = labels
        self.frame: Frame

    def labels(self) -> Layer | None:
        if not self._labels:
            return None
        canvas = *self.frame.canvas, self.frame.depth or 1
        form = Form(canvas, self._labels.channels, Encoding.raw(self._labels.encoding.dtype))
        return Layer(View(1, (1,) * 4, form))

    def __getattr__(self, name: str) -> NoReturn:
        raise Untraceable("it looks at the sample")


class _Draw(NamedTuple):
    """One rehearsed draw of the whole pipeline."""

    canvas: Canvas
    depth: int | None
    """With the canvas, the size that the draw starts from."""
    frame: Frame
    members: Sequence[int]
    """For each of the frame's steps, the index of the pipeline's member that drew it."""


def _draws(settings: Settings, form: Form, depth: int | None, labels: Form | None) -> Iterator[_Draw]:
    """Draw from the evened pipeline many times, at several sizes. A member that looks at the sample is left out."""
    root = evened(settings.root, with_opaque=False)
    for seed in range(min(_LEAST_DRAWS + _DRAWS_PER_TRANSFORM * len(leaves(root)), _MOST_DRAWS)):
        scale = _SCALES[seed % len(_SCALES)]
        rng = Rng(seed)
        canvas = tuple([max(1, round(side * scale)) for side in form.canvas])
        contents: Any = _NoSample(labels)
        frame = contents.frame = Frame(form._replace(canvas=canvas), contents, settings)
        frame.depth = slices = depth and max(1, round(depth * scale))
        frame.batch_seed = seed
        frame.mask_kernel = vars(root).get("mask_interpolation")
        members: list[int] = []
        for place, member in enumerate(root.transforms):
            with suppress(Exception):  # the real draws report what is wrong
                offer(member, place, rng, frame)
            members += [place] * (len(frame.steps) - len(members))
        yield _Draw(canvas, slices, frame, members)


def _rewritten(raster: Raster, frame: Frame) -> Steps:
    """Return the frame's steps as a raster with a Target takes them, or none if it can't. Real draws report why."""
    with suppress(ValueError):
        return imported(".kinds", __package__).rewritten(raster, [*raster.lead, *frame.steps])
    return ()


def rehearsed(settings: Settings, rasters: Sequence[Raster]) -> Iterator[tuple[Steps, Form, Options, Sequence[int]]]:
    """Yield jobs like those that these rasters can become, without their pixels.

    Each ends with the index of the member that drew each of its steps, or with nothing if no member did.
    """
    labels = next((raster.form for raster in rasters if raster.is_mask and raster.depth), None)
    drawn: dict[bool, list[_Draw]] = {}
    """The last draws for pictures, and for volumes. Masks take those of an image."""
    for raster in sorted(rasters, key=lambda raster: raster.is_mask):
        if not raster.is_mask or bool(raster.depth) not in drawn:
            seen = raster.form._replace(channels=3) if raster.is_mask else raster.form
            drawn[bool(raster.depth)] = list(_draws(settings, seen, raster.depth, labels))
        for canvas, depth, frame, members in drawn[bool(raster.depth)]:
            like = copy(raster)
            like.form = raster.form._replace(canvas=canvas)
            like.depth = depth
            start = 0
            taken: Steps = frame.steps
            if raster.target:
                taken, members = _rewritten(like, frame), ()
            for steps, form, _ in runs_of(like, taken):
                yield steps, form, settings.options_for(raster), members[start : start + len(steps)]
                start += len(steps)
            for scale in frame.pyramid if raster.is_mask and depth else ():
                form = raster.form._replace(canvas=(*frame.canvas, frame.depth or 1))
                yield [shrinking(form.canvas, scale)], form, settings.options[True], ()
