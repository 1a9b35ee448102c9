"""Rules for RandAugment, AutoAugment and AugMix, and for the operations that they hold."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch

from ....steps import Step, Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision.colour_ops import truncation
from ....transforms.vision.operations import ENHANCEMENTS, SHEARS, Pool, Style, steps_of
from ....transforms.vision.policies import mixture
from ....transforms.vision.timm_settings import TIMM, TIMM_INCREASING
from ...fusing.libraries import Foreign
from ...fusing.rules import Params, Rule
from ...fusing.settings import Check, Settings
from ..torchvision.pictures import kind_of
from .draws import NUMPY

Operation = tuple[str, float, str, Any]
"""One drawn operation: our name for it, its magnitude in our units, and the kernel and the fill of a warp."""

_THEIRS = import_module("timm.data.auto_augment")
_KERNELS = {0: "nearest", 2: "linear", 3: "cubic"}
"""Our kernels, by Pillow's numbers for them."""
_SHIFTS = "TranslateX", "TranslateY", "TranslateXRel", "TranslateYRel"
_WARPS = frozenset(["Rotate", *SHEARS, *_SHIFTS])
_SIGNED = _WARPS | {f"{name}Increasing" for name in ENHANCEMENTS}
_SCALES: Pool = {
    **TIMM,
    **{f"{name}Increasing": TIMM_INCREASING[name] for name in (*ENHANCEMENTS, "Posterize", "Solarize")},
    **dict.fromkeys(_SHIFTS, lambda level, sign, canvas: level * sign),
    "PosterizeOriginal": lambda level, sign, canvas: min(int(level * 4) + 4, 8),
    "Desaturate": lambda level, sign, canvas: -min(0.5 + 0.5 * level, 1.0),
    "GaussianBlur": lambda level, sign, canvas: min(0.1 + 1.9 * level, 2.0),
    "GaussianBlurRand": lambda level, sign, canvas: min(level, 1.0),
}
_OUR_NAMES = {
    **{name: name.removesuffix("Increasing").removesuffix("Original").removesuffix("Rand") for name in _SCALES},
    "Desaturate": "Color",
    "TranslateX": "TranslateXRel",
    "TranslateY": "TranslateYRel",
}


def _fired(ops: Iterable[Foreign], rng: Rng, frame: Frame) -> Iterator[Operation]:
    """Draw whether each of timm's operations fires, and yield those that do, with their magnitudes."""
    for op in ops:
        if op.prob < 1 and rng.random() > op.prob:
            continue
        name = op.name
        level = op.magnitude
        kernel = "nearest"
        if op.magnitude_std > 0:
            level = rng.uniform(0, level) if op.magnitude_std == math.inf else rng.normal(level, op.magnitude_std)
        level = max(0, min(level, op.magnitude_max or 10)) / 10
        magnitude = _SCALES[name](level, -1 if name in _SIGNED and rng.random() > 0.5 else 1, frame.canvas)
        if name == "GaussianBlurRand":
            magnitude = rng.uniform(0.1, 2 * magnitude)
        elif name.endswith("Rel"):
            magnitude *= op.hparams.get("translate_pct", 0.45)
        elif name in _SHIFTS:
            magnitude *= op.hparams["translate_const"] / frame.canvas[name == "TranslateY"]
        if name in _WARPS:
            modes = op.kwargs["resample"]
            kernel = _KERNELS[rng.choice(modes) if isinstance(modes, tuple | list) else modes]
        yield _OUR_NAMES[name], magnitude, kernel, op.kwargs["fillcolor"]


def _chain(operations: Iterable[Operation], frame: Frame) -> list[Step]:
    if kind_of(frame) is torch.Tensor or frame.encoding.dtype != np.uint8:
        raise ValueError("it takes a PIL image")
    steps = []
    for name, magnitude, kernel, fill in operations:
        if name in _WARPS and len(fill) != frame.channels:
            raise ValueError(f"its img_mean={fill} doesn't have a level for each channel")
        steps += steps_of([(name, magnitude)], frame, Style(kernel, fill, 0, pil=True))
    return steps


def _any_of(ops: list[Any], count: int, numpy: Rng) -> list[Any]:
    return [numpy.choice(ops) for _ in range(count)]


def _draw_layers(native: Foreign, rng: Rng, frame: Frame) -> Params:
    """Draw the operations of RandAugment. With weights, no operation is chosen twice."""
    if native.choice_weights is None:
        ops = _any_of(native.ops, native.num_layers, rng.child(NUMPY))
    else:
        places = rng.numpy().choice(len(native.ops), native.num_layers, replace=False, p=native.choice_weights)
        ops = [native.ops[place] for place in places]
    return {"operations": list(_fired(ops, rng, frame))}


