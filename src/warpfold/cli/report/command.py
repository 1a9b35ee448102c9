"""The course of `warpfold report`: choose the draws, measure them, and write the page."""

import os
import shlex
from argparse import Namespace
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path
from threading import Lock
from xml.etree.ElementTree import Element

import numpy as np
from tqdm import tqdm

from ... import __version__
from ...backends import spread, usable_cores
from ...compose import Compose
from ...interop.files import write_whole
from ..sources import fitted, is_dataset_of_scans, open_dataset, recipe_file, seeded_views
from ..watcher import DrawKey, Watcher
from ..watching import runs_users_code
from . import galleries, tables
from .markup import document, element
from .measuring import Measured, Totals, measure, original_of
from .sweeps import sweeps

_SHARED_FLAGS = "seed", "epoch", "images", "masks", "split", "task", "mode"
"""The flags with values that a preview needs to repeat a draw."""


def _check_out(out: Path, recipe: Path | None) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"can't write {out}: name it .html")
    if out.is_dir() or not out.parent.is_dir():
        raise ValueError(f"can't write {out}: {'it is a folder' if out.is_dir() else 'its folder does not exist'}")
    if recipe and out.exists() and out.samefile(recipe):
        raise ValueError(f"--out {out} is the recipe itself")


def _chosen(watcher: Watcher, args: Namespace) -> list[DrawKey]:
    """Return the draws. They take the items in a random order, each once in every view before any comes again."""
    views = len(watcher.recipes)
    if args.draws < views:
        raise ValueError(f"--draws {args.draws}: the recipe has {views} views, and each needs a draw")
    order = map(int, np.random.default_rng(0).permutation(len(watcher.dataset)))
    readable = (index for index in order if not args.skip_bad or watcher.is_readable(index))
    if not (items := list(islice(readable, -(-args.draws // views)))):
        raise ValueError(f"{args.dataset}: nothing in it can be read")
    return [DrawKey(items[key // views % len(items)], key) for key in range(args.draws)]


def _measured(watcher: Watcher, chosen: list[DrawKey]) -> tuple[list[Measured], Totals]:
    unchanged = watcher.with_recipe(Compose([]))
    original = cache(lambda item: original_of(unchanged.watch(item, 0)))
    draws: list[Measured] = []
    totals = Totals()
    lock = Lock()

    def work(part: range) -> None:
        for drawn in (chosen[position] for position in part):
            measured, counted = measure(drawn, watcher.watch(*drawn), original(drawn.item))
            with lock:
                draws.append(measured)
                totals.add(counted)
                progress.update()

    with tqdm(total=len(chosen), unit="draw", disable=None, leave=False) as progress:
        spread(work, len(chosen), 1 if any(map(runs_users_code, watcher.recipes)) else usable_cores())
    return sorted(draws, key=lambda draw: draw.drawn.key), totals


def _preview_command(args: Namespace) -> str:
    flags = [f"--{name}={value}" for name in _SHARED_FLAGS if (value := getattr(args, name)) is not None]
    flags = [flag for flag in flags if flag != "--epoch=0"]
    flags += ["--skip-bad"] * args.skip_bad + ["--boxes-only"] * args.boxes_only
    dataset = os.path.join(".", args.dataset) if str(args.dataset).startswith("-") else str(args.dataset)
    return shlex.join(["warpfold", "preview", dataset, f"--recipe={args.recipe}", *flags, "--steps"])


def _page(watcher: Watcher, draws: list[Measured], totals: Totals, args: Namespace) -> bytes:
    recipes = watcher.recipes
    dataset = watcher.dataset
    by_view = [draws[view :: len(recipes)] for view in range(len(recipes))]
    sections: dict[str, Iterable[Element]] = {"Transforms": tables.firing(recipes, by_view)}
    if totals.boxes:
        sections["Lost objects"] = tables.lost_objects(totals, dataset)
    if totals.present:
        sections["Masks"] = tables.lost_regions(totals, len(draws))
    sections["Fill, brightness and scale"] = tables.spreads(draws)
    sections["Extreme draws"] = galleries.extremes(watcher, draws, _preview_command(args))
    sections["Strengths"] = galleries.strengths(sweeps(watcher, by_view))
    sections["Recipe"] = [element("pre", repr(recipe)) for recipe in recipes]

    anchors = {title: title.split()[0].rstrip(",").lower() for title in sections}
    title = f"{os.path.basename(args.recipe)} on {os.path.basename(dataset.source)}"
    items = len({draw.drawn.item for draw in draws})
    about = f"{len(draws):,} draws of {items:,} of the {len(dataset):,} items in {args.dataset}, at epoch {args.epoch}."
    return document(
        title,
        element("h1", title),
        element("p", f"{about} Made by warpfold {__version__}."),
        element("nav", *(part for name in sections for part in (element("a", name, href=f"#{anchors[name]}"), " "))),
        tables.headline(draws, totals),
        *(element("section", element("h2", name), *parts, id=anchors[name]) for name, parts in sections.items()),
    )


def report(args: Namespace) -> str:
    """Write the page, and return what to print."""
    _check_out(args.out, recipe_file(args.recipe))
    if is_dataset_of_scans(args.dataset):
        raise ValueError(f"{args.dataset}: report measures images, not scans; `warpfold preview` shows their draws")
    pipelines = seeded_views(args.recipe, args.seed)
    items = fitted(open_dataset(args.dataset, args), pipelines)
    watcher = Watcher(items, pipelines, args.mode, args.skip_bad, args.epoch)
    draws, totals = _measured(watcher, _chosen(watcher, args))
    write_whole(args.out, _page(watcher, draws, totals, args))
    return f"Wrote the report of {len(draws):,} draws to {args.out}"
