"""What was odd about a dataset's files, and what became of it."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence

OUTCOMES = REPAIRED, SKIPPED, REFUSED = "repaired", "skipped", "refused"
MOST_PLACES = 1000
"""How many places are kept for each oddity. Further ones are only counted."""


class DatasetError(ValueError):
    """A dataset's file is wrong or ambiguous. The message starts with the file, and its line if it has lines."""


class Refusal(Exception):
    """One entry can't be read. The code that catches this knows where the entry is, and reports it."""

    def __init__(self, oddity: str, detail: str = "") -> None:
        self.oddity = oddity
        self.detail = detail


def shown(value: object) -> str:
    """Return the repr of a value from a file, cut short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


class Report:
    """Counts what was odd in a dataset's files.

    An *oddity* is a phrase for one kind of flaw, such as "a box without area". Its *outcome* is one of OUTCOMES. A
    *place* says where it was met, such as a file and a line. `counts` and `places` are keyed by (outcome, oddity).
    """

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self.places: dict[tuple[str, str], list[str]] = {}

    def note(self, outcome: str, oddity: str, place: str, detail: str = "") -> None:
        self.counts[outcome, oddity] += 1
        places = self.places.setdefault((outcome, oddity), [])
        if len(places) < MOST_PLACES:
            places.append(f"{place}: {detail}" if detail else place)

    def note_rows(self, outcome: str, oddity: str, rows: Sequence[int], place: Callable[[int], str]) -> None:
        """Note one oddity in many rows of a table. `place` tells where a row stands."""
        for row in rows[:MOST_PLACES]:
            self.note(outcome, oddity, place(row))
        if len(rows) > MOST_PLACES:
            self.counts[outcome, oddity] += len(rows) - MOST_PLACES

    def forget(self, outcome: str, oddity: str) -> None:
        self.counts.pop((outcome, oddity), None)
        self.places.pop((outcome, oddity), None)

    def total(self, outcome: str) -> int:
        return sum(count for (noted, _), count in self.counts.items() if noted == outcome)

    def first(self, outcome: str) -> str:
        """Describe the first case with this outcome, and say how many more there are."""
        (_, oddity), places = next(item for item in self.places.items() if item[0][0] == outcome)
        more = self.total(outcome) - 1
        return f"{places[0]}: {oddity}" + (f" ({more:,} more {outcome})" if more else "")

    def settle(self, errors: str) -> None:
        """Raise for what was refused, unless `errors` is "skip". Warn about whatever is left out."""
        if errors == "raise" and self.total(REFUSED):
            advice = '`warpfold inspect` lists all; errors="skip" or --skip-bad leaves such images out'
            raise DatasetError(f"{self.first(REFUSED)}. {advice}")
        if lost := [self.first(outcome) for outcome in (REFUSED, SKIPPED) if self.total(outcome)]:
            warnings.warn(f"left out {'; '.join(lost)}", stacklevel=4)

    def describe(self, places: int = 3) -> str:
        """Return the counts as text, with the first few places of each oddity."""
        lines = []
        for outcome in OUTCOMES:
            lines.append(f"{outcome.capitalize()}: {self.total(outcome):,}")
            for (noted, oddity), count in self.counts.most_common():
                if noted == outcome:
                    lines.append(f"  {count:,} x {oddity}")
                    lines += [f"      {place}" for place in self.places[noted, oddity][:places]]
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.describe()
