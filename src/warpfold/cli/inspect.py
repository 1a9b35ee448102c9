"""`warpfold inspect`: what is repaired, skipped and refused in a dataset."""

import warnings
from argparse import Namespace

import numpy as np
from tqdm import tqdm

from ..backends import spread, usable_cores
from ..data import ScanDataset
from ..data.report import REFUSED, REPAIRED, SKIPPED
from ..data.scans.dataset import UNUSABLE
from ..targets.io.files import ImageFile, ImageFileError
from .sources import open_dataset


def inspect(args: Namespace) -> tuple[str, bool]:
    """Return what to print, and whether nothing was refused. Unlike opening a dataset, this decodes every image."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "left out")
        dataset = open_dataset(args.dataset, args, skip=True)
    unusable = UNUSABLE if isinstance(dataset, ScanDataset) else "an image or mask that can't be used"
    found: dict[int, tuple[str, str, str]] = {}

    def check_images(part: range) -> None:
        for index in part:
            try:
                if isinstance(dataset, ScanDataset):
                    if not np.isfinite(dataset[index]["volume"]).all():
                        found[index] = REFUSED, "a scan with values that are not finite", dataset.path(index)
                    continue
                dataset.undecoded(index)
                file = ImageFile(dataset.path(index), dataset.mode)
                file.decode()
            except ImageFileError as error:
                found[index] = REFUSED, unusable, str(error)
            else:
                if file.info.animated:
                    found[index] = SKIPPED, "an animation's frames after the first", file.name
                elif file.info.orientation != 1:
                    found[index] = REPAIRED, "an image that its EXIF tag turns", file.name
                elif file.info.mode == "CMYK":
                    found[index] = REPAIRED, "a CMYK image, converted", file.name
        progress.update(len(part))

    with tqdm(total=len(dataset), unit=dataset.noun, disable=None, leave=False) as progress:
        spread(check_images, len(dataset), usable_cores())
    for _, finding in sorted(found.items()):
        dataset.report.note(*finding)
    classes = f", in {len(dataset.classes):,} classes" if dataset.classes else ""
    return f"{repr(dataset)[1:-1]}{classes}\n{dataset.report.describe(args.places)}", not dataset.report.total(REFUSED)
