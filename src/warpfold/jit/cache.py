"""The cache of machine code and traces on disk, with a small file for each. If it fails, only time is lost."""

import os
import sys
from contextlib import suppress
from hashlib import blake2b, sha256
from pathlib import Path

from platformdirs import user_cache_dir

MOST_BYTES = 1 << 28
"""The limit of the cache's size. Past it, the files that were used longest ago are deleted."""
_SHARDS = 256
"""The number of subfolders. Each keeps to its share of the bytes, so that a writer lists only a few hundred files."""
_BLOCK = 4096
_CHECKSUM = 16
_SUFFIX = ".jit"


def source_digest() -> bytes | None:
    """Return a hash of all of warpfold's Python files, or None if it runs from somewhere that has none to read."""
    digest = sha256()
    found = False
    for folder, folders, names in os.walk(Path(__file__).parent.parent):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(names):
            if name.endswith(".py"):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(name.encode() + file.read())
                found = True
    return digest.digest() if found else None


def folder_of_cache() -> Path | None:
    """Return the folder in WARPFOLD_CACHE, or else the user's cache folder. None if that variable is "0" or "off"."""
    given = os.environ.get("WARPFOLD_CACHE", "")
    if given.lower() in ("0", "off"):
        return None
    return Path(os.path.abspath(os.path.expanduser(given) if given else user_cache_dir("warpfold", appauthor=False)))


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written the file. Windows keeps a user's cache folder private by other means."""
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


class DiskCache:
    """Maps keys of 64 bits to bytes. Without a folder, it stores nothing.

    `environment` must hold all that decides the contents besides their keys. It goes into each file's name and
    checksum, so other environments may share the folder.
    """

    def __init__(self, folder: Path | None, environment: bytes) -> None:
        self._folder = folder and str(folder / "jit")
        self._environment = blake2b(environment, digest_size=32).digest()

    def _digest(self, key: int, payload: bytes = b"") -> bytes:
        signed = key.to_bytes(8, "little", signed=True) + payload
        return blake2b(signed, digest_size=_CHECKSUM, key=self._environment).digest()

    def _path(self, key: int) -> str:
        name = self._digest(key).hex()
        return f"{self._folder}{os.sep}{name[:2]}{os.sep}{name[2:]}{_SUFFIX}"

    def read(self, key: int) -> bytes | None:
        """Return the payload, or None if its file is missing, is damaged, or may have been written by another user."""
        if self._folder:
            # Without O_NONBLOCK, a pipe in the file's place would never open.
            flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
            with suppress(OSError), open(os.open(self._path(key), flags), "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                if _is_private(status) and _CHECKSUM < status.st_size <= MOST_BYTES:
                    contents = file.read()
                    if contents[:_CHECKSUM] == self._digest(key, payload := contents[_CHECKSUM:]):
                        return payload
        return None

    def write(self, key: int, payload: bytes) -> None:
        """Store the payload if that is possible. A reader sees the old file or the new one, whoever else is writing."""
        room = MOST_BYTES // _SHARDS - _occupied(len(payload) + _CHECKSUM)
        if not self._folder or room < 0:
            return
        path = self._path(key)
        shard = os.path.dirname(path)
        temporary = f"{path}.{os.urandom(8).hex()}{_SUFFIX}"
        try:
            if not os.path.isdir(shard):
                for folder in (os.path.dirname(self._folder), self._folder, shard):
                    os.makedirs(folder, 0o700, exist_ok=True)
            _evict(shard, room)
            with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(self._digest(key, payload) + payload)
            os.replace(temporary, path)
        except OSError:
            with suppress(OSError):
                os.unlink(temporary)


def _occupied(size: int) -> int:
    """Return the space that a file of this size takes on disk."""
    return (size + _BLOCK - 1) // _BLOCK * _BLOCK


def _evict(folder: str, most: int) -> None:
    """Delete the folder's least recently used cache files, until the rest take at most so many bytes."""
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # another process may have deleted it
                if entry.name.endswith(_SUFFIX):
                    status = entry.stat(follow_symlinks=False)
                    found.append((max(status.st_atime, status.st_mtime), _occupied(status.st_size), entry.path))
    total = sum(size for _, size, _ in found)
    for _, size, path in sorted(found):
        if total <= most:
            break
        with suppress(OSError):
            os.unlink(path)
        total -= size
