"""The pipeline that users call."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

from ..arguments import Parser, dataclass, flag, integer, number, one_of, optional, pair, parsed, suggestion
from ..arguments.codes import NoneReadsAs
from ..arguments.respelt import Respelt
from ..backends import BackendName, Runner
from ..backends.threads import MOST_THREADS
from ..runtime import Batch, Pipeline, Sample, Settings
from ..runtime.declaring import declared_targets
from ..runtime.preloading import preload
from ..runtime.rehearsal import evened
from ..runtime.results import OutputOptions, float_name
from ..runtime.settings import label_fields_of, roles_of
from ..targets import OWNABLE, BboxParams, KeypointParams, Objects, pairs_by_name
from ..targets.arrays.grids import GRID_KEYS
from ..targets.kinds import target_of
from ..transforms import upcalls
from ..transforms.base import fire_in_turn, with_further_targets
from ..transforms.container_base import Container, Transforms, Turns
from ..transforms.fields import KERNEL_CODES, Flag, Kernel, Probability, label_interpolation
from ..transforms.frame import Frame
from ..transforms.members import processors_of
from ..transforms.rng import Rng, mix
from .preparing import exercise
from .records import params_of
from .stream import Stream


def _params(kind: type) -> Parser:
    def parse(value: Any) -> Any:
        if not isinstance(value, Mapping | kind):
            raise TypeError(f"expected {kind.__name__} or a dict of its arguments, not {value!r}")
        return kind(**value) if isinstance(value, Mapping) else value

    return optional(parse)


def _value_range(value: Any) -> tuple[float, float] | str:
    if isinstance(value, str):
        return one_of("auto")(value)
    low, high = pair(number())(value)
    if low == high:
        raise ValueError(f"the range {value} is empty")
    return float(low), float(high)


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

_DERIVED = (
    "_compiled",
    "_runner",
    "_options",
    "_value_ranges",
    "_is_plain",
    "_express",
    "_calls",
    "_box_calls",
    "_member",
)
"""Attributes that a pickle leaves out. Pickles of version 1 hold all but the first, and lose them when opened."""

Seed = Annotated[int | None, optional(integer())]
MaskOverride = Annotated[Kernel | Literal["best_class"] | Any, KERNEL_CODES, optional(label_interpolation)]


@dataclass
class Compose(Container, Respelt):
    """Apply the transforms in order, fused into as few passes as their meaning allows.

    Args:
        bbox_params: A BboxParams, or a dict of its arguments. A call with `bboxes` or `obboxes` needs it.
        keypoint_params: A KeypointParams, or a dict of its arguments. A call with `keypoints` needs it.
        additional_targets: A dict from further keys of the call to their kinds, such as {"image2": "image"}. Beside the
            standard targets, the kinds are "depth", "flow", "disparity", "normals", "intrinsics", "vectors3d" and
            "bboxes3d". In place of a kind, any key may have a dict of its "kind" and of the options "interpolation",
            "fill", "scale", "separate", "holes", "zooms", "y_up", "per_frame" and "regrid", which the manual explains.
        is_check_shapes: Refuse images and masks of different sizes. If False, they all show the same part of the scene.
        strict: Refuse keys that are neither targets nor label fields. Otherwise they pass through.
        mask_interpolation: Overrides that of every transform inside.
        seed: Fixes the draws. See `__call__` for `key`.
        save_applied_params: Also return `applied_transforms`, a list of (name, what it drew).
        fuse: False runs one step at a time. That is slower, and defines what the fused pipeline must mean.
        backend: "cpu" is generated vector code, "triton" generated GPU kernels, and "array" plain NumPy or torch, which
            has gradients. "auto" chooses by where the image is.
        antialias: Widen each interpolation kernel by as much as its pass shrinks the image.
        threads: How many threads may share the images, slices and masks of one call. If over 1, it is also the default
            of `batch`.
        value_range: The (black, white) of a float image, or None if colour steps must never clamp. "auto" is (0, 1) for
            images and None for volumes.
        sided_ids: A dict from the name of a mask or a label field to the (left, right) pairs of ids that trade places
            in a mirror.
    """

    transforms: Transforms
    bbox_params: Annotated[BboxParams | Any, _params(BboxParams)] = None
    keypoint_params: Annotated[KeypointParams | Any, _params(KeypointParams)] = None
    additional_targets: Annotated[dict[str, Any] | Any, NoneReadsAs(lambda _: {}), optional(declared_targets)] = None
    p: Probability = 1.0
    is_check_shapes: Flag = True
    strict: Flag = False
    mask_interpolation: MaskOverride = None
    seed: Seed = None
    save_applied_params: Flag = False
    _: KW_ONLY
    fuse: Flag = True
    backend: BackendName = "auto"
    antialias: Flag = False
    threads: Annotated[int, integer(1, MOST_THREADS)] = 1
    value_range: Annotated[tuple[float, float] | Any, optional(_value_range)] = "auto"
    sided_ids: Annotated[dict[str, Any] | None, optional(pairs_by_name)] = None

    _records = False
    _objects = Objects
    """The class that moves boxes and keypoints. A stand-in has one with its own library's rules."""
    _checks_range = True
    """Whether floats far outside the value range are an error."""
    _compiled = None
    """The Pipeline that was made from the arguments as they are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend != "array":
            preload()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "seed":
            self._stream = Stream(self.seed)
            self._forget_generators()
            if self.seed is not None:
                self._seed_members(self.seed)
        elif name[0] != "_":
            self._compiled = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name not in _DERIVED})

    def _pipeline(self) -> Pipeline:
        if self._changed:
            self._settle()
        if self._compiled is None:
            # A runner outlives edits, since it knows what a GPU's kernel must hold.
            runner = vars(self).get("_runner")
            self._runner = runner if runner and runner.name == self.backend else Runner(self.backend)
            names = "is_check_shapes", "fuse", "antialias", "threads", "value_range", "sided_ids"
            formats = self.bbox_params, self.keypoint_params, self._stored("additional_targets")
            rest = [getattr(self, name) for name in (*names, "_objects", "_checks_range")]
            settings = Settings(self, self._runner, *formats, *rest)
            self._compiled = Pipeline(settings, self._draw, self._is_plain)
        return self._compiled

    @property
    def _is_plain(self) -> bool:
        """Whether a draw only gives each member its turn."""
        extras = self._records or self.save_applied_params or self._stored("mask_interpolation")
        is_overridden = type(self)._fire_members is not Compose._fire_members or type(self)._draw is not Compose._draw
        return self.p == 1 and not extras and not is_overridden

    def _stored(self, name: str) -> Any:
        """An argument as it is stored, which is not always how it reads back."""
        return vars(self).get(name, getattr(Compose, name))

    def _roles(self) -> dict[str, str]:
        return roles_of(self._stored("additional_targets"))

    def _label_fields(self) -> list[str]:
        return label_fields_of(self.bbox_params, self.keypoint_params)

    def _check(self) -> None:
        fields, roles = self._label_fields(), self._roles()
        for field in fields:
            owned = roles.get(field) in OWNABLE and self.bbox_params and field in (self.bbox_params.label_fields or ())
            if (field in roles and not owned) or fields.count(field) > 1:
                raise ValueError(f"the label field {field!r} is a target that can't belong to boxes, or is named twice")
        kinds = {**roles, **{name: target_of(entry).kind for name, entry in (self.additional_targets or {}).items()}}
        for name in self.sided_ids or ():
            if not (kinds[name].startswith("mask") if name in kinds else name in fields):
                raise ValueError(f"sided_ids: {name!r} is neither a mask nor a label field")
        for member in self._called_members():
            member.add_targets(self.additional_targets)

    def __call__(
        self, *args: Any, force_apply: bool = False, key: Any = None, out: Any = None, **data: Any
    ) -> dict[str, Any]:
        """Augment the targets in `data`, and return them with its other keys untouched.

        key: an integer, a string or a tuple of them. The same seed and key give the same draw, anywhere.
        out: the array or tensor to write the image into, or a dict of them by target.
        force_apply: ignore this pipeline's own `p`.
        """
        if self._may_be_member and self._host:
            return upcalls.alone().call_alone(self, *args, force_apply=force_apply, key=key, out=out, **data)
        if args or self.strict or not (pipeline := self._compiled):
            pipeline = self._admit(args, data)
        pipeline.call(self._stream.next() if key is None else mix(self._stream.keyed, key), data, out, force_apply)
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
        pipeline = self._admit(args, data)
        same = parsed("batch: same_on_batch", flag, same_on_batch)
        threads = parsed("batch: threads", optional(integer(1, MOST_THREADS)), threads)
        output = OutputOptions(
            out,
            parsed("batch: dtype", optional(float_name), dtype),
            parsed("batch: channels_last", flag, channels_last),
        )
        if out is not None and channels_last:
            raise ValueError("batch: `out` has its own layout, so channels_last can't apply")
        threads = threads or (self.threads if self.threads > 1 else None)
        return Batch(pipeline, data).run(partial(self._seeds, keys, same), output, threads)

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
        """The passes that this call would run and why each ends, and who draws in Python. It uses up no draw."""
        pipeline = self._admit(args, data)
        seed = self._stream.peek() if key is None else mix(self._stream.keyed, key)
        return pipeline.explain(seed, Sample(pipeline.settings, data), force_apply)

    def prepare(self, **example: Any) -> "Compose":
        """Compile now what calls with targets like these will need, and return this pipeline. It uses up no draw.

        It runs every member on the example some hundred times, your own transforms too.
        """
        runner, twin = self._pipeline().settings.runner, evened(self)
        twin._runner = runner
        for pipeline in (twin, self):
            exercise(partial(pipeline, **example), runner.made)
        return self

    def set_random_seed(self, seed: int | None) -> None:
        self.seed = seed

    def _seed_calls(self, seed: int | None) -> None:
        self._stream = Stream(seed)
        self._seed_members(seed)

    def set_mask_interpolation(self, mask_interpolation: Any) -> None:
        if mask_interpolation is not None:
            self.mask_interpolation = mask_interpolation

    @property
    def processors(self) -> Mapping[str, Any]:
        """Its `bbox_params` and `keypoint_params`, as in `processors["bboxes"].params`, or those of its host."""
        return super().processors or processors_of(self)

    @processors.setter
    def processors(self, processors: Mapping[str, Any]) -> None:
        self.set_processors(processors)

    def add_targets(self, additional_targets: Mapping[str, Any] | None) -> None:
        self.additional_targets = with_further_targets(self.additional_targets, additional_targets)

    @property
    def available_keys(self) -> set[str]:
        """The keys of a call that its members change or read, and its label fields."""
        labels = ["labels"] if self.bbox_params or self.keypoint_params else []
        return {*super().available_keys, *(self.additional_targets or ()), *self._label_fields(), *labels}

    def _admit(self, args: tuple[Any, ...], data: dict[str, Any]) -> Pipeline:
        if args:
            raise TypeError("Compose: pass targets by name, as in augment(image=image)")
        pipeline = self._pipeline()
        if self.strict:
            known = {*self._roles(), *self.available_keys, *GRID_KEYS, "epoch"}
            for name in data.keys() - known:
                raise ValueError(f"Compose: with strict=True, {name!r} is not a target{suggestion(name, known)}")
        return pipeline

    def _draw(self, seed: int, frame: Frame, force: bool) -> None:
        rng = Rng(seed)
        if self._records or self.save_applied_params:
            frame.log = []
        if force or self.p == 1 or rng.random() < self.p:
            self._enter(rng, frame)
        if self.save_applied_params:
            applied = [(d.transform._name or type(d.transform).__name__, params_of(d)) for d in frame.log or ()]
            frame.contents.data["applied_transforms"] = applied

    @property
    def _takes_turns(self) -> bool:
        is_default = all(self._stored(name) == getattr(Compose, name) for name in (*WHOLE_CALL, "seed"))
        return is_default and self._is_plain

    def _turns(self, rng: Rng) -> Turns:
        return [(place, place, False) for place in range(len(self.transforms))]

    def _suits(self, name: str, value: Any) -> bool:
        """Whether a Compose inside this one may have this value for one of the arguments of the WHOLE_CALL."""
        return value in (getattr(Compose, name), getattr(self, name), {})

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        if frame.pipeline.root is not self and not self._takes_turns:
            if self._records or self.save_applied_params:
                raise ValueError(f"{type(self).__name__}: only the outermost pipeline can record its draws")
            for name in WHOLE_CALL:
                if not frame.pipeline.root._suits(name, getattr(self, name)):
                    raise ValueError(f"Compose: set {name} on the outermost pipeline, not on a nested one")
            if self.seed is not None:
                rng = rng.reseeded(mix(self._stream.keyed, rng.integer(0, 2**64 - 1)))
        outer = frame.mask_kernel
        frame.mask_kernel = outer or self._stored("mask_interpolation")
        fire_in_turn(self.transforms, rng, frame)
        frame.mask_kernel = outer
