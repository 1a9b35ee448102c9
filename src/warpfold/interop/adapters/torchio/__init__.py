"""TorchIO. A call takes a Subject, an Image, or a tensor or array of one intensity image.

Each transform draws from torch's generator, with its own code. So it is seeded as the original is.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
import torchio

from ....transforms.frame import Array
from ...fusing.seeding import call_seeded
from ...fusing.stand_ins import StandIn, original_of
from ...verify.synthetic_labels import scan_of
from ..scans import Adapter, Original, Refusal, Rule, Run, Settings, among
from . import intensity, k_space, preprocessing, resampling, rescaling, spatial
from .sample import Sample, fires
from .settings import RELEASES


def _apply(native: Original, sample: Sample) -> None:
    """Add a member's steps to the sample if it fires, or call the member itself if it can't be translated."""
    reason = None if isinstance(native, StandIn) else ADAPTER.refusal(native)
    # A function, or a class with a call of its own, takes its own chance.
    if type(native).__call__ is torchio.transforms.Transform.__call__:
        state = torch.get_rng_state()
        if not fires(native):
            return
        if not reason:
            try:
                if native.copy:
                    sample.copy()
                ADAPTER.rule(native).apply(native, sample)
                return
            except Refusal as refusal:
                reason = str(refusal)
        torch.set_rng_state(state)  # so that the original makes the same draw
    sample.call(native, reason)


def _compose(native: Original, sample: Sample) -> None:
    for member in native.transforms:
        _apply(member, sample)


def _one_of(native: Original, sample: Sample) -> None:
    index = torch.multinomial(torch.Tensor(list(native.transforms_dict.values())), 1)
    _apply(list(native.transforms_dict)[index], sample)


_CONTAINER = Settings(
    "probability copy include exclude label_keys args_names transforms transforms_dict _names",
    keep=among(None),
    parse_input=among(False),
)
RULES = {
    "Compose": Rule(_compose, _CONTAINER, lambda native: native.transforms),
    "OneOf": Rule(_one_of, _CONTAINER, lambda native: list(native.transforms_dict)),
    **preprocessing.RULES,
    **spatial.RULES,
    **resampling.RULES,
    **intensity.RULES,
    **rescaling.RULES,
    **k_space.RULES,
}


class _Configurable(StandIn):
    """A stand-in whose Hydra config names the original's class."""

    __slots__ = ()

    def _get_name_with_module(self) -> str:
        return original_of(self)._get_name_with_module()


class _TorchIO(Adapter):
    owner = "torchio"
    RELEASES = RELEASES
    RULES = RULES

    def run(self, native: Original, run: Run, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if len(args) != 1 or kwargs:
            raise Refusal("it was not called with one sample")
        sample = Sample(args[0], run)
        call_seeded(run.next_seed(), _apply, native, sample)
        return sample.finished()

    def stand_in_methods(self, native: Original) -> type[StandIn]:
        return _Configurable

    def in_turn(self, members: list[Any]) -> Any:
        return torchio.Compose(members)

    def certain(self, native: Original, seed: int) -> Any:
        twin = deepcopy(native)
        if hasattr(twin, "probability"):
            twin.probability = 1
        return twin

    def call_for(self, native: Original, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        volume, labels, affine = scan_of(photo)
        image = torchio.ScalarImage(tensor=volume, affine=affine)
        label = torchio.LabelMap(tensor=labels, affine=affine)
        return (torchio.Subject(image=image, label=label),), {}


ADAPTER = _TorchIO()
