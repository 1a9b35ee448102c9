"""One call's targets: checked at the door, drawn for, run, and handed back."""

from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ..backends import allocate, backend
from ..plan import Pass, describe, plan
from ..steps import Form, Steps
from ..targets import Boxes, Keypoints, Raster
from ..transforms.frame import Frame
from .buffers import buffers_by_name, check_apart

if TYPE_CHECKING:
    from .compose import Compose

ROLES = {name: name for name in ("image", "mask", "bboxes", "keypoints")}
UNSUPPORTED = "images", "masks", "obboxes", "polygons", "volume", "volumes", "mask3d", "masks3d"
"""Targets that a pipeline would have to move. Passing them through would leave them silently misplaced."""


class Sample:
    """The first raster is the one that transforms see. That is the image, unless only masks were given."""

    others: tuple[Raster, ...] = ()
    objects: Mapping[str, Boxes | Keypoints] = {}
    # Once a transform has asked for the pixels: how many steps they have been through, and in which passes.
    done = 0
    settled: tuple[Pass, ...] = ()

    def __init__(self, pipeline: "Compose", data: Mapping[str, Any]) -> None:
        self.pipeline = pipeline
        if len(data) == 1 and "image" in data:
            self.first = Raster("image", data["image"], False, pipeline.value_range)
        else:
            self._admit(data)
        self.pixels, self.form = self.first.pixels, self.first.form

    def _admit(self, data: Mapping[str, Any]) -> None:
        pipeline = self.pipeline
        roles = {**ROLES, **pipeline.additional_targets} if pipeline.additional_targets else ROLES
        for name in UNSUPPORTED:
            if name in data and name not in roles and data[name] is not None:
                raise ValueError(f"{name}: this target is not supported; the targets are {', '.join(ROLES)}")
        rasters, tables = [], []
        for name, role in roles.items():
            if name in data and (data[name] is not None or name == "image"):
                if role in ("image", "mask"):
                    rasters.append(Raster(name, data[name], role == "mask", pipeline.value_range))
                else:
                    tables.append((name, role))
        if not rasters:
            raise TypeError(f"image: missing; pass targets by name, as in augment(image=image), not {list(data)}")
        self.first, self.others = rasters[0], tuple(rasters[1:])
        canvas = self.first.form.canvas
        for other in self.others:
            if other.form.canvas != canvas and pipeline.is_check_shapes:
                raise ValueError(
                    f"{other.name}: its size is {other.form.canvas[::-1]}, but {self.first.name}'s is {canvas[::-1]}"
                )
        self.objects = objects = {}
        for name, role in tables:
            kind, argument = (Boxes, "bbox_params") if role == "bboxes" else (Keypoints, "keypoint_params")
            if (params := getattr(pipeline, argument)) is None:
                raise ValueError(f"{name}: Compose needs {argument} to know their format")
            objects[name] = kind(name, data, params, canvas, labelled=name == role)

    def _draw(self, seed: int, force: bool) -> list[tuple[Raster, Frame]]:
        first = self.first
        # A mask has no colours, but colour transforms need something to draw for.
        form = first.form._replace(channels=3) if first.is_mask else first.form
        shared = self.pipeline._draw(seed, form, self, force)
        drawn = [(first, shared)]
        for raster in self.others:
            # A draw is a pure function of the seed, so another form gets the same one by drawing again.
            if raster.form.canvas == form.canvas and (raster.is_mask or raster.form == form):
                drawn.append((raster, shared))
                continue
            own, seen = copy(self), first if raster.is_mask else raster
            own.first, own.pixels, own.form, own.done = seen, seen.pixels, seen.form, 0
            wanted = form._replace(canvas=raster.form.canvas) if raster.is_mask else raster.form
            drawn.append((raster, self.pipeline._draw(seed, wanted, own, force)))
        return drawn

    def run(self, seed: int, force: bool, out: Any, results: dict[str, Any]) -> None:
        """Put the transformed targets in `results`. Every check comes before the first write to `out`."""
        drawn = self._draw(seed, force)
        for table in self.objects.values():
            results.update(table.hand_back(drawn[0][1].steps))
        if out is None:
            for raster, frame in drawn:
                result, view = raster.prepare(frame.canvas, frame.channels, frame.encoding, frame.delivery)
                self._move(raster, frame.steps, view)
                results[raster.name] = raster.hand_back(result, frame.delivery)
            return
        buffers = buffers_by_name(out, [raster for raster, _ in drawn])
        outputs = [r.prepare(f.canvas, f.channels, f.encoding, f.delivery, buffers.get(r.name)) for r, f in drawn]
        check_apart([raster for raster, _ in drawn], [result for result, _ in outputs])
        for raster, frame in drawn[1:]:
            self._plan(raster, frame.steps)
        for (raster, frame), (result, view) in zip(drawn, outputs):
            self._move(raster, frame.steps, view)
            results[raster.name] = (
                buffers[raster.name] if raster.name in buffers else raster.hand_back(result, frame.delivery)
            )

    def _remaining(self, raster: Raster, steps: Steps) -> tuple[Steps, Form, NDArray[Any]]:
        if self.done and raster is self.first:
            return steps[self.done :], self.form, self.pixels
        return steps, raster.form, raster.pixels

    def _move(self, raster: Raster, steps: Steps, destination: NDArray[Any]) -> None:
        pipeline = self.pipeline
        steps, form, pixels = self._remaining(raster, steps)
        try:
            backend(pipeline.backend)(steps, form, pipeline._options[raster.is_mask], pixels, destination)
        except ValueError as error:
            raise ValueError(f"{raster.name}: {error}") from error

    def _plan(self, raster: Raster, steps: Steps) -> list[Pass]:
        steps, form, _ = self._remaining(raster, steps)
        try:
            return plan(steps, form, self.pipeline._options[raster.is_mask])
        except ValueError as error:
            raise ValueError(f"{raster.name}: {error}") from error

    def explain(self, seed: int, force: bool) -> str:
        lines = []
        for raster, frame in self._draw(seed, force):
            passes = [*(self.settled if raster is self.first else ()), *self._plan(raster, frame.steps)]
            lines += [f"{raster.name}:", *(f"  {line}" for line in describe(passes))]
        return "\n".join(lines + [f"{name}: carried through the composed map, once" for name in self.objects])

    def _computed(self, raster: Raster, steps: Steps) -> tuple[NDArray[Any], list[Pass]]:
        passes = self._plan(raster, steps)
        result = allocate(passes[-1].result)
        self._move(raster, steps, result)
        return result, passes

    def image_after(self, steps: Steps) -> NDArray[Any]:
        if self.first.is_mask:
            raise ValueError("needs an image")
        if len(steps) > self.done:
            self.pixels, passes = self._computed(self.first, steps)
            passes[-1].reason = "the next transform asks for the pixels"
            self.form, self.done, self.settled = passes[-1].result, len(steps), (*self.settled, *passes)
        view = self.pixels.view()
        view.flags.writeable = False
        return view

    def mask_after(self, steps: Steps) -> NDArray[Any] | None:
        masks = [raster for raster in (self.first, *self.others) if raster.name == "mask"]
        return self._computed(masks[0], steps)[0] if masks else None

    def boxes_after(self, steps: Steps) -> NDArray[Any] | None:
        boxes = self.objects.get("bboxes")
        return boxes.after(steps)[0] if boxes else None

    def keypoints_after(self, steps: Steps) -> NDArray[Any] | None:
        points = self.objects.get("keypoints")
        return points.positions_after(steps) if isinstance(points, Keypoints) else None
