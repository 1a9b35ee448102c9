"""The fast path of a call, which remembers what it has worked out for each type and shape of input.

A small call then spends hardly any time in Python. It makes the same two native calls as any other: one draws, and one
plans and runs. It takes an image with or without a mask, boxes and keypoints, or a volume with or without its mask. If
either native call needs Python, the caller starts again on the general path (`Sample`), and gets the same result, since
a draw is a pure function of its seed.
"""

import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from ..backends.cpu.dispatch import native, pack_arrays
from ..jit.loading import imported
from ..jit.workspace import workspaces
from ..steps import recycling
from ..steps.memory import empty
from ..targets import Raster, Stack, TensorOutput
from ..targets.aliases import Array, Given
from ..targets.arrays.grids import GRID_KEYS
from ..targets.arrays.rasters import USUAL_TYPES, Layout, is_unread
from .drawing import Kind
from .draws import NO_LABELS, RESULTS, Draws, Labels, pack_request, place_in
from .moving import has_gradient
from .settings import Settings

_MOST_SIGNATURES = 4096
_MOST_VALUES = 1 << 28
"""A result of more values takes the general path, whose cost is then negligible, and which checks its size."""
_unpack = struct.Struct("=5q32x2q").unpack_from
"""Reads the status, state, width, height, depth, start and end of a `Drawn`."""


class _Output(NamedTuple):
    """How to make one raster's result, whose shape is `lead`, then the sides of the canvas, then `trail`."""

    head: bytes
    """The part of a native job that depends on neither the arrays nor the steps."""
    lead: tuple[int, ...]
    trail: tuple[int, ...]
    layout: Layout
    tensor_output: TensorOutput | None
    channels: int


class Signature(NamedTuple):
    """What the types and shapes of a call's rasters decide."""

    rasters: Sequence[Raster]
    kind: Kind
    state: int
    """The fingerprint of the state in which a native draw starts."""
    size: tuple[int, int, int]
    outputs: dict[int, list[_Output]]
    """By the state in which a draw ends. All signatures that differ only in size share this dict."""


