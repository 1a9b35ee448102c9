"""What a check found."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class State(IntEnum):
    """From best to worst."""

    ABSENT, AGREES, INTENDED, DIFFERS = range(4)


class Finding(NamedTuple):
    state: State
    summary: str
    """For a cell of the table."""
    details: tuple[str, ...] = ()
    size: float = 0.0
    """Ranks findings of one state."""

    def __bool__(self) -> bool:
        return self.state != State.DIFFERS


NOTHING = Finding(State.ABSENT, "-")


def differs(detail: str) -> Finding:
    return Finding(State.DIFFERS, "DIFFERS", (detail,))


def intended(summary: str, detail: str) -> Finding:
    return Finding(State.INTENDED, summary, (f"intended: {detail}",))


def worst(findings: Iterable[Finding]) -> Finding:
    """With the details of that state. Of those that begin alike, and so are about one target, the first is enough."""
    ranked = sorted(findings, key=lambda finding: (-finding.state, -finding.size)) or [NOTHING]
    details: dict[tuple[str, ...], str] = {}
    for finding in ranked:
        for detail in finding.details if finding.state == ranked[0].state else ():
            details.setdefault(tuple(detail.split()[:2]), detail)
    return ranked[0]._replace(details=tuple(details.values()))


@dataclass(frozen=True)
class Verdict:
    """True unless something differs that is not meant to."""

    name: str
    picture: Finding = NOTHING
    labels: Finding = NOTHING
    distribution: Finding = NOTHING
    speed: float | None = None
    """The original's time over the fused one's."""
    native: str | None = None
    """Why it runs natively, if it does."""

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
    """True when every verdict is. It prints as a table."""

    transforms: list[Verdict]
    chain: Verdict | None
    """None for a lone transform, and for a list, which has no original to call."""

    @property
    def verdicts(self) -> list[Verdict]:
        return self.transforms + ([] if self.chain is None else [self.chain])

    def __bool__(self) -> bool:
        return all(self.verdicts)

    def __repr__(self) -> str:
        rows, notes = [("transform", "verdict", "picture", "labels", "distribution", "speed")], []
        for verdict in self.verdicts:
            picture, labels, distribution = (finding.summary for finding in verdict.findings)
            speed = f"{verdict.speed:.1f}x" if verdict.speed else "-"
            rows.append((verdict.name, verdict.word, picture, labels, distribution, speed))
            details = [detail for finding in verdict.findings for detail in finding.details]
            notes += [f"{verdict.name}: {detail.replace(f': {verdict.name}: ', ': ')}" for detail in details]
            notes += [f"{verdict.name} runs natively: {verdict.native}"] if verdict.native else []
        widths = [max(map(len, column)) for column in zip(*rows)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        failed = [verdict.name for verdict in self.verdicts if not verdict]
        ending = f"Not the same: {', '.join(failed)}." if failed else "The fused pipeline agrees with the original."
        if all(verdict.native for verdict in self.verdicts):
            ending = "Nothing is fused, so there is nothing to compare."
        return "\n".join([*table, "", *dict.fromkeys(notes), ending])
