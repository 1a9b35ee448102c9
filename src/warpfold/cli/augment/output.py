"""The output folder: which of its results are current, and when new ones take the place of the others.

A result moves to its place at once if the folder holds nothing to replace. Otherwise it waits beside its journal until
every old result has a successor, so a run that fails or is killed leaves the old ones as they were. Only the last of
the processes that share the folder replaces files and writes the summary.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...data.disk import folded
from ...interop.files import write_whole
from .fingerprints import Fingerprints, checked_in_parallel, file_digest
from .journal import FOLDER, SUMMARY, Entry, Journal, files_in
from .locks import lock
from .version_2 import Version2
from .writers import Writer


class Tasks(NamedTuple):
    """A task is one copy of one item. They are numbered item by item."""

    items: int
    per_item: int

    def of(self, item: int) -> range:
        return range(item * self.per_item, (item + 1) * self.per_item)


class _Result(NamedTuple):
    journal: Journal
    entry: Entry


def _real(path: Path) -> Path:
    """Windows puts a prefix on the path if another thread is making its folder meanwhile."""
    return Path(os.path.realpath(path).replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\"))


class Output:
    def __init__(self, out: Path, fingerprints: Fingerprints, tasks: Tasks, skip_bad: bool) -> None:
        self._name = str(out)
        self._out = _real(out)
        self._fingerprints = fingerprints
        self._tasks = tasks
        self._skip_bad = skip_bad
        self._whole: set[tuple[Path, str]] = set()
        """The files that are known to have their digest."""

    @contextmanager
    def opened(self, overwrite: bool, read_version_2: Callable[[], Version2]) -> Iterator[set[int]]:
        """Gives the tasks that are finished. A folder that holds anything else is refused, without `overwrite`."""
        has_files = any(files_in(self._out))
        if has_files and not (self._out / FOLDER).exists() and not overwrite:
            raise self._refusal("other files")
        self._folder = self._place(f"{FOLDER}/lock").parent
        self._folder.mkdir(parents=True, exist_ok=True)
        with lock(self._folder / "lock"):
            others = self._joined()
        try:
            self._version_2 = read_version_2()
            yield self._admitted(others, has_files, overwrite)
        finally:
            with lock(self._folder / "lock"):
                self._running.close()
                if not self._journal.entries:
                    self._journal.delete()

    def _refusal(self, what: str) -> FileExistsError:
        return FileExistsError(f"{self._name} holds {what}; choose another folder, or pass --overwrite")

    def _journals(self) -> list[Journal]:
        return [Journal.read(path) for path in sorted(self._folder.iterdir()) if path.is_dir()]

    def _joined(self) -> list[Journal]:
        """Start this process's journal, and return the others. Nothing is replaced while it runs."""
        others = self._journals()
        if any(journal.run != self._fingerprints.run and journal.is_running() for journal in others):
            raise FileExistsError(f"a run with other settings is writing to {self._name}; stop it, or wait for it")
        self._journal = Journal.start(self._folder, self._fingerprints.run)
        self._running = lock(self._journal.lock_path)
        return others

    def _admitted(self, others: list[Journal], has_files: bool, overwrite: bool) -> set[int]:
        run = self._fingerprints.run
        current, outdated = self._sorted(others)
        old = self._old_files(current, outdated)
        is_ours = self._version_2.journals or any(own.has_moved(entry) for own in others for entry in own.entries)
        is_foreign = has_files and not is_ours
        if not overwrite and not any(own.run == run and own.overwrite_path.exists() for own in others):
            if is_foreign:
                raise self._refusal("other files")
            self._check_same_inputs(old, outdated)
        self._waits = is_foreign or bool(old)
        if self._waits:
            self._journal.overwrite_path.touch()
            with lock(self._folder / "lock"):
                self._discard_abandoned(others)
        return {task for task, result in current.items() if result.entry.files}

    def _check_same_inputs(self, old: Mapping[str, int], outdated: list[_Result]) -> None:
        """Results that only an earlier warpfold tells from this run's may be replaced without being asked."""
        if not self._version_2.is_same_command and old.keys() & self._version_2.files.keys():
            raise self._refusal("a run with other settings")
        for journal, entry in outdated:
            if any(name in old for name in journal.has_moved(entry)):
                if journal.run.settings != self._fingerprints.run.settings:
                    raise self._refusal("a run with other settings")
                if not self._has_same_inputs(entry):
                    raise self._refusal("results of images or labels that have changed since")

    def _discard_abandoned(self, others: list[Journal]) -> None:
        """Free the space of other runs that never got to replace anything."""
        for journal in others:
            if journal.run != self._fingerprints.run and not any(map(journal.has_moved, journal.entries)):
                journal.delete()

    def _has_same_inputs(self, entry: Entry) -> bool:
        return entry.task == SUMMARY or entry.inputs == self._fingerprints.of_item(entry.item)

    def _sorted(self, journals: list[Journal]) -> tuple[dict[int, _Result], list[_Result]]:
        """The results that this run would make, by task, and the outdated ones. Damaged ones are neither."""

        def state(result: _Result) -> str:
            journal, entry = result
            if journal.run != self._fingerprints.run or not self._has_same_inputs(entry):
                return "outdated"
            if entry.task == SUMMARY or not (entry.files or self._skip_bad):
                return "void"
            return "current" if all(self._is_whole(journal, *file) for file in entry.files.items()) else "void"

        results = [_Result(journal, entry) for journal in journals for entry in journal.entries]
        states = list(zip(results, checked_in_parallel(state, results)))
        current = {result.entry.task: result for result, own in states if own == "current"}
        return dict(sorted(current.items())), [result for result, own in states if own == "outdated"]

    def _is_whole(self, journal: Journal, name: str, digest: str) -> bool:
        for path in (journal.staged(name), self._out / name):  # in this order, since it may move meanwhile
            if path.exists() and ((path, digest) in self._whole or file_digest(path) == digest):
                self._whole.add((path, digest))
                return True
        return False

    def _old_files(self, current: Mapping[int, _Result], outdated: list[_Result]) -> dict[str, int]:
        """The files in the folder that are to be replaced or removed, each with its item."""
        old = dict(self._version_2.files)
        old.update({name: entry.item for journal, entry in outdated for name in journal.has_moved(entry)})
        renewed = {name for journal, entry in current.values() for name in journal.has_moved(entry)}
        return {name: item for name, item in old.items() if name not in renewed and self._place(name).is_file()}

    def _place(self, name: str) -> Path:
        path = self._out / name
        if not _real(path.parent).is_relative_to(self._out):
            raise ValueError(f"{path} leads out of {self._out}")
        return path

    def add(self, task: int, files: Mapping[str, bytes], notes: Mapping[str, Any], inputs: str) -> None:
        entry = self._journal.add(task, task // self._tasks.per_item, inputs, files, notes)
        if not self._waits:
            self._move(self._journal, entry)
        for name, digest in entry.files.items():
            self._whole.add((self._journal.staged(name) if self._waits else self._out / name, digest))

    def _move(self, journal: Journal, entry: Entry, old: Iterable[str] = ()) -> None:
        """An image comes last, and an old one of its name goes first, so that none lies beside another's labels."""
        waiting = [name for name in entry.files if journal.staged(name).exists()]
        if len(waiting) > 1 and waiting[0] in old:
            self._place(waiting[0]).unlink()
        for name in reversed(waiting):
            place = self._place(name)
            place.parent.mkdir(parents=True, exist_ok=True)
            journal.staged(name).replace(place)

    def finish(self, writer: Writer) -> str:
        """Put everything in its place, if its time has come. Return a sentence about the folder."""
        total = self._tasks.items * self._tasks.per_item
        with lock(self._folder / "lock"):
            self._running.close()  # from here on, a shard that finishes later counts as the last
            journals = self._journals()
            if any(journal.is_running() for journal in journals):
                return f"The last shard to finish will complete {self._name}"
            current, outdated = self._sorted(journals)
            made = [result for result in current.values() if result.entry.files]
            if not made and len(current) == total:
                raise ValueError("nothing in the dataset can be read")
            old = self._old_files(current, outdated)
            items = set(old.values()) & set(range(self._tasks.items))
            if missing := sum(task not in current for item in items for task in self._tasks.of(item)):
                return f"{self._name} keeps its old results until the other shards have made {missing:,} more"
            self._replace(current, old, journals, writer)
        return f"{self._name} has {len(made):,} of {total:,}"

    def _replace(
        self, current: Mapping[int, _Result], old: Mapping[str, int], journals: list[Journal], writer: Writer
    ) -> None:
        """All that takes space is written first. If a kill comes later, the next run goes on from there."""
        own = self._journal
        entries = [result.entry for result in current.values()]
        records = (
            {**entry.notes, "task": entry.task, "path": next(iter(entry.files))} for entry in entries if entry.files
        )
        summary = own.add(SUMMARY, SUMMARY, "", writer.summary(records), {"folders": writer.folders()})
        merged = own.folder / "merged"
        write_whole(merged, own.text([*entries, summary]))
        places = {folded(name): self._place(name) for entry in (*entries, summary) for name in entry.files}
        for folder in {place.parent for place in places.values()}:
            folder.mkdir(parents=True, exist_ok=True)

        for name in summary.files if old else ():
            self._place(name).unlink(missing_ok=True)  # it would describe the new images wrongly
        for journal, entry in current.values():
            self._move(journal, entry, old)
        for name in old:
            # Where case does not count, an old name may lead to a new file.
            if not _is_same_file(self._place(name), places.get(folded(name))):
                self._place(name).unlink(missing_ok=True)
        self._move(own, summary)
        self._renew_folders(old, journals, writer.folders())

        merged.replace(own.path)
        for path in (*self._version_2.journals, own.overwrite_path):
            path.unlink(missing_ok=True)
        for journal in journals:
            if journal.folder != own.folder:
                journal.delete()

    def _renew_folders(self, old: Iterable[str], journals: list[Journal], wanted: Iterable[str]) -> None:
        """Remove those of ours that are left empty, such as that of a class which was renamed."""
        entries = [entry for journal in journals for entry in journal.entries]
        names = {*old, *self._version_2.files, *(name for entry in entries for name in entry.files)}
        folders = {folder for name in names for folder in Path(name).parents[:-1]}
        folders.update(Path(name) for entry in entries if entry.task == SUMMARY for name in entry.notes["folders"])
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                self._place(str(folder)).rmdir()
        for name in wanted:
            self._place(name).mkdir(exist_ok=True)


def _is_same_file(path: Path, other: Path | None) -> bool:
    return other is not None and path.exists() and other.exists() and path.samefile(other)
