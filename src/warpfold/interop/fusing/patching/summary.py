"""What was fused and what was not, in a few lines. `startup/sitecustomize.py` loads this file alone."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Counts = Mapping[tuple[str, str], int]
"""The calls of one process, by the container's label and the outcome. An outcome is one of these, or a reason."""
FUSED = "fused"
WARMING_UP = "a container is translated only after its first calls"
PART = "part: "
"""Followed by the name of a member that ran natively in a fused call. It counts no call."""

_LINES = 8


def published(folder: str) -> Iterator[Counts]:
    """What each process has left in the folder. One that was killed may have written half a line."""
    for path in Path(folder).glob("*.keys"):
        counts = memoryview(path.with_suffix(".counts").read_bytes()).cast("Q")
        yield dict(zip(map(tuple, map(json.loads, path.read_text("ascii").split("\n")[:-1])), counts))


def summary(processes: Sequence[Counts]) -> str:
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    parts: dict[str, dict[str, None]] = defaultdict(dict)
    for counts in processes:
        for (label, outcome), count in counts.items():
            if outcome.startswith(PART):
                parts[label][outcome.removeprefix(PART)] = None
            else:
                outcomes[label][outcome] += count
    if not outcomes:
        return "warpfold: no container of Albumentations, torchvision, Kornia, MONAI or TorchIO was called"
    total = sum(each.total() for each in outcomes.values())
    fused = sum(each[FUSED] for each in outcomes.values())
    where = f" in {len(processes)} processes" if len(processes) > 1 else ""
    lines = [f"warpfold: fused {fused:,} of {total:,} calls{where}"]
    labels = sorted(outcomes, key=lambda label: (-outcomes[label].total(), label))
    lines += [_line(label, outcomes[label], list(parts[label])) for label in labels[:_LINES]]
    if rest := labels[_LINES:]:
        lines.append(f"  and {len(rest)} more, with {sum(outcomes[label].total() for label in rest):,} calls")
    return "\n".join(lines)


def _line(label: str, outcomes: Counter[str], parts: list[str]) -> str:
    """It gives the commonest reason, and a warm-up only if there was nothing else."""
    reasons = [reason for reason, _ in outcomes.most_common() if reason not in (FUSED, WARMING_UP)]
    if not outcomes[FUSED]:
        return f"  {label}: {outcomes.total():,} as before: {(reasons or [WARMING_UP])[0]}"
    line = f"  {label}: {outcomes[FUSED]:,} of {outcomes.total():,} fused"
    line += f", but for {', '.join(parts)}" if parts else ""
    return line + (f"; {outcomes[reasons[0]]:,} as before: {reasons[0]}" if reasons else "")
