"""The general path of a call, on which its targets are checked, drawn for, run, and handed back."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..backends import Queue, allocate
from ..jit.loading import imported
from ..steps import Form, Keep, Layer, Readback, Step, Steps, form_after, named
from ..steps.memory import Pixels, TooLarge, empty, fetched
from ..steps.nesting import layers_of, nested_steps
from ..targets import STACKS, Objects, Raster, Stack, TensorOutput
from ..targets.aliases import Array, Device, Given
from ..targets.annotations.clips import ClipObjects
from ..targets.arrays.rasters import Layout, RasterPixels, check_usual_type, fetch
from ..targets.arrays.tensors import is_tensor
from ..targets.arrays.transfers import devices_of, sent_back, to_host
from ..targets.arrays.unshaped import Unshaped
from ..transforms.frame import Frame
from .buffers import buffers_by_name, check_apart
from .exchange import Exchange
from .explaining import described
from .label_layers import LabelReader
from .moving import Moves, canvas_of, has_gradient, is_in_place, move, move_into, passes, remaining
from .settings import PICTURES, TABLES, Settings
from .volumes import admit_affines, admit_grid, volume_outputs


class Sample:
    """The targets of one call, as *rasters* (images, masks and volumes) and `objects` (boxes, keypoints and the like).

    `frames` has for each raster the frame that collects its steps. Transforms see `frame`, that of the first raster,
    which is the image unless there is none. They ask for the targets as they stand through the methods of `Contents`.
    """

    objects: Objects | ClipObjects | None = None
    _kinds: Any = None
    """The module `kinds`, if any raster has a Target. Other calls never import it."""
    _labels: LabelReader | None = None
    notes: list[str] | None = None
    """While `explain()` runs, the lines about passes that had to run while transforms were still drawing."""
    siblings: Sequence["Sample"] = ()
    """The samples of its batch, if they are on a device. What one needs on the host is fetched for all of them."""
    has_unshaped = False
    """Whether any of its rasters has ever been Unshaped."""
    _label_devices: Mapping[str, Device] = {}
    """The devices that labels were fetched from, and go back to."""

    def __init__(self, settings: Settings, data: dict[str, Any]) -> None:
        self.settings = settings
        self.data = data
        if settings.additional_targets:
            self._admit()
        elif len(data) == 1 and "image" in data:
            image = self.borrow("image", "image", data["image"])
            self.rasters = [image]
            self.frame = Frame(image.form, self, settings)
            self.frames = [self.frame]
        elif len(data) == 1 and type(given := data.get("volume")) is np.ndarray:
            volume = Stack("volume", given, "volume", settings.value_ranges[1], (1, 1))
            self.rasters = [volume]
            self.frame = Frame(volume.form, self, settings)
            self.frames = [self.frame]
            self.frame.depth = volume.depth
        else:
            self._admit()

    def _admit(self) -> None:
        """Check and borrow all the targets in `data`."""
        settings = self.settings
        data = self.data
        roles = settings.roles()
        self.rasters = []
        tables = {}
        owned = settings.bbox_params.label_fields or () if settings.bbox_params else ()
        for name, role in roles.items():
            if name in data and (data[name] is not None or name == "image"):
                if role in TABLES or name in owned:
                    tables[name] = role
                elif role in PICTURES:
                    self.rasters.append(self.borrow(name, role, data[name]))
        if not self.rasters:
            raise TypeError(f"image: missing; pass targets by name, as in augment(image=image), not {list(data)}")
        if self.has_unshaped and tables:
            raise self.unshaped()[0].refusal
        if settings.additional_targets and (targets := settings.targets()):
            for name in targets.keys() & {*owned} & tables.keys():
                if tables[name] == "masks":
                    raise ValueError(f"{name}: masks that belong to the boxes take no options")
            if any(raster.name in targets for raster in self.rasters):
                self._kinds = imported(".kinds", __package__)
                self._kinds.admit_targets(self.rasters, targets)
        if settings.is_check_shapes and not self.has_unshaped:
            self._check_sizes()
        first = self.rasters[0]
        # A mask has no colours, but colour transforms need something to draw for.
        self.frame = Frame(first.form._replace(channels=3) if first.is_mask else first.form, self, settings)
        self.frame.depth = first.depth
        self.assign_frames()
        if any(raster.affine is not None for raster in self.rasters):
            admit_affines(self.rasters, data)
        if "affine" in data or "spacing" in data:
            admit_grid(self.rasters, self.frames, data)
        if self._kinds:
            self._kinds.admit_other_grids(self.rasters, self.volume_frame, data)
        if tables:
            if first.device is not None:
                self._fetch_labels(tables)
            self.admit_objects(tables)

    def _fetch_labels(self, tables: Mapping[str, str]) -> None:
        labels = {name: self.data.get(name) for name in (*tables, *self.settings.label_fields())}
        self._label_devices = devices_of(labels)
        self.data.update(to_host({name: labels[name] for name in self._label_devices}))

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

    def check_backend(self) -> None:
        if self.settings.runner.name == "triton" and self.rasters[0].device is None:
            raise TypeError(f"{self.rasters[0].name}: backend='triton' takes torch tensors")

    @property
    def volume_frame(self) -> Frame:
        """The frame of the first volume, or the main frame if there is no volume."""
        return next((frame for frame in self.frames if frame.depth), self.frame)

    def admit_objects(self, roles: Mapping[str, str]) -> None:
        """Read these keys of `data` as objects on the rasters, before any step."""
        settings = self.settings
        volume = next((canvas_of(raster) for raster in self.rasters if raster.depth and is_in_place(raster)), None)
        params = (settings.bbox_params, settings.keypoint_params)
        canvas = self.rasters[0].form.canvas
        carrier = imported(".labels", __package__).carried if settings.carries_labels else None
        helpers = partial(move, settings), carrier

        def read(data: Mapping[str, Any], roles: Mapping[str, str]) -> Objects:
            return settings.objects(data, roles, *params, canvas, volume, settings.sided_ids, *helpers)

        targets = settings.targets() if settings.additional_targets else {}
        if per_frame := [name for name in roles if name in targets and targets[name].per_frame]:
            count = next((len(raster.pixels) for raster in self.rasters if raster.several), None)
            self.objects = ClipObjects(self.data, roles, per_frame, settings.label_fields(), count, read)
        else:
            self.objects = read(self.data, roles)

    @property
    def _labels_take_packed(self) -> bool:
        frame = self.frame
        return bool(self.objects and self.objects.takes_packed and not (frame.mixes or frame.depth or frame.others))

    def objects_now(self) -> dict[str, Any]:
        """Return each table and label field after the steps so far. Keypoints with a z follow the first volume."""
        if not self.objects:
            return {}
        if self._labels_take_packed:
            return self.objects.hand_back(self.frame.parts, None, self.frame.tensor_output)
        volume_steps = next((frame.steps for frame in self.frames if frame.depth), None)
        return self.objects.hand_back(self.frame.steps, volume_steps, self.frame.tensor_output)

    def borrow(self, name: str, role: str, given: Given) -> Raster:
        """Check an image, mask or stack, and wrap it as a raster without copying it."""
        ranges = self.settings.value_ranges
        as_tensor = self.settings.runner.wants_tensors
        if role in STACKS:
            canvas = self.rasters[0].form.canvas if self.rasters else (1, 1)
            return Stack(
                name, given, role, ranges[STACKS[role].has_depth], canvas, as_tensor, self.settings.checks_range
            )
        try:
            raster = Raster(name, given, role == "mask", ranges[0], as_tensor, True)
        except (TypeError, ValueError) as refusal:
            if not ((isinstance(given, np.ndarray) or is_tensor(given)) and self.settings.starts_opaque):
                raise
            self.has_unshaped = True
            return Unshaped(name, given, role == "mask", refusal)
        if not (self.settings.checks_range or raster.is_mask):
            check_usual_type(name, raster.form.encoding.dtype)
        return raster

    def unshaped(self) -> list[Unshaped]:
        """Return the rasters that are still no pictures."""
        return [raster for raster in self.rasters if isinstance(raster, Unshaped)]

    def check_unshaped(self) -> None:
        """Raise an error if a built-in transform has applied to an array that is no picture."""
        for raster, frame in zip(self.rasters, self.frames):
            if isinstance(raster, Unshaped) and (frame.count > raster.done or frame.tensor_output):
                raise raster.refusal

    def _check_sizes(self) -> None:
        first = deep = self.rasters[0]
        for other in self.rasters[1:]:
            if other.target and other.target.follows_another:
                continue
            if other.form.canvas != first.form.canvas:
                sizes = other.form.canvas[::-1], first.form.canvas[::-1]
                raise ValueError(f"{other.name}: its size is {sizes[0]}, but {first.name}'s is {sizes[1]}")
            if other.depth:
                if deep.depth not in (None, other.depth):
                    raise ValueError(f"{other.name}: its depth is {other.depth}, but {deep.name}'s is {deep.depth}")
                deep = other

    def assign_frames(self) -> None:
        """Give each raster a frame. Rasters share one, and so its steps, if the same steps suit them."""
        main = self.frame
        self.frames = []
        if self._kinds:
            main.manner = self._kinds.manner_of(self.rasters[0])
            main.stride = self._kinds.stride_of(self.rasters)
        for raster in self.rasters:
            sized = self._first_volume(raster) if self._kinds and not is_in_place(raster) else raster
            form = main.form if raster.is_mask else raster.form
            if form.canvas != sized.form.canvas:
                form = form._replace(canvas=sized.form.canvas)
            manner = self._kinds and self._kinds.manner_of(raster)
            for frame in (main, *main.others):
                if (
                    frame.depth == sized.depth
                    and frame.manner == manner
                    and frame.canvas == form.canvas
                    and (raster.is_mask or frame.form == form)
                ):
                    break
            else:
                frame = Frame(form, self, self.settings)
                frame.depth = sized.depth
                frame.manner = manner
                main.others += (frame,)
            self.frames.append(frame)

    def _first_volume(self, otherwise: Raster) -> Raster:
        """Return the volume whose grid the call's `affine` describes."""
        return next((raster for raster in self.rasters if raster.depth and is_in_place(raster)), otherwise)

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

    def current(self, raster: Raster, reason: str) -> RasterPixels:
        """Return the raster's pixels after the steps so far, on the host. `reason` is shown by `explain()`.

        An image then goes on from these pixels, so that those steps don't run twice.
        """
        frame = self.frames[self.rasters.index(raster)]
        on_host = raster
        if raster.file:
            remaining(raster, frame)
        if raster.device is not None:
            if raster.depth and not raster.is_mask and any(map(_reads_device, frame.steps[raster.done :])):
                _, moved = raster.prepare(layout_of(raster, frame, None))  # the host can't reach the labels
                move_into(self.settings, raster, remaining(raster, frame), moved)
                return fetched(moved)
            if raster.host_copy is None:
                if self.notes is not None:
                    self.notes.append(f"{raster.name}: one round trip to the host for a whole batch, since {reason}")
                fetch([other for sample in self.siblings for other in sample.rasters if other.name == raster.name])
            on_host = raster.with_pixels(raster.on_host())
            on_host.device = None
        if frame.count == raster.done and not raster.lead:
            return on_host.pixels
        if self.notes is not None and not raster.is_mask:
            self.notes += described(self.settings, on_host, frame, reason)
        _, view = on_host.prepare(layout_of(on_host, frame, None))
        move_into(self.settings, on_host, remaining(on_host, frame), view)
        if not raster.is_mask and not has_gradient(raster):
            raster.restart(view, frame.form, frame.depth, frame.count)
        return view

    def remake(self, raster: Raster, steps_for: Callable[[Sequence[Any], int], Steps]) -> None:
        """Finish the items of a stack on its device, and then take each through steps that may read the others.

        `steps_for(items, place)` gives the steps for the item at that place.
        """
        frame = self.frames[self.rasters.index(raster)]
        options = self.settings.options[0]
        items = raster.pixels
        if frame.count > raster.done:
            items = [allocate(frame.form, raster.device) for _ in items]
            move_into(self.settings, raster, remaining(raster, frame), items)
        queue = Queue(self.settings.runner)
        gradient = has_gradient(raster)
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
        return _read_only(picture)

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
        # The masks are no raster, so they are among the boxes' label fields.
        return list(self.borrow("masks", "masks", self.objects_now()["masks"]).on_host())

    def voxels(self, role: str) -> Array:
        for raster in self.rasters:
            if raster.depth and raster.is_mask == (role == "mask3d") and not raster.is_field and len(raster.pixels):
                return _read_only(self.current(raster, "the next transform asks for the voxels")[0])
        raise ValueError(f"needs a {role}")

    def labels(self) -> Layer | None:
        self._labels = self._labels or LabelReader()
        return self._labels.layer(self.settings, self.rasters, self.frames)

    def boxes(self) -> Array | None:
        steps = self.frame.parts if self._labels_take_packed else self.frame.steps
        return self.objects.boxes_after(steps) if self.objects else None

    def box_labels(self) -> list[Any] | None:
        return self.objects.box_labels_after(self.frame.steps) if self.objects else None

    def keypoints(self) -> Array | None:
        return self.objects.keypoints_after(self.frame.steps) if self.objects else None

    def compute(self, source: Array, form: Form, steps: Steps) -> Array:
        result = allocate(form_after(steps, form))
        self.settings.runner.run(steps, form, self.settings.options[0], source, result)
        return result

    def open(self) -> Exchange:
        return Exchange(self)


def _read_only(pixels: Array) -> Array:
    view = pixels.view()
    view.flags.writeable = False
    return view


def _reads_device(step: Step) -> bool:
    """Return whether the step is a readback, or reads a layer that is a tensor."""
    layers = [layer for nested in nested_steps(step) for layer in layers_of(nested)]
    return isinstance(step, Readback) or not all(isinstance(layer.source, Keep | np.ndarray) for layer in layers)


def layout_of(raster: Raster, frame: Frame, tensor_output: TensorOutput | None) -> Layout:
    """Return the layout of the raster's result after the frame's steps."""
    canvas = (*frame.canvas, frame.depth) if frame.depth else frame.canvas
    return raster.layout(canvas, frame.channels, frame.encoding, tensor_output)
