"""A call's targets as they stand after the steps so far, for the transforms that ask for them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backends import Queue, allocate
from ..steps import Form, Keep, Layer, Readback, Step, Steps, form_after, named
from ..steps.memory import fetched
from ..steps.nesting import layers_of, nested_steps
from ..targets import Raster, TensorOutput
from ..targets.aliases import Array
from ..targets.arrays.rasters import Layout, RasterPixels, fetch
from ..transforms.frame import Frame
from .explaining import described
from .inputs import Inputs
from .label_layers import LabelReader
from .moving import has_gradient, move_into, remaining


class CurrentTargets(Inputs):
    """Computes a target on request. It is a base of `Sample`."""

    _labels: LabelReader | None = None
    notes: list[str] | None = None
    """While `explain()` runs, the lines about passes that had to run while transforms were still drawing."""
    siblings: Sequence[Inputs] = ()
    """The samples of its batch, if they are on a device. What one needs on the host is fetched for all of them."""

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
