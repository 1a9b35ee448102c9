"""`warpfold preview`."""

from argparse import Namespace
from typing import Any

from ..interop.picture_files import write_picture
from .overlays import overlaid
from .pictures import contact_sheet, read_mask, read_photo
from .recipes import recipe_for, viewable


def preview(given: Namespace) -> str:
    """Write the sheet, with the photograph in its first cell, and return what to print."""
    image = read_photo(given.photo)
    labels: dict[str, Any] = {
        "bboxes": [(*box, index) for index, box in enumerate(given.box)],
        "keypoints": [(*point, index) for index, point in enumerate(given.keypoint)],
    }
    if given.mask:
        labels["mask"] = read_mask(given.mask)
    augment = recipe_for(given.recipe, given.seed, labels)
    for name, path in (("photograph", given.photo), ("mask", given.mask), ("recipe", given.recipe)):
        if path and given.out.exists() and given.out.samefile(path):
            raise ValueError(f"--out {given.out} is the {name} itself")
    results = (augment(image=image, key=key, **labels) for key in range(given.draws))
    cells = [overlaid(viewable(result["image"], augment), result) for result in results]
    write_picture(contact_sheet([overlaid(image, labels), *cells]), given.out)
    plan = augment.explain(image=image, key=0)
    return f"The plan of the first draw:\n{plan}\nWrote the photograph and {given.draws} draws to {given.out}"
