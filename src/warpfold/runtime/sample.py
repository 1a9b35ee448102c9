"""One call's targets: checked at the door, drawn for, run, and handed back."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends import Queue, allocate
from ..jit.loading import imported
from ..steps import Form, Keep, Layer, Readback, Step, Steps, form_after, named
from ..steps.memory import TooLarge, empty, fetched
from ..steps.nesting import layers_of, nested_steps
from ..targets import OBJECTS, STACKS, Objects, Raster, Stack
from ..targets.arrays.rasters import Layout, fetch
from ..targets.arrays.transfers import devices_of, sent_back, to_host
from ..transforms.frame import Frame
from .buffers import buffers_by_name, check_apart
from .exchange import Exchange
from .explaining import described
from .label_layers import LabelReader
from .moving import Moves, has_gradient, move, passes, remaining
from .settings import Settings
from .volumes import admit_grid, beside_volumes

Array = NDArray[Any]


class Sample:
    """Transforms see the first raster. That is the image, unless there is none."""

    objects: Objects | None = None
    _labels: LabelReader | None = None
    notes: list[str] | None = None
    """For `explain()`: the passes that had to run while transforms were still drawing."""
    siblings: Sequence["Sample"] = ()
    """The samples of its batch, if they are on a device. What one needs on the host is fetched for all."""
    _label_devices: Mapping[str, Any] = {}

    def __init__(self, pipeline: Settings, data: dict[str, Any]) -> None:
        self.pipeline, self.data = pipeline, data
        if len(data) == 1 and "image" in data:
            stays = pipeline.runner.wants_tensors
            image = Raster("image", data["image"], False, pipeline.value_ranges[0], stays, True)
            self.rasters, self.frame = [image], Frame(image.form, self, pipeline)
            self.frames = [self.frame]
        elif len(data) == 1 and type(given := data.get("volume")) is np.ndarray:
            volume = Stack("volume", given, "volume", pipeline.value_ranges[1], (1, 1))
            self.rasters, self.frame = [volume], Frame(volume.form, self, pipeline)
            self.frames, self.frame.depth = [self.frame], volume.depth
        else:
            self._admit()

    def _admit(self) -> None:
        pipeline, data = self.pipeline, self.data
        roles = pipeline.roles()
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
        if "affine" in data or "spacing" in data:
            admit_grid(self)
        if tables:
            if first.device is not None:
                self._fetch_labels(tables)
            self.admit_objects(tables)

    def _fetch_labels(self, tables: Mapping[str, str]) -> None:
        labels = {name: self.data.get(name) for name in (*tables, *self.pipeline.label_fields())}
        self._label_devices = devices_of(labels)
        self.data.update(to_host({name: labels[name] for name in self._label_devices}))

    @property
    def takes_packed(self) -> bool:
        """Whether its steps can stay Packed. Otherwise they would only be drawn twice."""
        if self.frame.first_grid or self.notes is not None or any(raster.file for raster in self.rasters):
            return False
        return self.pipeline.runner.name != "array" and (not self.objects or self.objects.takes_packed)

    def check_backend(self) -> None:
        if self.pipeline.runner.name == "triton" and self.rasters[0].device is None:
            raise TypeError(f"{self.rasters[0].name}: backend='triton' takes torch tensors")

    @property
    def volume_frame(self) -> Frame:
        return next((frame for frame in self.frames if frame.depth), self.frame)

    def admit_objects(self, roles: Mapping[str, str]) -> None:
        """Read these keys of `data` as objects on the rasters, before any step."""
        pipeline, volume = self.pipeline, None
        for raster in reversed(self.rasters):
            volume = (*raster.form.canvas, raster.depth) if raster.depth else volume
        params, canvas = (pipeline.bbox_params, pipeline.keypoint_params), self.rasters[0].form.canvas
        carrier = imported(".labels", __package__).carried if pipeline.carries_labels else None
        helpers = partial(move, pipeline), carrier
        self.objects = pipeline.objects(self.data, roles, *params, canvas, volume, pipeline.sided_ids, *helpers)

    @property
    def _labels_take_packed(self) -> bool:
        frame = self.frame
        return bool(self.objects and self.objects.takes_packed and not (frame.mixes or frame.depth or frame.others))

    def objects_now(self) -> dict[str, Any]:
        """Each table and label field as it stands. Keypoints with a z follow the first volume."""
        if not self.objects:
            return {}
        if self._labels_take_packed:
            return self.objects.hand_back(self.frame.parts, None, self.frame.tensor_output)
        volume_steps = None
        for frame in reversed(self.frames):
            volume_steps = frame.steps if frame.depth else volume_steps
        return self.objects.hand_back(self.frame.steps, volume_steps, self.frame.tensor_output)

    def borrow(self, name: str, role: str, given: Any) -> Raster:
        ranges, stays = self.pipeline.value_ranges, self.pipeline.runner.wants_tensors
        if role not in STACKS:
            return Raster(name, given, role == "mask", ranges[0], stays, lazy=True)
        canvas = self.rasters[0].form.canvas if self.rasters else (1, 1)
        return Stack(name, given, role, ranges[STACKS[role][1]], canvas, stays)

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
        self.check_backend()
        try:
            self._run(out)
        except TooLarge as error:
            grower = max(self.frame.steps, key=lambda step: math.prod(getattr(step, "canvas", ())), default=None)
            raise ValueError(f"{grower.by}: {error}" if grower else str(error)) from None

    def _run(self, out: Any) -> None:
        pipeline, data, raster, frame = self.pipeline, self.data, self.rasters[0], self.frame
        if out is None and len(data) == 1 and raster.library == "numpy":
            # Common calls, written out: a small picture spends most of its time between functions.
            (width, height), channels = frame.canvas, frame.channels
            if not (raster.is_mask or raster.done or raster.file or frame.tensor_output or frame.mixes):
                if channels > 1 and type(raster) is Raster:
                    data[raster.name] = result = empty((height, width, channels), frame.encoding.dtype)
                    move(pipeline, raster, frame.parts, result)
                    return
                if frame.depth and not raster.several and pipeline.threads == 1:
                    bare = channels == 1 and (raster.flat or raster.form.channels > 1)
                    shape = (frame.depth, height, width, channels)[: 4 - bare]
                    data[raster.name] = result = empty(shape, frame.encoding.dtype)
                    move(pipeline, raster, frame.parts, [result[..., None] if bare else result])
                    return
        if self.objects:
            data.update(self.objects_now())
            if self._label_devices:
                data.update(sent_back(data, self._label_devices))
        if out is None and raster.device is None and pipeline.threads == 1:
            for raster, frame in zip(self.rasters, self.frames):
                data[raster.name] = raster.hand_back(
                    self.moved(raster, frame, frame.tensor_output), frame.tensor_output
                )
        else:
            self._run_together({} if out is None else buffers_by_name(out, self.rasters))
        if self.frame.depth or self.frame.others:
            data.update(beside_volumes(self))

    def _run_together(self, buffers: Mapping[str, Any]) -> None:
        moves, results = Moves(self.pipeline), {}
        for raster, frame in zip(self.rasters, self.frames):
            results[raster.name], view = raster.prepare(
                layout_of(raster, frame, frame.tensor_output), buffers.get(raster.name)
            )
            moves.move(raster, steps := remaining(raster, frame), view)
            if buffers and len(self.rasters) > 1:
                passes(self.pipeline, raster, steps)
        check_apart(self.rasters, {name: results[name] for name in buffers})
        moves.run(self.pipeline.threads)
        for raster, frame in zip(self.rasters, self.frames):
            name = raster.name
            self.data[name] = buffers[name] if name in buffers else raster.hand_back(results[name], frame.tensor_output)

    def moved(self, raster: Raster, frame: Frame, tensor_output: Any) -> Any:
        """A fresh array of the raster after its frame's steps, laid out as it will be handed back."""
        result, view = raster.prepare(layout_of(raster, frame, tensor_output))
        self.move_into(raster, remaining(raster, frame), view)
        return result

    def move_into(self, raster: Raster, steps: Steps, view: Any) -> None:
        if raster.device is None and not self.pipeline.sided_ids:
            move(self.pipeline, raster, steps, view)
        else:
            (moves := Moves(self.pipeline)).move(raster, steps, view)
            moves.run()

    def explain(self) -> str:
        lines = list(self.notes or ())
        for raster, frame in zip(self.rasters, self.frames):
            lines += described(self.pipeline, raster, frame)
        names = self.objects.roles if self.objects else ()
        return "\n".join(lines + [f"{name}: carried through the composed map, once" for name in names])

    def current(self, raster: Raster, reason: str) -> Any:
        """The raster as it stands, on the host and shaped like its `pixels`. An image starts from here from now on."""
        frame, own = self.frames[self.rasters.index(raster)], raster
        if raster.file:
            remaining(raster, frame)
        if raster.device is not None:
            if raster.depth and not raster.is_mask and any(map(_reads_device, frame.steps[raster.done :])):
                _, moved = raster.prepare(layout_of(raster, frame, None))  # the host can't reach the labels
                self.move_into(raster, remaining(raster, frame), moved)
                return fetched(moved)
            if raster.host_copy is None:
                if self.notes is not None:
                    self.notes.append(f"{raster.name}: one round trip to the host for a whole batch, since {reason}")
                fetch([other for sample in self.siblings for other in sample.rasters if other.name == raster.name])
            own = raster.with_pixels(raster.on_host())
            own.device = None
        if frame.count == raster.done:
            return own.pixels
        if self.notes is not None and not raster.is_mask:
            self.notes += described(self.pipeline, own, frame, reason)
        _, view = own.prepare(layout_of(own, frame, None))
        self.move_into(own, remaining(own, frame), view)
        if not raster.is_mask and not has_gradient(raster):
            raster.restart(view, frame.form, frame.depth, frame.count)
        return view

    def remake(self, raster: Raster, steps_for: Callable[[Sequence[Any], int], Steps]) -> None:
        """Finish the items of a stack on its device, and take each through steps that may read the others."""
        frame, options = self.frames[self.rasters.index(raster)], self.pipeline.options[0]
        items = raster.pixels
        if frame.count > raster.done:
            items = [allocate(frame.form, raster.device) for _ in items]
            self.move_into(raster, remaining(raster, frame), items)
        queue, gradient = Queue(self.pipeline.runner), has_gradient(raster)
        results = [allocate(frame.form, raster.device) for _ in items]
        for place, (item, result) in enumerate(zip(items, results)):
            job = named(steps_for(items, place), raster.name), Layer(item).form, options, item, result
            queue.add(raster.name, job, raster.device, gradient)
        queue.run()
        raster.restart(results, frame.form, frame.depth, frame.count)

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
        return list(self.borrow("masks", "masks", self.objects_now()["masks"]).on_host())

    def voxels(self, role: str) -> Array:
        for raster in self.rasters:
            if raster.depth and raster.is_mask == (role == "mask3d") and len(raster.pixels):
                view: Array = self.current(raster, "the next transform asks for the voxels")[0].view()
                view.flags.writeable = False
                return view
        raise ValueError(f"needs a {role}")

    def labels(self) -> Layer | None:
        self._labels = self._labels or LabelReader()
        return self._labels.layer(self)

    def boxes(self) -> Array | None:
        steps = self.frame.parts if self._labels_take_packed else self.frame.steps
        return self.objects.boxes_after(steps) if self.objects else None

    def box_labels(self) -> list[Any] | None:
        return self.objects.box_labels_after(self.frame.steps) if self.objects else None

    def keypoints(self) -> Array | None:
        return self.objects.keypoints_after(self.frame.steps) if self.objects else None

    def compute(self, source: Array, form: Form, steps: Steps) -> Array:
        result = allocate(form_after(steps, form))
        self.pipeline.runner.run(steps, form, self.pipeline.options[0], source, result)
        return result

    def open(self) -> Exchange:
        return Exchange(self)


def _reads_device(step: Step) -> bool:
    layers = [layer for own in nested_steps(step) for layer in layers_of(own)]
    return isinstance(step, Readback) or not all(isinstance(layer.source, Keep | np.ndarray) for layer in layers)


def layout_of(raster: Raster, frame: Frame, tensor_output: Any) -> Layout:
    canvas = (*frame.canvas, frame.depth) if frame.depth else frame.canvas
    return raster.layout(canvas, frame.channels, frame.encoding, tensor_output)
