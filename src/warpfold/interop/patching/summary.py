"""What was fused and what was not, in a few lines.

`startup/sitecustomize.py` loads this file alone, at the program's exit. So it imports nothing that may be new by then:
a module that evaluates a string, as `namedtuple` does, makes Python forget to exit by the signal after Ctrl-C.
"""

import os

Counts = dict[tuple[str, str], int]
"""The calls of one process, by the container's label and the outcome: FUSED, or why the call ran as before."""
FUSED = "fused"
WARMING_UP = "a container is translated only after its first calls since it was made or seeded"
PART = "part: "
"""An outcome with this prefix names a member that ran natively within a fused call. It counts no call."""

_LINES = 8


def published(folder: str) -> list[Counts]:
    """Return the counts that each process has left in the folder. One that was killed may have written half a line."""
    processes = []
    for name in os.listdir(folder):
        if name.endswith(".keys"):
            path = os.path.join(folder, name.removesuffix(".keys"))
            with open(f"{path}.keys", encoding="utf-8") as keys, open(f"{path}.counts", "rb") as counts:
                rows = [line.partition("\t")[::2] for line in keys.read().split("\n")[:-1]]
                processes.append(dict(zip(rows, memoryview(counts.read()).cast("Q"))))
    return processes


def summary(processes: list[Counts]) -> str:
    outcomes: dict[str, dict[str, int]] = {}
    parts: dict[str, set[str]] = {}
    for counts in processes:
        for (label, outcome), count in counts.items():
            if outcome.startswith(PART):
                parts.setdefault(label, set()).add(outcome.removeprefix(PART))
            else:
                calls = outcomes.setdefault(label, {FUSED: 0})
                calls[outcome] = calls.get(outcome, 0) + count
    if not outcomes:
        return "warpfold: no container of Albumentations, torchvision, Kornia, MONAI or TorchIO was called"
    totals = {label: sum(calls.values()) for label, calls in outcomes.items()}
    fused = sum(calls[FUSED] for calls in outcomes.values())
    where = f" in {len(processes)} processes" if len(processes) > 1 else ""
    lines = [f"warpfold: fused {fused:,} of {sum(totals.values()):,} calls{where}"]
    labels = sorted(outcomes, key=lambda label: (-totals[label], label))
    lines += [f"  {label}: {_verdict(outcomes[label], parts.get(label, set()))}" for label in labels[:_LINES]]
    if rest := labels[_LINES:]:
        lines.append(f"  and {len(rest)} more, with {sum(totals[label] for label in rest):,} calls")
    return "\n".join(lines)


def _verdict(outcomes: dict[str, int], parts: set[str]) -> str:
    """Describe one container's calls, with the commonest reason for not fusing. The warm-up is the last resort."""
    total = sum(outcomes.values())
    reason = max(sorted(outcomes.keys() - {FUSED, WARMING_UP}), key=outcomes.__getitem__, default=None)
    if not outcomes[FUSED]:
        return f"{total:,} as before: {reason or WARMING_UP}"
    verdict = f"{outcomes[FUSED]:,} of {total:,} fused"
    if parts:
        verdict += f", but for {', '.join(sorted(parts))}"
    return f"{verdict}; {outcomes[reason]:,} as before: {reason}" if reason else verdict
