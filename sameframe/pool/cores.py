"""How many cores this process may keep busy.

A container sees all of its machine's cores, and is held to its share by a cgroup's quota. Python
does not read that quota, and loky reads it only at the root of the mount.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROCESS = Path("/proc/self")


def usable_cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *map(math.ceil, cpu_quotas(PROCESS))])


def cpu_quotas(process: Path) -> Iterator[float]:
    """In cores, for each cgroup that holds the process, however far out."""
    with suppress(OSError, ValueError):  # a sandbox may have no /proc
        for group in _groups(process):
            with suppress(OSError, ValueError):  # a group with no quota has no file, or says "max"
                quota_us, period_us = map(int, _quota(group))
                if quota_us > 0:  # version 1 says -1
                    yield quota_us / period_us


def _quota(group: Path) -> list[str]:
    if (version_2 := group / "cpu.max").exists():
        return version_2.read_text().split()
    return [(group / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period")]


def _groups(process: Path) -> Iterator[Path]:
    own = {}  # by the type of file system that shows it
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines(process / "mountinfo"):
        mount, _, file_system = line.partition(" - ")
        if group := own.get(file_system.partition(" ")[0]):
            # A container's mount may show only its own part of the tree, from `root` down.
            root, mounted_at = mount.split(" ")[3:5]
            inner = group.relative_to(root) if group.is_relative_to(root) else Path()
            yield from (Path(mounted_at, each) for each in (inner, *inner.parents))


def _lines(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).splitlines()
