"""From a COCO file's `file_name`, as the exporting tool saw it, to the image on this machine."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from urllib.parse import unquote

from ..disk import Finder, folded
from ..report import DatasetError, shown

_URL = re.compile(r"[a-z][a-z0-9+-]+://[^/]*(/[^?]*)(\?.*)?", re.IGNORECASE)
_LOCAL_FILES = re.compile(r".*/data/local-files/?\?d=(.*)")
"""The address under which Label Studio serves a local file."""
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
"""What Label Studio puts before the name of an upload or a download."""


def _candidates(root: str, name: str) -> Iterator[str]:
    """Yield the paths within the root that the name may stand for, the likeliest first."""
    name = name.strip()
    if address := _LOCAL_FILES.fullmatch(name) or _URL.fullmatch(name):
        name = "/" + unquote(address[1]).lstrip("/\\")
    path = PureWindowsPath(name)
    parts = path.parts[bool(path.anchor) :]
    if not path.anchor:
        yield name
    is_foreign = bool(path.anchor) or ".." in parts
    for start in range(len(parts)):
        # The end of a plain relative path might be another split's image, unless the root is the folder before it.
        if is_foreign or (start and folded(parts[start - 1]) == folded(os.path.basename(root))):
            yield "/".join(parts[start:])
    if is_foreign:
        yield unquote(path.name)
    if _UPLOAD_PREFIX.match(path.name):
        yield _UPLOAD_PREFIX.sub("", path.name)


def image_in(root: str, name: str, finder: Finder) -> str | None:
    """Return the file in the root that a `file_name` stands for, if there is one."""
    found = (finder.find(root, candidate) for candidate in _candidates(root, name))
    return next((path for path in found if path and os.path.isfile(path)), None)


def folder_near(annotations: str, names: Sequence[str], finder: Finder) -> str:
    """Return the folder near the annotations that holds the named images.

    It tries the common layouts: annotations/instances_val2017.json, for one, has its images in val2017/.
    """
    here = os.path.dirname(annotations)
    words = os.path.splitext(os.path.basename(annotations))[0].split("_")
    splits = ["_".join(words[start:]) for start in range(len(words))]
    inners = [*splits, *(os.path.join("images", split) for split in splits), "", "images", "data", "JPEGImages"]
    folders = [finder.find(base, inner) for base in (here, os.path.dirname(here)) for inner in inners]
    # One name that holds its own folder is found from several, so a folder with most of the images comes first.
    for least in (len(names) // 2 + 1, 1):
        for folder in map(os.path.normpath, filter(None, folders)):
            if sum(bool(image_in(folder, name, finder)) for name in names) >= least:
                return folder
    if names:
        raise DatasetError(f"{annotations}: {shown(names[0])} is not nearby; name its folder with images= or --images")
    return here
