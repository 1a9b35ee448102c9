"""A call that is bound to the types and shapes of its inputs, so that a small one spends hardly any time in Python.

It makes the same two native calls as any other: one draws, and one plans and runs. It takes an image with or without a
mask, boxes and keypoints, or a volume with or without its mask. If either native call needs Python, the caller starts
again without it, and gets the same result, since a draw is a pure function of its seed.
"""

import struct
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from ..backends.cpu.dispatch import native, pack_arrays
from ..jit.loading import imported
from ..jit.workspace import workspaces
from ..steps import recycling
from ..steps.memory import empty
from ..targets import Raster, Stack, TensorOutput
from ..targets.arrays.grids import GRID_KEYS
from ..targets.arrays.rasters import FILES, Layout
from .drawing import Kind
from .draws import NO_LABELS, RESULTS, Draws, Labels, pack_request, place_in
from .moving import has_gradient
from .settings import Settings

_MOST_SIGNATURES = 4096
_MOST_VALUES = 1 << 28
"""Python hardly counts beside more, and an unbound call explains what is too large."""
_unpack = struct.Struct("=5q32x2q").unpack_from


class _Output(NamedTuple):
    """How a raster's result is made. Its shape is `lead`, the sides, and `trail`."""

    head: bytes
    lead: tuple[int, ...]
    trail: tuple[int, ...]
    layout: Layout
    tensor_output: TensorOutput | None
    channels: int


class Signature(NamedTuple):
    """A call's rasters, and the outputs of all calls that differ from it only in size, by the draw's last state."""

    rasters: Sequence[Raster]
    kind: Kind
    state: int
    size: tuple[int, int, int]
    outputs: dict[int, list[_Output]]


