"""The classes that the first format of pickled stand-ins names. Such a pickle held a tree of our own containers."""

from typing import Any, cast

from ....transforms.containers import OneOf
from ...fusing.libraries import library
from ...fusing.stand_ins import restored
from .adapter import Adapter


class Ported:
    native: Any


class Native(Ported):
    pass


def _original(owner: str, node: Any) -> Any:
    """The library's own pipeline that the tree was made from."""
    if isinstance(node, Ported):
        return node.native
    inside: list[Any] = node.transforms
    weights = [member.p for member in inside] if type(node) is OneOf else None
    members = [_original(owner, member.transforms[0] if weights else member) for member in inside]
    if owner == "monai":
        from monai import transforms

        return transforms.OneOf(members, weights) if weights else transforms.Compose(members)
    if owner == "torchio":
        import torchio

        return torchio.OneOf(dict(zip(members, weights)), p=node.p) if weights else torchio.Compose(members, p=node.p)
    from batchgeneratorsv2.transforms.utils import random

    chain = random.OneOfTransform(members) if weights else cast(Adapter, library(owner)).in_turn(members)
    return chain if node.p == 1 else random.RandomTransform(chain, node.p)


class FusedVolumes:
    """Forwards to the stand-in of the same pipeline, and pickles as that."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        original, stream = _original(state["owner"], state["transform"]), state["_stream"]
        options = {"seed": stream and stream.seed, "backend": state["_runner"].name}
        self._stand_in = restored(original, options, state.get("strict", False), stream)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._stand_in(*args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return self._stand_in.explain(*args, **kwargs)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self._stand_in.__reduce_ex__(protocol)
