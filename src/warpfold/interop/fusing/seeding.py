"""Other libraries draw from global generators."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np


@contextmanager
def torch_seeded(seed: int | None) -> Iterator[None]:
    """Torch's generator on the host, seeded if there is a seed, and afterwards as it was."""
    generator = sys.modules["torch"].default_generator
    state = generator.get_state()
    if seed is not None:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(state)


@contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """They are left as they were found."""
    states = random.getstate(), np.random.get_state()
    with torch_seeded(seed) if sys.modules.get("torch") else nullcontext():
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
