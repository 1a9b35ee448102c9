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
    """Resolve a path, without the prefix that Windows adds if another thread is making its folder meanwhile."""
    return Path(os.path.realpath(path).replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\"))


class Output:
    """One process's access to the output folder, which it may share with other shards of the same run."""

    def __init__(self, out: Path, fingerprints: Fingerprints, tasks: Tasks, skip_bad: bool) -> None:
        self._name = str(out)
        self._out = _real(out)
        self._fingerprints = fingerprints
        self._tasks = tasks
        self._skip_bad = skip_bad
        self._verified: set[tuple[Path, str]] = set()
        """Each path with the digest that its file is known to have, so that no file is read twice."""

    @contextmanager
    def opened(self, overwrite: bool, read_version_2: Callable[[], Version2]) -> Iterator[set[int]]:
        """Hold this process's journal open, and give the tasks that are finished already.

        Without `overwrite`, a folder that holds anything but this run's results is refused.
        """
        has_files = any(files_in(self._out))
        if has_files and not (self._out / FOLDER).exists() and not overwrite:
            raise self._refusal("other files")
        self._folder = self._path_of(f"{FOLDER}/lock").parent
        self._folder.mkdir(parents=True, exist_ok=True)
        with lock(self._folder / "lock"):
            others = self._join()
        try:
            self._version_2 = read_version_2()
            yield self._admit(others, has_files, overwrite)
        finally:
            with lock(self._folder / "lock"):
                self._running.close()
                if not self._journal.entries:
                    self._journal.delete()

    def _refusal(self, what: str) -> FileExistsError:
        return FileExistsError(f"{self._name} holds {what}; choose another folder, or pass --overwrite")

    def _journals(self) -> list[Journal]:
        return [Journal.read(path) for path in sorted(self._folder.iterdir()) if path.is_dir()]

    def _join(self) -> list[Journal]:
        """Start this process's journal, and return the others. No shard replaces files while this one runs."""
        others = self._journals()
        if any(journal.run != self._fingerprints.run and journal.is_running() for journal in others):
            raise FileExistsError(f"a run with other settings is writing to {self._name}; stop it, or wait for it")
        self._journal = Journal.start(self._folder, self._fingerprints.run)
        self._running = lock(self._journal.lock_path)
        return others

    def _admit(self, others: list[Journal], has_files: bool, overwrite: bool) -> set[int]:
        """Check that this run may write here, decide whether its results must wait, and return the finished tasks."""
        run = self._fingerprints.run
        current, outdated = self._classify(others)
        old = self._old_files(current, outdated)
        is_ours = self._version_2.journals or any(
            other.moved_files(entry) for other in others for entry in other.entries
        )
        is_foreign = has_files and not is_ours
        if not overwrite and not any(other.run == run and other.overwrite_path.exists() for other in others):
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
        """Refuse to replace old results, unless only the version of warpfold has changed since."""
        if not self._version_2.is_same_command and old.keys() & self._version_2.files.keys():
            raise self._refusal("a run with other settings")
        for journal, entry in outdated:
            if any(name in old for name in journal.moved_files(entry)):
                if journal.run.settings != self._fingerprints.run.settings:
                    raise self._refusal("a run with other settings")
                if not self._has_same_inputs(entry):
                    raise self._refusal("results of images or labels that have changed since")

    def _discard_abandoned(self, others: list[Journal]) -> None:
        """Free the space of other runs that never got to replace anything."""
        for journal in others:
            if journal.run != self._fingerprints.run and not any(map(journal.moved_files, journal.entries)):
                journal.delete()

    def _has_same_inputs(self, entry: Entry) -> bool:
        return entry.task == SUMMARY or entry.inputs == self._fingerprints.of_item(entry.item)

    def _classify(self, journals: list[Journal]) -> tuple[dict[int, _Result], list[_Result]]:
        """Return the current results by task, and the outdated ones.

        A result is current if this run would make it again. Damaged results and this run's summaries are in neither
        group.
        """

        def state_of(result: _Result) -> str:
            journal, entry = result
            if journal.run != self._fingerprints.run or not self._has_same_inputs(entry):
                return "outdated"
            if entry.task == SUMMARY or not (entry.files or self._skip_bad):
                return "void"
            return "current" if all(self._is_intact(journal, *file) for file in entry.files.items()) else "void"

        results = [_Result(journal, entry) for journal in journals for entry in journal.entries]
        states = list(zip(results, checked_in_parallel(state_of, results)))
        current = {result.entry.task: result for result, state in states if state == "current"}
        return dict(sorted(current.items())), [result for result, state in states if state == "outdated"]

    def _is_intact(self, journal: Journal, name: str, digest: str) -> bool:
        """Return whether the file has this digest, where it is staged or in the output folder."""
        for path in (journal.staged(name), self._out / name):  # in this order, since it may move meanwhile
            if path.exists() and ((path, digest) in self._verified or file_digest(path) == digest):
                self._verified.add((path, digest))
                return True
        return False

    def _old_files(self, current: Mapping[int, _Result], outdated: list[_Result]) -> dict[str, int]:
        """Return the files in the folder that are to be replaced or removed, each with its item."""
        old = dict(self._version_2.files)
        old.update({name: entry.item for journal, entry in outdated for name in journal.moved_files(entry)})
        renewed = {name for journal, entry in current.values() for name in journal.moved_files(entry)}
        return {name: item for name, item in old.items() if name not in renewed and self._path_of(name).is_file()}

    def _path_of(self, name: str) -> Path:
        """Return the path of a name within the output folder. Raise if a link or ".." leads out of the folder."""
        path = self._out / name
        if not _real(path.parent).is_relative_to(self._out):
            raise ValueError(f"{path} leads out of {self._out}")
        return path

    def add(self, task: int, files: Mapping[str, bytes], notes: Mapping[str, Any], inputs: str) -> None:
        """Record a task's result, and move its files into the folder unless they must wait."""
        entry = self._journal.add(task, task // self._tasks.per_item, inputs, files, notes)
        if not self._waits:
            self._move(self._journal, entry)
        for name, digest in entry.files.items():
            self._verified.add((self._journal.staged(name) if self._waits else self._out / name, digest))

    def _move(self, journal: Journal, entry: Entry, old: Iterable[str] = ()) -> None:
        """Move an entry's staged files into the output folder.

        The image comes last, and an old image of its name goes first, so that no image lies beside another's labels.
        """
        waiting = [name for name in entry.files if journal.staged(name).exists()]
        if len(waiting) > 1 and waiting[0] in old:
            self._path_of(waiting[0]).unlink()
        for name in reversed(waiting):
            path = self._path_of(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            journal.staged(name).replace(path)

    def finish(self, writer: Writer) -> str:
        """Complete the folder if no other shard has work left, and return a sentence about its state."""
        total = self._tasks.items * self._tasks.per_item
        with lock(self._folder / "lock"):
            self._running.close()  # from here on, a shard that finishes later counts as the last
            journals = self._journals()
            if any(journal.is_running() for journal in journals):
                return f"The last shard to finish will complete {self._name}"
            current, outdated = self._classify(journals)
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
        """Put the current results and their summary in place of the old files, and merge the journals into one.

        Everything that needs disk space is written first. If a kill comes later, the next run goes on from there.
        """
        our_journal = self._journal
        entries = [result.entry for result in current.values()]
        records = (
            {**entry.notes, "task": entry.task, "path": next(iter(entry.files))} for entry in entries if entry.files
        )
        summary = our_journal.add(SUMMARY, SUMMARY, "", writer.summary(records), {"folders": writer.folders()})
        merged = our_journal.folder / "merged"
        write_whole(merged, our_journal.text([*entries, summary]))
        paths = {folded(name): self._path_of(name) for entry in (*entries, summary) for name in entry.files}
        for folder in {path.parent for path in paths.values()}:
            folder.mkdir(parents=True, exist_ok=True)

        for name in summary.files if old else ():
            self._path_of(name).unlink(missing_ok=True)  # it would describe the new images wrongly
        for journal, entry in current.values():
            self._move(journal, entry, old)
        for name in old:
            # Where case does not count, an old name may lead to a new file.
            if not _is_same_file(self._path_of(name), paths.get(folded(name))):
                self._path_of(name).unlink(missing_ok=True)
        self._move(our_journal, summary)
        self._renew_folders(old, journals, writer.folders())

        merged.replace(our_journal.path)
        for path in (*self._version_2.journals, our_journal.overwrite_path):
            path.unlink(missing_ok=True)
        for journal in journals:
            if journal.folder != our_journal.folder:
                journal.delete()

    def _renew_folders(self, old: Iterable[str], journals: list[Journal], wanted: Iterable[str]) -> None:
        """Remove the emptied folders that earlier runs made, such as a renamed class's, and make the wanted."""
        entries = [entry for journal in journals for entry in journal.entries]
        names = {*old, *self._version_2.files, *(name for entry in entries for name in entry.files)}
        folders = {folder for name in names for folder in Path(name).parents[:-1]}
        folders.update(Path(name) for entry in entries if entry.task == SUMMARY for name in entry.notes["folders"])
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                self._path_of(str(folder)).rmdir()
        for name in wanted:
            self._path_of(name).mkdir(exist_ok=True)


def _is_same_file(path: Path, other: Path | None) -> bool:
    return other is not None and path.exists() and other.exists() and path.samefile(other)
