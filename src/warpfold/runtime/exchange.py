"""Lending a sample, as it stands, to a user's own code, and going on from what that returns."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ..steps import Encoding
from ..steps.lazy import lazy
from ..steps.memory import Pixels
from ..targets import Objects, Raster, Stack, TensorOutput
from ..targets.aliases import Given
from ..targets.annotations.clips import ClipObjects
from ..targets.arrays.rasters import RasterPixels
from ..targets.arrays.unshaped import Unshaped
from ..targets.kinds import NO_HOOK, hook_roles
from ..transforms.frame import Frame
from .inner_rows import InnerRows
from .moving import has_gradient
from .settings import Settings


class Lender(Protocol):
    """The part of a `Sample` that an exchange reads and restarts."""

    settings: Settings
    data: dict[str, Any]
    rasters: list[Raster]
    frame: Frame
    frames: list[Frame]
    objects: Objects | ClipObjects | None

    @property
    def volume_frame(self) -> Frame: ...
    def borrow(self, name: str, role: str, given: Given) -> Raster: ...
    def check_unshaped(self) -> None: ...
    def assign_frames(self) -> None: ...
    def admit_objects(self, roles: Mapping[str, str]) -> None: ...
    def objects_now(self) -> dict[str, Any]: ...
    def moved(self, raster: Raster, frame: Frame, tensor_output: TensorOutput | None) -> Pixels: ...
    def current(self, raster: Raster, reason: str) -> RasterPixels: ...


class Exchange(Mapping[str, Any]):
    """The call's keys, in the formats that Albumentations' hooks take.

    A target is computed when it is first read, and is a copy. `commit` takes back what the user's code returned.
    """

    def __init__(self, sample: Lender) -> None:
        self.sample = sample
        self._rasters = {raster.name: (raster, frame) for raster, frame in zip(sample.rasters, sample.frames)}
        self._tables = sample.objects.roles if sample.objects else {}
        self.roles = {**{raster.name: raster.role for raster in sample.rasters}, **self._tables}
        seen_as = hook_roles(sample.settings.additional_targets)
        self._mapped = [name for name in self.roles if seen_as.get(name) == NO_HOOK]
        """The targets that only a known map can move. No hook is called for them."""
        self._mapped += [name for name in self._tables if sample.objects and name in sample.objects.per_frame]
        self.roles.update(dict.fromkeys(self._mapped, NO_HOOK))
        self._lent: dict[str, Any] = {}
        self._rows: dict[str, InnerRows] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.sample.data))

    def __len__(self) -> int:
        return len(self.sample.data)

    def __contains__(self, name: object) -> bool:
        return name in self.sample.data

    def __getitem__(self, name: str) -> Any:
        if name not in self._lent:
            self._lent[name] = self._current(name)
        return self._lent[name]

    @lazy
    def _objects(self) -> dict[str, Any]:
        return self.sample.objects_now()

    def _params(self, name: str) -> Any:
        """Return the BboxParams or KeypointParams that describe this key, or None."""
        settings = self.sample.settings
        return {"bboxes": settings.bbox_params, "keypoints": settings.keypoint_params}.get(self._tables.get(name, ""))

    def _has_rows(self, name: str) -> bool:
        """Return whether the table holds plain boxes or keypoints, the only objects that the hooks take."""
        rows = self.sample.data[name]
        return bool(self._params(name)) and name not in self._mapped and not (len(rows) and np.ndim(rows[0][0]))

    def _current(self, name: str) -> Any:
        if name in self._rasters:
            return self._picture(*self._rasters[name])
        if name in self._tables and self._has_rows(name):
            params = self._params(name)
            fields = [field for field in params.label_fields or () if name == self.roles[name]]
            self._rows[name] = InnerRows(name, self._objects, params, fields, self.sample.frame.canvas)
            return self._rows[name].array.copy()
        is_label = any(name in (params.label_fields or ()) for params in map(self._params, self._tables) if params)
        if name in self._tables or is_label:
            return self._objects[name]
        return self.sample.data[name]

    def _picture(self, raster: Raster, frame: Frame) -> Pixels:
        if isinstance(raster, Unshaped):
            self.sample.check_unshaped()
            return raster.copy()
        if frame.tensor_output:
            return raster.hand_back(self.sample.moved(raster, frame, frame.tensor_output), frame.tensor_output)
        if has_gradient(raster):
            raise ValueError(f"{raster.name}: no gradient passes through an opaque function")
        fresh = frame.count > raster.done or raster.lead
        pixels = self.sample.current(raster, "the next transform is an opaque function")
        if isinstance(raster, Stack):
            empty = np.empty((0, *frame.canvas[::-1], raster.form.channels), raster.form.encoding.dtype)
            pixels = np.array(pixels if raster.several else pixels[0]) if len(pixels) else empty
        else:
            pixels = np.ascontiguousarray(pixels) if fresh else np.array(pixels, order="C")
        return pixels[..., 0] if raster.flat and pixels.shape[-1] == 1 else pixels

    def commit(self, by: str, results: Mapping[str, Any], moves: bool) -> bool:
        """Make the results of the transform called `by` the sample's targets.

        `moves` says that it is known to move pixels. Return whether any may have moved.
        """
        try:
            return self._commit(results, moves)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{by}: {error}") from error

    def _commit(self, results: Mapping[str, Any], moves: bool) -> bool:
        sample = self.sample
        main = self.sample.frame
        sample.data.update({name: value for name, value in results.items() if name not in self.roles})
        changed = {name: self._admitted(name, results[name]) for name in self._rasters if name in results}
        tables = [name for name in self._rows if name in results]
        moves |= bool(tables) or any(new.form.canvas != self._rasters[name][1].canvas for name, new in changed.items())
        for raster in sample.rasters if moves else ():
            if raster.target and raster.target.scale not in (None, 1):
                raise ValueError(f"an opaque function can't carry {raster.name}, which has a scale")
        for name in self._mapped if moves else ():
            if name not in results or results[name] is self._lent.get(name):
                raise ValueError(f"an opaque function can't carry {name}, unless it returns a new value for that key")
            if name in self._tables:
                self._objects[name] = results[name]
        images = [raster.name for raster in sample.rasters if not raster.is_mask]
        forms = {(new.form, new.depth) for new in changed.values()}
        if not moves and not changed:
            return False
        if not moves and not main.others and not main.tensor_output and list(changed) == images and len(forms) == 1:
            ((form, depth),) = forms
            if depth == main.depth:
                # Only the images start anew: labels are still carried through all the maps at once.
                for new in changed.values():
                    new.done = main.count
                sample.rasters = [changed.get(raster.name, raster) for raster in sample.rasters]
                _, main.channels, main.encoding = form
                return False
        for name, role in self._tables.items():
            if role == "masks" or (moves and name in self._mapped):
                self._objects[name] = results.get(name, self._objects[name])
            elif moves and not self._has_rows(name):
                raise ValueError(f"an opaque function can't carry {name}")
        self._restart(changed, {name: results[name] for name in tables})
        return moves

    def _restart(self, changed: Mapping[str, Raster], tables: Mapping[str, Any]) -> None:
        """Start the whole sample anew, without steps, from these rasters and tables and the others as they stand."""
        sample = self.sample
        main = self.sample.frame
        rasters = {name: changed.get(name) or self._admitted(name, self[name]) for name in self._rasters}
        canvas = next(iter(rasters.values())).form.canvas
        objects = dict(self._objects)
        for name in self._tables:
            if name in tables or (canvas != main.canvas and self._has_rows(name) and self[name] is not None):
                objects.update(self._rows[name].restored(tables.get(name, self[name]), self._objects, canvas))
        before = sample.volume_frame
        grid = before.grid if before.depth else None
        pyramid = before.pyramid
        volume_sizes = {(raster.depth, raster.form.canvas) for raster in rasters.values() if raster.depth}
        if grid and grid.sized and volume_sizes - {(before.depth, before.canvas)}:
            raise ValueError("an opaque function that changes a volume's size can't carry its spacing or affine")
        sample.rasters = list(rasters.values())
        first = next(iter(rasters.values()))
        main.canvas = canvas
        main.depth = first.depth
        main.steps = []
        main.others = ()
        main.tensor_output = None
        if not first.is_mask:
            _, main.channels, main.encoding = first.form
        sample.assign_frames()
        for frame in sample.frames:
            frame.first_grid = grid
            frame.pyramid = pyramid
        if self._tables:
            sample.data.update(objects)
            sample.admit_objects(self._tables)

    def _admitted(self, name: str, value: Given) -> Raster:
        """Borrow a picture that the user's code returned, so that it is handed back as the original would be."""
        old, frame = self._rasters[name]
        new = self.sample.borrow(name, old.role, value)
        if isinstance(new, Unshaped) and (self._tables or not isinstance(old, Unshaped)):
            raise new.refusal
        if isinstance(new, Unshaped) or isinstance(old, Unshaped):
            return new
        new.target = old.target
        if new.library == "numpy" and not frame.tensor_output:
            new.library = old.library
            new.given = old.given
            new.device = old.device
            new.bfloat16 = old.bfloat16
        if isinstance(new, Stack) and isinstance(old, Stack):
            new.listed = old.listed
            if old.listed:  # the results are modelled on the first item, and an empty list has none
                new.given = old.given if len(old.given) else value
        if not new.is_mask and not frame.encoding.bounded:
            new.form = new.form._replace(encoding=Encoding.of_picture(new.form.encoding.dtype, None, bool(new.depth)))
        return new
