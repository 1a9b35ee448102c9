"""What `fuse` returns for a torchvision pipeline."""

import threading
from collections.abc import Mapping
from typing import Any

import torch

from ....transforms.base import Transform
from ....transforms.rng import Rng
from ..libraries import runner_and_stream
from ..rules import notes_on
from ..seeding import torch_seeded
from .scene import Scene
from .translation import is_random


class _Seeds(threading.local):
    """Numbers from torch's own generator, so that `torch.manual_seed` and a loader's worker seeds hold for us."""

    def __init__(self) -> None:
        with torch.inference_mode(False):
            self.cell = torch.empty((), dtype=torch.int64, device="cpu")


_seeds = _Seeds()


class FusedTransform(torch.nn.Module):  # type: ignore[misc]
    """Called as the original was."""

    strict = False
    """Whether to refuse an input for which a translated transform would have to run natively."""

    def __init__(self, transform: Transform, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.transform, self._is_random = transform, is_random(transform)
        self._runner, self._stream = runner_and_stream(options)

    def forward(self, *inputs: Any) -> Any:
        if self._stream is not None:
            return self._run(inputs, self._stream.next(), None)
        # Like the original, a pipeline for evaluation leaves torch's generator where it was.
        return self._run(inputs, _seeds.cell.random_().item() if self._is_random else 0, None)

    def _run(self, inputs: tuple[Any, ...], seed: int, notes: list[str] | None) -> Any:
        if not inputs:
            raise TypeError("expected an image, or a structure that holds one")
        scene, rng = Scene(inputs, self._runner, self.strict and notes is None, notes), Rng(seed)
        scene.seeded = self._stream is not None
        transform: Any = self.transform
        if transform.p == 1 or rng.random() < transform.p:
            transform._fire(rng, scene)
        return scene.close()

    def explain(self, *inputs: Any) -> str:
        """What runs natively and why; and, given a call's arguments, its passes. It uses up no draw."""
        always, notes = notes_on(self.transform), list[str]()
        if inputs:
            with torch_seeded(None):
                self._run(inputs, self._stream.peek() if self._stream else _seeds.cell.random_().item(), notes)
        lines = [line for line in always if line not in notes] + notes
        return "\n".join(lines) or "every transform is translated"

    def extra_repr(self) -> str:
        return repr(self.transform)
