"""`warpfold preview`."""

from argparse import Namespace
from typing import Any

from PIL import Image

from ..interop import load
from ..interop.picture_files import write_picture
from .overlays import overlaid
from .pictures import contact_sheet, read_mask, read_photo
from .recipes import photo_recipe, recipe_for, scan_recipe, viewable
from .scans import is_scan, planes, read_scan


def preview(given: Namespace) -> str:
    """Write the sheet, with the original first, and return what to print."""
    for name, path in (("photograph", given.photo), ("mask", given.mask), ("recipe", given.recipe)):
        if path and given.out.exists() and given.out.samefile(path):
            raise ValueError(f"--out {given.out} is the {name} itself")
    what, draw = ("scan", _of_scan) if is_scan(given.photo) else ("photograph", _of_photo)
    sheet, plan = draw(given)
    write_picture(sheet, given.out)
    return f"The plan of the first draw:\n{plan}\nWrote the {what} and {given.draws} draws to {given.out}"


def _of_photo(given: Namespace) -> tuple[Image.Image, str]:
    image = read_photo(given.photo)
    labels: dict[str, Any] = {
        "bboxes": [(*box, index) for index, box in enumerate(given.box)],
        "keypoints": [(*point, index) for index, point in enumerate(given.keypoint)],
    }
    if given.mask:
        labels["mask"] = read_mask(given.mask)
    augment = recipe_for(load(given.recipe) if given.recipe else photo_recipe(), given.seed, labels)
    results = (augment(image=image, key=key, **labels) for key in range(given.draws))
    cells = [overlaid(viewable(result["image"], augment), result) for result in results]
    return contact_sheet([overlaid(image, labels), *cells]), augment.explain(image=image, key=0)


def _of_scan(given: Namespace) -> tuple[Image.Image, str]:
    if given.box or given.keypoint:
        raise ValueError("--box and --keypoint are for photographs, not for scans")
    scan = read_scan(given.photo, given.mask)
    augment = recipe_for(load(given.recipe) if given.recipe else scan_recipe(), given.seed, {"keypoints": []})
    cells = [cell for key in range(given.draws) for cell in planes(augment(**scan, key=key))]
    return contact_sheet([*planes(scan), *cells], 3 if given.draws < 4 else 6), augment.explain(**scan, key=0)
