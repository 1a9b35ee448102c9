"""Finding a dataset's files, under the names that other systems gave them."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from .report import SKIPPED, DatasetError, Report

PathLike = str | os.PathLike[str]

MASK_SUFFIXES = "", "_mask", "_label", "_gt", "_seg", "_segmentation"
"""What a mask's name may have before its extension that its image's lacks."""
_IMAGE_NAME = re.compile(r"\.(jpe?g|jpe|jfif|mpo|png|webp|tiff?|bmp|gif|p[bgpn]m|jp2|avif)$", re.IGNORECASE)
_LITTER = "__macosx", "thumbs.db", "desktop.ini", "@eadir"


def folded(name: str) -> str:
    """Return a key that is equal for names that Windows or macOS takes for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def read_text(path: PathLike) -> str:
    """Return the text of a file in UTF-8, UTF-16 or UTF-32, with `\\n` for every line break."""
    try:
        content = Path(path).read_bytes()
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DatasetError(f"{os.fspath(path)}: line {line} is not {error.encoding.upper()} text") from None
    except (OSError, ValueError) as error:
        raise DatasetError(f"{os.fspath(path)}: {getattr(error, 'strerror', None) or error}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def entries(folder: PathLike) -> list["os.DirEntry[str]"]:
    """List a folder in the same order on every system, without hidden files and what file managers leave behind."""
    try:
        with os.scandir(folder) as listing:
            found = [entry for entry in listing if entry.name[0] != "." and entry.name.lower() not in _LITTER]
    except (OSError, ValueError) as error:
        raise DatasetError(f"{os.fspath(folder)}: {getattr(error, 'strerror', None) or error}") from None
    return sorted(found, key=lambda entry: (unicodedata.normalize("NFC", entry.name), entry.name))


def files_under(folder: PathLike, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield every file at any depth, a folder's own before those of its subfolders.

    Links are followed, but not in circles: `above` has the real paths of the folders that led here.
    """
    real = os.path.realpath(folder)
    if real not in above:
        found = entries(folder)
        yield from (entry.path for entry in found if not entry.is_dir())
        for entry in found:
            if entry.is_dir():
                yield from files_under(entry.path, (*above, real))


def is_image(path: str) -> bool:
    return bool(_IMAGE_NAME.search(path))


def images_under(folder: PathLike, report: Report, besides: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the images at any depth. Other files are reported as skipped, unless their extension is in `besides`."""
    for path in files_under(folder):
        if is_image(path):
            yield path
        elif not path.lower().endswith(besides):
            report.note(SKIPPED, "a file without an image's extension", path)


class Finder:
    """Looks names up, forgiving backslashes, case and the two spellings of an accent. Each folder is listed once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def find(self, folder: str, name: str) -> str | None:
        """Return the path that `name` has in the folder, or None if nothing or more than one name matches."""
        path = os.path.join(folder, name)
        if os.path.exists(path):
            return path
        whole = Path(name.replace("\\", "/"))
        path = whole.anchor or folder
        for part in whole.parts[bool(whole.anchor) :]:
            if not os.path.exists(os.path.join(path, part)):
                matches = self._listing(path).get(folded(part), [])
                if len(matches) != 1:
                    return None
                part = matches[0]
            path = os.path.join(path, part)
        return path

    def _listing(self, folder: str) -> dict[str, list[str]]:
        """Return the names in a folder, by their folded form."""
        if folder not in self._listings:
            names = self._listings[folder] = {}
            for entry in entries(folder) if os.path.isdir(folder) else ():
                names.setdefault(folded(entry.name), []).append(entry.name)
        return self._listings[folder]
