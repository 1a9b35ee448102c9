"""The pipeline that users call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, cast

import numpy as np

from ..arguments import Parser, flag, integer, number, one_of, optional, pair, parsed, suggestion
from ..backends import NAMES, Runner, usable_cores
from ..backends.native import imported
from ..backends.threads import MOST_THREADS
from ..plan import Options
from ..targets import OWNABLE, BboxParams, KeypointParams, Raster, pairs_by_name
from ..targets.grids import GRID_KEYS
from ..transforms.base import fire_in_turn
from ..transforms.containers import Container, Transforms, keys_read_by
from ..transforms.fields import Flag, Probability, label_interpolation
from ..transforms.frame import Frame
from ..transforms.rng import Rng, mix
from .batch import Batch, Member
from .records import params_of
from .results import Wishes, float_name
from .sample import ROLES, Sample
from .stream import Stream
from .value_range import check_range

if TYPE_CHECKING:
    from ..targets.boxes import Carrier
    from .express import Express

_WARM, _WARM_AGAIN = 32, 1000
"""A pipeline starts to record its draws after this many, and waits that many more if a change made it start again."""


def _params(kind: type) -> Parser:
    def parse(value: Any) -> Any:
        if not isinstance(value, Mapping | kind):
            raise TypeError(f"expected {kind.__name__} or a dict of its arguments, not {value!r}")
        return kind(**value) if isinstance(value, Mapping) else value

    return optional(parse)


def _named_roles(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict from names to targets, not {value!r}")
    roles = {name: one_of(*ROLES)(role) for name, role in value.items()}
    for name, role in roles.items():
        if ROLES.get(name, role) != role or name in ("key", "out", "force_apply"):
            raise ValueError(f"the name {name!r} has a meaning already")
    return roles


def _value_range(value: Any) -> tuple[float, float] | str:
    if isinstance(value, str):
        return one_of("auto")(value)
    low, high = pair(number())(value)
    if low == high:
        raise ValueError(f"the range {value} is empty")
    return float(low), float(high)


def options_of(fuse: bool, antialias: bool) -> tuple[Options, Options]:
    """For images, and for masks."""
    return Options(fuse, antialias, False), Options(fuse, antialias, True)


AUTO_RANGES: tuple[Any, Any] = (0.0, 1.0), None
"""The value ranges of images and of volumes."""

WHOLE_CALL = (
    "bbox_params",
    "keypoint_params",
    "additional_targets",
    "fuse",
    "backend",
    "antialias",
    "value_range",
    "sided_ids",
)
"""Arguments that hold for the whole call, so that a nested Compose can't have its own."""

Seed = Annotated[int | None, optional(integer())]


