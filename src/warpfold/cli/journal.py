"""The output folder of `warpfold augment`, and its record of what is finished there.

Each shard appends a line of JSON for each item, once that item's files are whole. So a killed run can go on.
"""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..interop.files import write_whole

FOLDER = ".warpfold"
VERSION = 2


def _real(path: Path) -> Path:
    """Windows puts a prefix on the path if another thread is making its folder meanwhile."""
    return Path(os.path.realpath(path).replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\"))


class Journal:
    def __init__(self, out: Path, run: str, details: str, shard: int, overwrite: bool) -> None:
        """`run` and `details` stand for all that decides the results."""
        self.out, self._run, self._lock = _real(out), run, threading.Lock()
        folder, self._stamp = self.out / FOLDER, {"version": VERSION, "details": details}
        others = [path for path in folder.glob("*.jsonl") if not self._is_ours(path)]
        foreign = self.out.exists() and any(path != folder for path in self.out.iterdir()) and not self._own()
        if (others or foreign) and not overwrite:
            what = "a run with other settings" if others else "other files"
            raise FileExistsError(f"{out} holds {what}; choose another folder, or pass --overwrite")
        for path in others:
            for name in (name for record in _records(path) for name in record["files"]):
                self._within(name).unlink(missing_ok=True)
            path.unlink(missing_ok=True)
        self._path = self._within(f"{FOLDER}/{run}-{shard}.jsonl")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._append("")  # ends a line that a kill cut short

    def _is_ours(self, path: Path) -> bool:
        """Records of version 1 have neither a version nor details."""
        stamps = (record.get(name, own) == own for record in _records(path) for name, own in self._stamp.items())
        return path.name.startswith(self._run) and all(stamps)

    def _own(self) -> list[Path]:
        return sorted((self.out / FOLDER).glob(f"{self._run}-*.jsonl"))

    def _within(self, name: str) -> Path:
        if not (path := _real(self.out / name)).is_relative_to(self.out):
            raise ValueError(f"{self.out / name} leads out of {self.out}")
        return path

    def _append(self, line: str) -> None:
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write(f"{line}\n")

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            (path := self._within(name)).parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, content)

    def finish(self, task: int, files: Mapping[str, bytes], record: Mapping[str, Any]) -> None:
        self.write(files)
        self._append(json.dumps({**record, **self._stamp, "task": task, "files": list(files)}))

    def finished(self) -> dict[int, dict[str, Any]]:
        """The records of all shards, in order. One whose files have gone doesn't count."""
        records = {record["task"]: record for path in self._own() for record in _records(path)}
        return {
            task: own
            for task, own in sorted(records.items())
            if all((self.out / name).exists() for name in own["files"])
        }


def _records(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield json.loads(line)
            except ValueError:
                continue
