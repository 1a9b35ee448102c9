"""One call's targets: checked at the door, drawn for, run, and handed back."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import backends
from ..plan import Pass, describe, mask_steps, plan
from ..steps import Form, Steps
from ..targets import Boxes, Keypoints, Raster
from ..transforms.frame import Frame
from ..transforms.rng import Rng

if TYPE_CHECKING:
    from .compose import Compose

ROLES = {name: name for name in ("image", "mask", "bboxes", "keypoints")}
UNSUPPORTED = frozenset(("images", "masks", "obboxes", "polygons", "volume", "volumes", "mask3d", "masks3d"))
"""Targets that a pipeline would have to move. Passing them through would leave them silently misplaced."""


class Sample:
    __slots__ = ("done", "image", "objects", "pipeline", "rasters", "settled", "source")

    def __init__(self, pipeline: "Compose", data: Mapping[str, Any]) -> None:
        self.pipeline = pipeline
        if not data.keys().isdisjoint(UNSUPPORTED):
            for name in UNSUPPORTED.intersection(data).difference(pipeline.additional_targets or ()):
                if data[name] is not None:
                    raise ValueError(f"{name}: this target is not supported; the targets are {', '.join(ROLES)}")
        self.rasters: list[Raster] = []
        tables = []
        for name, role in ({**ROLES, **pipeline.additional_targets} if pipeline.additional_targets else ROLES).items():
            if (given := data.get(name)) is None:
                if name == "image" and name in data:
                    raise TypeError("image: is None; was the file read?")
            elif role in ("image", "mask"):
                self.rasters.append(Raster(name, given, role == "mask", pipeline.value_range))
            else:
                tables.append((name, role))
        if not self.rasters:
            raise TypeError(f"image: missing; pass targets by name, as in augment(image=image), not {list(data)}")

        self.image = first = self.rasters[0]
        canvas = first.form.canvas
        for other in self.rasters[1:]:
            if other.form.canvas != canvas and pipeline.is_check_shapes:
                raise ValueError(
                    f"{other.name}: its size is {other.pixels.shape[:2]}, but {first.name}'s is {canvas[::-1]}"
                )
        self.objects: dict[str, Boxes | Keypoints] = {}
        for name, role in tables:
            kind, argument = (Boxes, "bbox_params") if role == "bboxes" else (Keypoints, "keypoint_params")
            if (params := getattr(pipeline, argument)) is None:
                raise ValueError(f"{name}: Compose needs {argument} to know their format")
            self.objects[name] = kind(name, data, params, canvas, labelled=name == role)

        # If a transform asks for the pixels, the first `done` steps have already been run on the image.
        self.source, self.done = (first.pixels, first.form), 0
        self.settled: list[Pass] = []

    def draw(self, seed: int, force: bool) -> list[tuple[Raster, Frame, list[Pass]]]:
        """Each raster, with what was drawn for it and the passes that remain."""
        first = self.image
        # A mask that comes alone has no colours, but colour transforms need something to draw for.
        shared = self.pipeline._draw(
            Rng(seed), first.form._replace(channels=3) if first.is_mask else first.form, self, force
        )
        drawn = []
        for raster in self.rasters:
            frame, form = shared, raster.form
            if raster is first and not first.is_mask:
                drawn.append((raster, frame, self._plan(frame.steps[self.done :], self.source[1])))
                continue
            # A draw is a pure function of the seed, so another form gets the same one by drawing again.
            wanted = first.form._replace(canvas=form.canvas) if raster.is_mask else form
            if wanted != first.form:
                frame = self._redraw(seed, force, raster, wanted)
            steps = mask_steps(frame.steps, form.encoding) if raster.is_mask else frame.steps
            drawn.append((raster, frame, self._plan(steps, form, raster)))
        return drawn

    def _redraw(self, seed: int, force: bool, raster: Raster, form: Form) -> Frame:
        other = object.__new__(Sample)
        other.pipeline, other.rasters, other.objects = self.pipeline, self.rasters, self.objects
        other.image, other.done, other.settled = self.image if raster.is_mask else raster, 0, []
        other.source = other.image.pixels, other.image.form
        return self.pipeline._draw(Rng(seed), form, other, force)

    def _plan(self, steps: Steps, form: Form, raster: Raster | None = None) -> list[Pass]:
        try:
            return plan(steps, form, self.pipeline.fuse, self.pipeline.antialias)
        except ValueError as error:
            raise ValueError(f"{(raster or self.image).name}: {error}") from None

    def run(self, seed: int, force: bool, out: Any) -> dict[str, Any]:
        """The transformed targets. Every check comes before the first write."""
        drawn = self.draw(seed, force)
        results: dict[str, Any] = {}
        for table in self.objects.values():
            results.update(table.hand_back(drawn[0][1].steps))
        buffers = {} if out is None else self._buffers(out)
        outputs = [
            raster.prepare(passes[-1].result, frame.delivery, buffers.get(raster.name))
            for raster, frame, passes in drawn
        ]
        if buffers:
            self._check_apart([(raster.name, result) for raster, (result, _) in zip(self.rasters, outputs)])
        for (raster, frame, passes), (result, view) in zip(drawn, outputs):
            backends.run(self.pipeline.backend, passes, self.source[0] if raster is self.image else raster.pixels, view)
            results[raster.name] = (
                buffers[raster.name] if raster.name in buffers else raster.hand_back(result, frame.delivery)
            )
        return results

    def _buffers(self, out: Any) -> Mapping[str, Any]:
        buffers = out if isinstance(out, Mapping) else {self.image.name: out}
        for name in buffers.keys() - {raster.name for raster in self.rasters}:
            raise ValueError(f"out: {name!r} is not an image or a mask of this call")
        return {name: buffer for name, buffer in buffers.items() if buffer is not None}

    def _check_apart(self, outputs: list[tuple[str, NDArray[Any]]]) -> None:
        others = [(raster.name, raster.pixels) for raster in self.rasters]
        for name, output in outputs:
            for other, array in others:
                if np.shares_memory(output, array):
                    raise ValueError(f"out for {name}: the buffer shares memory with {other}")
            others.append((f"out for {name}", output))

    def explain(self, seed: int, force: bool) -> str:
        lines = []
        for raster, _, passes in self.draw(seed, force):
            earlier = self.settled if raster is self.image else []
            lines += [f"{raster.name}:", *(f"  {line}" for line in describe(earlier + passes))]
        return "\n".join(lines + [f"{name}: carried through the composed map, once" for name in self.objects])

    def _computed(self, passes: list[Pass], pixels: NDArray[Any]) -> NDArray[Any]:
        result = backends.allocate(passes[-1].result)
        backends.run(self.pipeline.backend, passes, pixels, result)
        return result

    def image_after(self, steps: Steps) -> NDArray[Any]:
        if self.image.is_mask:
            raise ValueError("needs an image")
        pixels, form = self.source
        if len(steps) > self.done:
            passes = self._plan(steps[self.done :], form)
            passes[-1].reason = "the next transform asks for the pixels"
            self.settled += passes
            self.source, self.done = (self._computed(passes, pixels), passes[-1].result), len(steps)
        view = self.source[0].view()
        view.flags.writeable = False
        return view

    def mask_after(self, steps: Steps) -> NDArray[Any] | None:
        for raster in self.rasters:
            if raster.name == "mask":
                return self._computed(
                    self._plan(mask_steps(steps, raster.form.encoding), raster.form, raster), raster.pixels
                )
        return None

    def boxes_after(self, steps: Steps) -> NDArray[Any] | None:
        boxes = self.objects.get("bboxes")
        return boxes.after(steps)[0] if boxes else None

    def keypoints_after(self, steps: Steps) -> NDArray[Any] | None:
        points = self.objects.get("keypoints")
        return points.positions_after(steps) if isinstance(points, Keypoints) else None
