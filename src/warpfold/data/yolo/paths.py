"""Where the paths in a data.yaml and in its lists of images lead."""

import json
import os
from contextlib import suppress

from ..disk import Finder, read_text

_SETTINGS_HOMES = "~/.config", "~/Library/Application Support", "~/AppData/Roaming"


def _datasets_folders() -> list[str]:
    """Return Ultralytics' default folders of datasets, and the `datasets_dir` of its settings if it has any."""
    homes = [os.path.join(os.path.expanduser(home), "Ultralytics") for home in _SETTINGS_HOMES]
    if chosen := os.environ.get("YOLO_CONFIG_DIR"):
        homes = [chosen, os.path.join(chosen, "Ultralytics")]
    folders = ["datasets", "../datasets"]
    for home in homes:
        with suppress(ValueError, LookupError, TypeError):
            folders.append(os.fspath(json.loads(read_text(os.path.join(home, "settings.json")))["datasets_dir"]))
    return folders


def under_root(folder: str, root: str, source: str, finder: Finder) -> list[str]:
    """Return the different paths at which `root`/`source` exists. `folder` holds data.yaml, and `root` is its `path`.

    Ultralytics starts a relative root from the working folder or its datasets folder, and exporters from data.yaml's.
    """
    starts = [folder]
    if not os.path.isabs(root) and root.strip("./"):
        starts += [os.path.dirname(folder), os.curdir, *_datasets_folders()]
    found: dict[str, str] = {}
    for start in starts:
        if path := finder.find(start, os.path.join(root, source)):
            found.setdefault(os.path.realpath(path), os.path.abspath(path))
    return list(found.values())


def elsewhere(folder: str, path: str, least: int, finder: Finder) -> str | None:
    """Look for a path that is not in the folder: take its longest end that is, or else start from the working folder.

    The end has at least two parts, since a single part might be another split's, unless `least` allows one.
    """
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    ends = ("/".join(parts[start:]) for start in range(len(parts) + 1 - min(least, 2, len(parts) or 1)))
    found = next(filter(None, (finder.find(folder, end) for end in ends)), None) or finder.find(os.curdir, path)
    return found and os.path.abspath(found)
