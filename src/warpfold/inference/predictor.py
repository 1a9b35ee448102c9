"""Running a model over the views and tiles of pictures, in batches."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby, islice
from typing import Literal, NamedTuple

from ..arguments import integer, number, numbers, one_of, optional, parsed
from ..compose import Compose
from ..steps import Fill
from ..steps.memory import Pixels
from ..targets.aliases import Given
from ..transforms import fields
from ..transforms.base import Transform
from .dense import Logits
from .outputs import Merger, Output, plain, stacked
from .tiles import Tile, TiledAxis, tiles_of
from .views import DrawnView, View, pipeline_of

Outputs = Output | Sequence[Output | None] | Mapping[str, Output | None]
Key = int | str | None
"""Where an output is in what the model returns: an index, a key, or None if the model returns nothing else."""


def _by_key(outputs: Outputs) -> dict[Key, Output]:
    """Parse the declared outputs, and leave out those that are None."""
    listed: dict[Key, object] = {}
    if isinstance(outputs, Mapping):
        listed.update(outputs.items())
    else:
        listed.update(enumerate(outputs) if isinstance(outputs, list | tuple) else [(None, outputs)])
    wanted = {key: output for key, output in listed.items() if isinstance(output, Output)}
    if not wanted or len(wanted) < sum(output is not None for output in listed.values()):
        raise TypeError(f"expected an output such as Logits(), or a tuple or a dict of them, not {outputs!r}")
    return wanted


def _pipelines(views: Sequence[View]) -> list[Compose]:
    if isinstance(views, Transform) or not isinstance(views, Sequence) or not views:
        raise TypeError(f"expected a list of at least one view, not {views!r}")
    return [parsed(f"view {index}", pipeline_of, view) for index, view in enumerate(views)]


@contextmanager
def _blaming(key: Key, output: Output) -> Iterator[None]:
    """Name the output in any error that is raised inside."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{'' if key is None else f'output {key!r}: '}{type(output).__name__}: {error}") from error


class _Input(NamedTuple):
    """One input of the model, and the index of the picture that it shows."""

    picture: int
    tile: Tile
    pixels: Pixels


