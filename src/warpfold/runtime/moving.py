"""Taking one image, mask or stack through steps."""

from collections.abc import Iterator
from itertools import groupby, repeat

from ..backends import Columns, Job, Queue, allocate
from ..jit.loading import imported
from ..plan import Options, Pass, folded, plan
from ..steps import Canvas, Form, Mix, Steps, form_after, is_volumetric
from ..targets import Raster, Stack, mirrors, swap_in_masks
from ..targets.arrays.rasters import RasterPixels
from ..targets.io.lazy_arrays import LazyArray
from ..transforms.frame import Frame
from .decoding import decode_for
from .settings import Settings


def move(settings: Settings, raster: Raster, steps: Steps, destination: RasterPixels) -> None:
    """Write the raster, after the steps, into `destination`, on the host and on this thread."""
    run = settings.runner.run
    options = settings.options_for(raster)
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


def move_into(settings: Settings, raster: Raster, steps: Steps, destination: RasterPixels) -> None:
    """Do what `move` does, but on any device, and swap the sided ids of a mirrored mask."""
    if raster.device is None and not settings.sided_ids:
        move(settings, raster, steps, destination)
    else:
        moves = Moves(settings)
        moves.move(raster, steps, destination)
        moves.run()


class Moves:
    """A queue of rasters that are moved together, on threads or in one launch.

    After that, left and right class ids (`sided_ids`) are swapped in the masks that were mirrored.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._queue = Queue(settings.runner, _blamed)
        self._sided: list[tuple[Raster, Steps, Canvas, RasterPixels]] = []

    def move(self, raster: Raster, steps: Steps, destination: RasterPixels, sample: int | None = None) -> None:
        """Queue one raster. `sample` is its index in a batch, for error messages."""
        settings = self.settings
        name = (raster.name, sample)
        options = settings.options_for(raster)
        gradient = raster.device is not None and has_gradient(raster)
        if type(raster) is Raster:
            self._queue.add(name, (steps, raster.form, options, raster.pixels, destination), raster.device, gradient)
        else:
            for job, wave in _jobs(raster, steps, options, destination):
                self._queue.add(name, job, raster.device, gradient, wave)
        if settings.sided_ids and raster.name in settings.sided_ids:
            # The way from another grid is no mirror of the scene, even if that grid has the other handedness.
            drawn, canvas = (
                steps[len(raster.lead) :],
                form_after(raster.lead, Form(canvas_of(raster), *raster.form[1:])).canvas,
            )
            if mirrors(drawn, canvas):
                self._sided.append((raster, drawn, canvas, destination))

    def move_columns(self, raster: Raster, many: Columns) -> None:
        """Queue one target of many samples, which all resemble this raster."""
        self._queue.add_columns(zip(repeat(raster.name), many.samples), many, raster.device)

    def run(self, threads: int = 1) -> None:
        self._queue.run(threads)
        for raster, steps, canvas, destination in self._sided:
            pairs = (self.settings.sided_ids or {})[raster.name]
            swap_in_masks(raster.name, raster.items(destination), pairs, steps, canvas)


def _blamed(name: tuple[str, int | None]) -> str:
    """Return how an error message names a target, given its name and its sample's index."""
    return name[0] if name[1] is None else f"sample {name[1]}: {name[0]}"


def canvas_of(raster: Raster) -> tuple[int, ...]:
    """Return (width, height), or (width, height, depth) for a volume."""
    return (*raster.form.canvas, raster.depth) if raster.depth else raster.form.canvas


def is_in_place(raster: Raster) -> bool:
    """Whether its pixels lie on the call's grid, at whatever scale. Otherwise its `lead` takes them there."""
    return not (raster.target and raster.target.regrid)


def has_gradient(raster: Raster) -> bool:
    if type(raster) is Raster:
        return getattr(raster.pixels, "requires_grad", False)
    return any(getattr(item, "requires_grad", False) for item in raster.pixels)


def runs_of(raster: Raster, steps: Steps) -> list[tuple[Steps, Form, Form]]:
    """Split a volume's steps into runs that work on slices and runs that work on the whole volume.

    Return each run's steps, the form that it receives, and the form of the volume that it makes. A raster without a
    depth has one run.
    """
    if raster.depth is None:
        return [(steps, raster.form, form_after(steps, raster.form))]
    runs: list[tuple[Steps, Form, Form]] = []
    volume = raster.form._replace(canvas=(*raster.form.canvas, raster.depth or 1))
    groups = [(volumetric, list(run)) for volumetric, run in groupby(steps, is_volumetric)]
    for volumetric, run_steps in groups or [(True, [])]:
        form = volume if volumetric else volume._replace(canvas=volume.canvas[:2])
        after = form_after(run_steps, form)
        volume = (volume if raster.is_mask else after)._replace(canvas=(*after.canvas, volume.canvas[2])[:3])
        runs.append((run_steps, form, volume))
    return runs


