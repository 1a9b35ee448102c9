"""Reading and replacing the generators that Albumentations' objects hold."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import albumentations

from ....transforms.rng import Rng, mix
from ...fusing.libraries import Foreign


def walk(native: Foreign) -> Iterator[Any]:
    """Yield the object and everything that it holds, depth first."""
    yield native
    for member in native.transforms if isinstance(native, albumentations.BaseCompose) else ():
        yield from walk(member)


def seed_of(native: Foreign) -> int | None:
    """Return a seed that is fixed whenever the original's draws are, or None if it uses global generators."""
    if not hasattr(native, "py_random"):
        return None
    seeds = [seed for each in walk(native) if (seed := getattr(each, "seed", None)) is not None]
    if seeds and native.seed is None:
        return mix(0, seeds)
    if seeds and native.py_random.getstate() == random.Random(native.seed).getstate():
        return native.seed if len(set(seeds)) == 1 else mix(0, seeds)
    return native.py_random.getrandbits(63)


@contextmanager
def drawing_from(rng: Rng, native: Foreign) -> Iterator[None]:
    """Lend the object generators derived from `rng`. Its own would ignore our seed, and repeat in each worker."""
    kept = [(each, each.random_generator, each.py_random) for each in walk(native) if hasattr(each, "py_random")]
    generators = rng.numpy(), random.Random(rng.seed())
    for each, *_ in kept:
        each.random_generator, each.py_random = generators
    try:
        yield
    finally:
        for each, *former in kept:
            each.random_generator, each.py_random = former
