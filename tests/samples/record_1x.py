"""Records what a real Albumentations 1.x does, for test_old_spellings.py. From the repository's root:

pip install --target /tmp/old albumentations==1.3.1
PYTHONPATH=/tmp/old python -m tests.samples.record_1x
"""

import enum
import inspect
import json
import random
import warnings
from pathlib import Path

import numpy as np

from tests.support.pictures import photo, smooth

HERE = Path(__file__).parent
REQUIRED = {"height": 30, "width": 40, "min_max_height": (20, 25), "px": 4}

# Calls that leave nothing to chance, and that 2.0.8 would not take.
PICTURES = [
    "ShiftScaleRotate((.11, .11), (-.3, -.3), (25, 25), always_apply=True)",
    "ShiftScaleRotate((0, 0), (-.3, -.3), (0, 0), 1, 0, (200, 100, 0), 3)",
    "Rotate((30, 30), always_apply=True)",
    "Affine(shear={'x': 15, 'y': -10}, rotate=20, scale={'x': 1.2, 'y': .9}, mode=1)",
    "Affine(rotate=20, translate_px={'x': 3, 'y': -2}, mode=4, cval=9)",
    "PadIfNeeded(40, 50, value=7)",
    "PadIfNeeded(40, 50, None, None, 'top_left', 0, (7, 8, 9), 1, True)",
    "CropAndPad(px=5, pad_mode=1, keep_size=False)",
    "OpticalDistortion((.4, .4), shift_limit=(3.2, 3.2))",
    "OpticalDistortion((0, 0), shift_limit=(-2, -2))",
    "GaussianBlur((7, 7), always_apply=True)",
    "GaussianBlur((15, 15), sigma_limit=0)",
    "GaussianBlur(0, (2, 2), True)",
    "GridDropout(holes_number_x=3, holes_number_y=5, shift_x=2, fill_value=99)",
    "GridDropout(0.3, shift_y=1)",
    "RandomBrightness((.3, .3))",
    "RandomContrast((-.4, -.4))",
    "Solarize(100)",
    "Solarize(threshold=128)",
    "JpegCompression(20, 20)",
    "ImageCompression(20, 20)",
    "MultiplicativeNoise(0.6)",
    "RandomSizedCrop((31, 31), 40, 50, 41 / 31)",
]

# Calls that draw, compared by how much they change the picture on average.
STRENGTHS = [
    "GaussNoise(var_limit=(10, 50))",
    "GaussNoise(400, 10)",
    "Cutout(4, 20, 30, 255)",
    "CoarseDropout(always_apply=False)",
    "CoarseDropout(9, .3, .2, 2, .1, .1)",
    "GridDropout(unit_size_min=10, unit_size_max=20, random_offset=True)",
    "ElasticTransform(1, 50, alpha_affine=3)",
    "ElasticTransform(60, 6, alpha_affine=0)",
    "GridDistortion(value=0)",
    "PiecewiseAffine((.01, .02), mode='edge')",
    "MotionBlur(9, always_apply=True)",
    "MotionBlur(9, False, True)",
    "GaussianBlur(9, always_apply=True)",
    "ColorJitter(always_apply=True)",
    "Affine(mode=0)",
    "Flip()",
    "Perspective(pad_val=0)",
    "ISONoise(always_apply=True)",
]
DRAWS = 300


def small():
    return smooth(31, 41)


def picture(library, call):
    return eval(call, dict(vars(library)))(image=small().copy(), force_apply=True)["image"]


def strength(apply):
    """The mean change, and its standard error."""
    image = photo(61, 83)
    changes = [np.abs(apply(image.copy(), draw) - image.astype(float)).mean() for draw in range(DRAWS)]
    return [float(np.mean(changes)), float(np.std(changes) / DRAWS**0.5)]


def _signatures(old):
    """For each class, every argument in order, with its default."""
    for name, kind in vars(old).items():
        if isinstance(kind, type) and issubclass(kind, old.BasicTransform) and "augmentations." in kind.__module__:
            parameters = inspect.signature(kind.__init__).parameters.items()
            arguments = {key: REQUIRED.get(key, each.default) for key, each in parameters if key != "self"}
            if name not in ("Lambda", "MixUp") and not any(
                value is inspect.Parameter.empty for value in arguments.values()
            ):
                yield (
                    name,
                    {key: value.value if isinstance(value, enum.Enum) else value for key, value in arguments.items()},
                )


def _write_lines(path, entries):
    path.write_text("{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries) + "\n}\n")


def main():
    import albumentations as old

    warnings.simplefilter("ignore")
    random.seed(0)
    np.random.seed(0)
    stem, signatures = f"albumentations-{old.__version__}", dict(_signatures(old))
    every = []
    for name, arguments in signatures.items():
        given = {key: REQUIRED[key] for key in arguments.keys() & REQUIRED.keys()}
        try:
            old.to_dict(transform := getattr(old, name)(**given))
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            continue
        every.append(transform)
    pipeline = old.Compose(
        every, old.BboxParams("coco", ["labels"], min_area=4), old.KeypointParams("xy"), {"b": "mask"}
    )
    old.save(pipeline, str(HERE / f"{stem}.json"))
    if old.__version__ == "1.3.1":
        recipe = [old.OneOf([old.GaussNoise(), old.Cutout()]), old.ShiftScaleRotate(0.1, 0.2, 10), old.Normalize()]
        old.save(old.Compose(recipe), str(HERE / f"{stem}.yaml"), "yaml")
        _write_lines(HERE / "recorded/signatures.json", signatures.items())
        np.savez_compressed(HERE / "recorded/pictures.npz", *(picture(old, call) for call in PICTURES))
        made = {call: eval(call, dict(vars(old))) for call in STRENGTHS}
        found = {call: strength(lambda x, _, t=t: t(image=x, force_apply=True)["image"]) for call, t in made.items()}
        _write_lines(HERE / "recorded/strengths.json", found.items())


if __name__ == "__main__":
    main()
