"""Taking one image, mask or stack through steps."""

from collections.abc import Iterator
from itertools import groupby, repeat
from typing import Any

from ..backends import Columns, Job, Queue, allocate
from ..plan import Options, Pass, folded, plan
from ..steps import Form, Mix, Steps, form_after, is_volumetric
from ..targets import Raster, Stack, mirrors, swap_in_masks
from ..transforms.frame import Frame
from .decoding import decode_for
from .settings import Settings


def move(pipeline: Settings, raster: Raster, steps: Steps, destination: Any) -> None:
    """On the host and on this thread. `destination` is shaped like `raster.pixels`: an array, or a list of them."""
    run, options = pipeline.runner.run, pipeline.options[raster.is_mask]
    try:
        if type(raster) is Raster:
            run(steps, raster.form, options, raster.pixels, destination)
        elif raster.depth and len(destination) == 1 and all(map(is_volumetric, steps)):
            canvas, channels, encoding = raster.form
            run(steps, Form((*canvas, raster.depth), channels, encoding), options, raster.pixels[0], destination[0])
        else:
            for job, _ in _jobs(raster, steps, options, destination):
                run(*job)
    except ValueError as error:
        raise ValueError(f"{raster.name}: {error}") from error


class Moves:
    """Rasters that move together, on threads or in one launch. Sided ids then trade places in the masks."""

    def __init__(self, pipeline: Settings) -> None:
        self.pipeline, self._queue = pipeline, Queue(pipeline.runner, _blamed)
        self._sided: list[tuple[Raster, Steps, Any]] = []

    def move(self, raster: Raster, steps: Steps, destination: Any, sample: int | None = None) -> None:
        pipeline, name = self.pipeline, (raster.name, sample)
        options, gradient = pipeline.options[raster.is_mask], raster.device is not None and has_gradient(raster)
        if type(raster) is Raster:
            self._queue.add(name, (steps, raster.form, options, raster.pixels, destination), raster.device, gradient)
        else:
            for job, wave in _jobs(raster, steps, options, destination):
                self._queue.add(name, job, raster.device, gradient, wave)
        if pipeline.sided_ids and raster.name in pipeline.sided_ids and mirrors(steps, canvas_of(raster)):
            self._sided.append((raster, steps, destination))

    def move_columns(self, raster: Raster, many: Columns) -> None:
        self._queue.add_columns(zip(repeat(raster.name), many.samples), many, raster.device)

    def run(self, threads: int = 1) -> None:
        self._queue.run(threads)
        for raster, steps, destination in self._sided:
            pairs = (self.pipeline.sided_ids or {})[raster.name]
            swap_in_masks(raster.name, raster.items(destination), pairs, steps, canvas_of(raster))


def _blamed(name: tuple[str, int | None]) -> str:
    return name[0] if name[1] is None else f"sample {name[1]}: {name[0]}"


def canvas_of(raster: Raster) -> tuple[int, ...]:
    return (*raster.form.canvas, raster.depth) if raster.depth else raster.form.canvas


def has_gradient(raster: Raster) -> bool:
    if type(raster) is Raster:
        return getattr(raster.pixels, "requires_grad", False)
    return any(getattr(item, "requires_grad", False) for item in raster.pixels)


def runs_of(raster: Raster, steps: Steps) -> list[tuple[Steps, Form, Form]]:
    """Runs of steps in two or three dimensions: each with the form that it receives, and the volume that it makes."""
    if raster.depth is None:
        return [(steps, raster.form, form_after(steps, raster.form))]
    runs: list[tuple[Steps, Form, Form]] = []
    volume = raster.form._replace(canvas=(*raster.form.canvas, raster.depth or 1))
    for volumetric, own in [(volumetric, list(own)) for volumetric, own in groupby(steps, is_volumetric)] or [
        (True, [])
    ]:
        form = volume if volumetric else volume._replace(canvas=volume.canvas[:2])
        after = form_after(own, form)
        volume = (volume if raster.is_mask else after)._replace(canvas=(*after.canvas, volume.canvas[2])[:3])
        runs.append((own, form, volume))
    return runs


def _jobs(raster: Raster, steps: Steps, options: Options, destination: Any) -> Iterator[tuple[Job, int]]:
    """Those of a stack, each with its wave: it needs the jobs of earlier waves."""
    if raster.depth is None or all(map(is_volumetric, steps)):
        form = raster.form if raster.depth is None else Form(canvas_of(raster), *raster.form[1:])
        for source, result in zip(raster.pixels, destination):
            yield (steps, form, options, source, result), 0
        return
    runs = runs_of(raster, steps)
    for source, last in zip(raster.pixels, destination):
        for wave, (own, form, volume) in enumerate(runs):
            result = last if wave == len(runs) - 1 else allocate(volume, raster.device)
            if len(form.canvas) == 3:
                yield (own, form, options, source, result), wave
            else:
                for z in range(len(source)):
                    yield (own, form, options, source[z], result[z]), wave
            source = result


def passes(pipeline: Settings, raster: Raster, steps: Steps) -> list[Pass]:
    try:
        return [
            one for own, form, _ in runs_of(raster, steps) for one in plan(own, form, pipeline.options[raster.is_mask])
        ]
    except ValueError as error:
        raise ValueError(f"{raster.name}: {error}") from error


def remaining(raster: Raster, frame: Frame) -> Steps:
    """The steps that its `pixels` have yet to take. A file is decoded for them."""
    steps: Steps = frame.steps[raster.done :] if frame.mixes or raster.file else frame.parts_after(raster.done)
    if frame.mixes:
        steps = [step for step in steps if type(step) is not Mix or all(piece.drawn for piece in step.pieces)]
        steps = _with_pieces(raster, folded(steps) if frame.pipeline.fuse else steps, frame.pipeline.fuse)
    if raster.file:
        own = [piece.steps for piece in steps[0].pieces if not piece.sample] if steps and type(steps[0]) is Mix else ()
        decode_for(
            raster, own[0] if len(own) == 1 else steps, frame.pipeline.fuse and not own, frame.pipeline.antialias
        )
    return [*raster.lead, *steps] if raster.lead else steps


def _with_pieces(raster: Raster, steps: Steps, fuse: bool) -> Steps:
    """The steps, with each piece of another sample holding that sample's array for this target."""

    def filled(mix: Mix) -> Mix:
        pieces = list(mix.pieces)
        for place, piece in enumerate(pieces):
            if piece.sample is not None:
                if isinstance(raster, Stack) or piece.sample.get(raster.name) is None:
                    raise ValueError(f"{raster.name}: {mix.by} has no such target for the other samples")
                name = f"{mix.by}: another sample's {raster.name}"
                other = Raster(name, piece.sample[raster.name], raster.is_mask, None, lazy=True)
                if other.file:
                    decode_for(other, [*piece.steps, mix], fuse)  # any step may follow the mix
                pixels = other.pixels if other.device == raster.device else other.on_host()
                pieces[place] = piece._replace(pixels=pixels, steps=[*other.lead, *piece.steps])
        twin = Mix(mix.canvas, pieces, mix.fill, mix.fill_mask)
        twin.by = mix.by
        return twin

    return [filled(step) if type(step) is Mix else step for step in steps]
