"""Rows for tests/transforms/test_intensity.py, whose checkers take volumes."""

from tests.catalogue import Row

ROWS = []

INTENSITY_ROWS = [
    Row("BiasField", fixed=False),
    Row("Contrast3D", fixed=False),
    Row("Contrast3D", {"preserve_range": False, "balanced": True, "per_channel": False}, fixed=False),
    Row("Gamma3D", fixed=False),
    Row("Gamma3D", {"p_invert": 0.5, "p_retain_stats": 0.5, "balanced": True}, fixed=False),
    Row("GaussNoise3D", {"std": (1, 2), "mean": 3}, fixed=False),
    Row("GaussianBlur3D", fixed=False),
    Row("GaussianBlur3D", {"axes": (0, 2), "per_channel": False, "per_axis": False}, fixed=False),
    Row("MaskIntensity", {"below": 1, "fill": 5}),
    Row("Motion3D", {"translation": 2}, fixed=False),
    Row("ScaleIntensity", fixed=False),
    Row("ScaleIntensityRange", {"a_min": 20, "a_max": 200, "clip": True}),
    Row("ShiftIntensity", {"offset": 10}, fixed=False),
    Row("SimulateLowResolution", fixed=False),
    Row("SimulateLowResolution", {"per_axis": True, "per_channel": False, "downscale": "linear"}, fixed=False),
    *(Row("ZNormalization", {"over": over}) for over in ("all", "above_mean", "nonzero", "mask")),
]
