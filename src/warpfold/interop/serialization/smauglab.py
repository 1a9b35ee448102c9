"""SmaugLab's config files as pipelines."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from ...arguments import Parser, flag, integer, number, one_of, sequence, suggestion
from ...arguments.checked import parsers_of
from ...compose import Compose
from ...transforms import intensity, smauglab, volumes
from ..nnunet_call import NnUNetCompose

_ORDER = (
    "FlipTransform Affine SynthSeg Palette PaletteSynthesis DomainTransfer Inverse HistogramEqualization "
    "RedistributeSeg Scharr Laplace UnsharpMask RandConv Clamp GaussianNoise GaussianBlur Brightness Gamma InvGamma "
    "Contrast Log1p Sqrt Sin Exp Sigmoid LowResTransform AcqTransform CropTransform BiasField ZscoreNormalization"
)
_GPU = {
    kind.__name__: kind
    for name in _ORDER.split()
    for kind in [getattr(smauglab, f"Random{name}GPU", None) or getattr(smauglab, f"{name}GPU")]
}
"""The classes that the GPU section may name, in the order in which SmaugLab applies them by default."""
GPU_NAMES = tuple(_GPU)
_FUNCTIONS = "Log1p", "Sqrt", "Sin", "Exp", "Sigmoid"
_GEOMETRY = "RandomFlipTransformGPU", "RandomAffineGPU", "RandomCropTransformGPU"
_TRANSFERS = *list(_GPU)[2:13], *(f"Random{name}GPU" for name in _FUNCTIONS), "RandomBiasFieldGPU"
"""The transforms of the bucket that a config calls "ta". A bucket is a group that fires, or is shuffled, together."""

_INERT = {
    "RandomAffineGPU": "align_corners",
    "RandomLaplaceGPU": "absolute",
    "RandomSynthSegGPU": "flip_axis n_neutral_labels nonlin_scale nonlin_std rotation_bounds scaling_bounds "
    "shearing_bounds svf_integration_steps translation_bounds",
    "LaplaceConvTransform": "absolute",
    "GaussianBlurTransform": "benchmark",
    "SpatialTransform": "bg_style_seg_sampling",
}
"""Arguments that change nothing in SmaugLab's own pipelines either, by class. Nor does any `keepdim`."""
_FIXED: dict[str, dict[str, Any]] = {
    "RandomSynthSegGPU": {
        **dict.fromkeys(["data_res", "thickness", "generation_classes", "generation_labels", "output_labels"]),
        "prior_means": None,
        "prior_stds": None,
        "prior_distributions": "uniform",
        "atlas_res": 1,
        "n_channels": 1,
        "randomise_res": True,
        "normalise": True,
        "em_same_on_batch": False,
    },
    "RedistributeTransform": {"classes": None},
    "SpatialTransform": {"align_corners": False, "seg_tiebreak": "nearest", "border_mode_seg": "zeros"},
}
"""Arguments of which only the default is supported."""
_NULLABLE = {("RandomAffineGPU", name) for name in ("translate", "scale", "shears")}
"""The arguments for which null is a value of its own, and does not stand for the default."""

Maker = Callable[..., Any]
_probability = number(0, 1)


class _Entry(NamedTuple):
    """How a section's entry becomes a transform, and the arguments that it takes."""

    make: Maker
    parsers: Mapping[str, Parser | None]


def _as_it_is(kind: Any) -> _Entry:
    """Return the entry of a class that takes the config's arguments under their own names."""
    return _Entry(kind, parsers_of(kind))


def _renaming(kind: Any, fixed: Mapping[str, Any] = {}, /, **names: str) -> _Entry:
    """Return the entry of a class whose arguments have other names than in the config.

    `names` gives our name for each of the config's. One that starts with "not " is a switch the other way round.
    `fixed` has our arguments' values where the config gives none.
    """

    def make(p: float = 1.0, **given: Any) -> Any:
        renamed = {names[old]: value for old, value in given.items()}
        arguments = {
            new.removeprefix("not "): not value if new.startswith("not ") else value for new, value in renamed.items()
        }
        return kind(**{**fixed, **arguments}, p=p)

    return _Entry(make, {old: parsers_of(kind)[new.removeprefix("not ")] for old, new in {**names, "p": "p"}.items()})


def _low_resolution(ignore_axes: Any = (), **given: Any) -> Any:
    made = _LOW_RESOLUTION.make(**given)
    made.axes = [axis for axis in range(3) if axis not in ignore_axes]
    return made


def _unsupported(*switches: str) -> _Entry:
    """Return an entry that is accepted only while it does nothing.

    SmaugLab hands these switches to TorchIO, with settings that its configs don't show.
    """

    def make(p: float = 1.0, **given: Any) -> None:
        if p and (on := [name for name in switches if given.get(name)]):
            raise ValueError(f"{', '.join(on)} is not supported; use TorchIO's own, through warpfold.fuse")

    return _Entry(
        make, {**dict.fromkeys([*switches, "random_pick", "second_channel_is_labels"], flag), "p": _probability}
    )


