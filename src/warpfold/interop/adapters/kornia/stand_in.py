"""The methods of a stand-in for Kornia, and what becomes of Kornia's record of the last draw."""

from collections.abc import Iterable
from typing import Any, NoReturn

from ...fusing.libraries import Foreign
from ...fusing.stand_ins import ModuleStandIn, StandIn

_CACHES = {"_output_image", "_lazy_matrix_args", "_transform_matrix_params", "_transform_matrix_params_snapshot"}
RESULTS = {
    *("_params", "_transform_matrix", "_transform_matrices", "_sequence_matrices", "_replay_matrices"),
    *("transform_op", "input_dtype", "mask_dtype"),
    *_CACHES,
}
_NOT_KEPT = (
    "a fused call keeps no record of its draw; take one with params = forward_parameters(shape), "
    "and pass params= to the call and to inverse(), which Kornia then runs"
)


class NoRecord:
    """Takes the place of the last draw after a fused call. Kornia would take None as a request for a new draw."""

    def __repr__(self) -> str:
        return f"<{_NOT_KEPT}>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_NOT_KEPT)

    def _refuse(self, *_: Any) -> NoReturn:
        raise ValueError(_NOT_KEPT)

    __getitem__ = __iter__ = __len__ = __contains__ = __matmul__ = __rmatmul__ = _refuse


_NO_RECORD = NoRecord()


def forget_last_draw(modules: Iterable[Any]) -> None:
    """Replace each module's record of its last draw, which is that of an earlier call that Kornia ran."""
    for module in modules:
        state = vars(module)
        if state.get("_params", _NO_RECORD) is not _NO_RECORD:
            state["_params"] = state["_transform_matrix"] = _NO_RECORD
            for name in state.keys() & _CACHES:
                state[name] = None


def _recorded(name: str) -> property:
    """Return a property for part of the original's record of its last draw. It is absent after a fused call."""

    def read(self: Any) -> Any:
        value = getattr(self._fusion.original, name)
        if type(value) is NoRecord:
            raise AttributeError(name)
        return value

    return property(read, lambda self, value: setattr(self._fusion.original, name, value))


class _Methods(ModuleStandIn):
    __slots__ = ()
    _params = _recorded("_params")
    transform_matrix = _recorded("transform_matrix")

    def __getattr__(self, name: str) -> Any:
        if name in ("_params", "transform_matrix") and hasattr(self._fusion.original, name):
            raise AttributeError(f"{name}: {_NOT_KEPT}")
        return super().__getattr__(name)  # type: ignore[misc]

    def inverse(self, *args: Any, **kwargs: Any) -> Any:
        original = self._fusion.original
        if len(args) == 1 and kwargs.get("params") is None and type(getattr(original, "_params", None)) is NoRecord:
            raise ValueError(f"inverse: {_NOT_KEPT}")
        return original.inverse(*args, **kwargs)


def stand_in_methods(native: Foreign) -> type[StandIn]:
    return _Methods
