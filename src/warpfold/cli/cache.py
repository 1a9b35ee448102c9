"""`warpfold cache`: decode a dataset into a cache before training."""

import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from ..backends import spread, usable_cores
from ..data import Cache
from ..data.cache.folder import check_place
from ..targets.io.files import ImageFileError
from .sources import add_dataset_flags, open_dataset

ABOUT_CACHE = "decode a dataset once, into a folder that Loader and the datasets take as cache="


def add_cache_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="COCO's .json, YOLO's data.yaml, or a folder")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="the cache's folder")
    parser.add_argument("--longest-side", type=int, metavar="PIXELS", help="keep larger images shrunk to this")
    parser.add_argument("--limit", metavar="SIZE", help="the most space to take, such as 20GB")
    add_dataset_flags(parser)


def cache(args: Namespace) -> str:
    """Add what the cache lacks or holds damaged, until it is full, and return what to print."""
    dataset = open_dataset(args.dataset, args)
    check_place(args.out, dataset.searched)
    dataset.cache = folder = Cache(args.out, longest_side=args.longest_side, limit=args.limit)
    folder._verifies = True
    store = folder._store
    held: list[int] = []
    unreadable: list[ImageFileError] = []

    def fill(part: range) -> None:
        for index in part:
            if store.is_full:
                return
            try:
                dataset._opened(index)
            except ImageFileError as error:
                if not args.skip_bad:
                    raise
                unreadable.append(error)
            else:
                if not store.is_full:
                    held.append(index)
            progress.update()

    with tqdm(total=len(dataset), unit="image", disable=None, leave=False) as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cache: ")
        spread(fill, len(dataset), usable_cores())
    summary = f"{len(held):,} of {len(dataset):,} images, in {tqdm.format_sizeof(store.size(), 'B')}"
    if store.fault:
        raise OSError(f"{folder.folder}: {store.fault.strerror}. It stays usable, and holds {summary}")
    lines = [f"skipped {error}" for error in sorted(unreadable, key=str)]
    lines.append(f"{folder.folder} holds {summary}")
    if store.is_full:
        lines.append("It has reached its limit, so the rest will be read from the files")
    return "\n".join(lines)