_CHANNELS = {"p_per_channel": "p_per_channel", "synchronize_channels": "not per_channel"}
_RETAINS = {"retain_stats": "retain_stats"}
_GAMMA = {"gamma": "gamma", "p_retain_stats": "p_retain_stats", **_CHANNELS}
_LOW_RESOLUTION = _renaming(
    intensity.SimulateLowResolution,
    scale="scale",
    synchronize_axes="not per_axis",
    allowed_channels="channels",
    **_CHANNELS,
)
_CPU = {
    "LaplaceConvTransform": _renaming(smauglab.RandomLaplaceGPU, **_RETAINS),
    "ScharrConvTransform": _renaming(
        smauglab.RandomScharrGPU, {"retain_stats": False}, absolute="absolute", **_RETAINS
    ),
    **{f"{name}Transform": _renaming(_GPU[f"Random{name}GPU"], **_RETAINS) for name in _FUNCTIONS},
    "HistogramEqualTransform": _renaming(smauglab.RandomHistogramEqualizationGPU, **_RETAINS),
    "RedistributeTransform": _renaming(
        smauglab.RandomRedistributeSegGPU, {"retain_stats": False}, in_seg="in_seg", **_RETAINS
    ),
    "ShapeTransform": _as_it_is(smauglab.ShapeTransform),
    "ArtifactTransform": _unsupported("motion", "ghosting", "spike", "bias_field", "blur", "noise", "swap"),
    "SpatialCustomTransform": _unsupported("flip", "affine", "elastic", "anisotropy"),
    "SpatialTransform": _as_it_is(volumes.SpatialTransform),
    "GaussianNoiseTransform": _renaming(intensity.GaussNoise3D, noise_variance="std", **_CHANNELS),
    "GaussianBlurTransform": _renaming(
        intensity.GaussianBlur3D, {"sigma": (1, 5)}, blur_sigma="sigma", synchronize_axes="not per_axis", **_CHANNELS
    ),
    "MultiplicativeBrightnessTransform": _renaming(
        intensity.ScaleIntensity, {"balanced": True}, multiplier_range="factor", **_CHANNELS
    ),
    "ContrastTransform": _renaming(
        intensity.Contrast3D, {"balanced": True}, contrast_range="factor", preserve_range="preserve_range", **_CHANNELS
    ),
    "SimulateLowResolutionTransform": _Entry(
        _low_resolution, {**_LOW_RESOLUTION.parsers, "ignore_axes": sequence(integer(0, 2))}
    ),
    "InvertedGammaTransform": _renaming(intensity.Gamma3D, {"p_invert": 1, "balanced": True}, **_GAMMA),
    "GammaTransform": _renaming(intensity.Gamma3D, {"balanced": True}, p_invert_image="p_invert", **_GAMMA),
    "MirrorTransform": _renaming(volumes.Flip3D, allowed_axes="axes"),
    "ZscoreNormalization": _renaming(intensity.ZNormalization),
}
_SETTINGS: dict[str, tuple[Any, Maker]] = {
    "mode": ("sequential", one_of("sequential", "random_order", "random_order_ta")),
    "order": ("registry", one_of("registry", "config")),
    "same_on_batch": (True, flag),
}
"""The default and the parser of each key under "pipeline"."""
_BUCKETS: dict[str, tuple[Any, Maker]] = {
    **dict.fromkeys(["ta_probability", "ge_probability"], (1.0, _probability)),
    **dict.fromkeys(["ta_random_order", "ge_random_order"], (True, flag)),
}
"""The default and the parser of each key under "random_choose"."""


def is_config(plain: object) -> bool:
    return isinstance(plain, Mapping) and "transform" not in plain and not {"GPU", "CPU"}.isdisjoint(plain)


