"""The targets of one call, checked and borrowed, each with a frame that collects its steps."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from ..jit.loading import imported
from ..steps import Form
from ..targets import STACKS, Objects, Raster, Stack
from ..targets.aliases import Device, Given
from ..targets.annotations.clips import ClipObjects
from ..targets.arrays.rasters import check_usual_type
from ..targets.arrays.tensors import is_tensor
from ..targets.arrays.transfers import devices_of, to_host
from ..targets.arrays.unshaped import Unshaped
from ..transforms.frame import Contents, Frame
from .moving import canvas_of, is_in_place, move
from .settings import PICTURES, TABLES, Settings
from .volumes import admit_affines, admit_grid


class Inputs:
    """A call's *rasters* (images, masks and volumes) and `objects` (boxes, keypoints and the like).

    `frames` has for each raster the frame that collects its steps. Transforms see `frame`, that of the first raster,
    which is the image unless there is none. It is a base of `Sample`, which is the frames' `Contents`.
    """

    objects: Objects | ClipObjects | None = None
    _kinds: Any = None
    """The module `kinds`, if any raster has a Target. Other calls never import it."""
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
            self.frame = self._new_frame(image.form, None)
            self.frames = [self.frame]
        elif len(data) == 1 and type(given := data.get("volume")) is np.ndarray:
            volume = Stack("volume", given, "volume", settings.value_ranges[1], (1, 1))
            self.rasters = [volume]
            self.frame = self._new_frame(volume.form, volume.depth)
            self.frames = [self.frame]
        else:
            self._admit()

    def _new_frame(self, form: Form, depth: int | None) -> Frame:
        frame = Frame(form, cast("Contents", self), self.settings)
        frame.depth = depth
        return frame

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
        self.frame = self._new_frame(first.form._replace(channels=3) if first.is_mask else first.form, first.depth)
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
                frame = self._new_frame(form, sized.depth)
                frame.manner = manner
                main.others += (frame,)
            self.frames.append(frame)

    def _first_volume(self, otherwise: Raster) -> Raster:
        """Return the volume whose grid the call's `affine` describes."""
        return next((raster for raster in self.rasters if raster.depth and is_in_place(raster)), otherwise)
