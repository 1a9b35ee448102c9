"""The share of the processors that Linux's control groups allow this process."""

import math
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """Return the lowest quota, in cores, of the process's group and those above it, or infinity if none has one.

    A container has its own group mounted as the top one, so the folders below that may not exist.
    """
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return math.inf
    quota = math.inf
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount = "sys/fs/cgroup"
            files = ["cpu.max"]  # version 2
        elif "cpu" in controllers.split(","):
            mount = "sys/fs/cgroup/cpu"
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]  # version 1
        else:
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            quota = min(quota, _quota_of(root / mount / level, files))
    return quota


def _quota_of(folder: Path, files: list[str]) -> float:
    """Return one group's quota. Its files hold the allowed time, which is "max" or -1 for no limit, and the period."""
    with suppress(OSError, ValueError):
        allowed, period = (int(word) for name in files for word in (folder / name).read_text().split())
        if allowed > 0:
            return allowed / period
    return math.inf
