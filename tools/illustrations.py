"""A picture of each transform for the reference: its input, and three draws."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import warpfold as wf
from warpfold.transforms.volumes.base import VolumeTransform

SIDE, DEPTH, GAP = 160, 24, 6
FACE = (47, 6, 95, 63)
"""A box around the astronaut's head, model-labelled."""

SIZE, CUBE = {"height": 110, "width": 130}, {"size": (16, 100, 120)}
ARGUMENTS = {
    **dict.fromkeys(["RandomCrop", "CenterCrop", "Resize", "RandomSizedBBoxSafeCrop", "ClassBalancedCrop"], SIZE),
    **{name: {"height": 80, "width": 80} for name in ["AtLeastOneBBoxRandomCrop", "CropNonEmptyMaskIfExists"]},
    **{name: {"size": (128, 128)} for name in ["RandomResizedCrop", "WarpAroundBox"]},
    **{name: {"max_size": (80, 110, 140)} for name in ["LongestMaxSize", "SmallestMaxSize"]},
    **dict.fromkeys(["CenterCrop3D", "RandomCrop3D", "RandomPatch3D", "Resize3D"], CUBE),
    **{name: {"num_classes": 2} for name in ["MixUp", "CutMix"]},
    **{name: {"limit": 0.5} for name in ["RandomBrightness", "RandomContrast"]},
    **{name: {"percent": (-0.2, 0.2)} for name in ["CropAndPad", "IAACropAndPad"]},
    "AdditiveNoise": {"spatial_mode": "per_pixel"},
    "Affine": {"scale": (0.7, 1.2), "rotate": (-30, 30), "shear": (-15, 15)},
    "Affine3D": {"scale": (0.8, 1.2), "rotate": {"z": (-30, 30)}},
    "Anisotropy3D": {"axes": (1, 2), "downscale_factor_range": (4, 8)},
    "AnnotationArtifacts": {"count_range": (3, 5)},
    "ChromaticAberration": {"primary_distortion_limit": 0.3},
    "ConstrainedCoarseDropout": {"mask_indices": [1], "hole_height_range": (0.3, 0.5), "hole_width_range": (0.3, 0.5)},
    "CoarseDropout3D": {"num_holes_range": (4, 8), "hole_depth_range": (0.5, 1), "fill": 0.8},
    "Colorize": {"black_range": ((0, 0, 0), (90, 90, 90)), "mid_range": ((40, 40, 40), (220, 220, 220))},
    "CornerMosaic": {"size": 80},
    "Crop": {"x_min": 30, "y_min": 0, "x_max": 130, "y_max": 110},
    "CropForeground": {"threshold": 0.1},
    "Cutout": {"max_h_size": 20, "max_w_size": 20},
    "ElasticTransform": {"alpha": 200, "sigma": 10},
    "ElasticTransform3D": {"max_displacement": 25},
    "FancyPCA": {"alpha": 2},
    "GhostingArtifact": {"intensity_range": (0.6, 1)},
    "GibbsRinging": {"retained_fraction_range": (0.15, 0.4)},
    "GridElasticDeform": {"num_grid_xy": (4, 4), "magnitude": 10},
    "GuidedCoarseDropout": {"num_holes_range": (3, 6), "fill": 128},
    "IAAAffine": {"rotate": 30, "shear": 15},
    "IAASuperpixels": {"p_replace": 0.5},
    "ImageCompression": {"quality_range": (5, 20)},
    "JpegCompression": {"quality_lower": 5, "quality_upper": 20},
    "LensFlare": {"intensity_range": (0.8, 1), "bloom_range": (0, 0.02)},
    "LetterBox": {"size": (110, 160), "fill": 114, "position": "random"},
    "MaskIntensity": {"below": 2, "fill": 0.8},
    "Mosaic": {"target_size": (160, 160), "cell_shape": (110, 110)},
    "MultiplicativeNoise": {"multiplier": (0.6, 1.4), "elementwise": True},
    "OpticalDistortion": {"distort_limit": 0.8},
    "Pad": {"padding": (10, 30)},
    "Pad3D": {"padding": (0, 30, 10), "fill": 0.5},
    "PadIfNeeded": {"min_height": 200, "min_width": 200, "position": "random"},
    "PadIfNeeded3D": {"min_zyx": (0, 200, 200), "position": "random", "fill": 0.5},
    "PixelDropout": {"dropout_prob": 0.1},
    "Posterize": {"num_bits": (1, 3)},
    "RandomClampGPU": {"max_clamp_amount": 0.1},
    "RandomCropTransformGPU": {"crop": (0.6, 0.9)},
    "RandomFlipTransformGPU": {"flip_axis": (1, 2)},
    "RandomGaussianNoiseGPU": {"std": 0.2},
    "RandomResizedCrop3D": {**CUBE, "scale": (0.2, 0.6), "ratio": None},
    "RandomScale": {"scale_limit": (-0.5, 0)},
    "RandomSizedCrop": {"min_max_height": (60, 140), "size": (128, 128)},
    "RandomSunFlare": {"src_radius": 80},
    "RandomZoomOut": {"side_range": (1, 2)},
    "ScaleIntensityRange": {"a_min": 0.2, "a_max": 0.6, "clip": True},
    "ScaleJitter": {"target_size": (100, 100), "scale_range": (0.5, 1.5)},
    "ShapeTransform": {"shape_min": 60},
    "Spacing": {"pixdim": (1, 2, 1.5)},
    "SpatialTransform": {"patch_size": (128, 128), "p_rotation": 1, "p_scaling": 1},
    "Superpixels": {"p_replace": (0.4, 0.8)},
    "XYMasking": {"num_masks_x": (1, 3), "num_masks_y": (1, 3), "mask_x_length": (5, 20), "mask_y_length": (5, 20)},
}
"""For the transforms that need arguments, or whose defaults would show nothing at this size."""

