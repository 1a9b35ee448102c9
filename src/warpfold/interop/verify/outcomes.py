"""Any library's arguments or results, as a flat dict of named arrays."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...targets.arrays.tensors import is_tensor
from ..fusing.libraries import holds_volumes

_WORDS = {"mask": "mask", "box": "boxes", "point": "keypoints", "image": "image", "input": "image", "volume": "image"}
"""The kind of target that a class, a role or a key holds, by a word in its name."""
_RECORDS = "applied_transforms", "replay"
"""The keys of a result that describe the call, and are no targets."""


class Target(NamedTuple):
    kind: str
    """One of "image", "mask", "boxes", "keypoints" and "other"."""
    values: np.ndarray
    """An image is (frames, height, width, channels)."""
    form: str
    """The target's type as the caller sees it, such as "Tensor of float32". It says nothing of the shape."""

    @property
    def level(self) -> float:
        """One grey level of 255, in the image's units. Normalising stretches them."""
        if self.values.dtype.kind in "ui":
            return 257.0 if self.values.dtype.itemsize == 2 else 1.0
        return max(1.0, float(np.ptp(self.values)) if self.values.size else 0.0) / 255


Outcome = dict[str, Target]
"""The targets of a call or a result, by the names that a report gives them."""


def _is_pillow(value: object) -> bool:
    return hasattr(value, "getbands")


def _kind_named(name: object) -> str | None:
    return next((kind for word, kind in _WORDS.items() if word in str(name).lower()), None)


def _is_table(value: Iterable[object]) -> bool:
    """Return whether nested lists hold only numbers and strings, and so are one target."""
    return all(isinstance(row, Real | str) or (isinstance(row, list | tuple) and _is_table(row)) for row in value)


class Reader:
    """Knows what each part of a pipeline's results holds, from the pipeline and from one call's arguments."""

    def __init__(self, native: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        keys = kwargs.get("data_keys") or getattr(native, "data_keys", None) or ()
        roles = {**dict(enumerate(keys)), **getattr(native, "_additional_targets", {})}
        for processor in getattr(native, "processors", {}).values():
            roles.update(dict.fromkeys(processor.params.label_fields or (), "labels"))
        self._kinds = {str(name): _kind_named(role) or "other" for name, role in roles.items()}
        self._holds_volumes = holds_volumes(native)
        if self._holds_volumes:
            self._kinds.update(dict.fromkeys(["label", "seg", "segmentation"], "mask"))
        self._skipped = {*_RECORDS, getattr(native, "save_key", None)}
        self.given: Outcome = {}
        """The call's own targets. It starts empty because `read` looks at it."""
        self.given = self.read(args[0] if len(args) == 1 else args or kwargs)

    def read(self, result: Any) -> Outcome:
        outcome: Outcome = {}
        for path, value in self._leaves("", result):
            values = np.asarray(value.detach().cpu()) if is_tensor(value) else _array(value)
            name = _report_name(path)
            given = self.given.get(name)
            kind = self._kind(path, value, values, not outcome, given.kind if given else self._kinds.get(path))
            shaped = values
            if kind == "image":
                shaped = _slices(values) if self._holds_volumes else _frames(values, is_tensor(value))
            outcome[name] = Target(kind, shaped, _form(value, values, kind))
        return outcome

    def _leaves(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        """Yield each target in a nested result, with its keys and indices joined by dots."""
        if self._holds_volumes and hasattr(value, "affine"):  # MONAI's MetaTensor, or an image of TorchIO
            yield path, value["data"] if isinstance(value, Mapping) else value
            yield f"{path or 'image'}'s affine", np.asarray(value.affine, float)
        elif isinstance(value, Mapping) or (isinstance(value, list | tuple) and not _is_table(value)):
            for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
                if key not in self._skipped:
                    yield from self._leaves(f"{path}.{key}" if path else str(key), inner)
        elif isinstance(value, np.ndarray | list | tuple | Real | str) or is_tensor(value) or _is_pillow(value):
            yield path, value
        elif is_tensor(getattr(value, "data", None)):  # Kornia's Boxes and Keypoints
            yield path, value.data

    def _kind(self, path: str, value: Any, values: np.ndarray, first: bool, known: str | None) -> str:
        """Return a target's kind: the `known` one, or else a guess from its class, its name and its shape."""
        if values.dtype.kind not in "buif" or not values.ndim or (self._holds_volumes and values.ndim < 4):
            return "other"
        if self._holds_volumes and not known:
            return "mask" if "mask" in map(self._kinds.get, path.split(".")) else "image"
        known = known or _kind_named(type(value).__name__) or self._kinds.get(path.partition(".")[0])
        kind = known or _kind_named(path) or ("image" if first or values.ndim > 2 else "other")
        return "other" if kind == "image" and (values.ndim < 2 or isinstance(value, list | tuple)) else kind


def _report_name(path: str) -> str:
    """Return a target's name in a report, such as "result[0].boxes" for the path "0.boxes"."""
    first, dot, rest = path.partition(".")
    return f"result[{first}]{dot}{rest}" if first.isdigit() else path or "image"


def _form(value: Any, values: np.ndarray, kind: str) -> str:
    if _is_pillow(value):
        return f"a PIL image of mode {value.mode}"
    if not is_tensor(value):
        name = "list" if isinstance(value, list | tuple) else type(value).__name__
        return f"{name} of {values.dtype}" if kind in ("image", "mask") else name
    more = [f"{name} {getattr(value, name)}" for name in ("format", "canvas_size") if hasattr(value, name)]
    return ", ".join([f"{type(value).__name__} of {values.dtype}", *more])


def _array(value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except ValueError:  # rows of several lengths
        return np.asarray(repr(value))


def _slices(values: np.ndarray) -> np.ndarray:
    """Return volumes whose channels come first as frames. The middle slice leads, since frame 0 is looked at most."""
    slices = np.moveaxis(values, -4, -1)
    return np.roll(slices, -(values.shape[-3] // 2), -4).reshape(-1, *slices.shape[-3:])


def _frames(values: np.ndarray, planar: bool) -> np.ndarray:
    """Return images as (frames, height, width, channels). `planar` says that their channels come first."""
    if values.ndim == 2:
        return values[None, :, :, None]
    values = np.moveaxis(values, -3, -1) if planar else values
    return values.reshape(-1, *values.shape[-3:])
