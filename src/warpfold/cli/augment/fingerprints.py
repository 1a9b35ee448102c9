"""Digests of everything that decides a result. A result is kept only while a fresh run would make it again."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from ...backends import spread, usable_cores
from ...compose import Compose
from ...interop import to_dict
from ...targets.annotations.outlines import Outlines
from ...targets.io.files import ImageFileError
from ..drawing import Drawer
from .writers import Writer

_Given = TypeVar("_Given")
_Found = TypeVar("_Found")


class Run(NamedTuple):
    """What all the results of a run, and all its shards, have in common."""

    settings: str
    """The digest of the recipe, the flags, and what the dataset says of all its items, such as class names."""
    code: str
    """The digest of warpfold's source. Results that differ only in this are replaced without --overwrite."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_digest(path: str | Path) -> str | None:
    """Return the digest of a file's content, or None if the file can't be read."""
    try:
        return digest(Path(path).read_bytes())
    except OSError:
        return None


def checked_in_parallel(check: Callable[[_Given], _Found], values: Sequence[_Given]) -> list[_Found]:
    """Map a check that reads files over the values, on all cores. A long wait shows a progress bar."""
    found: dict[int, _Found] = {}

    def work(part: range) -> None:
        found.update({index: check(values[index]) for index in part})
        progress.update(len(part))

    with tqdm(total=len(values), desc="checking", disable=None, leave=False, delay=1) as progress:
        spread(work, len(values), usable_cores())
    return [found[index] for index in range(len(values))]


def _plain(value: object) -> object:
    """Return what stands in a fingerprint for a value that JSON can't hold."""
    if isinstance(value, Outlines):
        return value.objects
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.name, value.shape, digest(value.tobytes())
    return digest(value) if isinstance(value, bytes) else repr(value)


def _fingerprint(*values: object) -> str:
    return digest(json.dumps(values, default=_plain).encode())


@cache
def _code() -> str:
    """Return the fingerprint of all of warpfold's source files."""
    package = Path(__file__).parents[2]
    return _fingerprint(sorted(digest(path.read_text("utf-8").encode()) for path in package.rglob("*.py")))


def _files_named_in(saved: object) -> Iterator[str]:
    """Yield the paths, such as a font's, that the arguments of a saved pipeline name."""
    if isinstance(saved, Mapping):
        yield from (path for name, path in saved.items() if str(name).endswith("_path") and isinstance(path, str))
        saved = list(saved.values())
    for part in saved if isinstance(saved, list) else ():
        yield from _files_named_in(part)


class Fingerprints:
    """The fingerprints of a run, and of each of its items.

    An item's is taken when it is first needed, so a shard that starts afresh reads only the files of its own items.
    """

    def __init__(self, recipe: list[Compose], drawer: Drawer, writer: Writer, seed: int, copies: int) -> None:
        self._dataset = dataset = drawer.dataset
        self._writer = writer
        self._of_item_files = cache(self._read)
        saved = list(map(to_dict, recipe))
        mode = drawer.reading.flag or ("one channel" if drawer.reading.is_grey else "stored")
        settings = _fingerprint(
            [saved, list(map(file_digest, _files_named_in(saved)))],
            [seed, copies, mode],
            [dataset.classes, dataset.targets, writer.summary([])],
        )
        self.run = Run(settings, _code())
        # Any item may be drawn as another's partner.
        partners = range(len(dataset) if drawer.has_partners else 0)
        self._of_partners = _fingerprint(checked_in_parallel(self._of_item_files, partners))

    def of_item(self, index: int) -> str:
        """Return the fingerprint of an item and its possible partners, or "" if there is no such item."""
        return _fingerprint(self._of_item_files(index), self._of_partners) if index < len(self._dataset) else ""

    def _read(self, index: int) -> str:
        """Return the fingerprint of an item's name, image file and labels."""
        path = Path(self._dataset.path(index))
        try:
            labels = self._writer.inputs(self._dataset.undecoded(index), index)
        except ImageFileError:
            labels = None
        return _fingerprint(path.stem, file_digest(path), labels)
