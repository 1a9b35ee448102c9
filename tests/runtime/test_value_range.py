"""A float picture in other units than the pipeline's is refused before a colour step whitens it."""

import numpy as np
import pytest
import torch

import warpfold as wf

from tests.catalogue import rows
from tests.support.pictures import photo

LEVELS = photo().astype(np.float32)
ROWS = [row for row in rows() if 3 in row.channels]
RARE = wf.OneOf([wf.Blur(), wf.RandomBrightnessContrast()], p=1e-9)


@pytest.mark.parametrize("row", ROWS, ids=[row.name for row in ROWS])
def test_no_transform_whitens_it_without_a_word(row):
    """The reference is the same call with the range declared. Only what a transform paints may be in other units."""
    augment, declared = (wf.Compose([row.make()], value_range=value_range) for value_range in ("auto", (0, 255)))
    try:
        got = augment(image=LEVELS, key=0, **row.data)["image"]
    except ValueError as error:
        assert "value_range" in str(error) and not (row.moves and "Augment" not in row.name)
    else:
        paints = row.hides or row.name in ("TextImage", "PixelDropout")
        assert paints or np.abs(got - declared(image=LEVELS, key=0, **row.data)["image"]).mean() < 0.5


@pytest.mark.parametrize(
    "data",
    [
        {"image": LEVELS},
        {"image": LEVELS.astype(np.float16)[::-1, :, 0]},
        {"image": torch.tensor(LEVELS).permute(2, 0, 1)},
        {"image": np.pad(LEVELS, ((100, 100), (100, 100), (0, 0)))},
        {"image": LEVELS - 1000},
        {"image": LEVELS / 255, "other": LEVELS},
        {"images": LEVELS[None]},
    ],
)
def test_the_first_call_is_refused_though_nothing_fires(data):
    with pytest.raises(ValueError, match=r"RandomBrightnessContrast takes 0 for black.*value_range"):
        wf.Compose([wf.HorizontalFlip(), RARE], additional_targets={"other": "image"})(**data)


def test_a_warm_pipeline_refuses_it_too():
    augment = wf.Compose([wf.HorizontalFlip(), RARE])
    for _ in range(100):
        augment(image=LEVELS / 255)
    with pytest.raises(ValueError, match="value_range"):
        augment(image=LEVELS)
    with pytest.raises(ValueError, match="value_range"):
        augment.batch(image=np.stack([LEVELS] * 4))


def test_what_nothing_would_clamp_passes():
    gain, bright = wf.RandomBrightnessContrast(p=1), np.where(photo() > 250, 40, photo() / 255).astype(np.float32)
    scaled = wf.Lambda(image=lambda image, **_: image / 255)
    for transforms, image in [
        ([wf.Rotate(p=1), wf.Blur(p=1), wf.RandomBrightnessContrast(p=0)], LEVELS),
        ([wf.Normalize(), gain], LEVELS),
        ([scaled, gain], LEVELS),
        ([gain], bright),
        ([gain], np.zeros_like(LEVELS)),
    ]:
        assert np.isfinite(wf.Compose(transforms)(image=image)["image"]).all()
    for value_range in (None, (0, 255)):
        assert wf.Compose([gain], value_range=value_range)(image=LEVELS)["image"].max() > 100


def test_a_fused_pipeline_does_as_its_owner_with_such_floats():
    A = pytest.importorskip("albumentations")
    image = np.random.default_rng(0).uniform(0, 255, (8, 8, 3)).astype(np.float32)
    member = A.RandomBrightnessContrast((0.1, 0.1), (0, 0), p=1)
    for original in (A.Compose([member]), [member]):
        np.testing.assert_allclose(wf.fuse(original)(image=image)["image"], member(image=image)["image"], atol=1e-6)