@dataclass
class Compose(Container):
    """Apply the transforms in order, fused into as few passes as their meaning allows.

    save_applied_params: also return `applied_transforms`, a list of (name, what it drew).
    seed: fixes the draws. See `__call__` for `key`.
    strict: refuse keys that are neither targets nor label fields, which otherwise pass through.
    is_check_shapes: refuse images and masks of different sizes. If False, they all show the same part of the scene.
    mask_interpolation: overrides that of every transform inside.
    fuse: False runs one step at a time, which defines the meaning.
    backend: "cpu" is generated vector code, "triton" a generated GPU kernel, and "array" plain NumPy or torch, which
        has gradients. "auto" chooses by where the image is.
    threads: how many may share the images, slices and masks of one call. Also the default of `batch`, if over 1.
    antialias: widen each kernel by as much as its pass shrinks the image.
    value_range: black and white of a float image, or None if colour steps must never clamp. "auto" is
        (0, 1) for images and None for volumes.
    sided_ids: for masks and label fields by name, the (left, right) ids that trade places in a mirror.
    """

    transforms: Transforms
    bbox_params: Annotated[BboxParams | Any, _params(BboxParams)] = None
    keypoint_params: Annotated[KeypointParams | Any, _params(KeypointParams)] = None
    additional_targets: Annotated[dict[str, str] | None, optional(_named_roles)] = None
    p: Probability = 1.0
    is_check_shapes: Flag = True
    strict: Flag = False
    mask_interpolation: Annotated[str | Any, optional(label_interpolation)] = None
    seed: Seed = None
    save_applied_params: Flag = False
    _: KW_ONLY
    fuse: Flag = True
    backend: Annotated[str, one_of(*NAMES)] = "auto"
    antialias: Flag = False
    threads: Annotated[int, integer(1, MOST_THREADS)] = 1
    value_range: Annotated[tuple[float, float] | Any, optional(_value_range)] = "auto"
    sided_ids: Annotated[dict[str, Any] | None, optional(pairs_by_name)] = None

    _records = False
    _checks_range = True
    """False in the stand-in for another library's pipeline, which treats any floats as its owner does."""
    _runner, _member = Runner("auto"), Member
    _is_plain = False
    """Whether a call need only fire the members. A small call is mostly Python's overhead, so each frame counts."""
    _express, _calls = cast("Express | None", None), 0
    _box_calls = 0

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name[0] != "_":
            self._is_plain = False
            if name != "seed":
                self._express, self._calls = None, 0
        if name == "seed":
            self._stream = Stream(self.seed)
        elif name == "backend":
            self._runner = Runner(self.backend)
        elif name in ("fuse", "antialias"):
            self._options = options_of(self.fuse, self.antialias)
        elif name == "value_range":
            self._value_ranges = AUTO_RANGES if self.value_range == "auto" else (self.value_range,) * 2

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_express": None, "_calls": 0, "_box_calls": 0}

    def _warm(self, draws: int = 1) -> "Express | None":
        if not self._is_plain:
            return None
        if (express := self._express) and express.holds(self):
            return express
        own = vars(self)  # past `__setattr__`, which is slow
        own["_express"], own["_calls"] = None, draws + (-_WARM_AGAIN if express else self._calls)
        simple = self.threads == 1 and self.sided_ids is None
        if simple and self._calls > _WARM and self._runner.uses_tapes:
            self._check_members()
            own["_express"] = imported(".express", __package__).Express(self)
        return self._express

    def _box_carrier(self) -> "Carrier | None":
        """Native code for the boxes of a call that draws in Python, once enough have come to repay compiling it."""
        if self._box_calls < _WARM:
            vars(self)["_box_calls"] = self._box_calls + 1
            return None
        return imported(".express_boxes", __package__).carried if self._runner.uses_tapes else None

    def _roles(self) -> dict[str, str]:
        return {**ROLES, **self.additional_targets} if self.additional_targets else ROLES

    def _label_fields(self) -> list[str]:
        both = self.bbox_params, self.keypoint_params
        return [field for params in both if params for field in params.label_fields or ()]

    def _check(self) -> None:
        fields, roles = self._label_fields(), self._roles()
        for field in fields:
            owned = roles.get(field) in OWNABLE and self.bbox_params and field in (self.bbox_params.label_fields or ())
            if (field in roles and not owned) or fields.count(field) > 1:
                raise ValueError(f"the label field {field!r} is a target that can't belong to boxes, or is named twice")
        for name in self.sided_ids or ():
            if not (roles[name].startswith("mask") if name in roles else name in fields):
                raise ValueError(f"sided_ids: {name!r} is neither a mask nor a label field")
        extras = self.strict or self._records or self.save_applied_params or self.mask_interpolation
        self._is_plain = self.p == 1 and not extras and type(self)._fire_members is Compose._fire_members

    def __call__(
        self, *args: Any, force_apply: bool = False, key: Any = None, out: Any = None, **data: Any
    ) -> dict[str, Any]:
        """Augment the targets in `data`, and return them with its other keys untouched.

        key: an integer, a string or a tuple of them. The same seed and key give the same draw, anywhere.
        out: the array or tensor to write the image into, or a dict of them by target.
        force_apply: ignore this pipeline's own `p`.
        """
        if args or not self._is_plain:
            self._admit(args, data)
        seed = self._stream.next() if key is None else mix(self._stream.keyed, key)
        if out is None and (express := self._warm()) and express.call(seed, data):
            return data
        sample = Sample(self, data)
        self._draw(seed, sample.frame, force_apply)
        sample.run(out)
        return data

    def batch(
        self,
        *args: Any,
        keys: Iterable[Any] | None = None,
        same_on_batch: bool = False,
        out: Any = None,
        threads: int | None = None,
        dtype: Any = None,
        channels_last: bool = False,
        **data: Any,
    ) -> dict[str, Any]:
        """Augment many samples, each with its own draw. Every target is a list of samples, or a stack of them.

        Images and masks come back stacked if their results have one shape, and otherwise as a list. Labels come back
        as a list with an entry for each sample. Other keys pass through.

        keys: one for each sample, whose result is then that of the single call with that `key`.
        same_on_batch: every sample gets the first one's draw.
        out: the stack to write the images into, or a dict of them by target.
        threads: by default, all the cores that the process may use, or 1 inside a loader's worker.
        dtype: of float images: float16, bfloat16, float32 or float64, as NumPy or torch spells it.
        channels_last: lay tensors out as `torch.channels_last` does. Their shape stays.
        """
        if "key" in data or "force_apply" in data:
            raise TypeError("batch: it takes `keys`, with one for each sample, and neither `key` nor `force_apply`")
        self._admit(args, data)
        same = parsed("batch: same_on_batch", flag, same_on_batch)
        threads = parsed("batch: threads", optional(integer(1, MOST_THREADS)), threads)
        wishes = Wishes(
            out,
            parsed("batch: dtype", optional(float_name), dtype),
            parsed("batch: channels_last", flag, channels_last),
        )
        if out is not None and channels_last:
            raise ValueError("batch: `out` has its own layout, so channels_last can't apply")
        threads = threads or (self.threads if self.threads > 1 else usable_cores())
        return Batch(self, data).run(partial(self._seeds, keys, same), wishes, threads)

    def _seeds(self, keys: Any, same: bool, count: int) -> list[int]:
        if keys is None:
            seeds = self._stream.take(1 if same else count)
        elif isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
            raise TypeError(f"batch: keys: expected one for each sample, not {keys!r}")
        else:
            listed, state = keys.tolist() if hasattr(keys, "tolist") else keys, self._stream.keyed
            if len(seeds := [mix(state, key) for key in islice(listed, count + 1)]) != count:
                raise ValueError(f"batch: keys: expected one for each of the {count} samples")
        return seeds[:1] * count if same else seeds

    def as_module(
        self, *, same_on_batch: bool = False, threads: int | None = None, dtype: Any = None, channels_last: bool = False
    ) -> Any:
        """A `torch.nn.Module` that calls `batch` with these arguments, in training and in evaluation alike."""
        from .module import BatchModule

        return BatchModule(
            self, {"same_on_batch": same_on_batch, "threads": threads, "dtype": dtype, "channels_last": channels_last}
        )

    def explain(self, *args: Any, force_apply: bool = False, key: Any = None, **data: Any) -> str:
        """The passes that this call would run, and why each one ends. It uses up no draw."""
        self._admit(args, data)
        seed = self._stream.peek() if key is None else mix(self._stream.keyed, key)
        sample = Sample(self, data)
        sample.notes = []
        self._draw(seed, sample.frame, force_apply)
        return sample.explain()

    def set_random_seed(self, seed: int | None) -> None:
        self.seed = seed

    def add_targets(self, additional_targets: Mapping[str, str] | None) -> None:
        self.additional_targets = {**(self.additional_targets or {}), **(additional_targets or {})}

    def _admit(self, args: tuple[Any, ...], data: dict[str, Any]) -> None:
        if args:
            raise TypeError("Compose: pass targets by name, as in augment(image=image)")
        if self._changed:
            self._settle()
        if self.strict:
            known = {*self._roles(), *self._label_fields(), *keys_read_by(self), *GRID_KEYS, "epoch"}
            for name in data.keys() - known:
                raise ValueError(f"Compose: with strict=True, {name!r} is not a target{suggestion(name, known)}")

    def _check_ranges(self, rasters: Sequence[Raster]) -> None:
        for raster in rasters:
            encoding = raster.form.encoding
            if encoding.bounded and not encoding.integer and self._checks_range:
                for pixels in raster.items(raster.pixels)[:1]:
                    if type(pixels) is np.ndarray and not raster.depth:
                        check_range(raster.name, pixels, encoding, self)

    def _draw(self, seed: int, frame: Frame, force: bool) -> None:
        rng, frame.batch_seed = Rng(seed), frame.batch_seed or seed
        self._check_ranges(cast(Sample, frame.contents).rasters)
        if self._is_plain:
            try:
                fire_in_turn(self.transforms, rng, frame)
            except AttributeError:
                self._check_members()  # see Container._fire
                raise
            return
        if self._records or self.save_applied_params:
            frame.log = []
        if force or self.p == 1 or rng.random() < self.p:
            self._fire(rng, frame)
        if self.save_applied_params:
            applied = [(type(d.transform).__name__, d.params or params_of(d)) for d in frame.log or ()]
            frame.contents.data["applied_transforms"] = applied

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        if frame.pipeline is not self:
            if self._records or self.save_applied_params:
                raise ValueError(f"{type(self).__name__}: only the outermost pipeline can record its draws")
            for name in WHOLE_CALL:
                if getattr(self, name) not in (getattr(Compose, name), getattr(frame.pipeline, name), {}):
                    raise ValueError(f"Compose: set {name} on the outermost pipeline, not on a nested one")
            if self.seed is not None:
                rng = Rng(mix(self._stream.keyed, rng.integer(0, 2**64 - 1)))
        outer = frame.mask_kernel
        frame.mask_kernel = outer or self.mask_interpolation
        fire_in_turn(self.transforms, rng, frame)
        frame.mask_kernel = outer
