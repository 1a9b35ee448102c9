"""`warpfold cache`: decode a dataset into a cache before training."""

import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from ..backends import spread, usable_cores
from ..compose import Compose
from ..data import Cache, ScanDataset
from ..data.cache.folder import check_place
from ..data.loading.feeding import Feeder
from ..targets.io.files import ImageFileError
from .sources import ANY_DATASET, add_dataset_flags, fitted, open_dataset, seeded_views

ABOUT_CACHE = "decode a dataset once, into a folder that Loader and the datasets take as cache="


def add_cache_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help=ANY_DATASET)
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="the cache's folder")
    parser.add_argument("--longest-side", type=int, metavar="PIXELS", help="keep larger images shrunk to this")
    parser.add_argument("--limit", metavar="SIZE", help="the most space to take, such as 20GB")
    parser.add_argument("--recipe", metavar="RECIPE", help="scans: the pipeline whose deterministic start is kept")
    add_dataset_flags(parser)


def cache(args: Namespace) -> str:
    """Add what the cache lacks or holds damaged, until it is full, and return what to print."""
    dataset = open_dataset(args.dataset, args)
    has_scans = isinstance(dataset, ScanDataset)
    if args.recipe and not has_scans:
        raise ValueError("--recipe is for scans; images are kept as they are decoded, for any pipeline")
    if args.longest_side and has_scans:
        raise ValueError("--longest-side is for images; a --recipe that starts with Spacing keeps scans smaller")
    pipelines = seeded_views(args.recipe, None, Compose([]))
    fitted(dataset, pipelines)
    check_place(args.out, dataset.searched)
    folder = Cache(args.out, longest_side=args.longest_side, limit=args.limit)
    folder._verifies = True
    feeder = Feeder(dataset, pipelines, cache=folder)
    store = folder._store
    held: list[int] = []
    unreadable: list[ImageFileError] = []

    def fill(part: range) -> None:
        for index in part:
            if store.is_full:
                return
            try:
                feeder._opened(index)
            except ImageFileError as error:
                if not args.skip_bad:
                    raise
                unreadable.append(error)
            else:
                if not store.is_full:
                    held.append(index)
            progress.update()

    with tqdm(total=len(dataset), unit=dataset.noun, disable=None, leave=False) as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cache: ")
        spread(fill, len(dataset), usable_cores())
    summary = f"{len(held):,} of {len(dataset):,} {dataset.noun}s, in {tqdm.format_sizeof(store.size(), 'B')}"
    if has_scans and feeder.start:
        summary += f", after {', '.join(feeder.start.members) or 'no transform'}"
    if store.fault:
        raise OSError(f"{folder.folder}: {store.fault.strerror}. It stays usable, and holds {summary}")
    lines = [f"skipped {error}" for error in sorted(unreadable, key=str)]
    lines.append(f"{folder.folder} holds {summary}")
    if store.is_full:
        lines.append("It has reached its limit, so the rest will be read from the files")
    return "\n".join(lines)
