"""Draws that show what a pipeline's transforms can need, so that a device's kernels hold it all from the start."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, get_args

from ..arguments import parsers_of
from ..jit.symbols import Untraceable
from ..plan import Options
from ..steps import Encoding, Form, Layer, Steps, View
from ..targets import Raster
from ..transforms.base import offer
from ..transforms.containers import Container, DuringEpochs, Sequential, leaves
from ..transforms.fields import Probability
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from .moving import runs_of
from .settings import Settings
from .volumes import shrinking

_LEAST_DRAWS, _DRAWS_PER_TRANSFORM, _MOST_DRAWS = 24, 4, 160
_SCALES = 1.0, 1.0, 0.63, 1.0, 1.0, 1.37
"""Of the sizes that the draws take in turn, since a pad or a resize may do nothing at one size."""
_CHANCE = get_args(Probability)[-1]


def evened(transform: Any, with_opaque: bool = True) -> Any:
    """A copy in which whatever may or may not happen does so in half of the draws, so that nothing is rare."""
    if transform._opaque and not with_opaque:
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
    """Of a sample it has only the type of its label map."""

    def __init__(self, labels: Form | None) -> None:
        self._labels = labels
        self.frame: Frame

    def labels(self) -> Layer | None:
        canvas = *self.frame.canvas, self.frame.depth or 1
        return self._labels and Layer(
            View(1, (1,) * 4, Form(canvas, self._labels.channels, Encoding.raw(self._labels.encoding.dtype)))
        )

    def __getattr__(self, name: str) -> Any:
        raise Untraceable("it looks at the sample")


def _draws(settings: Settings, form: Form, depth: int | None, labels: Form | None) -> Iterator[tuple[Form, Any, Frame]]:
    """Each with the form and the depth that it starts from. A member that looks at the sample is left out."""
    root = evened(settings.root, with_opaque=False)
    for seed in range(min(_LEAST_DRAWS + _DRAWS_PER_TRANSFORM * len(leaves(root)), _MOST_DRAWS)):
        scale, rng = _SCALES[seed % len(_SCALES)], Rng(seed)
        own = form._replace(canvas=tuple([max(1, round(side * scale)) for side in form.canvas]))
        contents: Any = _NoSample(labels)
        frame = contents.frame = Frame(own, contents, settings)
        frame.depth = slices = depth and max(1, round(depth * scale))
        frame.batch_seed, frame.mask_kernel = seed, getattr(root, "mask_interpolation", None)
        for place, member in enumerate(root.transforms):
            with suppress(Exception):  # the real draws report what is wrong
                offer(member, place, rng, frame)
        yield own, slices, frame


def rehearsed(settings: Settings, rasters: Sequence[Raster]) -> Iterator[tuple[Steps, Form, Options]]:
    """Jobs like those that these rasters can become, without their pixels."""
    labels = next((own.form for own in rasters if own.is_mask and own.depth), None)
    drawn: dict[bool, list[tuple[Form, Any, Frame]]] = {}
    """The last draws for pictures, and for volumes. Masks take those of an image."""
    for raster in sorted(rasters, key=lambda own: own.is_mask):
        if not raster.is_mask or bool(raster.depth) not in drawn:
            seen = raster.form._replace(channels=3) if raster.is_mask else raster.form
            drawn[bool(raster.depth)] = list(_draws(settings, seen, raster.depth, labels))
        for (canvas, *_), depth, frame in drawn[bool(raster.depth)]:
            like = copy(raster)
            like.form, like.depth = raster.form._replace(canvas=canvas), depth
            for own, form, _ in runs_of(like, frame.steps):
                yield own, form, settings.options[raster.is_mask]
            for scale in frame.pyramid if raster.is_mask and depth else ():
                form = raster.form._replace(canvas=(*frame.canvas, frame.depth or 1))
                yield [shrinking(form.canvas, scale)], form, settings.options[True]