class Bound:
    """The fast path of one compiled pipeline, for as long as its members stay the same."""

    def __init__(self, settings: Settings, draws: Draws) -> None:
        self.settings = settings
        self.draws = draws
        self._run = native().run
        self._additional_targets = copy(settings.additional_targets)
        targets = frozenset((*settings.roles(), *GRID_KEYS))
        formats = {"bboxes": settings.bbox_params, "keypoints": settings.keypoint_params}
        """The parameters of the tables that native code can move, by the table's name."""
        self.formats = {name: params for name, params in formats.items() if params and settings.carries_labels}
        """Those of the tables that it can move."""
        self.table: Any = imported(".labels", __package__).LabelTable if self.formats else None
        """The class `LabelTable`, which is imported only if there are tables to move."""
        owned = {*targets.intersection(settings.label_fields()), *settings.targets()}
        self._refused_with_image = targets - {"image", "mask", *self.formats} | owned
        self._refused_with_volume = targets - {"volume", "mask3d"} | {*settings.targets()}
        self._outputs: dict[Hashable, dict[int, list[_Output]]] = {}
        self._of_arrays: dict[Hashable, Signature] = {}
        """The signatures of NumPy arrays by their types and shapes, which spares borrowing the arrays."""

    def holds(self) -> bool:
        """Return whether the pipeline's members and additional targets are still those that it was made for."""
        return self.draws.holds() and self._additional_targets == self.settings.additional_targets

    def names_in(self, data: Mapping[str, Any]) -> tuple[str, str] | None:
        """Return the names of the image or volume and of its mask, or None if a key needs the general path."""
        if "image" in data and data.keys().isdisjoint(self._refused_with_image):
            return "image", "mask"
        return ("volume", "mask3d") if "volume" in data and data.keys().isdisjoint(self._refused_with_volume) else None

    def call(self, seed: int, data: dict[str, Any]) -> bool:
        """Put the results in `data` and return True, or leave it unchanged and return False."""
        if "image" in data and data.keys().isdisjoint(self._refused_with_image):
            image = data["image"]
            mask = data.get("mask")
            axes = 3
        elif data.get("volume") is not None and data.keys().isdisjoint(self._refused_with_volume):
            image = data["volume"]
            mask = data.get("mask3d")
            axes = 4
        else:
            return False
        key: Hashable = None
        if type(image) is np.ndarray and (mask is None or type(mask) is np.ndarray):
            key = axes, image.dtype, image.shape, None if mask is None else (mask.dtype, mask.shape)
        if signature := self._of_arrays.get(key):
            sources: Sequence[Any] = image, mask
        elif signature := self._on_host(image, mask, axes, key):
            sources = [raster.items(raster.pixels)[0] for raster in signature.rasters]
        else:
            return False
        rasters, kind, state, size, known = signature
        if axes == 3 and not kind.encoding.integer:
            self.settings.check_ranges([rasters[0].with_pixels(sources[0])])
        workspace = workspaces.current
        labels = NO_LABELS
        if kind.labels:
            labels = place_in(sources[1] if sources[1].ndim == 4 else sources[1][..., None])
        if self.draws.native(workspace.address, pack_request(seed, state, *size, 0, seed, *labels), 1):
            return False
        status, state, width, height, depth, start, end = _unpack(workspace.memory, workspace.start_of(RESULTS))
        if status or not (outputs := known.get(state) or self._outputs_of(signature, state)):
            return False
        words = bytes(workspace.memory[start:end])
        sides = (depth, height, width) if depth else (height, width)
        if (values := width * height * (depth or 1) * outputs[0].channels) > _MOST_VALUES:
            return False
        allocate: Callable[..., Array] = empty if values * 8 >= recycling.LEAST_BYTES else np.empty
        done = self.labels(data, size, words) if self.formats else {}
        if done is None:
            return False
        for raster, source, (head, lead, trail, layout, tensor_output, _) in zip(rasters, sources, outputs):
            result = allocate((*lead, *sides, *trail), layout.dtype)
            reads = source if source.ndim == axes else source[..., None]
            writes = result if trail else layout.channels_last(result)
            job = pack_arrays(id(reads), id(writes)) + head + words
            if self._run(job, workspace.address, len(job), 0):
                return False
            done[raster.name] = raster.hand_back(result, tensor_output)
        data.update(done)
        return True

    def admitted(self, image: Given, mask: Given) -> Signature | None:
        """Check an image and its mask, and return their signature, or None if they need the general path."""
        if is_unread(image) or is_unread(mask):
            return None
        as_tensor = self.settings.runner.wants_tensors
        rasters = [Raster("image", image, False, self.settings.value_ranges[0], as_tensor)]
        if mask is not None:
            rasters.append(Raster("mask", mask, True, None, as_tensor))
        return self.signature(rasters)

    def admitted_volume(self, volume: Given, mask: Given) -> Signature | None:
        """Check a volume and its mask, and return their signature, or None if they need the general path."""
        if is_unread(volume) or is_unread(mask):
            return None
        given = {"volume": volume, "mask3d": mask}
        value_range = self.settings.value_ranges[1]
        as_tensor = self.settings.runner.wants_tensors
        return self.signature(
            [
                Stack(name, value, name, value_range, (1, 1), as_tensor)
                for name, value in given.items()
                if value is not None
            ]
        )

    def _on_host(self, image: Given, mask: Given, axes: int, key: Hashable) -> Signature | None:
        """Return the signature of inputs that the host computes, or None. Remember it if there is a `key`."""
        if self.settings.runner.wants_tensors:
            return None
        try:
            signature = (self.admitted if axes == 3 else self.admitted_volume)(image, mask)
        except (TypeError, ValueError):  # the general path takes more kinds of input, and reports the others
            return None
        if not signature or signature.rasters[0].device is not None:
            return None
        if key and all(raster.given.dtype.isnative for raster in signature.rasters):
            if len(self._of_arrays) >= _MOST_SIGNATURES:
                self._of_arrays.clear()
            self._of_arrays[key] = signature._replace(rasters=[raster.emptied() for raster in signature.rasters])
        return signature

    def signature(self, rasters: Sequence[Raster]) -> Signature | None:
        """Return None if the rasters differ in size or device, need a gradient, or have a type to check."""
        image = rasters[0]
        last = rasters[-1]
        if last.device != image.device or last.form.canvas != image.form.canvas or last.depth != image.depth:
            return None
        if image.device is not None and any(map(has_gradient, rasters)):
            return None
        (width, height), channels, encoding = image.form
        if encoding.lacks_white or not (self.settings.checks_range or encoding.dtype.char in USUAL_TYPES):
            return None
        kind = Kind(
            channels, encoding, None, image.depth is not None, self.settings.value_range, Labels.of(rasters).kind
        )
        alike = image.device, kind, *[(raster.form[1:], raster.library, raster.flat) for raster in rasters]
        size = width, height, image.depth or 0
        return Signature(rasters, kind, self.draws.state_of(kind), size, self._outputs.setdefault(alike, {}))

    def _outputs_of(self, signature: Signature, state: int) -> list[_Output] | None:
        """Work out and remember the outputs of draws that end in this state. Return None if that needs Python."""
        if not (kind := self.draws.kinds.get(state)) or kind.pyramid:
            return None
        outputs = []
        sides = (0,) * (2 + kind.is_volume)
        for raster in signature.rasters:
            layout = raster.layout(sides, kind.channels, kind.encoding, kind.tensor_output)
            form = raster.form._replace(canvas=sides)
            options = self.settings.options[raster.is_mask]
            first = layout.shape.index(0)
            lead = layout.shape[:first]
            trail = layout.shape[first + len(sides) :]
            outputs.append(
                _Output(native().head(form, options), lead, trail, layout, kind.tensor_output, kind.channels)
            )
        signature.outputs[state] = outputs
        return outputs

    def labels(self, data: Mapping[str, Any], size: Sequence[int], words: bytes) -> dict[str, Any] | None:
        """Move one sample's tables through the steps that `words` encode.

        Return the tables and their label fields by name, or None if they need the general path.
        """
        done = {}
        for name, params in self.formats.items():
            if data.get(name) is not None:
                try:
                    table = self.table(name, data, params)
                except (TypeError, ValueError):
                    return None
                if (kept := table.carry(size[0], size[1], words)) < 0:
                    return None
                done.update(table.survivors(kept))
        return done