class Predictor:
    """Run a model over views and tiles of a picture, map its outputs back, and merge them. It takes no gradients.

    Args:
        model: A module or a function that takes a batch, and returns its outputs for that batch.
        views: A list of views, such as `flips()`. Each is a transform or a list of transforms, all with p=1. The view
            `[]` is the picture as it is.
        outputs: What the model returns: `Logits()`, `LabelMap()`, `Flow()`, `Scores()`, `Keypoints()` or
            `Detections()`, or a tuple or a dict of them. An entry that is None, or a key that is not named, is left
            out. The default is `Logits()`.
        tile: The size in which each view is passed to the model: one side, or ([depth, ]height, width). None passes
            whole views.
        overlap: The share of a tile's side that it has in common with the next: one for all axes, or one for each.
        weighting: How overlapping tiles share a pixel. "gaussian" favours the tile whose centre is nearest, and
            "constant" weights them equally.
        fill: The value of a tile outside a view that is smaller than it: one for all channels, or one for each.
        batch_size: The most inputs that the model gets at once. None is the number of pictures in the call.
    """

    def __init__(
        self,
        model: Callable[[Pixels], Given],
        views: Sequence[View] = ((),),
        outputs: Outputs | None = None,
        *,
        tile: int | Sequence[int] | None = None,
        overlap: float | Sequence[float] = 0.25,
        weighting: Literal["gaussian", "constant"] = "gaussian",
        fill: Fill = 0,
        batch_size: int | None = None,
    ) -> None:
        if not callable(model):
            raise TypeError(f"Predictor: model: expected a module or a function, not {model!r}")
        self._model = model
        self._views = parsed("Predictor: views", _pipelines, views)
        self._declared = Logits() if outputs is None else outputs
        self._outputs: dict[Key, Output] = parsed("Predictor: outputs", _by_key, self._declared)
        self._tile = parsed("Predictor: tile", optional(numbers(fields.side)), tile)
        self._overlap = parsed("Predictor: overlap", numbers(number(0, 0.95)), overlap)
        self._weighting = parsed("Predictor: weighting", one_of("gaussian", "constant"), weighting)
        self._fill = parsed("Predictor: fill", fields.fill, fill)
        self._batch_size = parsed("Predictor: batch_size", optional(integer(1)), batch_size)

    def __call__(
        self,
        batch: Given = None,
        *,
        image: Given = None,
        volume: Given = None,
        spacing: Given = None,
        affine: Given = None,
    ) -> Given:
        """Return the merged outputs for a batch, as the model would, or those of one picture without the batch's axis.

        Args:
            batch: A tensor of (N, C, [D, ]H, W), or an array of (N, [D, ]H, W, C).
            image: One image, as a pipeline takes it: a tensor of ([C, ]H, W), or an array of (H, W[, C]).
            volume: One volume: a tensor of ([C, ]D, H, W), or an array of (D, H, W[, C]). It may be memory-mapped.
            spacing: The size of the volumes' voxels, for views that need it.
            affine: The volumes' 4x4 matrix, for views that need it.
        """
        given = {"batch": batch, "image": image, "volume": volume}
        names = [name for name, value in given.items() if value is not None]
        if len(names) != 1:
            raise TypeError("Predictor: pass one of a batch, image= and volume=")
        role = names[0]
        pixels = parsed(f"Predictor: {role}", plain, given[role])
        if batch is not None:
            if pixels.ndim not in (4, 5) or not len(pixels):
                raise ValueError(
                    f"Predictor: a batch has 4 or 5 axes and a picture or more, not the shape {tuple(pixels.shape)}; "
                    "pass one picture as image= or volume="
                )
            role = "image" if pixels.ndim == 4 else "volume"
        grid = {name: value for name, value in (("spacing", spacing), ("affine", affine)) if value is not None}
        if grid and role == "image":
            raise TypeError("Predictor: spacing and affine describe volumes, not images")
        with sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext():
            merged = self._merged(
                [{role: picture, **grid} for picture in ([pixels] if batch is None else pixels)], role
            )
        results = {key: each[0] if batch is None else self._outputs[key].batched(each) for key, each in merged.items()}
        if isinstance(self._declared, Output):
            return results[None]
        return results if isinstance(self._declared, Mapping) else tuple(map(results.get, range(len(self._declared))))

    def _merged(self, pictures: Sequence[Mapping[str, Given]], role: str) -> dict[Key, list[Given]]:
        """Return each output's result for each picture."""
        mergers: dict[Key, dict[int, Merger]] = {key: {} for key in self._outputs}
        for inputs in self._batches(pictures, role):
            returned = self._model(stacked([each.pixels for each in inputs]))
            for key, output in self._outputs.items():
                with _blaming(key, output):
                    for (picture, tile, _), value in zip(inputs, self._picked(returned, key, len(inputs))):
                        if picture not in mergers[key]:
                            mergers[key][picture] = output.merger(tile.view.source)
                        mergers[key][picture].add(value, tile)
        results = {}
        for key, output in self._outputs.items():
            with _blaming(key, output):
                results[key] = [mergers[key].pop(picture).result() for picture in range(len(pictures))]
        return results

    def _picked(self, returned: Given, key: Key, count: int) -> Given:
        """Return one output of the model, after checking that it has an entry for each of `count` inputs."""
        if isinstance(self._declared, Mapping):
            if not isinstance(returned, Mapping) or key not in returned:
                found = f"the keys {list(returned)}" if isinstance(returned, Mapping) else type(returned).__name__
                raise ValueError(f"expected a dict with this key from the model, not {found}")
        elif isinstance(self._declared, Sequence):
            if not isinstance(returned, list | tuple) or len(returned) != len(self._declared):
                raise ValueError(f"expected a tuple of {len(self._declared)} outputs from the model")
        elif isinstance(returned, Mapping | tuple):
            raise TypeError(f"the model returned a {type(returned).__name__}; declare its entries in `outputs`")
        values = returned if key is None else returned[key]
        shape = (len(values),) if isinstance(values, list | tuple) else tuple(plain(values).shape)
        if shape[:1] != (count,):
            raise ValueError(f"expected an entry for each of the model's {count} inputs, not the shape {shape}")
        return values

    def _batches(self, pictures: Sequence[Mapping[str, Given]], role: str) -> Iterator[list[_Input]]:
        """Yield lists of inputs that are alike in shape and type. They are computed only as they are needed."""
        inputs = (
            _Input(picture, tile, tile.pixels(self._fill))
            for index, pipeline in enumerate(self._views)
            for picture, data in enumerate(pictures)
            for tile in self._tiles(DrawnView(pipeline, index, role, data))
        )
        for _, alike in groupby(inputs, lambda each: (type(each.pixels), each.pixels.shape, str(each.pixels.dtype))):
            while batch := list(islice(alike, self._batch_size or len(pictures))):
                yield batch

    def _tiles(self, view: DrawnView) -> Iterator[Tile]:
        dims = len(view.canvas)
        sizes = view.canvas if self._tile is None else _x_first("tile", self._tile, dims)
        overlaps = _x_first("overlap", self._overlap, dims)
        declared = [strides for output in self._outputs.values() if (strides := output.strides(dims))]
        axes = []
        for axis, side in enumerate(view.canvas):
            stride = math.lcm(*[int(strides[axis]) for strides in declared if not strides[axis] % 1])
            axes.append(TiledAxis(side, int(sizes[axis]), overlaps[axis], stride, self._weighting == "gaussian"))
        return tiles_of(view, axes)


def _x_first(name: str, value: float | tuple[float, ...], dims: int) -> tuple[float, ...]:
    if not isinstance(value, tuple):
        return (value,) * dims
    if len(value) != dims:
        raise ValueError(f"Predictor: {name}: {value} does not have the picture's {dims} axes")
    return value[::-1]