UNSEEN = {
    *("Compose", "ReplayCompose", "BboxParams", "KeypointParams", "Lambda", "SanitizeBoundingBoxes"),
    *("ToTensorV2", "ToTensor3D", "ToFloat", "FromFloat", "ToRGB", "LabelPyramid", "UniformTemporalSubsample"),
}
"""These change nothing that a picture would show, and neither do containers."""


@cache
def _photo(name):
    return np.asarray(Image.fromarray(getattr(data, name)()).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _labelled(name, box):
    mask = Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(mask).ellipse(box, fill=1)
    return {"image": _photo(name), "mask": np.asarray(mask), "masks": np.asarray(mask)[None], "bboxes": [box]}


@cache
def _phantom():
    """Shepp and Logan's head, narrower towards both ends of the depth. Each of its levels is a label."""
    flat = Image.fromarray(data.shepp_logan_phantom().astype(np.float32)).rotate(-15)
    slices = []
    for z in np.linspace(-0.8, 0.8, DEPTH):
        side, sheet = round(0.9 * SIDE * (1 - z * z) ** 0.5), Image.new("F", (SIDE, SIDE))
        sheet.paste(flat.resize((side, side), Image.Resampling.NEAREST), ((SIDE - side) // 2,) * 2)
        slices.append(np.asarray(sheet))
    levels, labels = np.unique(np.stack(slices), return_inverse=True)
    labels = labels.reshape(DEPTH, SIDE, SIDE).astype(np.uint8)
    texture = np.random.default_rng(0).normal(1, 0.05, labels.shape)
    return {"volume": (np.sqrt(levels)[labels] * texture).astype(np.float32), "mask3d": labels}


def _sample(name):
    """A photograph, with all that any transform may ask of the call."""
    if name in ("MixUp", "CutMix"):
        return {"images": np.stack([_photo("astronaut"), _photo("chelsea")]), "labels": np.arange(2)}
    if name == "Colorize":
        return {"image": _photo("camera")}
    others = [_labelled(other, (95, 85, 155, 150)) for other in ("coffee", "chelsea", "rocket")]
    return {
        **_labelled("immunohistochemistry" if name == "HEStain" else "astronaut", FACE),
        **dict.fromkeys(["mosaic_metadata", "partner_metadata"], others),
        **{key: [other["image"] for other in others] for key in ["fda_metadata", "hm_metadata", "pda_metadata"]},
        "overlay_metadata": [{"image": _photo("chelsea")[::3, ::3]}],
        "textimage_metadata": [{"text": "warp and weft", "bbox": (0.1, 0.5, 0.9, 0.65)}],
        "cropping_bbox": FACE,
        "dropout_region": 1 - _labelled("astronaut", FACE)["mask"],
        "copy_paste_metadata": [
            {"image": other["image"], "mask": other["mask"], "semantic_mask": other["mask"]} for other in others[:2]
        ],
    }


def _arguments(name, folder):
    """Those that the caption shows, and those that are files or arrays."""
    if name == "TextImage":
        (folder / "font.ttf").write_bytes(ImageFont.load_default(10).font_bytes)
        return {"font_color": (0, 60, 255)}, {"font_path": folder / "font.ttf"}
    if name == "RandomDomainTransferGPU":
        curves = np.linspace(0, 1, 64) ** np.random.default_rng(0).uniform(0.2, 5, (4, 6, 1))
        pairs = dict(zip(["a__a", "a__b", "b__a", "b__b"], curves))
        np.savez(folder / "bank.npz", labels=["a", "b"], num_classes=6, L=64, **pairs)
        return {"any_source": True}, {"bank_path": str(folder / "bank.npz")}
    return ARGUMENTS.get(name, {}), {"templates": _photo("coffee")} if name == "TemplateTransform" else {}


def _shown(sample):
    """The first image or the middle slice, in 8 bits. Floats that leave 0..1 by far are stretched to fit."""
    if "volume" in sample:
        pixels = sample["volume"][len(sample["volume"]) // 2]
    else:
        pixels = sample["images"][0] if "images" in sample else sample["image"]
    if pixels.dtype.kind == "f":
        low, high = (0, 1) if -0.5 < pixels.min() <= pixels.max() < 1.6 else np.percentile(pixels, [0.5, 99.5])
        pixels = (np.clip((pixels - low) / (high - low), 0, 1) * 255).astype(np.uint8)
    return Image.fromarray(pixels).convert("RGB")


def _side_by_side(pictures):
    sheet = Image.new(
        "RGB", (sum(picture.width + GAP for picture in pictures), max(picture.height for picture in pictures)), "white"
    )
    left = 0
    for picture in pictures:
        sheet.paste(picture, (left, 0))
        left += picture.width + GAP
    return sheet


def illustration(kind):
    """The picture and the call that made it, or None if there is nothing to see."""
    name = kind.__name__
    if name in UNSEEN or issubclass(kind, wf.BaseCompose):
        return None
    is_3d = issubclass(kind, VolumeTransform)
    sample = {**_phantom(), "affine": np.diag([1.0, -1.0, 1.0, 1.0])} if is_3d else _sample(name)
    boxes = wf.BboxParams("pascal_voc", label_fields=["masks"]) if "bboxes" in sample else None
    with TemporaryDirectory() as folder:
        shown, hidden = _arguments(name, Path(folder))
        pipeline = wf.Compose([kind(**shown, **hidden, p=1)], boxes, seed=0, backend="array")
        results = [pipeline(**sample, key=key) for key in range(3)]
    arguments = [*(f"{key}=..." for key in hidden), *(f"{key}={value!r}" for key, value in shown.items()), "p=1"]
    return _side_by_side([_shown(targets) for targets in (sample, *results)]), f"{name}({', '.join(arguments)})"
