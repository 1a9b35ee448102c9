"""One call's targets: checked at the door, drawn for, run, and handed back."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..backends import allocate, backend
from ..plan import describe
from ..steps import Form, Steps, form_after
from ..targets import OBJECTS, STACKS, Objects, Raster, Stack, swap_in_masks
from ..transforms.frame import Frame
from .buffers import buffers_by_name, check_apart
from .exchange import Exchange
from .moving import move, passes, with_pieces

if TYPE_CHECKING:
    from .compose import Compose

Array = NDArray[Any]

ROLES = {
    name: name for name in ("image", "images", "volume", "volumes", "mask", "masks", "mask3d", "masks3d", *OBJECTS)
}


class Sample:
    """Transforms see the first raster. That is the image, unless there is none."""

    objects: Objects | None = None
    notes: list[str] | None = None
    """For `explain()`: the passes that had to run while transforms were still drawing."""

    def __init__(self, pipeline: "Compose", data: dict[str, Any]) -> None:
        self.pipeline, self.data = pipeline, data
        if len(data) == 1 and "image" in data:
            image = Raster("image", data["image"], False, pipeline._value_ranges[0])
            self.rasters, self.frame = [image], Frame(image.form, self, pipeline)
            self.frames = [self.frame]
        else:
            self._admit()

    def _admit(self) -> None:
        pipeline, data = self.pipeline, self.data
        roles = {**ROLES, **pipeline.additional_targets} if pipeline.additional_targets else ROLES
        self.rasters, tables = [], {}
        owned = pipeline.bbox_params.label_fields or () if pipeline.bbox_params else ()
        for name, role in roles.items():
            if name in data and (data[name] is not None or name == "image"):
                if role in OBJECTS or name in owned:
                    tables[name] = role
                else:
                    self.rasters.append(self.borrow(name, role, data[name]))
        if not self.rasters:
            raise TypeError(f"image: missing; pass targets by name, as in augment(image=image), not {list(data)}")
        if pipeline.is_check_shapes:
            self._check_sizes()
        first = self.rasters[0]
        # A mask has no colours, but colour transforms need something to draw for.
        self.frame = Frame(first.form._replace(channels=3) if first.is_mask else first.form, self, pipeline)
        self.frame.depth = first.depth
        self.assign_frames()
        if tables:
            self.admit_objects(tables)

    def admit_objects(self, roles: Mapping[str, str]) -> None:
        """Read these keys of `data` as objects on the rasters, before any step."""
        pipeline, volume = self.pipeline, None
        for raster in reversed(self.rasters):
            volume = (*raster.form.canvas, raster.depth) if raster.depth else volume
        params, canvas = (pipeline.bbox_params, pipeline.keypoint_params), self.rasters[0].form.canvas
        self.objects = Objects(self.data, roles, *params, canvas, volume, pipeline.sided_ids, partial(move, pipeline))

    def objects_now(self) -> dict[str, Any]:
        """Each table and label field as it stands. Keypoints with a z follow the first volume."""
        if not self.objects:
            return {}
        volume_steps = None
        for frame in reversed(self.frames):
            volume_steps = frame.steps if frame.depth else volume_steps
        return self.objects.hand_back(self.frame.steps, volume_steps, self.frame.delivery)

    def borrow(self, name: str, role: str, given: Any) -> Raster:
        ranges = self.pipeline._value_ranges
        if role not in STACKS:
            return Raster(name, given, role == "mask", ranges[0])
        return Stack(
            name, given, role, ranges[STACKS[role][1]], self.rasters[0].form.canvas if self.rasters else (1, 1)
        )

    def _check_sizes(self) -> None:
        first = deep = self.rasters[0]
        for other in self.rasters[1:]:
            if other.form.canvas != first.form.canvas:
                sizes = other.form.canvas[::-1], first.form.canvas[::-1]
                raise ValueError(f"{other.name}: its size is {sizes[0]}, but {first.name}'s is {sizes[1]}")
            if other.depth:
                if deep.depth not in (None, other.depth):
                    raise ValueError(f"{other.name}: its depth is {other.depth}, but {deep.name}'s is {deep.depth}")
                deep = other

    def assign_frames(self) -> None:
        """Rasters share a frame, and so its steps, if the same steps suit them."""
        main, self.frames = self.frame, []
        for raster in self.rasters:
            form = main.form._replace(canvas=raster.form.canvas) if raster.is_mask else raster.form
            for frame in (main, *main.others):
                if (
                    frame.depth == raster.depth
                    and frame.canvas == form.canvas
                    and (raster.is_mask or frame.form == form)
                ):
                    break
            else:
                frame = Frame(form, self, self.pipeline)
                frame.depth = raster.depth
                main.others += (frame,)
            self.frames.append(frame)

    def run(self, out: Any) -> None:
        """Put the transformed targets in `data`. Labels and plans are checked before the first write to `out`."""
        data, raster, frame = self.data, self.rasters[0], self.frame
        if out is None and len(data) == 1 and type(raster) is Raster and raster.library == "numpy":
            # The commonest call, written out: a small image spends most of its time between functions.
            (width, height), channels = frame.canvas, frame.channels
            if channels > 1 and not (raster.is_mask or raster.done or frame.delivery or frame.mixes):
                data[raster.name] = result = np.empty((height, width, channels), frame.encoding.dtype)
                move(self.pipeline, raster, frame.steps, result)
                return
        pairs = zip(self.rasters, self.frames)
        if self.objects:
            data.update(self.objects_now())
        if out is None:
            for raster, frame in pairs:
                data[raster.name] = raster.hand_back(self.moved(raster, frame, frame.delivery), frame.delivery)
            return
        buffers = buffers_by_name(out, self.rasters)
        outputs = [_prepare(raster, frame, frame.delivery, buffers.get(raster.name)) for raster, frame in pairs]
        check_apart(self.rasters, [result for result, _ in outputs])
        for raster, frame in zip(self.rasters[1:], self.frames[1:]):
            passes(self.pipeline, raster, _remaining(raster, frame))
        for raster, frame, (result, view) in zip(self.rasters, self.frames, outputs):
            self._move(raster, frame, view)
            data[raster.name] = (
                buffers[raster.name] if raster.name in buffers else raster.hand_back(result, frame.delivery)
            )

    def moved(self, raster: Raster, frame: Frame, delivery: Any) -> Array:
        """A fresh array of the raster after its frame's steps, laid out as it will be handed back."""
        result, view = _prepare(raster, frame, delivery, None)
        self._move(raster, frame, view)
        return result

    def _move(self, raster: Raster, frame: Frame, view: Any) -> None:
        move(self.pipeline, raster, steps := _remaining(raster, frame), view)
        if raster.is_mask and (pairs := (self.pipeline.sided_ids or {}).get(raster.name)):
            canvas = (*raster.form.canvas, raster.depth) if raster.depth else raster.form.canvas
            swap_in_masks(raster.name, view if isinstance(raster, Stack) else [view], pairs, steps, canvas)

    def explain(self) -> str:
        lines = list(self.notes or ())
        for raster, frame in zip(self.rasters, self.frames):
            lines += self._describe(raster, frame)
        names = self.objects.roles if self.objects else ()
        return "\n".join(lines + [f"{name}: carried through the composed map, once" for name in names])

    def _describe(self, raster: Raster, frame: Frame, reason: str = "") -> list[str]:
        planned = passes(self.pipeline, raster, _remaining(raster, frame))
        planned[-1].reason = reason or planned[-1].reason
        return [f"{raster.name}:", *(f"  {line}" for line in describe(planned))]

    def current(self, raster: Raster, reason: str) -> Any:
        """The raster as it stands, shaped like its `pixels`. An image starts from here from now on."""
        frame = self.frames[self.rasters.index(raster)]
        if len(frame.steps) == raster.done:
            return raster.pixels
        if self.notes is not None and not raster.is_mask:
            self.notes += self._describe(raster, frame, reason)
        _, view = _prepare(raster, frame, None, None)
        self._move(raster, frame, view)
        if not raster.is_mask:
            raster.pixels, raster.form, raster.depth, raster.done = view, frame.form, frame.depth, len(frame.steps)
        return view

    def _first_picture(self, raster: Raster) -> Array:
        picture = self.current(raster, "the next transform asks for the pixels")
        if not len(picture):
            raise ValueError(f"needs a picture, but {raster.name} is empty")
        while isinstance(picture, list) or picture.ndim > 3:
            picture = picture[0]
        view: Array = picture.view()
        view.flags.writeable = False
        return view

    def image(self) -> Array:
        if self.rasters[0].is_mask:
            raise ValueError("needs an image")
        return self._first_picture(self.rasters[0])

    def mask(self) -> Array | None:
        masks = [raster for raster in self.rasters if raster.name == "mask"]
        return self._first_picture(masks[0]) if masks else None

    def masks(self) -> list[Array] | None:
        for raster in self.rasters:
            if raster.name == "masks":
                return list(self.current(raster, "the next transform asks for the masks"))
        if self.data.get("masks") is None:
            return None
        # They belong to the boxes.
        return list(self.borrow("masks", "masks", self.objects_now()["masks"]).pixels)

    def boxes(self) -> Array | None:
        return self.objects.boxes_after(self.frame.steps) if self.objects else None

    def box_labels(self) -> list[Any] | None:
        return self.objects.box_labels_after(self.frame.steps) if self.objects else None

    def keypoints(self) -> Array | None:
        return self.objects.keypoints_after(self.frame.steps) if self.objects else None

    def compute(self, source: Array, form: Form, steps: Steps) -> Array:
        result = allocate(form_after(steps, form))
        backend(self.pipeline.backend)(steps, form, self.pipeline._options[0], source, result)
        return result

    def open(self) -> Exchange:
        return Exchange(self)


def _prepare(raster: Raster, frame: Frame, delivery: Any, out: Any) -> tuple[Array, Any]:
    canvas = (*frame.canvas, frame.depth) if frame.depth else frame.canvas
    return raster.prepare(canvas, frame.channels, frame.encoding, delivery, out)


def _remaining(raster: Raster, frame: Frame) -> Steps:
    steps = frame.steps[raster.done :] if raster.done else frame.steps
    return with_pieces(raster, steps) if frame.mixes else steps