def _draw_mixture(native: Foreign, rng: Rng, frame: Frame) -> Params:
    bulk = rng.numpy()
    numpy = rng.child(NUMPY)
    shares = bulk.dirichlet([native.alpha] * native.width).tolist()
    mixed = bulk.beta(native.alpha, native.alpha)
    chains = []
    for _ in shares:
        depth = native.depth if native.depth > 0 else numpy.integer(1, 3)
        chains.append(list(_fired(_any_of(native.ops, depth, numpy), rng, frame)))
    return {"weights": [1 - mixed, *(share * mixed for share in shares)], "chains": chains}


def _mixture(native: Foreign, params: Params, frame: Frame) -> Steps:
    """Return the steps of AugMix. Each of Pillow's blends truncates, and later blends dilute the half level that it
    loses.
    """
    weights = params["weights"]
    if not native.blended and (frame.channels != 3 or frame.canvas[0] != frame.canvas[1]):
        raise ValueError("with blended=False, it takes only square RGB images")
    losses = sum(1 - sum(weights[first:]) for first in range(2, len(weights) + 1)) if native.blended else 2 - weights[0]
    return mixture(weights, [_chain(chain, frame) for chain in params["chains"]], truncation(frame) * losses)


def _is_same(function: Any, theirs: Any) -> bool:
    """Compare two functions. Partial ones are compared by their parts, since copying a pipeline copies them."""
    if type(function) is type(theirs) is partial:
        return (function.func, function.args, function.keywords) == (theirs.func, theirs.args, theirs.keywords)
    return function is theirs


_OPERATION = Settings(
    "aug_fn level_fn prob magnitude hparams magnitude_std magnitude_max",
    name=_SCALES.__contains__,
    kwargs=lambda kwargs: kwargs.keys() == {"fillcolor", "resample"},
)


def _operation_refusal(op: Foreign) -> str | None:
    if type(op) is not _THEIRS.AugmentOp:
        return f"one of its ops is a {type(op).__name__}"
    if reason := _OPERATION.refusal(op):
        return reason
    for field, table in ("aug_fn", _THEIRS.NAME_TO_OP), ("level_fn", _THEIRS.LEVEL_TO_ARG):
        function = getattr(op, field)
        is_timms = function is None or getattr(function, "func", function).__module__ == _THEIRS.__name__
        if not is_timms or not _is_same(function, table[op.name]):
            return f"the {field} of its {op.name} was replaced"
    if op.name not in _WARPS:
        return None
    modes = op.kwargs["resample"]
    fill = op.kwargs["fillcolor"]
    if not all(mode in _KERNELS for mode in (modes if isinstance(modes, tuple | list) else [modes])):
        return f"its interpolation={getattr(modes, 'name', modes)} is not translated"
    if type(fill) is not tuple or not all(type(level) is int and 0 <= level <= 255 for level in fill):
        return f"its img_mean={fill} is not a tuple of bytes"
    return None


def _policy(
    steps: Callable[..., Steps],
    draw: Callable[..., Params],
    settings: Settings,
    ops_of: Callable[[Foreign], Iterable[Foreign]],
) -> Rule:
    """Return the rule for a policy. `ops_of` lists the policy's operations, each of which must be translatable."""

    def refusal(native: Foreign) -> str | None:
        return settings.refusal(native) or next(filter(None, map(_operation_refusal, ops_of(native))), None)

    return Rule(steps, Check(refusal), draw=draw)


def _in_turn(native: Foreign, params: Params, frame: Frame) -> Steps:
    return _chain(params["operations"], frame)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= 100


RULES = {
    "AugmentOp": Rule(
        _in_turn, Check(_operation_refusal), draw=lambda op, rng, frame: {"operations": [*_fired([op], rng, frame)]}
    ),
    "RandAugment": _policy(
        _in_turn, _draw_layers, Settings("choice_weights", ops=bool, num_layers=_is_count), lambda native: native.ops
    ),
    "AutoAugment": _policy(
        _in_turn,
        lambda native, rng, frame: {"operations": list(_fired(rng.choice(native.policy), rng, frame))},
        Settings(policy=bool),
        lambda native: [op for ops in native.policy for op in ops],
    ),
    "AugMixAugment": _policy(
        _mixture,
        _draw_mixture,
        Settings("alpha blended", ops=bool, width=lambda n: n != 0 and _is_count(n), depth=lambda n: _is_count(abs(n))),
        lambda native: native.ops,
    ),
}
