"""A patched container of Kornia. Kornia draws, so the parameters that it records are those of the fused call."""

import weakref
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import kornia.augmentation as K
import torch
from kornia.augmentation.container.params import ParamItem

from ...transforms.rng import Rng
from ..adapters import kornia3d
from ..adapters.kornia.calls import Keys
from ..adapters.kornia.injection import injected_leaves
from ..adapters.kornia.module import FusedModule
from ..adapters.kornia.natively import Native, extras
from ..adapters.kornia.nodes import Augmentation, Series
from ..adapters.kornia.stand_in import _CACHES, RESULTS
from ..fusing.releases import announce
from ..fusing.seeding import torch_seeded
from ..fusing.unpatched import unpatched
from . import records
from .translation import REVIEW, Declined, Translation


class _Drawn(NamedTuple):
    """A member, and its parameters for this call."""

    module: Any
    params: Any


class _Pictures(FusedModule):
    """The engine of one call on pictures. A member that Kornia must run gets its part of the container's draw too."""

    params: list[Any] | None = None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        self._replaced = ()
        return self._call(args, kwargs, 0, None)

    def hand_over(self, reason: str | None, seed: int | None, args: tuple[Any, ...], kwargs: Any, *_: Any) -> Any:
        raise Declined(reason)

    def _run(self, values: list[Any], keys: Keys, rng: Rng, notes: list[str] | None) -> list[Any]:
        image = values[keys.index("input")]
        self.like = image
        self.params = self.native.forward_parameters(torch.Size((1,) * (4 - image.ndim) + image.shape))
        self.transform = Series(list(_injected_members(self.transform, self.native, self.params, rng)))
        return super()._run(values, keys, rng, notes)

    def _run_natively(
        self, member: Any, reason: str, values: list[Any], keys: Keys, rng: Rng, notes: list[str] | None
    ) -> list[Any]:
        announce(member.module, reason)
        alone = K.AugmentationSequential(member.module, extra_args=extras(self.native) or None)
        params = [ParamItem(name, member.params) for name, _ in alone.named_children()]
        results = alone(*values, data_keys=list(keys), params=params)
        return results if len(values) > 1 else [results]


def _injected_members(transform: Any, module: Any, params: Any, rng: Rng) -> Iterator[Any]:
    """Yield the leaves that Kornia's draw chose, each with its parameters injected."""
    if type(transform) is Series:
        translations = dict(zip(module._modules, transform.transforms))
        for name, member_params in params:
            yield from _injected_members(translations[name], module._modules[name], member_params, rng)
    elif type(transform) is not Augmentation:
        yield Native(_Drawn(module, params), transform.reason)
    elif transform._rule.noisy or any(value.ndim >= 4 for value in params.values()):
        yield Native(_Drawn(module, params), "Kornia records a value for each pixel")
    else:
        settings = copy(transform)
        settings.native = None  # or injecting the parameters would copy it
        (leaf,) = injected_leaves(settings, None, params, rng)
        leaf.native = _Drawn(module, params)
        yield leaf


class _Volumes(kornia3d.FusedModule):
    """The engine of one call on volumes."""

    params: list[Any] | None = None

    def hand_over(self, reason: str | None, seed: int | None, args: tuple[Any, ...], kwargs: Any, *_: Any) -> Any:
        if self.params is None:
            raise Declined(reason)
        announce(self.native, str(reason))
        return self.native(*args, **kwargs, params=self.params)

    def _run(self, args: Sequence[Any], keys: Sequence[str], notes: list[str] | None) -> list[Any]:
        self.like = args[0]
        return super()._run(args, keys, notes)

    def _draws(self, shape: tuple[int, ...]) -> list[Any]:
        params = self.params = self.native.forward_parameters(torch.Size(shape))
        return [item.data for item in params]


def _drawn_modules(module: Any, params: Any) -> Iterator[_Drawn]:
    """Yield the module and all within it that the draw chose, with their parameters."""
    if params is not None:
        yield _Drawn(module, params)
    if isinstance(params, list):
        for name, member_params in params:
            yield from _drawn_modules(module._modules[name], member_params)


class _Record:
    """The record of a fused call. It gives each module its `_params`, as Kornia would have.

    The matrices are left empty, and Kornia works them out if the program asks for them.
    """

    def __init__(self, container: Any, params: list[Any], like: torch.Tensor) -> None:
        self._container = weakref.ref(container)
        self._params = params
        self._shape = like.shape
        self._options = {"dtype": like.dtype, "device": like.device}
        self._params_by_module: dict[int, Any] = {}
        self.was_read = False
        for module, module_params in _drawn_modules(container, params):
            state = vars(module)
            state.update(dict.fromkeys(state.keys() & {"_transform_matrix", *_CACHES}), _params=module_params)
            state.update({name: [] for name in state.keys() & {"_transform_matrices", "_sequence_matrices"}})
            self._params_by_module[id(module)] = module_params

    def _holds_for(self, module: Any) -> bool:
        """Return whether this is still the last call of the container, and of the module."""
        is_last = getattr(self._container(), "_params", None) is self._params
        return (
            is_last
            and id(module) in self._params_by_module
            and vars(module).get("_params") is self._params_by_module[id(module)]
        )

    def before_reading(self, holder: Any) -> None:
        if self._holds_for(holder):
            self.was_read = True
            self.settle()

    def settle(self) -> None:
        """Let Kornia repeat the call on a blank batch, which leaves every module as the real call would have."""
        container = self._container()
        if container is None or self not in records.recorders or not self._holds_for(container):
            return
        records.recorders.discard(self)
        later = [(vars(module), _results(module)) for module in container.modules() if not self._holds_for(module)]
        keys = {"data_keys": ["input"]} if isinstance(container, K.AugmentationSequential) else {}
        with torch_seeded(None), torch.no_grad():
            unpatched(container.forward, torch.zeros(self._shape, **self._options), params=self._params, **keys)
        for state, results in later:
            state.update(results)


def _results(module: Any) -> dict[str, Any]:
    """Return the attributes in which a module records its last call."""
    return {name: value for name, value in vars(module).items() if name in RESULTS}


class SequentialTranslation(Translation):
    """Fuses a container's calls, except for a while after the program has used its matrices or its inverse."""

    def __init__(self, container: Any) -> None:
        super().__init__(container)
        self._kind = _Pictures if isinstance(self.engine, FusedModule) else _Volumes
        self._calls_to_decline = 0

    def call(self, container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (record := records.last_calls.get(container)) and record.was_read:
            record.was_read = False
            self._calls_to_decline = REVIEW
        if self._calls_to_decline:
            self._calls_to_decline -= 1
            raise Declined("the program uses its matrices or its inverse")
        engine: Any = object.__new__(self._kind)
        vars(engine).update(vars(self.engine))
        result = engine.forward(*args, **kwargs)
        if not self.has_natives:
            self._fusion.is_edited()  # forget what the draw itself set, as Kornia 0.8's resized crop sets its size
        record = records.last_calls[container] = _Record(container, engine.params, engine.like)
        records.recorders.add(record)
        return result
