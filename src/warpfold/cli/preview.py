"""`warpfold preview`: a contact sheet of augmented copies of a photograph, a scan or a dataset's items."""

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


def preview(args: Namespace) -> str:
    """Write the sheet, with the original first, and return what to print."""
    for name, path in (("photograph", args.photo), ("mask", args.mask), ("recipe", args.recipe)):
        if path and args.out.exists() and args.out.samefile(path):
            raise ValueError(f"--out {args.out} is the {name} itself")
    what, draw = ("scan", _scan_sheet) if is_scan(args.photo) else ("photograph", _photo_sheet)
    if is_dataset(args.photo):
        what = "first item"
        draw = _dataset_sheet
    elif flags := [name for name in ("images", "masks", "split", "task", "mode", "skip_bad") if getattr(args, name)]:
        raise ValueError(f"--{flags[0].replace('_', '-')} is for datasets, not for a {what}")
    sheet, plan = draw(args)
    write_picture(sheet, args.out)
    return f"The plan of the first draw:\n{plan}\nWrote the {what} and {args.draws} draws to {args.out}"


def _photo_sheet(args: Namespace) -> tuple[Image.Image, str]:
    """Return the sheet of a photograph, and the plan of its first draw."""
    image = read_photo(args.photo)
    labels: dict[str, Any] = {
        "bboxes": [(*box, index) for index, box in enumerate(args.box)],
        "keypoints": [(*point, index) for index, point in enumerate(args.keypoint)],
    }
    if args.mask:
        labels["mask"] = read_mask(args.mask)
    augment = recipe_for(load(args.recipe) if args.recipe else photo_recipe(), args.seed, labels)
    results = (augment(image=image, key=key, **labels) for key in range(args.draws))
    cells = [overlaid(viewable(picture_in(result)), result) for result in results]
    return contact_sheet([overlaid(image, labels), *cells]), augment.explain(image=image, key=0)


def _scan_sheet(args: Namespace) -> tuple[Image.Image, str]:
    """Return the sheet of a scan, with three planes for each draw, and the plan of the first draw."""
    if args.box or args.keypoint:
        raise ValueError("--box and --keypoint are for photographs, not for scans")
    scan = read_scan(args.photo, args.mask)
    augment = recipe_for(load(args.recipe) if args.recipe else scan_recipe(), args.seed, {"keypoints": []})
    # A draw's own affine would undo its flips and scales, so all are shown on the grid that the recipe asks for.
    regrid = Compose([leaf for leaf in leaves(augment) if isinstance(leaf, Orientation | Spacing | Resize3D)])
    affine = regrid(**scan, key=0)["affine"]
    cells = [cell for key in range(args.draws) for cell in planes({**augment(**scan, key=key), "affine": affine})]
    return contact_sheet([*planes(scan), *cells], 3 if args.draws < 4 else 6), augment.explain(**scan, key=0)


def _dataset_sheet(args: Namespace) -> tuple[Image.Image, str]:
    """Return the sheet of a dataset's first items, and the plan of the first draw."""
    if args.box or args.keypoint or args.mask:
        raise ValueError("--box, --keypoint and --mask are for photographs; a dataset brings its own labels")
    pipelines = pipelines_of(str(args.recipe)) if args.recipe else [photo_recipe()]
    for pipeline in pipelines:
        pipeline.seed = pipeline.seed if args.seed is None else args.seed
    items = fitted(open_dataset(args.photo, args), pipelines)
    if args.out.exists() and any(args.out.samefile(items.path(index)) for index in range(len(items))):
        raise ValueError(f"--out {args.out} is an image of the dataset")
    mode = args.mode if args.recipe else items.mode  # the default recipe can't take further bands
    drawer = Drawer(items, pipelines, mode, args.skip_bad)
    readable = (index for index in range(len(items)) if not args.skip_bad or drawer.is_readable(index))
    if not (chosen := list(islice(readable, args.draws))):
        raise ValueError(f"{args.photo}: nothing in it can be read")
    cells = [_cell(Drawer(items, [Compose([])], mode, args.skip_bad), chosen[0], 0)]
    cells += [_cell(drawer, chosen[key % len(chosen)], key) for key in range(args.draws)]
    return contact_sheet(cells), drawer.explain(chosen[0], 0)


def _cell(drawer: Drawer, index: int, key: int) -> NDArray[np.uint8]:
    draw = drawer.draw(index, key, key)
    return overlaid(viewable(draw.colours, draw.white), in_pixels(draw.targets, drawer.dataset.bbox_params))