def _jobs(raster: Raster, steps: Steps, options: Options, destination: RasterPixels) -> Iterator[tuple[Job, int]]:
    """Yield the jobs of a stack, each with the number of its *wave*. A job may start once earlier waves are done."""
    if raster.depth is None or all(map(is_volumetric, steps)):
        form = raster.form if raster.depth is None else Form(canvas_of(raster), *raster.form[1:])
        for source, result in zip(raster.pixels, destination):
            yield (steps, form, options, source, result), 0
        return
    runs = runs_of(raster, steps)
    for source, last in zip(raster.pixels, destination):
        for wave, (run_steps, form, volume) in enumerate(runs):
            result = last if wave == len(runs) - 1 else allocate(volume, raster.device)
            if len(form.canvas) == 3:
                yield (run_steps, form, options, source, result), wave
            else:
                for z in range(len(source)):
                    yield (run_steps, form, options, source[z], result[z]), wave
            source = result


def passes(settings: Settings, raster: Raster, steps: Steps) -> list[Pass]:
    """Return the passes that the planner makes of the steps."""
    try:
        return [
            planned
            for run_steps, form, _ in runs_of(raster, steps)
            for planned in plan(run_steps, form, settings.options_for(raster))
        ]
    except ValueError as error:
        raise ValueError(f"{raster.name}: {error}") from error


def remaining(raster: Raster, frame: Frame) -> Steps:
    """Return the steps that the raster's `pixels` have yet to take. If it is still a file, read it for them."""
    is_read = frame.mixes or raster.file or raster.target
    steps: Steps = frame.steps[raster.done :] if is_read else frame.parts_after(raster.done)
    if frame.mixes:
        steps = [step for step in steps if type(step) is not Mix or all(piece.drawn for piece in step.pieces)]
        steps = _with_pieces(raster, folded(steps) if frame.pipeline.fuse else steps, frame.pipeline)
    if raster.file:
        reading = _for_target(raster, frame, steps)
        first = reading[0] if reading else None
        pieces = [piece.steps for piece in first.pieces if not piece.sample] if type(first) is Mix else ()
        fuse = frame.pipeline.fuse and not pieces
        decode_for(raster, pieces[0] if len(pieces) == 1 else reading, fuse, frame.pipeline.antialias)
        if isinstance(raster.file, LazyArray) and raster.file.box and not raster.depth:
            part = raster.pixels[tuple(slice(*span) for span in raster.file.box)]
            frame.pipeline.check_ranges([raster.with_pixels(part)])
    return _for_target(raster, frame, steps) if raster.lead or raster.target else steps


def _for_target(raster: Raster, frame: Frame, steps: Steps) -> Steps:
    """Return the raster's `lead` and then these steps, rewritten for its Target if it has one."""
    steps = [*raster.lead, *steps]
    try:
        return imported(".kinds", __package__).rewritten(raster, steps, frame.first_grid) if raster.target else steps
    except ValueError as error:
        raise ValueError(f"{raster.name}: {error}") from error


def _with_pieces(raster: Raster, steps: Steps, settings: Settings) -> Steps:
    """Return the steps, with each piece of another sample holding that sample's pixels of this target."""

    def filled(mix: Mix) -> Mix:
        pieces = list(mix.pieces)
        for place, piece in enumerate(pieces):
            if piece.sample is not None:
                if isinstance(raster, Stack) or piece.sample.get(raster.name) is None:
                    raise ValueError(f"{raster.name}: {mix.by} has no such target for the other samples")
                name = f"{mix.by}: another sample's {raster.name}"
                other = Raster(name, piece.sample[raster.name], raster.is_mask, None, lazy=True)
                if other.file:
                    # Any step may follow the mix, and a Target may change the piece's kernels.
                    decode_for(other, [] if raster.target else [*piece.steps, mix], settings.fuse, settings.antialias)
                pixels = other.pixels if other.device == raster.device else other.on_host()
                pieces[place] = piece._replace(pixels=pixels, steps=[*other.lead, *piece.steps])
        twin = Mix(mix.canvas, pieces, mix.fill, mix.fill_mask)
        twin.by = mix.by
        return twin

    return [filled(step) if type(step) is Mix else step for step in steps]