class Bound:
    def __init__(self, settings: Settings, draws: Draws) -> None:
        self.settings, self.draws, self._run = settings, draws, native().run
        self._additional_targets = copy(settings.additional_targets)
        targets = frozenset((*settings.roles(), *GRID_KEYS))
        formats = {"bboxes": settings.bbox_params, "keypoints": settings.keypoint_params}
        self.formats = {name: own for name, own in formats.items() if own and settings.carries_labels}
        """Those of the tables that it can move."""
        self.table: Any = self.formats and imported(".labels", __package__).LabelTable
        owned = set(targets.intersection(settings.label_fields()))
        self._beside_image = targets - {"image", "mask", *self.formats} | owned
        self._beside_volume = targets - {"volume", "mask3d"}
        self._outputs: dict[Hashable, dict[int, list[_Output]]] = {}
        self._of_arrays: dict[Hashable, Signature] = {}
        """By the types and shapes of NumPy arrays, which spares borrowing them."""

    def holds(self) -> bool:
        return self.draws.holds() and self._additional_targets == self.settings.additional_targets

    def names_in(self, data: Mapping[str, Any]) -> tuple[str, str] | None:
        """Those of the image or the volume, and of its mask, if it takes a call with these keys."""
        if "image" in data and data.keys().isdisjoint(self._beside_image):
            return "image", "mask"
        return ("volume", "mask3d") if "volume" in data and data.keys().isdisjoint(self._beside_volume) else None

    def call(self, seed: int, data: dict[str, Any]) -> bool:
        """Put the results in `data`, if it can."""
        if "image" in data and data.keys().isdisjoint(self._beside_image):
            image, mask, axes = data["image"], data.get("mask"), 3
        elif data.get("volume") is not None and data.keys().isdisjoint(self._beside_volume):
            image, mask, axes = data["volume"], data.get("mask3d"), 4
        else:
            return False
        key: Any = None
        if type(image) is np.ndarray and (mask is None or type(mask) is np.ndarray):
            key = axes, image.dtype, image.shape, None if mask is None else (mask.dtype, mask.shape)
        if signature := self._of_arrays.get(key):
            sources: Sequence[Any] = image, mask
        elif signature := self._on_host(image, mask, axes, key):
            sources = [own.items(own.pixels)[0] for own in signature.rasters]
        else:
            return False
        rasters, kind, state, size, known = signature
        if axes == 3 and not kind.encoding.integer:
            self.settings.check_ranges([rasters[0].with_pixels(sources[0])])
        workspace = workspaces.own
        labels = place_in(sources[1] if sources[1].ndim == 4 else sources[1][..., None]) if kind.labels else NO_LABELS
        if self.draws.native(workspace.address, pack_request(seed, state, *size, 0, seed, *labels), 1):
            return False
        status, state, width, height, depth, start, end = _unpack(workspace.memory, workspace.start_of(RESULTS))
        if status or not (outputs := known.get(state) or self._outputs_of(signature, state)):
            return False
        words, sides = bytes(workspace.memory[start:end]), (depth, height, width) if depth else (height, width)
        if (values := width * height * (depth or 1) * outputs[0].channels) > _MOST_VALUES:
            return False
        allocate: Any = empty if values * 8 >= recycling.LEAST_BYTES else np.empty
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

    def admitted(self, image: Any, mask: Any) -> Signature | None:
        if isinstance(image, FILES) or isinstance(mask, FILES):
            return None
        stays = self.settings.runner.wants_tensors
        rasters = [Raster("image", image, False, self.settings.value_ranges[0], stays)]
        if mask is not None:
            rasters.append(Raster("mask", mask, True, None, stays))
        return self.signature(rasters)

    def admitted_volume(self, volume: Any, mask: Any) -> Signature | None:
        given, value_range = {"volume": volume, "mask3d": mask}, self.settings.value_ranges[1]
        stays = self.settings.runner.wants_tensors
        return self.signature(
            [Stack(name, own, name, value_range, (1, 1), stays) for name, own in given.items() if own is not None]
        )

    def _on_host(self, image: Any, mask: Any, axes: int, key: Hashable) -> Signature | None:
        if self.settings.runner.wants_tensors:
            return None
        signature = (self.admitted if axes == 3 else self.admitted_volume)(image, mask)
        if not signature or signature.rasters[0].device is not None:
            return None
        if key and all(own.given.dtype.isnative for own in signature.rasters):
            if len(self._of_arrays) >= _MOST_SIGNATURES:
                self._of_arrays.clear()
            self._of_arrays[key] = signature._replace(rasters=[own.emptied() for own in signature.rasters])
        return signature

    def signature(self, rasters: Sequence[Raster]) -> Signature | None:
        image, last = rasters[0], rasters[-1]
        if last.device != image.device or last.form.canvas != image.form.canvas or last.depth != image.depth:
            return None
        if image.device is not None and any(map(has_gradient, rasters)):
            return None
        (width, height), channels, encoding = image.form
        kind = Kind(
            channels, encoding, None, image.depth is not None, self.settings.value_range, Labels.of(rasters).kind
        )
        alike = image.device, kind, *[(own.form[1:], own.library, own.flat) for own in rasters]
        size = width, height, image.depth or 0
        return Signature(rasters, kind, self.draws.state_of(kind), size, self._outputs.setdefault(alike, {}))

    def _outputs_of(self, signature: Signature, state: int) -> list[_Output] | None:
        if not (kind := self.draws.kinds.get(state)) or kind.pyramid:
            return None
        outputs, sides = [], (0,) * (2 + kind.is_volume)
        for raster in signature.rasters:
            layout = raster.layout(sides, kind.channels, kind.encoding, kind.tensor_output)
            form, options = raster.form._replace(canvas=sides), self.settings.options[raster.is_mask]
            first = layout.shape.index(0)
            lead, trail = layout.shape[:first], layout.shape[first + len(sides) :]
            outputs.append(
                _Output(native().head(form, options), lead, trail, layout, kind.tensor_output, kind.channels)
            )
        signature.outputs[state] = outputs
        return outputs

    def labels(self, data: Mapping[str, Any], size: Sequence[int], words: bytes) -> dict[str, Any] | None:
        """One sample's tables and their label fields by name, or None if an unbound call must see to them."""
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
