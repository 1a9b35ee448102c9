"""One process's record of its results, in a folder of its own under `.warpfold/` in the output folder.

`journal.jsonl` has a header, and then a line for each result. A result's files are written beside the journal, the line
is appended, and only then do the files move to their places. So every file that we put in the output folder has a line,
and whatever a kill leaves half written lies here.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...interop.files import write_whole
from .fingerprints import Run, digest
from .locks import try_lock

FOLDER = ".warpfold"
VERSION = 3
SUMMARY = -1
"""The task and the item of the files that describe the whole folder, such as annotations.json."""


class Entry(NamedTuple):
    task: int
    item: int
    inputs: str
    """The fingerprint of the item."""
    files: Mapping[str, str]
    """The digest of each, by its path in the output folder. The image comes first. A skipped item has none."""
    notes: Mapping[str, Any]
    """What the summary needs to know of it."""


def files_in(out: Path) -> Iterator[str]:
    """The paths within an output folder of all its files, apart from the journals' own."""
    for folder, inner, names in os.walk(out):
        inner[:] = [name for name in inner if name != FOLDER]
        yield from (Path(folder, name).relative_to(out).as_posix() for name in names)


def json_lines(path: Path) -> Iterator[Any]:
    """A line that a kill or a full disk cut short is passed over."""
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield json.loads(line)
            except ValueError:
                continue


def _line(record: Mapping[str, Any]) -> bytes:
    # The break comes first, so that a line that was cut short does not spoil the next.
    return f"\n{json.dumps(record)}".encode()


class Journal:
    def __init__(self, folder: Path, run: Run, entries: Iterable[Entry] = ()) -> None:
        self.folder = folder
        self.run = run
        self.entries = list(entries)
        self.path = folder / "journal.jsonl"
        self.lock_path = folder / "lock"
        """Its process holds this lock for as long as it runs."""
        self.overwrite_path = folder / "overwrite"
        """This file exists while its run has leave to replace what the output folder holds."""
        self._appending = threading.Lock()

    @classmethod
    def start(cls, parent: Path, run: Run) -> "Journal":
        journal = cls(parent / os.urandom(8).hex(), run)
        journal.folder.mkdir()
        write_whole(journal.path, journal.text(()))
        return journal

    @classmethod
    def read(cls, folder: Path) -> "Journal":
        """One that a kill left without a header is empty, and of no run."""
        journal = cls(folder, Run("", ""))
        lines = list(json_lines(journal.path)) if journal.path.exists() else []
        if not lines:
            return journal
        try:
            if (version := lines[0]["version"]) != VERSION:
                raise ValueError(f"{journal.path} has version {version}, which needs a later warpfold")
            return cls(folder, Run(**lines[0]["run"]), (Entry(**line) for line in lines[1:]))
        except (KeyError, TypeError):
            raise ValueError(f"{journal.path} is damaged; delete its folder, and pass --overwrite") from None

    def text(self, entries: Iterable[Entry]) -> bytes:
        header = json.dumps({"version": VERSION, "run": self.run._asdict()}).encode()
        return b"".join([header, *(_line(entry._asdict()) for entry in entries)])

    def is_running(self) -> bool:
        if held := try_lock(self.lock_path):
            held.close()
        return not held

    def staged(self, name: str) -> Path:
        """Where a file waits until it moves to its place. Once it is gone from here, it has moved."""
        return self.folder / digest(os.fsencode(name))

    def has_moved(self, entry: Entry) -> list[str]:
        """The names of those of its files that have."""
        return [name for name in entry.files if not self.staged(name).exists()]

    def add(self, task: int, item: int, inputs: str, files: Mapping[str, bytes], notes: Mapping[str, Any]) -> Entry:
        for name, content in files.items():
            write_whole(self.staged(name), content)
        entry = Entry(task, item, inputs, {name: digest(content) for name, content in files.items()}, notes)
        with self._appending, self.path.open("ab") as file:
            file.write(_line(entry._asdict()))
            self.entries.append(entry)
        return entry

    def delete(self) -> None:
        """Another shard may have done so already."""
        if self.folder.exists():
            self.path.unlink(missing_ok=True)  # first, or its staged files would seem to have moved
            shutil.rmtree(self.folder)
