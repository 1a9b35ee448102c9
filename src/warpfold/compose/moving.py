"""Taking one image, mask or stack through steps."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ..backends import allocate, backend
from ..plan import Pass, plan
from ..steps import Erase, Form, Map, Mix, Step, Steps, form_after
from ..targets import Raster, Stack

if TYPE_CHECKING:
    from .compose import Compose


def move(pipeline: "Compose", raster: Raster, steps: Steps, destination: Any) -> None:
    """`destination` is shaped like `raster.pixels`: an array, or a list of them."""
    run, options = backend(pipeline.backend), pipeline._options[raster.is_mask]
    try:
        if type(raster) is Raster:
            run(steps, raster.form, options, raster.pixels, destination)
        elif raster.depth is None:
            for source, result in zip(raster.pixels, destination):
                run(steps, raster.form, options, source, result)
        else:
            for source, result in zip(raster.pixels, destination):
                _move_volume(pipeline, raster, steps, source, result)
    except ValueError as error:
        raise ValueError(f"{raster.name}: {error}") from error


def _is_3d(step: Step) -> bool:
    return len(step.canvas if type(step) is Map else step.size if type(step) is Erase else ()) == 3


def _runs(raster: Raster, steps: Steps) -> list[tuple[Steps, Form, Form]]:
    """Runs of steps in two or three dimensions: each with the form that it receives, and the volume that it makes."""
    runs: list[tuple[Steps, Form, Form]] = []
    volume = raster.form._replace(canvas=(*raster.form.canvas, raster.depth or 1))
    for solid, own in [(solid, list(own)) for solid, own in groupby(steps, _is_3d)] or [(True, [])]:
        form = volume if solid else volume._replace(canvas=volume.canvas[:2])
        after = form_after(own, form)
        volume = (volume if raster.is_mask else after)._replace(canvas=(*after.canvas, volume.canvas[2])[:3])
        runs.append((own, form, volume))
    return runs


def _move_volume(pipeline: "Compose", raster: Raster, steps: Steps, source: NDArray[Any], last: NDArray[Any]) -> None:
    run, options = backend(pipeline.backend), pipeline._options[raster.is_mask]
    if all(map(_is_3d, steps)):
        run(steps, Form(source.shape[2::-1], *raster.form[1:]), options, source, last)
        return
    runs = _runs(raster, steps)
    for number, (own, form, volume) in enumerate(runs, 1):
        result = last if number == len(runs) else allocate(volume)
        for pair in [(source, result)] if len(form.canvas) == 3 else zip(source, result):
            run(own, form, options, *pair)
        source = result


def passes(pipeline: "Compose", raster: Raster, steps: Steps) -> list[Pass]:
    runs = [(steps, raster.form, raster.form)] if raster.depth is None else _runs(raster, steps)
    try:
        return [one for own, form, _ in runs for one in plan(own, form, pipeline._options[raster.is_mask])]
    except ValueError as error:
        raise ValueError(f"{raster.name}: {error}") from error


def with_pieces(raster: Raster, steps: Steps) -> Steps:
    """The steps, with each piece of another sample holding that sample's array for this target."""

    def filled(mix: Mix) -> Mix:
        pieces = list(mix.pieces)
        for place, piece in enumerate(pieces):
            if piece.sample is not None:
                if isinstance(raster, Stack) or piece.sample.get(raster.name) is None:
                    raise ValueError(f"{raster.name}: {mix.by} has no such target for the other samples")
                other = Raster(
                    f"{mix.by}: another sample's {raster.name}", piece.sample[raster.name], raster.is_mask, None
                )
                pieces[place] = piece._replace(pixels=other.pixels)
        twin = Mix(mix.canvas, pieces, mix.fill, mix.fill_mask)
        twin.by = mix.by
        return twin

    return [filled(step) if type(step) is Mix else step for step in steps]
