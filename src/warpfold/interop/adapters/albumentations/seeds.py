"""Albumentations' objects hold their own generators."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import albumentations

from ....transforms.rng import Rng, mix


def walk(native: Any) -> Iterator[Any]:
    """The object, and all that it holds."""
    yield native
    for member in native.transforms if isinstance(native, albumentations.BaseCompose) else ():
        yield from walk(member)


def seed_of(native: Any) -> int | None:
    """A seed that is fixed wherever the original's draws are. Releases that draw from global generators have none."""
    if not hasattr(native, "py_random"):
        return None
    seeds = [seed for each in walk(native) if (seed := getattr(each, "seed", None)) is not None]
    if seeds and native.seed is None:
        return mix(0, seeds)
    if seeds and native.py_random.getstate() == random.Random(native.seed).getstate():
        return native.seed if len(set(seeds)) == 1 else mix(0, seeds)
    return native.py_random.getrandbits(63)


@contextmanager
def drawing_from(rng: Rng, native: Any) -> Iterator[None]:
    """Its own generators would ignore the pipeline's seed, and repeat in each worker."""
    kept = [(each, each.random_generator, each.py_random) for each in walk(native) if hasattr(each, "py_random")]
    generators = rng.numpy(), random.Random(rng.seed())
    for each, *_ in kept:
        each.random_generator, each.py_random = generators
    try:
        yield
    finally:
        for each, *own in kept:
            each.random_generator, each.py_random = own
