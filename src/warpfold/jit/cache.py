"""Machine code and traces on disk, a small file for each. Whatever goes wrong with it costs only time."""

import os
import sys
from contextlib import suppress
from hashlib import blake2b, sha256
from pathlib import Path

from platformdirs import user_cache_dir

MOST_BYTES = 1 << 28
"""Past this, the files that were used longest ago are deleted."""
_SHARDS = 256
"""Each of so many subfolders keeps to its share of the bytes, so that a writer lists only a few hundred files."""
_BLOCK = 4096
_CHECKSUM = 16
_SUFFIX = ".jit"


def source_digest() -> bytes | None:
    """Of all of warpfold's Python files. None if it runs from somewhere that has none to read."""
    digest, found = sha256(), False
    for folder, folders, names in os.walk(Path(__file__).parent.parent):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(names):
            if name.endswith(".py"):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(name.encode() + file.read())
                found = True
    return digest.digest() if found else None


def folder_of_cache() -> Path | None:
    """Where WARPFOLD_CACHE says, or in the user's cache folder. None if that variable is "0" or "off"."""
    given = os.environ.get("WARPFOLD_CACHE", "")
    if given.lower() in ("0", "off"):
        return None
    return Path(os.path.abspath(os.path.expanduser(given) if given else user_cache_dir("warpfold", appauthor=False)))


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written it. Windows keeps a user's cache folder private by other means."""
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


class DiskCache:
    """`environment` is all that decides the contents besides their keys. Other environments may share the folder."""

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
        """A reader sees the old file or the new one, whoever else is writing."""
        room = MOST_BYTES // _SHARDS - _occupied(len(payload) + _CHECKSUM)
        if not self._folder or room < 0:
            return
        path = self._path(key)
        shard, temporary = os.path.dirname(path), f"{path}.{os.urandom(8).hex()}{_SUFFIX}"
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
    return (size + _BLOCK - 1) // _BLOCK * _BLOCK


def _evict(folder: str, most: int) -> None:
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
