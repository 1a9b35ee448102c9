"""Recording a draw, applying it to other data, and undoing it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any

from ..arguments import dataclass, string
from ..steps import Steps
from ..transforms.base import Transform
from ..transforms.fields import Flag
from ..transforms.frame import Frame
from ..transforms.rng import Rng
from . import records
from .compose import WHOLE_CALL, Compose, MaskOverride, Seed
from .record_values import blaming_edits, values_of
from .undo import undo


@dataclass
class ReplayCompose(Compose):
    """A Compose that also returns a record of its draw, under `save_key`. See `replay` and `undo`.

    Args:
        save_key: The key of the result that holds the record.
    """

    strict: Flag = field(default=False, kw_only=True)
    mask_interpolation: MaskOverride = field(default=None, kw_only=True)
    seed: Seed = field(default=None, kw_only=True)
    save_applied_params: Flag = field(default=False, kw_only=True)
    save_key: Annotated[str, string] = "replay"

    _records = True

    def _draw(self, seed: int, frame: Frame, force: bool) -> None:
        size = records.size_of(frame.canvas, frame.depth)
        super()._draw(seed, frame, force)
        frame.contents.data[self.save_key] = records.record(self, frame.log or (), size)

    @staticmethod
    def replay(saved_augmentations: Mapping[str, Any], **data: Any) -> dict[str, Any]:
        """Apply a recorded draw to these targets."""
        record = records.checked(saved_augmentations)
        settings = records.settings_of(record, (*WHOLE_CALL, "is_check_shapes"))
        return Compose([_Replay(record)], **settings)(**data)

    undo = staticmethod(undo)


class _Replay(Transform):
    p = 1

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record = record

    def _fire(self, rng: Rng, frame: Frame) -> None:
        for each in (frame, *frame.others):
            each.record_version = self.record[records.VERSION_KEY]
        for draw, values in zip(self.record["draws"], values_of(self.record)):
            transform = records.transform_at(self.record, draw["place"])
            rng = values.generator(draw, frame)
            frame.mask_kernel = draw.get("mask_interpolation")
            if transform._opaque and hasattr(transform, "_run_hooks"):
                transform._run_hooks(rng, frame, params=draw.get("params"))
            elif "steps" in draw and not values.edited:
                frame.add_to_all(_Recorded(transform, draw), rng, type(transform).__name__)
            else:
                with blaming_edits(transform, values):
                    transform._fire(rng, frame)


@dataclasses.dataclass
class _Recorded:
    transform: Transform
    drawn: Mapping[str, Any]

    _restyles = property(lambda self: self.transform)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        """At another size, the same numbers are drawn for that size."""
        size, recorded = [frame.depth, *frame.canvas[::-1]], self.drawn["size"]
        flat = all(len(step.get("canvas") or step["size"]) == 2 for step in self.drawn["steps"])
        if size[-2:] == recorded[-2:] and (flat or size == recorded):
            return records.steps_from_plain(self.drawn["steps"])
        if self.drawn["looked"]:
            name = type(self.transform).__name__
            raise ValueError(
                f"{name}: it chose by the labels of a {tuple(recorded)} image, so it replays at that size only"
            )
        return self.transform.draw(rng, frame)
