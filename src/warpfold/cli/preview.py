"""`warpfold preview`."""

from argparse import Namespace
from itertools import cycle, islice
from typing import Any

from PIL import Image

from ..compose import Compose
from ..data.feeding import Feeder
from ..interop import load
from ..interop.picture_files import write_picture
from ..transforms.containers import leaves
from ..transforms.volumes import Orientation, Resize3D, Spacing
from .augment import for_files
from .overlays import in_pixels, overlaid
from .pictures import contact_sheet, read_mask, read_photo
from .recipes import photo_recipe, recipe_for, scan_recipe, viewable
from .scans import is_scan, planes, read_scan
from .sources import fitted, is_dataset, open_dataset, pipelines_of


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
    cells = [overlaid(viewable(result["image"], augment), result) for result in results]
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
    pipelines = for_files(pipelines_of(str(given.recipe)) if given.recipe else [photo_recipe()])
    for pipeline in pipelines:
        pipeline.seed = pipeline.seed if given.seed is None else given.seed
    items = fitted(open_dataset(given.photo, given), pipelines)
    if given.out.exists() and any(given.out.samefile(items.path(index)) for index in range(len(items))):
        raise ValueError(f"--out {given.out} is an image of the dataset")
    feeder, cells = Feeder(items, pipelines, forgiving=given.skip_bad), []
    readable = (index for index in range(len(items)) if not (given.skip_bad and feeder.fault_of(index)))
    if not (chosen := list(islice(readable, given.draws))):
        raise ValueError(f"{given.photo}: nothing in it can be read")
    plain = items.with_transform(Compose([])).transform
    for key, augment in enumerate([plain, *islice(cycle(feeder.pipelines), given.draws)], -1):
        assert isinstance(augment, Compose)
        result = augment(**feeder.item(chosen[max(key, 0) % len(chosen)], key), key=key, epoch=0)
        cells.append(overlaid(viewable(result["image"], augment), in_pixels(result, augment.bbox_params)))
    return contact_sheet(cells), feeder.pipelines[0].explain(**feeder.item(chosen[0], 0), key=0, epoch=0)
