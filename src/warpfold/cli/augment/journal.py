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
    """One line of a journal. It describes the result of a task, which is one copy of one item."""

    task: int
    item: int
    inputs: str
    """The fingerprint of the item."""
    files: Mapping[str, str]
    """The digest of each file, by its path in the output folder. The image comes first. A skipped item has none."""
    notes: Mapping[str, Any]
    """What the summary needs to know of this result."""


def files_in(out: Path) -> Iterator[str]:
    """Yield the relative path of every file in an output folder, apart from those under `.warpfold/`."""
    for folder, inner, names in os.walk(out):
        inner[:] = [name for name in inner if name != FOLDER]
        yield from (Path(folder, name).relative_to(out).as_posix() for name in names)


def json_lines(path: Path) -> Iterator[Any]:
    """Yield the value of each line. A line that a kill or a full disk cut short is passed over."""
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
    """The entries of one process, and the folder in which its files are staged."""

    def __init__(self, folder: Path, run: Run, entries: Iterable[Entry] = ()) -> None:
        self.folder = folder
        self.run = run
        self.entries = list(entries)
        self.path = folder / "journal.jsonl"
        self.lock_path = folder / "lock"
        """The journal's process holds this lock for as long as it runs."""
        self.overwrite_path = folder / "overwrite"
        """This file exists while the journal's run is allowed to replace what the output folder holds."""
        self._appending = threading.Lock()

    @classmethod
    def start(cls, parent: Path, run: Run) -> "Journal":
        """Create an empty journal in a new folder under `parent`."""
        journal = cls(parent / os.urandom(8).hex(), run)
        journal.folder.mkdir()
        write_whole(journal.path, journal.text(()))
        return journal

    @classmethod
    def read(cls, folder: Path) -> "Journal":
        """Read a journal. If a kill left it without a header, it has no entries and matches no run."""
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
        """Return the content of a journal file of this run with these entries."""
        header = json.dumps({"version": VERSION, "run": self.run._asdict()}).encode()
        return b"".join([header, *(_line(entry._asdict()) for entry in entries)])

    def is_running(self) -> bool:
        if held := try_lock(self.lock_path):
            held.close()
        return not held

    def staged(self, name: str) -> Path:
        """Return where a file waits until it moves into the output folder. If it is not there, it has moved."""
        return self.folder / digest(os.fsencode(name))

    def moved_files(self, entry: Entry) -> list[str]:
        """Return the names of the entry's files that have moved into the output folder."""
        return [name for name in entry.files if not self.staged(name).exists()]

    def add(self, task: int, item: int, inputs: str, files: Mapping[str, bytes], notes: Mapping[str, Any]) -> Entry:
        """Stage a result's files, and then append its entry."""
        for name, content in files.items():
            write_whole(self.staged(name), content)
        entry = Entry(task, item, inputs, {name: digest(content) for name, content in files.items()}, notes)
        with self._appending, self.path.open("ab") as file:
            file.write(_line(entry._asdict()))
            self.entries.append(entry)
        return entry

    def delete(self) -> None:
        """Remove the journal and its staged files, unless another shard has done so already."""
        if self.folder.exists():
            self.path.unlink(missing_ok=True)  # first, or its staged files would seem to have moved
            shutil.rmtree(self.folder)
