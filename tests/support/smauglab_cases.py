"""The configs on which SmaugLab's results were recorded, and what is compared."""

import numpy as np

from tests.support.scans import phantom

DRAWS = 120
RETAINED = {"retain_stats": True}
FIXED = {
    **{name: {} for name in ("Log1p", "Sqrt", "Sin", "Inverse", "HistogramEqualization", "Laplace", "Scharr")},
    **dict.fromkeys(("Exp", "Sigmoid", "Inverse retained"), RETAINED),
    "Scharr signed": {"absolute": False, "retain_stats": False},
    "Brightness": {"brightness_range": [1.3, 1.3], "in_seg": 1.0},
    "Contrast": {"contrast_range": [1.2, 1.2], "out_seg": 1.0},
    "Gamma": {"gamma_range": [0.8, 0.8]},
    "InvGamma": {"gamma_range": [1.4, 1.4], **RETAINED},
    "BiasField": {"coefficients": [0.1, 0.1], "invert": True},
    "FlipTransform": {"flip_axis": [1]},
    "LowResTransform": {"scale": [0.6, 0.6]},
    "CropTransform": {"crop": [0.6, 0.6], "pos": [0.41, 0.41]},
    "Affine": {"degrees": [[5, 5], [10, 10], [20, 20]], "translate": None, "scale": [0.8, 0.8], "shears": None},
    "ZscoreNormalization": {},
}
RANDOM = {
    **{name: {} for name in ("Affine", "GaussianNoise", "GaussianBlur", "UnsharpMask", "RandConv", "AcqTransform")},
    **{name: {} for name in ("Palette", "PaletteSynthesis", "SynthSeg", "RedistributeSeg", "BiasField")},
    "Affine shifted": {"degrees": 0, "shears": 0, "scale": [1, 1], "translate": [0.3, 0.1, 0]},
    "Affine sheared": {"degrees": 0, "shears": [10, 0, 0, 0, 0, -20], "scale": [1, 1], "translate": None},
    "FlipTransform": {"flip_axis": [0, 2]},
    "CropTransform": {"crop": [0.4, 1]},
    "Clamp": {"max_clamp_amount": 0.45},
    "Laplace": {"mix_prob": 0.5, "in_seg": 0.5, "out_seg": 0.5, "mix_in_out": True, **RETAINED},
    "RedistributeSeg confined": {"in_seg": 1.0, "retain_stats": False},
    "SynthSeg completed": {"em_label_completion": True},
    "PaletteSynthesis mixed": {
        "initial_partitioner": {"type": "em_gmm"},
        "refinement_partitioners": [{"type": "em_gmm"}],
    },
    "DomainTransfer": {"source_label": "a", "blend_targets": 2, "p_class_mix": 0.5},
}

_CHANCES = {
    "FlipTransform": 0.5,
    "Palette": 0.25,
    **dict.fromkeys(["GaussianNoise", "InvGamma", "Log1p", "Sqrt", "Sin", "Exp", "Sigmoid"], 0.1),
    **dict.fromkeys(["Brightness", "Contrast", "BiasField"], 0.15),
    **dict.fromkeys(["RandConv", "GaussianBlur", "AcqTransform"], 0.2),
    **dict.fromkeys(["Inverse", "HistogramEqualization", "Scharr", "UnsharpMask", "LowResTransform"], 0.25),
    "CropTransform": 0.25,
    "Gamma": 0.3,
    "RedistributeSeg": 0.4,
}
_ARGUMENTS = {
    **dict.fromkeys(["Inverse", "Gamma", "InvGamma", "Log1p", "Sqrt", "Sin", "Exp", "Sigmoid", "BiasField"], RETAINED),
    **{name: {"mix_prob": 0.5, **RETAINED} for name in ("HistogramEqualization", "Scharr", "RandConv")},
    "UnsharpMask": {"mix_prob": 0.5},
    "CropTransform": {"crop": [0.5, 1]},
}
DEFAULT = {"GPU": {f"Random{name}GPU": {"p": p, **_ARGUMENTS.get(name, {})} for name, p in _CHANCES.items()}}
"""It has the transforms and the chances of SmaugLab's default config, and needs the same kinds of step."""


def config(case, arguments, bank=None):
    name = case.split()[0]
    name = f"{name}GPU" if name in ("PaletteSynthesis", "ZscoreNormalization") else f"Random{name}GPU"
    return {"GPU": {name: {**arguments, "p": 1.0, **({"bank_path": str(bank)} if "Domain" in name else {})}}}


def write_bank(path):
    ramp, powers = np.linspace(0, 1, 32, dtype=np.float32), np.float32([[0.5], [1], [2], [3]])
    curves = {"a__a": ramp**powers, "a__b": 1 - ramp**powers, "a__c": ramp ** powers[::-1]}
    np.savez(path, labels=np.array(["a", "b", "c"]), L=32, num_classes=4, **curves)


def sample():
    """As SmaugLab takes them, but for the batch's axis."""
    volume, labels = phantom((16, 19, 22))
    return ((volume - 50) / 60).transpose(3, 0, 1, 2), labels[None].astype(np.float32)


def features(volume, labels):
    before, regions = (array[0] for array in sample())
    volume, labels = volume[0], labels[0]
    centre = np.argwhere(labels == 1).mean(axis=0) if (labels == 1).any() else [0, 0, 0]
    spreads = volume.std(), volume[regions == 2].std(), abs(volume - before).mean()
    steps = [abs(np.diff(volume, axis=axis)).mean() for axis in range(3)]
    return [volume.mean(), volume.min(), volume.max(), volume[regions == 1].mean(), *spreads, *steps, *centre]
