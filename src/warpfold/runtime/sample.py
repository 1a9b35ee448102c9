"""The general path of a call, on which its targets are checked, drawn for, run, and handed back."""

import math
from collections.abc import Mapping
from typing import Any

from ..steps import Steps
from ..steps.memory import Pixels, TooLarge, empty
from ..targets import Raster, TensorOutput
from ..targets.arrays.rasters import RasterPixels
from ..targets.arrays.transfers import sent_back
from ..transforms.frame import Frame
from .buffers import buffers_by_name, check_apart
from .contents import CurrentTargets, layout_of
from .exchange import Exchange
from .explaining import described
from .moving import Moves, move, move_into, passes, remaining
from .volumes import volume_outputs


class Sample(CurrentTargets):
    """The targets of one call. Its bases check them and show them to the transforms, and it runs the steps."""

    @property
    def takes_packed(self) -> bool:
        """Whether its steps can stay Packed. If they can't, a native draw would only be repeated in Python."""
        if (
            self.frame.first_grid
            or self._kinds
            or self.notes is not None
            or any(raster.file for raster in self.rasters)
        ):
            return False
        return self.settings.runner.name != "array" and (not self.objects or self.objects.takes_packed)

    def run(self, out: object) -> None:
        """Put the transformed targets in `data`. Labels and plans are checked before the first write to `out`."""
        self.check_backend()
        if self.has_unshaped and (unshaped := self.unshaped()):
            if out is not None:
                raise unshaped[0].refusal
            self.data.update({raster.name: raster.copy() for raster in unshaped})
            self.frames = [frame for raster, frame in zip(self.rasters, self.frames) if raster not in unshaped]
            self.rasters = [raster for raster in self.rasters if raster not in unshaped]
            if not self.rasters:
                return
        try:
            self._run(out)
        except TooLarge as error:
            grower = max(self.frame.steps, key=lambda step: math.prod(getattr(step, "canvas", ())), default=None)
            raise ValueError(f"{grower.by}: {error}" if grower else str(error)) from None

    def _run(self, out: object) -> None:
        settings = self.settings
        data = self.data
        raster = self.rasters[0]
        frame = self.frame
        if out is None and len(data) == 1 and raster.library == "numpy":
            # The commonest calls are written out, since a small picture spends most of its time between functions.
            width, height = frame.canvas
            channels = frame.channels
            if not (
                raster.is_mask or raster.done or raster.file or raster.target or frame.tensor_output or frame.mixes
            ):
                if channels > 1 and type(raster) is Raster:
                    data[raster.name] = result = empty((height, width, channels), frame.encoding.dtype)
                    move(settings, raster, frame.parts, result)
                    return
                if frame.depth and not raster.several and settings.threads == 1:
                    bare = channels == 1 and (raster.flat or raster.form.channels > 1)
                    shape = (frame.depth, height, width, channels)[: 3 if bare else 4]
                    data[raster.name] = result = empty(shape, frame.encoding.dtype)
                    move(settings, raster, frame.parts, [result[..., None] if bare else result])
                    return
        if self.objects:
            data.update(self.objects_now())
            if self._label_devices:
                data.update(sent_back(data, self._label_devices))
        if out is None and raster.device is None and settings.threads == 1:
            for raster, frame in zip(self.rasters, self.frames):
                data[raster.name] = raster.hand_back(
                    self.moved(raster, frame, frame.tensor_output), frame.tensor_output
                )
        else:
            self._run_together({} if out is None else buffers_by_name(out, self.rasters))
        if self.frame.depth or self.frame.others:
            data.update(volume_outputs(settings, self.rasters, self.volume_frame, data))

    def _run_together(self, buffers: Mapping[str, Any]) -> None:
        """Move all rasters in one queue, each into its buffer if it has one."""
        moves = Moves(self.settings)
        results = {}
        for raster, frame in zip(self.rasters, self.frames):
            results[raster.name], view = raster.prepare(
                layout_of(raster, frame, frame.tensor_output), buffers.get(raster.name)
            )
            steps = remaining(raster, frame)
            moves.move(raster, steps, view)
            if buffers and len(self.rasters) > 1:
                passes(self.settings, raster, steps)  # raises any error of planning before the first write
        check_apart(self.rasters, {name: results[name] for name in buffers})
        moves.run(self.settings.threads)
        for raster, frame in zip(self.rasters, self.frames):
            name = raster.name
            self.data[name] = buffers[name] if name in buffers else raster.hand_back(results[name], frame.tensor_output)

    def moved(self, raster: Raster, frame: Frame, tensor_output: TensorOutput | None) -> Pixels:
        """Return a new array of the raster after its frame's steps, laid out as it will be handed back."""
        result, view = raster.prepare(layout_of(raster, frame, tensor_output))
        move_into(self.settings, raster, remaining(raster, frame), view)
        return result

    def move_into(self, raster: Raster, steps: Steps, view: RasterPixels) -> None:
        move_into(self.settings, raster, steps, view)

    def explain(self) -> str:
        lines = list(self.notes or ())
        for raster, frame in zip(self.rasters, self.frames):
            lines += described(self.settings, raster, frame)
        names = self.objects.roles if self.objects else ()
        return "\n".join(lines + [f"{name}: carried through the composed map, once" for name in names])

    def open(self) -> Exchange:
        return Exchange(self)
