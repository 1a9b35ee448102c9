"""Other libraries draw from global generators."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np


@contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """They are left as they were found."""
    torch, states = sys.modules.get("torch"), (random.getstate(), np.random.get_state())
    with torch.random.fork_rng([]) if torch else nullcontext():
        random.seed(seed)
        np.random.seed(seed)
        if torch:
            torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
