"""Albumentations 2.0.8 has none of these, so no row is `fixed`. tests/transforms/albumentations_x compares them."""

from functools import partial

from tests import catalogue
from tests.support.pictures import photo, smooth

Row = partial(catalogue.Row, fixed=False)

ROWS = [
    Row("AnnotationArtifacts", {"count_range": (4, 8)}),
    Row("AtmosphericFog"),
    Row("BBoxSubsetSafeRandomCrop", {"erosion_rate": 0.1}, moves=True),
    Row("ChannelSwap", channels=(3,)),
    Row("Colorize", {"black_range": ((0, 0, 40), (30, 30, 90)), "mid_range": ((90, 60, 0), (200, 160, 90))}),
    Row("Dithering", {"method": "ordered", "n_colors": 8}, stepped=True),
    Row("Enhance"),
    Row("ExposureMatching"),
    Row("FilmGrain"),
    Row("GibbsRinging"),
    Row("GridMask", {"fill_mask": 0}, hides=True),
    Row(
        "GuidedCoarseDropout",
        {"num_holes_range": (2, 4)},
        hides=True,
        data={"dropout_region": smooth(121, 163)[..., 0] > 128},
    ),
    Row("Halftone", stepped=True),
    Row("KSpaceSpikeNoise"),
    Row("LensFlare"),
    Row("LetterBox", {"size": (140, 150)}, moves=True),
    Row("ModeFilter", stepped=True),
    Row("PhotoMetricDistort", channels=(1, 3)),
    Row("PixelSpread", hides=True),
    Row("RicianNoise"),
    Row("StochasticConvolution", {"strength_range": (0.1, 0.3)}),
    Row("Vignetting"),
    Row(
        "WaterRefraction",
        {"amplitude_range": (0.005, 0.01), "wavelength_range": (0.6, 0.8), "border_mode": 0},
        moves=True,
    ),
]

X_VOLUME_ROWS = [
    Row("Anisotropy3D"),
    Row("GhostingArtifact"),
    Row("GridShuffle3D", moves=True),
    Row("MotionArtifact"),
    Row("RandomResizedCrop3D", {"size": (6, 7, 9)}, moves=True),
]

X_APART_ROWS = [
    Row("CopyAndPaste", hides=True, data={"copy_paste_metadata": [{"image": photo(40, 50), "bbox": (5, 5, 45, 30)}]}),
    Row("UniformTemporalSubsample", {"num_frames": 3}),
]
"""One adds objects and the other needs a clip, so the shared checkers can't take them."""
