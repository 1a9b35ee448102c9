"""What a check found."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class State(IntEnum):
    """How a comparison came out, from best to worst. ABSENT means that nothing was compared."""

    ABSENT = 0
    AGREES = 1
    INTENDED = 2
    DIFFERS = 3


class Finding(NamedTuple):
    """The result of one comparison. It is true unless something differs that is not meant to."""

    state: State
    summary: str
    """The text of a cell in the report's table."""
    details: tuple[str, ...] = ()
    size: float = 0.0
    """How large the difference is, which ranks findings of one state."""

    def __bool__(self) -> bool:
        return self.state != State.DIFFERS


NOTHING = Finding(State.ABSENT, "-")


def differs(detail: str) -> Finding:
    return Finding(State.DIFFERS, "DIFFERS", (detail,))


def intended(summary: str, detail: str) -> Finding:
    return Finding(State.INTENDED, summary, (f"intended: {detail}",))


def worst(findings: Iterable[Finding]) -> Finding:
    """Return the worst finding, with the details of all that have its state.

    Details that begin with the same two words are about one target, so only the first of them is kept.
    """
    ranked = sorted(findings, key=lambda finding: (-finding.state, -finding.size)) or [NOTHING]
    details: dict[tuple[str, ...], str] = {}
    for finding in ranked:
        if finding.state == ranked[0].state:
            for detail in finding.details:
                details.setdefault(tuple(detail.split()[:2]), detail)
    return ranked[0]._replace(details=tuple(details.values()))


@dataclass(frozen=True)
class Verdict:
    """One row of a report. It is true unless something differs that is not meant to."""

    name: str
    picture: Finding = NOTHING
    labels: Finding = NOTHING
    distribution: Finding = NOTHING
    speed: float | None = None
    """The original's time over the fused one's."""
    native: str | None = None
    """Why the transform runs natively, if it does."""

    @property
    def findings(self) -> tuple[Finding, Finding, Finding]:
        return self.picture, self.labels, self.distribution

    def __bool__(self) -> bool:
        return all(self.findings)

    @property
    def word(self) -> str:
        state = max(finding.state for finding in self.findings)
        return "native" if self.native else ("not compared", "same", "as intended", "DIFFERS")[state]


@dataclass(frozen=True, repr=False)
class Report:
    """What `check` returns. It is true when every verdict is, and prints as a table."""

    transforms: list[Verdict]
    chain: Verdict | None
    """The verdict on the whole pipeline. A lone transform has none, nor has a list, which has no original to call."""

    @property
    def verdicts(self) -> list[Verdict]:
        return self.transforms + ([] if self.chain is None else [self.chain])

    def __bool__(self) -> bool:
        return all(self.verdicts)

    def __repr__(self) -> str:
        rows = [("transform", "verdict", "picture", "labels", "distribution", "speed")]
        notes = []
        for verdict in self.verdicts:
            picture, labels, distribution = (finding.summary for finding in verdict.findings)
            speed = f"{verdict.speed:.1f}x" if verdict.speed else "-"
            rows.append((verdict.name, verdict.word, picture, labels, distribution, speed))
            details = [detail for finding in verdict.findings for detail in finding.details]
            notes += [f"{verdict.name}: {detail.replace(f': {verdict.name}: ', ': ')}" for detail in details]
            if verdict.native:
                notes.append(f"{verdict.name} runs natively: {verdict.native}")
        widths = [max(map(len, column)) for column in zip(*rows)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        failed = [verdict.name for verdict in self.verdicts if not verdict]
        ending = f"Not the same: {', '.join(failed)}." if failed else "The fused pipeline agrees with the original."
        if all(verdict.native for verdict in self.verdicts):
            ending = "Nothing is fused, so there is nothing to compare."
        return "\n".join([*table, "", *dict.fromkeys(notes), ending])
