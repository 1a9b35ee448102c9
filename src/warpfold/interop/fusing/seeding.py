"""Drawing from and seeding the global generators, which other libraries and users' own transforms use."""

import os
import random
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np


class _Shared:
    lock = threading.RLock()
    """Held while generators are seeded. Otherwise one thread could restore a state that another had seeded."""
    torch_cell = threading.local()
    """Each thread's scalar tensor for `draw_from_torch`, which is kept since making one costs more than the draw."""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_Shared, "lock", threading.RLock()))


def draw_from_torch() -> int:
    """Draw a seed from torch's generator, so that `torch.manual_seed` and a loader's worker seeds fix our draws."""
    cell = getattr(_Shared.torch_cell, "tensor", None)
    if cell is None:
        torch = sys.modules["torch"]
        with torch.inference_mode(False):
            cell = _Shared.torch_cell.tensor = torch.empty((), dtype=torch.int64, device="cpu")
    return cell.random_().item()


DRAW_FROM: Mapping[str, Callable[[], int]] = {
    "torch": draw_from_torch,
    "random": lambda: random.getrandbits(63),
    "numpy": lambda: int(np.random.random() * 2**53),
}
"""For each global generator that an original may draw from, a function that takes a seed from it."""


@contextmanager
def torch_seeded(seed: int | None) -> Iterator[None]:
    """Seed torch's generators, if there is a seed, and afterwards restore them."""
    torch = sys.modules["torch"]
    generators = [torch.default_generator, *(torch.cuda.default_generators if torch.cuda.is_initialized() else ())]
    with _Shared.lock:
        states = [generator.get_state() for generator in generators]
        if seed is not None:
            for generator in generators:
                generator.manual_seed(seed)
        try:
            yield
        finally:
            for generator, state in zip(generators, states):
                generator.set_state(state)


@contextmanager
def globally_seeded(seed: int | None) -> Iterator[None]:
    """Seed the generators of Python, NumPy and torch, if there is a seed, and afterwards restore them."""
    with _Shared.lock, torch_seeded(seed) if sys.modules.get("torch") else nullcontext():
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        if seed is not None:
            random.seed(seed)
            np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def call_seeded(seed: int | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call the function under `globally_seeded`. Without a seed it draws from the generators as they are."""
    if seed is None:
        return function(*args, **kwargs)
    with globally_seeded(seed):
        return function(*args, **kwargs)
