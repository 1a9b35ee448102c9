"""The translation of a Kornia pipeline: its augmentations, and the sequences that hold them."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from ....steps import Steps
from ....transforms.base import fire_in_turn
from ....transforms.container_base import Container
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from ...fusing.rules import Params, Translated
from .reading import mask_overrides, read_settings
from .releases import BEFORE_0_9, BEFORE_0_9_1
from .table import RULES, UNSHARED


class Augmentation(Translated):
    """A translated augmentation. `p` is its probability for each sample, and `p_batch` that for the whole batch."""

    _decides = True
    injected_params: Sequence[Params | None] | None = None
    """The parameters to use for each sample of a batch, in place of a draw. None leaves that sample unchanged."""

    def __init__(self, native: Foreign, for_images: Mapping[str, Any], for_masks: Mapping[str, Any]) -> None:
        name = type(native).__name__
        super().__init__("kornia", name, read_settings(native, RULES[name], for_images), native.p)
        self.mask_settings = read_settings(native, RULES[name], mask_overrides(for_masks), for_masks=True)
        self.object_settings = copy(self.settings)
        self.object_settings.for_objects = True
        self.native = native
        self.p_batch = native.p_batch
        self.same_on_batch = native.same_on_batch
        self.keepdim = native.keepdim

    def __reduce__(self) -> Any:
        return object.__new__, (Augmentation,), {name: value for name, value in vars(self).items() if name != "_rule"}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state, _rule=RULES[state["_name"]])

    def refusal(self) -> str | None:
        """Return the reason why these settings can't be translated, or None."""
        if BEFORE_0_9 and self.same_on_batch and self._name in UNSHARED:
            return "with same_on_batch, this release still draws for each sample"
        return self._rule.settings.refusal(self.settings) or self._rule.settings.refusal(self.mask_settings)

    def unfit(self, frame: Frame, masked: bool) -> str | None:
        """Return the reason why Kornia must take pictures like these, or their masks, or None."""
        unfit = self._rule.unfit
        return unfit(self.settings, frame) or (unfit(self.mask_settings, frame) if masked else None)

    def draws(self, rng: Rng, frame: Frame, count: int) -> Sequence[Params | None]:
        """Draw the parameters for each sample of a batch. A sample that is left unchanged gets None."""
        if self.injected_params is not None:
            return self.injected_params
        if self.p_batch != 1 and rng.random() >= self.p_batch:
            return [None] * count
        rule = self._rule
        settings = self.settings
        p = self.p
        drawn = [
            rule.draw(settings, rng, frame) if p == 1 or rng.random() < p else None
            for _ in range(1 if self.same_on_batch else count)
        ]
        if rule.per_batch:
            shared = rule.per_batch(settings, rng)
            drawn = [None if params is None else {**params, **shared} for params in drawn]
        return drawn * count if self.same_on_batch else drawn

    def whole_draw(self, rng: Rng, frame: Frame) -> Params:
        """Draw all the parameters of a single sample, including those that a batch would share."""
        rule = self._rule
        return {
            **rule.draw(self.settings, rng, frame),
            **(rule.per_batch(self.settings, rng) if rule.per_batch else {}),
        }

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return self._rule.apply(self.settings, self.whole_draw(rng, frame), frame)

    def _offer(self, rng: Rng, frame: Frame) -> None:
        if rng.random() < self.p * self.p_batch:
            self._fire(rng, frame)


class Series(Container):
    """A translated ImageSequential or AugmentationSequential.

    With `counts`, the least and the greatest number of members, it chooses that many by their `weights`.
    """

    p = 1.0

    def __init__(
        self, transforms: list[Any], counts: tuple[int, int] | None = None, weights: Sequence[float] = ()
    ) -> None:
        self.transforms = transforms
        self.counts = counts
        self.weights = weights

    def __repr__(self) -> str:
        return f"kornia.Series({self.transforms}{f', counts={self.counts}' if self.counts else ''})"

    def chosen(self, rng: Rng) -> list[Any]:
        """Choose the members that run for one batch, in their order."""
        members: list[Any] = self.transforms
        if self.counts is None:
            return members
        count = rng.integer(*self.counts)
        weights = list(self.weights)
        places = [place for place, weight in enumerate(weights) if weight]
        # Unless it is asked for all of them, Kornia also repeats members when the count is over the weights' sum.
        takes_all = self.counts == (len(members),) * 2 and not BEFORE_0_9_1
        repeats = count > len(places) or (count > sum(weights) and not takes_all)
        chosen = []
        for _ in range(count if places else 0):
            remaining = rng.random() * sum([weights[place] for place in places])
            for place in places:
                remaining -= weights[place]
                if remaining < 0:
                    break
            chosen.append(members[place])
            if not repeats:
                places.remove(place)
        return chosen

    def flattened(self, rng: Rng) -> list[Any]:
        """Choose as `chosen` does, and replace each nested series by its own choice."""
        leaves = []
        for member in self.chosen(rng):
            leaves += member.flattened(rng) if type(member) is Series else [member]
        return leaves

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        fire_in_turn(self.chosen(rng), rng, frame)
