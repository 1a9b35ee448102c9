"""A cache's folder: its settings, and what is kept in it for which file."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ...arguments import integer, optional, parsed
from ...targets.aliases import Array
from ...targets.io.files import FileInfo, ImageFile, Source
from ..disk import PathLike
from .locking import locked
from .shrinking import ShrunkImage, shrunk
from .store import KEY_BYTES, STEM, Entry, Store

VERSION = 1
_PATHS = str, os.PathLike
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def _byte_count(value: Any) -> int:
    """Parse a number of bytes, or text such as "20GB" or "1.5 TiB"."""
    if not isinstance(value, str):
        return integer(0)(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not (found := _SIZE.fullmatch(value.strip())):
        raise ValueError(f'expected a number of bytes, or a size such as "20GB", not {value!r}')
    power = "kmgt".index(found[2].lower()) + 1 if found[2] else 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


_SETTINGS = {"longest_side": optional(integer(1)), "limit": optional(_byte_count)}


class Cache:
    """A folder that keeps decoded pixels in memory-mapped files. Ranks, workers and later runs may share it.

    Pass it as `cache` to a Loader or a dataset. A plain folder there means `Cache(folder)`.

    Args:
        folder: Where the files are. It is made if it doesn't exist, and may be deleted between runs.
        longest_side: Keep larger images shrunk to this many pixels. They lose detail, but labels and transforms still
            see their full size. Masks are kept whole. By default it is the one that the folder was made with, if any.
        limit: The most space that the files may take, in bytes or as text such as "20GB". Whatever doesn't fit is
            decoded each time. By default it is the last one that was given for this folder, if any.
    """

    _verifies = False
    """Whether each entry that is found is checked against its checksum, and made again if it is damaged."""

    def __init__(self, folder: PathLike, *, longest_side: int | None = None, limit: int | str | None = None) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"cache: expected a folder or a Cache, not {folder!r}")
        self.folder = os.path.abspath(os.path.expanduser(folder))
        given = {"longest_side": longest_side, "limit": limit}
        settings = self._settled({name: parsed(f"Cache: {name}", _SETTINGS[name], given[name]) for name in given})
        self._longest_side: int | None = settings["longest_side"]
        self._store = Store(self.folder, settings["limit"])

    def __repr__(self) -> str:
        return f"Cache({self.folder!r}, longest_side={self._longest_side}, limit={self._store.limit})"

    def _settled(self, given: dict[str, int | None]) -> dict[str, Any]:
        """Return the folder's settings, after making the folder or noting a new limit."""
        path = Path(self.folder, f"{STEM}.json")
        settings = _read_settings(path)
        if settings is None or given["limit"] not in (None, settings["limit"]):
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked(os.fspath(path.with_suffix(".lock"))):
                settings = _read_settings(path) or given
                if given["limit"] is not None:
                    settings["limit"] = given["limit"]
                draft = path.with_suffix(".draft")
                draft.write_text(json.dumps({"version": VERSION, **settings}))
                draft.replace(path)
        if given["longest_side"] not in (None, settings["longest_side"]):
            raise ValueError(
                f"Cache: {self.folder} was made with longest_side={settings['longest_side']}, not "
                f"{given['longest_side']}; name another folder, or delete this one"
            )
        return settings

    def _entry(self, sources: Sequence[Source], purpose: str, make: Callable[[], Entry]) -> Entry:
        """Return what `make` makes of these files or bytes, from the store if it is there, and otherwise add it.

        `purpose` must differ whenever `make` would make something else of the same sources.
        """
        key = _key(sources, purpose)
        if key and (entry := self._store.get(key, self._verifies)):
            return entry
        entry = make()
        if key and key == _key(sources, purpose):  # no file has changed while it was read
            self._store.put(key, entry)
        return entry

    def _image(self, source: Source | ImageFile, mode: str) -> tuple[Array | ImageFile, FileInfo]:
        """Return a file's image as a pipeline takes it, and its header. An ImageFile keeps its own mode.

        The image is the same whether or not it fits into the store. It may be read-only.
        """
        opened = source if isinstance(source, ImageFile) else None
        if isinstance(opened, ShrunkImage):
            return opened, opened.info
        origin: Source = source._data if isinstance(source, ImageFile) else source
        mode = opened.mode if opened else mode
        longest_side = None if mode == "mask" else self._longest_side

        def decode() -> Entry:
            file = opened or ImageFile(origin, mode)
            return Entry({"pixels": shrunk(file.decode(), longest_side)}, file.info)

        arrays, (size, *rest) = self._entry([origin], f"{mode} {longest_side}", decode)
        pixels = arrays["pixels"]
        info = FileInfo(tuple(size), *rest)
        if longest_side is None or pixels.shape[1::-1] == info.size:
            return pixels, info
        name = os.fspath(origin) if isinstance(origin, str | os.PathLike) else f"<{len(origin)} bytes>"
        return ShrunkImage(name, mode, info, pixels), info


def cache_of(given: Cache | PathLike | None, searched: Iterable[str] = ()) -> Cache | None:
    """Return the Cache that an argument `cache` stands for, for a dataset with these `searched` folders."""
    folder = given.folder if isinstance(given, Cache) else given
    if isinstance(folder, str | os.PathLike):
        check_place(folder, searched)
    return given if given is None or isinstance(given, Cache) else Cache(given)


def check_place(folder: PathLike, searched: Iterable[str]) -> None:
    """Refuse a folder that a dataset would list among its own, as a further class, say. Hidden ones are not listed."""
    place = Path(folder).expanduser().resolve()
    for root in (Path(name).resolve() for name in searched):
        if place.is_relative_to(root) and not any(part[0] == "." for part in place.relative_to(root).parts):
            raise ValueError(f"cache: {folder} would be read as part of the dataset in {root}; put it elsewhere")


def _read_settings(path: Path) -> dict[str, Any] | None:
    """Return the settings in a cache's JSON file, or None if there is no such file."""
    try:
        found = json.loads(path.read_bytes())
        if (version := found["version"]) == VERSION:
            return {name: parse(found[name]) for name, parse in _SETTINGS.items()}
    except FileNotFoundError:
        return None
    except (TypeError, ValueError, LookupError):
        raise ValueError(f"Cache: {path} is damaged; delete its folder, which is then filled again") from None
    raise ValueError(f"Cache: {path} has version {version!r}; this release reads {VERSION}")


def _key(sources: Sequence[Source], purpose: str) -> bytes | None:
    """Return a digest of the purpose and of each file's path, size and times, or of the bytes themselves.

    Return None if a file can't be found, so that its reader reports that.
    """
    parts = [purpose]
    for source in sources:
        if isinstance(source, _PATHS):
            path = os.fspath(source)
            try:
                status = os.stat(path)
            except (OSError, ValueError):
                return None
            path = path if path.startswith("/") else os.path.abspath(path)
            # Archives and copies restore the time of modification, but can't restore that of the last change.
            parts.append(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
        else:
            parts.append(hashlib.sha256(source).hexdigest())
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).digest()[:KEY_BYTES]
