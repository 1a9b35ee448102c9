"""Digests of everything that decides a result, so that one is kept only while a fresh run would make it again."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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
    """The recipe, the flags, and what the dataset says of all its items, such as class names."""
    code: str
    """warpfold's own source. A run that differs only in this is made again without being asked."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_digest(path: str | Path) -> str | None:
    """None if it can't be read."""
    try:
        return digest(Path(path).read_bytes())
    except OSError:
        return None


def checked_in_parallel(check: Callable[[_Given], _Found], given: Sequence[_Given]) -> list[_Found]:
    """For checks that read files. A long wait shows its progress."""
    found: dict[int, _Found] = {}

    def work(part: range) -> None:
        found.update({place: check(given[place]) for place in part})
        progress.update(len(part))

    with tqdm(total=len(given), desc="checking", disable=None, leave=False, delay=1) as progress:
        spread(work, len(given), usable_cores())
    return [found[place] for place in range(len(given))]


def _plain(value: object) -> object:
    if isinstance(value, Outlines):
        return value.objects
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.name, value.shape, digest(value.tobytes())
    return digest(value) if isinstance(value, bytes) else repr(value)


def _fingerprint(*values: object) -> str:
    return digest(json.dumps(values, default=_plain).encode())


@cache
def _code() -> str:
    package = Path(__file__).parents[2]
    return _fingerprint(sorted(digest(path.read_text("utf-8").encode()) for path in package.rglob("*.py")))


def _files_named_in(saved: Any) -> Iterator[str]:
    """Such as a font."""
    if isinstance(saved, Mapping):
        yield from (path for name, path in saved.items() if str(name).endswith("_path") and isinstance(path, str))
        saved = list(saved.values())
    for part in saved if isinstance(saved, list) else ():
        yield from _files_named_in(part)


class Fingerprints:
    """An item's is taken when it is first needed, so a shard that starts afresh reads only its own share."""

    def __init__(self, recipe: list[Compose], drawer: Drawer, writer: Writer, seed: int, copies: int) -> None:
        self._dataset = dataset = drawer.dataset
        self._writer = writer
        self._of_own_files = cache(self._read)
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
        self._of_partners = _fingerprint(checked_in_parallel(self._of_own_files, partners))

    def of_item(self, index: int) -> str:
        """It is empty for one that the dataset does not have."""
        return _fingerprint(self._of_own_files(index), self._of_partners) if index < len(self._dataset) else ""

    def _read(self, index: int) -> str:
        path = Path(self._dataset.path(index))
        try:
            labels = self._writer.inputs(self._dataset.undecoded(index), index)
        except ImageFileError:
            labels = None
        return _fingerprint(path.stem, file_digest(path), labels)
