"""`warpfold preview`."""

from pathlib import Path

from ..compose import Compose
from ..transforms.colour import ColorJitter
from ..transforms.dropout import CoarseDropout
from ..transforms.geometry import Affine, HorizontalFlip, RandomResizedCrop
from .pictures import CELL, contact_sheet, read_photo, write_picture


def default_recipe(seed: int) -> Compose:
    transforms = [
        RandomResizedCrop((CELL, CELL), scale=(0.35, 1.0)),
        HorizontalFlip(),
        Affine(rotate=(-15, 15), shear=(-5, 5), p=1),
        ColorJitter(0.3, 0.3, 0.4, 0.05, p=1),
        CoarseDropout(p=0.3),
    ]
    return Compose(transforms, seed=seed, antialias=True)


def preview(photo: Path, out: Path, draws: int, seed: int) -> str:
    """Write the sheet, with the photograph in its first cell, and return what to print."""
    image = read_photo(photo)
    if out.exists() and out.samefile(photo):
        raise ValueError(f"--out {out} is the photograph itself")
    augment = default_recipe(seed)
    write_picture(contact_sheet([image, *(augment(image=image, key=key)["image"] for key in range(draws))]), out)
    plan = augment.explain(image=image, key=0)
    return f"The plan of the first draw:\n{plan}\nWrote the photograph and {draws} draws to {out}"
