"""Pasting single objects on the picture, with their labels."""

import math
import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, integer, number, pair
from ...steps import Filter, Layer, Math, Pixel, Steps, Value, formula
from ...targets.annotations.mixes import joined
from ..fields import Key, Pair, Probability
from ..filters.blur import gaussian
from ..frame import Array, Drawn, Frame
from ..interface import DualTransform
from ..layers import blend
from ..mixing.metadata import blaming, items
from ..mixing.overlay import pasted
from ..rng import Rng
from .donors import Donor, Paste

_TARGETS = "image", "mask", "masks", "bboxes", "keypoints"


@formula("stepped", clamps=False, replaces=True)
def _feathered(xp: Math, value: Value, overlay: Value, shown: Value, share: Value) -> Value:
    return xp.where(shown > 0.0, blend(value, overlay, share), value)


def _edited(name: str, given: Any, kept: Sequence[int] | None, added: Sequence[Any]) -> Any:
    """Return the `kept` rows, or all for None, and then the added ones, in the kind of container that was given."""
    if kept is not None:
        given = type(given)([given[row] for row in kept]) if isinstance(given, list | tuple) else given[list(kept)]
    return joined(name, given, [added], pictures=False)


@dataclass
class CopyAndPaste(DualTransform):
    """Paste each object that the call offers at a random place, and add it to `masks`, `bboxes` and `keypoints`.

    An object is a dict with an "image", and a "mask" of it or a "bbox" around it. It may have a "semantic_mask" to
    paste into `mask`, "keypoints", and dicts of "bbox_labels" and "keypoint_labels" by label field. Its coordinates are
    in the pipeline's formats, on its own image. It shrinks if it would not fit.

    The labels are rewritten on the host, so the pass before it ends. `masks` lose the pixels that are pasted over.

    Args:
        min_visibility_after_paste: One of `masks` is dropped if less than this share of it is left. If there is a box
            or a keypoint for each mask, that goes with it.
        blend_mode: "gaussian" fades an object in from its outline, and "hard" does not.
        blend_sigma_range: For "gaussian": the standard deviation of the fade, in pixels.
        scale_range: The factor of an object's size after it has shrunk to fit. It never outgrows the picture.
        min_paste_area: An object whose box would have fewer pixels is left out.
        metadata_key: The call's key that holds the list of objects.
    """

    min_visibility_after_paste: Probability = 0.05
    blend_mode: Literal["hard", "gaussian"] = "hard"
    blend_sigma_range: Annotated[Pair, pair(number(0, 100))] = (1.0, 3.0)
    scale_range: Annotated[Pair, pair(number(0, above=True))] = (1.0, 1.0)
    min_paste_area: Annotated[int, integer(1)] = 1
    metadata_key: Key = "copy_paste_metadata"
    p: Probability = 0.5

    _target_names = _TARGETS

    def _fire(self, rng: Rng, frame: Frame) -> None:
        """Rows of labels come and go, which no step can say, so the sample starts anew from its edited labels."""
        if self._changed:
            self._settle()
        name = type(self).__name__
        if frame.log is not None:
            frame.log.append(Drawn(self, copy(rng), frame.form, frame.depth))
        try:
            if pastes := self._pastes(rng, frame):
                picture = np.zeros((*frame.canvas[::-1], frame.channels), frame.encoding.dtype)
                covered = np.zeros(frame.canvas[::-1], bool)
                for paste in pastes:
                    paste.stamp(picture, paste.image)
                    covered[paste.box] |= paste.shape
                self._relabel(frame, pastes, covered)
                frame.add(self._blended(rng, Layer(picture, encoding=frame.encoding), covered), name)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error

    def _pastes(self, rng: Rng, frame: Frame) -> list[Paste]:
        pastes = []
        for index, item in enumerate(items(frame, self.metadata_key)):
            with blaming(self.metadata_key, index):
                donor = Donor(item, frame)
                if not all(donor.size):
                    continue
                most = min(full / side for full, side in zip(frame.canvas, donor.size))
                scale = min(min(most, 1) * rng.uniform(*self.scale_range), most)
                size = [max(round(side * scale), 1) for side in donor.size]
                corner = [rng.integer(0, full - side) for full, side in zip(frame.canvas, size)]
                x, y, width, height = rng.named(f"paste_{index}", (*corner, *size))
                if width * height >= self.min_paste_area and (paste := donor.at((x, y), (width, height))).shape.any():
                    pastes.append(paste)
        return pastes

    def _blended(self, rng: Rng, picture: Layer, covered: Array) -> Steps:
        shown = covered[..., None].astype(np.float32)
        if self.blend_mode == "hard":
            return [Pixel(pasted, picture, Layer(shown))]
        sigma = rng.named("blend_sigma", rng.uniform(*self.blend_sigma_range))
        blur = Filter([gaussian(sigma, math.ceil(3 * sigma))] * 2)
        return [Pixel(_feathered, picture, Layer(shown), Layer(shown, [blur]))]

    def _relabel(self, frame: Frame, pastes: Sequence[Paste], covered: Array) -> None:
        """Start the sample anew from its targets as they stand, with the pasted objects among its labels."""
        opened = frame.contents.open()
        if opened is None or frame.others:
            raise ValueError("needs whole targets that all have one size and type")
        for key, role in opened.roles.items():
            if role not in _TARGETS or (key != role and role != "image"):
                raise ValueError(f"has nothing to paste into {key}")
        pictures: dict[str, Any] = {}
        kept = count = None
        if "mask" in opened.roles:
            pictures["mask"] = self._semantic(opened["mask"], pastes)
        if "masks" in opened.roles:
            given = opened["masks"]
            count = len(given)
            kept, masks = self._instances(np.asarray(given), pastes, covered)
            pictures["masks"] = joined("masks", given[:0], [masks], pictures=True)
        sample = opened.sample
        tables = sample.objects.roles if sample.objects else {}
        # Masks that belong to the boxes are among the tables, and must keep as many rows as those until both change.
        rows = {"masks": pictures.pop("masks")} if "masks" in tables else {}
        opened.commit("its labels", pictures, True)
        for table, params in (("bboxes", frame.pipeline.bbox_params), ("keypoints", frame.pipeline.keypoint_params)):
            if table in tables:
                fields = [field for field in params.label_fields or () if field not in tables]
                rows |= self._rows(
                    sample.data, table, fields, kept if len(sample.data[table]) == count else None, pastes
                )
        if tables:
            sample.data.update(rows)
            sample.admit_objects(tables)

    def _rows(
        self, data: Mapping[str, Any], table: str, fields: list[str], kept: list[int] | None, pastes: Sequence[Paste]
    ) -> dict[str, Any]:
        """Return a table and its label fields, with only the `kept` rows, and with those of the pasted objects."""
        columns = {table: [row for paste in pastes for row in paste.rows[table]]}
        if len(widths := {len(row) for row in (*data[table][:1], *columns[table])}) > 1:
            raise ValueError(f"{table}: the rows of the objects and of the call have {sorted(widths)} columns")
        for field in fields:
            columns[field] = [label for paste in pastes for label in paste.labels(table, field)]
        return {name: _edited(name, data[name], kept, added) for name, added in columns.items()}

    def _semantic(self, mask: Any, pastes: Sequence[Paste]) -> Array:
        mask = np.array(mask)
        if all(paste.classes is None for paste in pastes):
            warnings.warn("CopyAndPaste leaves `mask` as it is, since no object has a semantic_mask", stacklevel=2)
        for paste in pastes:
            if paste.classes is not None:
                if (paste.classes.astype(mask.dtype) != paste.classes).any():
                    raise ValueError(f"mask: {mask.dtype} can't hold the values of a semantic_mask")
                paste.stamp(np.atleast_3d(mask), paste.classes)
        return mask

    def _instances(self, masks: Array, pastes: Sequence[Paste], covered: Array) -> tuple[list[int], Array]:
        """Return which of the masks stay, and what is left of those, followed by a mask for each pasted object."""
        if not len(masks):
            masks = np.zeros((0, *covered.shape), masks.dtype if masks.ndim > 1 else np.uint8)
        left = masks.copy()
        left[:, covered] = 0
        before, after = ([np.count_nonzero(mask) for mask in stack] for stack in (masks, left))
        least = self.min_visibility_after_paste
        kept = [row for row, (old, new) in enumerate(zip(before, after)) if new == old or new >= max(old * least, 1)]
        added = np.zeros((len(pastes), *masks.shape[1:]), masks.dtype)
        for place, paste in enumerate(pastes):
            added[place][paste.box][paste.shape] = 1
        return kept, np.concatenate([left[kept], added])
