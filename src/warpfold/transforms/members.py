"""Transforms and containers as members that a container calls through Python.

Albumentations' containers call their members with boxes and keypoints in its inner formats, and so does a user's
container with a `__call__` of its own. The hooks of a user's transform get the same formats.
"""

import random
import sys
import threading
from abc import ABCMeta
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from ..arguments import to_plain
from ..targets.kinds import hook_roles
from . import upcalls
from .base import Transform
from .frame import Drawn, Frame
from .rng import Rng, mix

if TYPE_CHECKING:
    from numpy.random import Generator

Params = dict[str, Any]


class Processor(NamedTuple):
    """What Albumentations' objects tell about one kind of label."""

    params: Any
    """The BboxParams or KeypointParams."""
    data_fields: list[str]
    """The keys of a call that hold such labels."""


def processors_of(pipeline: Any) -> dict[str, Processor]:
    """The processors of a Compose or its Settings, under "bboxes" and "keypoints"."""
    roles = hook_roles(pipeline.additional_targets)
    return {
        kind: Processor(params, [kind, *(name for name in roles if roles[name] == kind)])
        for kind, params in (("bboxes", pipeline.bbox_params), ("keypoints", pipeline.keypoint_params))
        if params
    }


class Host(NamedTuple):
    """The pipeline around a transform that is called through Python."""

    processors: Mapping[str, Any]
    roles: Mapping[str, str] = {}
    """The role of each target in the present call."""
    options: Mapping[str, Any] | None = None
    """The arguments of our Compose that also hold for this call. It is None in Albumentations' Compose."""
    additional_targets: Mapping[str, Any] | None = None
    """Those of our Compose, with their options."""


class _Running(threading.local):
    """The user's code that a pipeline is running in this thread."""

    rng: Rng | None = None
    host: Host | None = None
    members: Collection[int] = ()
    """The ids of the transform that runs, and of all that it holds."""
    generators: dict[str, Any]
    """Seeding one is slow, so each is made on first use."""


running = _Running()


@contextmanager
def _hosting(members: Collection[int], rng: Rng, frame: Frame, roles: Mapping[str, str]) -> Iterator[None]:
    settings = frame.pipeline
    encoding = frame.encoding
    options = {
        "antialias": settings.antialias,
        "mask_interpolation": frame.mask_kernel,
        "sided_ids": settings.sided_ids,
    }
    if not encoding.integer:
        options["value_range"] = (encoding.low, encoding.low + encoding.span) if encoding.bounded else None
    outer = dict(vars(running))
    host = Host(processors_of(settings), roles, options, settings.additional_targets)
    vars(running).update(rng=rng, host=host, members=members, generators={})
    try:
        yield
    finally:
        vars(running).clear()
        vars(running).update(outer)


def register_with_albumentations(kind: type) -> None:
    """If Albumentations is loaded, make this class pass for its base classes. Its containers skip what doesn't."""
    if module := sys.modules.get("albumentations"):
        for base in kind.__mro__:
            if (name := vars(base).get("_counterpart")) and isinstance(theirs := getattr(module, name, None), ABCMeta):
                theirs.register(base)


def _refuse_x(member: object) -> NoReturn:
    """It is an AttributeError, so that code which lists an object's attributes passes over it."""
    raise AttributeError(
        f"warpfold's {type(member).__name__} can't be in a container of AlbumentationsX, since only Albumentations "
        "2.0.8 mixes with warpfold; use warpfold's Compose and transforms throughout"
    )


