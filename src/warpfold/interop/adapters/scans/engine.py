"""The engine to which a stand-in for MONAI, TorchIO or batchgeneratorsv2 passes its calls."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Protocol

from ....transforms.base import Transform
from ...fusing.engine import Engine
from ...fusing.libraries import runner_and_stream
from ...fusing.rules import notes_on
from ...fusing.seeding import globally_seeded
from .run import Original, Run


class _Adapter(Protocol):
    """What the engine needs of an `Adapter`."""

    def call(self, native: Original, run: Run, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any: ...

    def translate(self, native: Original) -> Transform: ...


class VolumeEngine(Engine):
    """Makes a Run for each call, and hands it to the adapter.

    `transform` only outlines the pipeline for reports. The last argument is passed on to each Run.
    """

    follows_edits = True

    def __init__(
        self,
        adapter: _Adapter,
        native: Original,
        transform: Transform,
        options: Mapping[str, Any],
        injected: bool = False,
    ) -> None:
        self.native = native
        self.transform = transform
        self._adapter = adapter
        self._injects = injected
        self._runner, self._stream = runner_and_stream(options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        run = Run(self._runner, self._stream, strict=self.strict, injected=self._injects)
        return self._adapter.call(self.native, run, args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        notes: list[str] = []
        if args or kwargs:
            native, stream, args, kwargs = deepcopy((self.native, self._stream, args, kwargs))
            with globally_seeded(0):
                self._adapter.call(native, Run(self._runner, stream, injected=self._injects, notes=notes), args, kwargs)
        always = [line for line in notes_on(self._adapter.translate(self.native)) if line not in notes]
        return "\n".join(always + notes) or "every transform is translated"
