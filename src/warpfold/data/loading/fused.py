"""The warpfold pipeline inside what `fuse` returns, so that a loader can give it keys, files and whole batches."""

import copy

from ...compose import Compose
from ...interop.fusing.libraries import holds_volumes, owner_of
from ...interop.fusing.stand_ins import Fusion, StandIn


class FusedView:
    """A stand-in as one of a loader's pipelines.

    One for Albumentations keeps that library's rules. Any other counts as a fused list, which takes targets by name.
    """

    def __init__(self, stand_in: StandIn) -> None:
        fusion = stand_in._fusion
        original = fusion.original
        if holds_volumes(original):
            raise TypeError("pipeline: it takes another library's volumes; use it with that library's loader")
        owner = owner_of(original)
        is_whole = owner is None or (owner == "albumentations" and fusion.engine()._pipeline is not None)
        self._fusion = fusion if is_whole else Fusion([original], fusion.options, fusion.strict)
        self._engine = engine = self._fusion.engine()
        if uneven := sorted(set(getattr(engine, "_their_keys", ())) - {"applied_transforms"}):
            raise ValueError(f"pipeline: only some of its transforms know {', '.join(uneven)}")
        self.pipeline: Compose = copy.copy(engine._pipeline)
        seed = fusion.options["seed"]
        self.pipeline.seed = getattr(original, "seed", None) if seed is None else seed
        if getattr(engine, "_in_range", ()):
            self.pipeline._checks_range = True  # a single call would hand floats outside 0..1 to the original
        self.is_list = not (is_whole and owner)
        """Whether it has formats of boxes and keypoints even if the user has declared none."""

    def is_current(self) -> bool:
        """Return whether the original has not been edited since."""
        return self._fusion.engine() is self._engine