class Member(Transform):
    """The part of Albumentations' interface that transforms and containers share."""

    seed: int | None = None
    replay_mode = applied_in_replay = deterministic = False
    """They are always False, since a replay here doesn't go through the transforms' hooks."""

    _lasting_host: Host | None = None
    """That of the last container of Albumentations into which it was put."""

    # The containers of AlbumentationsX begin by reading one of these, which are not in its documented interface.
    _runtime_binding_params = filters_annotations_during_dispatch = property(_refuse_x)

    @classmethod
    def _check_call(cls, kwargs: Mapping[str, Any]) -> None:
        register_with_albumentations(cls)
        super()._check_call(kwargs)

    @property
    def _host(self) -> Host | None:
        return running.host if id(self) in running.members else self._lasting_host

    @property
    def _target_roles(self) -> Mapping[str, str]:
        """The roles of the keys of a call that it gets through Python. The standard keys may be missing."""
        return ((host := self._host) and host.roles) or hook_roles(self._additional_targets)

    @property
    def processors(self) -> Mapping[str, Any]:
        """The `params` of the pipeline around it, as in `processors["bboxes"].params.min_area`."""
        return host.processors if (host := self._host) else {}

    @processors.setter
    def processors(self, processors: Mapping[str, Any]) -> None:
        self.set_processors(processors)

    def set_processors(self, processors: Mapping[str, Any]) -> None:
        """Albumentations' Compose calls this. From then on it takes labels in that library's inner formats."""
        self._lasting_host = Host(processors)

    def get_processor(self, key: str) -> Any:
        return self.processors.get(key)

    def _generator(self, name: str, make: Any) -> Any:
        if running.rng is not None:
            made = running.generators
            return made.get(name) or made.setdefault(name, make(running.rng.integer(0, 2**64 - 1)))
        generator = vars(self).get(name) or vars(self).setdefault(name, make(self.seed and self.seed % 2**64))
        if (worker := upcalls.alone().worker()) and worker != vars(self).get(f"{name}_worker"):
            # Each worker starts with a copy of one generator, and would repeat the others' draws.
            generator = self._keep_generator(name, make(mix(int(generator.random() * 2**53), worker)))
        return generator

    def _keep_generator(self, name: str, generator: Any) -> Any:
        vars(self).update({name: generator, f"{name}_worker": upcalls.alone().worker()})
        return generator

    @property
    def py_random(self) -> random.Random:
        """A generator for a subclass's own code. In a pipeline, this and `random_generator` follow its seed and key.

        A built-in transform draws from neither. Assigning one seeds it with that generator's next number.
        """
        return self._generator("_py_random", random.Random)

    @py_random.setter
    def py_random(self, generator: random.Random) -> None:
        self._keep_generator("_py_random", generator)
        self._seed_calls(generator.getrandbits(63))

    @property
    def random_generator(self) -> "Generator":
        return self._generator("_random_generator", np.random.default_rng)

    @random_generator.setter
    def random_generator(self, generator: "Generator") -> None:
        self._keep_generator("_random_generator", generator)
        self._seed_calls(int(generator.integers(np.iinfo(np.int64).max)))

    def _seed_calls(self, seed: int | None) -> None:
        Transform.set_random_seed(self, seed)

    def _forget_generators(self) -> None:
        for name in ("_py_random", "_random_generator"):
            vars(self).pop(name, None)
            vars(self).pop(f"{name}_worker", None)

    def set_random_seed(self, seed: int | None) -> None:
        """Fix the draws of the calls that it gets outside a pipeline. Inside one, the pipeline's seed counts."""
        self._seed_calls(seed)
        vars(self)["seed"] = seed if seed is None else int(seed)
        self._forget_generators()

    def set_random_state(self, random_generator: "Generator", py_random: random.Random) -> None:
        self.py_random = py_random
        self.random_generator = random_generator

    def set_deterministic(self, flag: bool, save_key: str = "replay") -> "Member":
        """Albumentations' ReplayCompose calls this, and is refused: it would replay our draw with its own class."""
        return self._refuse_replay() if flag else self

    def _refuse_replay(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__}: only warpfold's ReplayCompose can record a transform of warpfold")

    def to_dict_private(self) -> dict[str, Any]:
        """Its name and arguments, with OpenCV's numbers. Albumentations' containers print and save it by this."""
        return to_plain(self, as_read=True)

    def _held(self) -> Iterator[Transform]:
        """Yield itself and all that it holds."""
        yield self

    @property
    def _moves_pixels(self) -> bool:
        """Whether its Python code is known to move pixels, even if it keeps the size."""
        raise NotImplementedError

    def _through_python(self, data: Any, force: bool, params: Params | None) -> tuple[Any, Params | None]:
        """Run the user's code. Return the results, or None if it didn't fire, and the `params` that repeat the draw."""
        force = params.get("force_apply", force) if params else force
        return self(**data, **{"force_apply": True} if force else {}), None if force else {"force_apply": False}

    def _offer(self, rng: Rng, frame: Frame) -> None:
        if self._opaque:
            self._run_hooks(rng, frame, force=False)
        else:
            self._fire(rng, frame)

    def _run_hooks(self, rng: Rng, frame: Frame, force: bool = True, params: Params | None = None) -> None:
        """Run it between passes, on the sample as it stands. `params` are those of a draw to replay."""
        data = frame.contents.open()
        drawn = Drawn(self, copy(rng), frame.form, frame.depth)
        with _hosting(set(map(id, self._held())), rng, frame, data.roles):
            results, params = self._through_python(data, force, params)
        if results is not None:
            moved = data.commit(type(self).__name__, results, moves=self._moves_pixels)
            if frame.log is not None:
                frame.log.append(drawn._replace(steps=None if moved else (), params=params))
