"""`warpfold preview`."""

from argparse import Namespace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..compose import Compose
from ..interop import load
from ..interop.picture_files import write_picture
from ..transforms.containers import leaves
from ..transforms.volumes import Orientation, Resize3D, Spacing
from .drawing import Drawer
from .overlays import in_pixels, overlaid
from .pictures import contact_sheet, read_mask, read_photo
from .recipes import photo_recipe, recipe_for, scan_recipe, viewable
from .scans import is_scan, planes, read_scan
from .sources import fitted, is_dataset, open_dataset, pipelines_of
from .units import picture_in


def preview(given: Namespace) -> str:
    """Write the sheet, with the original first, and return what to print."""
    for name, path in (("photograph", given.photo), ("mask", given.mask), ("recipe", given.recipe)):
        if path and given.out.exists() and given.out.samefile(path):
            raise ValueError(f"--out {given.out} is the {name} itself")
    what, draw = ("scan", _of_scan) if is_scan(given.photo) else ("photograph", _of_photo)
    if is_dataset(given.photo):
        what, draw = "first item", _of_dataset
    elif flags := [name for name in ("images", "masks", "split", "task", "mode", "skip_bad") if getattr(given, name)]:
        raise ValueError(f"--{flags[0].replace('_', '-')} is for datasets, not for a {what}")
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
    cells = [overlaid(viewable(picture_in(result)), result) for result in results]
    return contact_sheet([overlaid(image, labels), *cells]), augment.explain(image=image, key=0)


def _of_scan(given: Namespace) -> tuple[Image.Image, str]:
    if given.box or given.keypoint:
        raise ValueError("--box and --keypoint are for photographs, not for scans")
    scan = read_scan(given.photo, given.mask)
    augment = recipe_for(load(given.recipe) if given.recipe else scan_recipe(), given.seed, {"keypoints": []})
    # A draw's own affine would undo its flips and scales, so all are shown on the grid that the recipe asks for.
    regrid = Compose([leaf for leaf in leaves(augment) if isinstance(leaf, Orientation | Spacing | Resize3D)])
    affine = regrid(**scan, key=0)["affine"]
    cells = [cell for key in range(given.draws) for cell in planes({**augment(**scan, key=key), "affine": affine})]
    return contact_sheet([*planes(scan), *cells], 3 if given.draws < 4 else 6), augment.explain(**scan, key=0)


def _of_dataset(given: Namespace) -> tuple[Image.Image, str]:
    if given.box or given.keypoint or given.mask:
        raise ValueError("--box, --keypoint and --mask are for photographs; a dataset brings its own labels")
    pipelines = pipelines_of(str(given.recipe)) if given.recipe else [photo_recipe()]
    for pipeline in pipelines:
        pipeline.seed = pipeline.seed if given.seed is None else given.seed
    items = fitted(open_dataset(given.photo, given), pipelines)
    if given.out.exists() and any(given.out.samefile(items.path(index)) for index in range(len(items))):
        raise ValueError(f"--out {given.out} is an image of the dataset")
    mode = given.mode if given.recipe else items.mode  # the default recipe can't take further bands
    drawer = Drawer(items, pipelines, mode, given.skip_bad)
    readable = (index for index in range(len(items)) if not given.skip_bad or drawer.is_readable(index))
    if not (chosen := list(islice(readable, given.draws))):
        raise ValueError(f"{given.photo}: nothing in it can be read")
    cells = [_cell(Drawer(items, [Compose([])], mode, given.skip_bad), chosen[0], 0)]
    cells += [_cell(drawer, chosen[key % len(chosen)], key) for key in range(given.draws)]
    return contact_sheet(cells), drawer.explain(chosen[0], 0)


def _cell(drawer: Drawer, index: int, key: int) -> NDArray[np.uint8]:
    draw = drawer.draw(index, key, key)
    return overlaid(viewable(draw.colours, draw.white), in_pixels(draw.targets, drawer.dataset.bbox_params))
