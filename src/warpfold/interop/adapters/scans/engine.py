"""What a stand-in of these libraries calls."""

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from ....transforms.base import Transform
from ...fusing.engine import Engine
from ...fusing.libraries import runner_and_stream
from ...fusing.rules import notes_on
from ...fusing.seeding import globally_seeded
from .run import Run

if TYPE_CHECKING:
    from .adapter import Adapter


class VolumeEngine(Engine):
    """`transform` only outlines the pipeline for reports. `pinned` is as for Run."""

    follows_edits = True

    def __init__(
        self, adapter: "Adapter", native: Any, transform: Transform, options: Mapping[str, Any], pinned: bool = False
    ) -> None:
        self.native = native
        self.transform = transform
        self._adapter = adapter
        self._pinned = pinned
        self._runner, self._stream = runner_and_stream(options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        run = Run(self._runner, self._stream, strict=self.strict, pinned=self._pinned)
        return self._adapter.call(self.native, run, args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        notes: list[str] = []
        if args or kwargs:
            native, stream, args, kwargs = deepcopy((self.native, self._stream, args, kwargs))
            with globally_seeded(0):
                self._adapter.call(native, Run(self._runner, stream, pinned=self._pinned, notes=notes), args, kwargs)
        always = [line for line in notes_on(self._adapter.translate(self.native)) if line not in notes]
        return "\n".join(always + notes) or "every transform is translated"
