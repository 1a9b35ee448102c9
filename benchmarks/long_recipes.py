"""Long recipes, of which most members are optional, and pictures of many sizes to run them on."""

import random

import numpy as np
from PIL import Image

from .recipes import CORE, HFLIP, NORMALIZE, VFLIP, Recipe, one_of, photographs


def _member(name, p=0.5, **arguments):
    return name, {**arguments, "p": p}


def _members(names):
    return [_member(name) for name in names.split()]


def _crop(side, **arguments):
    return _member("RandomResizedCrop", 1, size=(side, side), **arguments)


def _noise(p=0.5):
    return _member("GaussNoise", p, std_range=(0.01, 0.05))


FLIPS = [_member("Transpose"), HFLIP, VFLIP]
BLURS = _member("MotionBlur", blur_limit=5), _member("MedianBlur", blur_limit=5), _member("GaussianBlur"), _noise()
WARPS = *_members("OpticalDistortion GridDistortion Perspective"), _member("ElasticTransform", alpha=30, sigma=6)
TONES = _members("CLAHE Sharpen Emboss RandomGamma RandomToneCurve")
COLOURS = _members("HueSaturationValue RGBShift ColorJitter ToGray ChannelShuffle")
LEAVES = [
    *(_crop(256, scale=(0.6, 1)), *FLIPS, *_members("ShiftScaleRotate HueSaturationValue RandomBrightnessContrast")),
    one_of(0.3, _member("MotionBlur"), _member("MedianBlur", blur_limit=3), _member("GaussianBlur"), _noise()),
    one_of(0.2, *WARPS[:2]),
    _member("CoarseDropout"),
]
ELEVEN = [
    *(_crop(224), HFLIP, _member("Affine", rotate=(-10, 10)), _member("ColorJitter", 0.8)),
    *(*_members("RandomGamma HueSaturationValue"), _member("ToGray", 0.2)),
    one_of(0.3, *_members("GaussianBlur Blur MedianBlur")),
    *(_noise(0.3), _member("CoarseDropout", num_holes_range=(1, 4))),
]
SIX_GROUPS = [
    *(_crop(224), *FLIPS, _member("ShiftScaleRotate", 0.85), _member("RandomBrightnessContrast", 0.75)),
    *(one_of(0.4, *BLURS, _member("ISONoise")), one_of(0.3, *WARPS), one_of(0.3, *TONES)),
    *(one_of(0.15, *_members("ImageCompression Downscale")), one_of(0.5, *COLOURS)),
    one_of(0.4, *_members("CoarseDropout GridDropout")),
]
POOL = [
    *(*FLIPS, *_members("RandomRotate90 ShiftScaleRotate Rotate"), _member("Affine", rotate=(-10, 10)), *WARPS),
    *(*BLURS, *_members("Blur ISONoise ImageCompression Downscale"), *TONES, *COLOURS),
    *_members("RandomBrightnessContrast Solarize Posterize Equalize CoarseDropout GridDropout"),
]
LABELS = {"none": {}, "mask": {"mask": True}, "boxes": {"boxes": 8}, "keypoints": {"keypoints": 17}}


def _random(seed):
    """A crop, then members in the pool's order, which is the usual one: geometry, filters, colour and holes."""
    rng = random.Random(seed)
    places = sorted(rng.sample(range(len(POOL)), rng.randint(6, 12)))
    members = [(POOL[at][0], {**POOL[at][1], "p": round(rng.uniform(0.2, 0.9), 2)}) for at in places]
    return [_crop(rng.choice([224, 256])), *members]


class Varied(Recipe):
    """Its samples have about 100 sizes, from 330x300 to its own."""

    def samples(self):
        rng, photos = np.random.default_rng(0), photographs(*self.size)
        sizes = rng.integers((330, 300), np.add(self.size[::-1], 1), (100, 2)).tolist()
        pictures = (Image.fromarray(photos[at % 4]).resize(size) for at, size in enumerate(sizes))
        return [self.labelled(np.array(picture), rng) for picture in pictures]


def _varied(transforms, **labels):
    return Varied((500, 640), [*transforms, NORMALIZE], **labels)


NAMED = {"leaves": _varied(LEAVES), "eleven": _varied(ELEVEN), "six groups": _varied(SIX_GROUPS)}
RANDOM = {
    f"{kind} {seed % 5 + 1}": _varied(_random(seed), **labels)
    for place, (kind, labels) in enumerate(LABELS.items())
    for seed in range(place * 5, place * 5 + 5)
}
LONG = NAMED | RANDOM
JOBS = {name: _varied(CORE[name].transforms[:-1]) for name in ("imagenet", "ssl")} | LONG
