from tests.catalogue import Row

LINE = {"blur_limit": (9, 9), "allow_shifted": False, "angle_range": (25, 25)}
LENS = {"primary_distortion_limit": (0.2, 0.2), "secondary_distortion_limit": (-0.3, -0.3)}


def kernels(down, up):
    return {"interpolation_pair": {"downscale": down, "upscale": up}}


ROWS = [
    Row("Blur", {"blur_limit": (5, 5)}),
    *(Row("MedianBlur", {"blur_limit": (size, size)}) for size in (5, 9)),
    *(Row("MotionBlur", {**LINE, "direction_range": (way, way)}) for way in (-0.4, 0.7)),
    Row("MotionBlur", fixed=False),
    Row("AdvancedBlur", fixed=False),
    Row("Defocus", {"radius": (5, 5), "alias_blur": (0.5, 0.5)}),
    Row("Defocus", {"radius": (9, 9), "alias_blur": (0.2, 0.2)}),
    Row("Sharpen", {"alpha": (0.4, 0.4), "lightness": (0.7, 0.7)}),
    Row("Sharpen", {"method": "gaussian"}, fixed=False),
    Row("Emboss", {"alpha": (0.4, 0.4), "strength": (0.6, 0.6)}),
    Row("UnsharpMask", {"blur_limit": (7, 7), "alpha": (0.9, 0.9)}),
    Row("RingingOvershoot", {"blur_limit": (11, 11), "cutoff": (1.1, 1.1)}),
    Row("ZoomBlur", {"max_factor": (1.2, 1.2), "step_factor": (0.03, 0.03)}),
    *(Row("GlassBlur", {"mode": mode}, fixed=False) for mode in ("fast", "exact")),
    *(Row("ChromaticAberration", {**LENS, "mode": mode}, channels=(3,)) for mode in ("green_purple", "red_blue")),
    Row("ChromaticAberration", {**LENS, "mode": "random", "interpolation": 2}, channels=(3,)),
    Row("Morphological", hides=True),
    Row("Morphological", {"scale": (6, 9), "operation": "erosion"}, hides=True),
    Row("Downscale", fixed=False),
    Row("Downscale", {"scale_range": (0.38, 0.38), **kernels(3, 2)}),
    Row("Downscale", {"scale_range": (0.57, 0.57), **kernels(1, 1)}),
    *(
        Row("ImageCompression", {"compression_type": kind, "quality_range": (20, 20)}, stepped=True)
        for kind in ("jpeg", "webp")
    ),
    Row("Superpixels", {"p_replace": (1, 1), "max_size": None}, stepped=True),
    Row("Superpixels", {"p_replace": (1, 1), "n_segments": (40, 40)}, stepped=True),
]