class _Reader:
    """Reads the parts of a config, and collects their problems, so that all can be reported at once."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def entries(self, where: str, given: object, known: Collection[str]) -> dict[str, Any]:
        """Return a dict's entries with known keys, and note the others. A key that starts with "_" is a comment."""
        if not isinstance(given, Mapping):
            self.problems.append(f"{where}: expected a dict, not {given!r}")
            return {}
        named = {name: value for name, value in given.items() if not str(name).startswith("_")}
        self.problems += [
            f"{where}: unknown {name!r}{suggestion(str(name), known)}" for name in named if name not in known
        ]
        return {name: value for name, value in named.items() if name in known}

    def attempt(self, where: str, make: Maker, *args: Any, **kwargs: Any) -> Any:
        """Return what `make` does. If it refuses its arguments, note the problem and return None."""
        try:
            return make(*args, **kwargs)
        except (TypeError, ValueError) as error:
            self.problems.append(f"{where}: {str(error).removeprefix(where.rpartition('.')[2] + ': ')}")
            return None

    def settings(self, where: str, given: Mapping[str, Any], table: Mapping[str, tuple[Any, Maker]]) -> dict[str, Any]:
        """Return the parsed value, or the default, of each setting in the table."""
        return {
            name: self.attempt(f"{where}.{name}", parse, given.get(name, usual))
            for name, (usual, parse) in table.items()
        }

    def transform(self, section: str, name: str, given: object, entry: _Entry) -> Any:
        """Return the transform of one entry, or None if it has problems or does nothing."""
        where = f"{section}.{name}"
        fixed = _FIXED.get(name, {})
        inert = ["keepdim", *_INERT.get(name, "").split()]
        make, parsers = entry
        arguments = self.entries(where, given, [*parsers, *fixed, *inert])
        for argument in arguments.keys() & fixed.keys():
            if arguments[argument] != fixed[argument]:
                self.problems.append(f"{where}: {argument}: only {fixed[argument]!r} is supported")
        # Null stands for the default. Each is tried alone first, so that one bad argument doesn't hide another.
        arguments = {
            key: value
            for key, value in arguments.items()
            if key in parsers and (value is not None or (name, key) in _NULLABLE)
        }
        earlier = len(self.problems)
        for key, value in arguments.items():
            if parse := parsers[key]:
                self.attempt(f"{where}: {key}", parse, value)
        return self.attempt(where, make, **arguments) if len(self.problems) == earlier else None

    def section(self, name: str, given: object, table: Mapping[str, _Entry], order: str) -> dict[str, Any]:
        """Return a section's transforms by name, in the table's order unless `order` is "config"."""
        entries = self.entries(name, given, table)
        ordered = entries if order == "config" else [key for key in table if key in entries]
        made = {key: self.transform(name, key, entries[key], table[key]) for key in ordered}
        return {key: transform for key, transform in made.items() if transform is not None}


def gpu_transform(name: str, arguments: Mapping[str, Any]) -> Any:
    """Return the transform of one entry of the GPU section. A ValueError lists the entry's problems."""
    reader = _Reader()
    made = reader.transform("GPU", name, arguments, _as_it_is(_GPU[name]))
    if reader.problems:
        raise ValueError("; ".join(reader.problems))
    return made


def gpu_bucket(members: list[Any], random_order: bool, same_on_batch: bool, p: float) -> smauglab.RandomChooseGPU:
    """Return a bucket of these members. If it draws for each sample, no member shares a draw between samples."""
    for member in members:
        member.same_on_batch &= same_on_batch
    return smauglab.RandomChooseGPU(members, random_order, same_on_batch, p)


def _arranged(made: Mapping[str, Any], mode: str, same: bool, buckets: Mapping[str, Any]) -> list[Any]:
    """Return the members of the GPU pipeline, in the order and the buckets of this mode.

    `same` is the pipeline's `same_on_batch`. If it is on, it is also set on each transform outside the buckets.
    """
    first = (*_GEOMETRY, "RandomLowResTransformGPU") if mode == "random_order" else _GEOMETRY
    leading = [transform for name, transform in made.items() if name in first]
    transfers = [transform for name, transform in made.items() if name in _TRANSFERS]
    general = [transform for name, transform in made.items() if name not in (*first, *_TRANSFERS)]
    if mode == "sequential":
        outside_buckets = list(made.values())
    else:
        outside_buckets = leading if mode == "random_order" else [*leading, *general]
    for transform in outside_buckets:
        transform.same_on_batch |= same
    if mode == "sequential":
        return outside_buckets
    shuffles = mode == "random_order" and buckets["ta_random_order"]
    leading.append(gpu_bucket(transfers, shuffles, same, buckets["ta_probability"]))
    if mode == "random_order_ta":
        return leading + general
    return [*leading, gpu_bucket(general, buckets["ge_random_order"], same, buckets["ge_probability"])]


def pipeline_of(config: Mapping[str, Any], section: str | None = None) -> Compose:
    """Return the pipeline of one section. Every section is checked, and all problems are reported together."""
    reader = _Reader()
    top = reader.entries("the config", config, ["GPU", "CPU", "pipeline"])
    given = reader.entries("pipeline", top.get("pipeline", {}), [*_SETTINGS, "random_choose"])
    mode, order, same = reader.settings("pipeline", given, _SETTINGS).values()
    buckets = reader.settings(
        "random_choose", reader.entries("random_choose", given.get("random_choose", {}), _BUCKETS), _BUCKETS
    )
    made = {
        name: reader.section(name, top[name], table, order)
        for name, table in (("GPU", {name: _as_it_is(kind) for name, kind in _GPU.items()}), ("CPU", _CPU))
        if name in top
    }
    section = section or next(iter(made))
    if section not in made:
        reader.problems.append(f"it has no section {section!r}, only {' and '.join(made)}")
    if reader.problems:
        heading = "1 problem:" if len(reader.problems) == 1 else f"{len(reader.problems)} problems:"
        raise ValueError("\n  ".join([heading, *reader.problems]))
    if section == "CPU":
        return NnUNetCompose(list(made[section].values()))
    return Compose(_arranged(made[section], mode, same, buckets))
