"""The cores and memory that this process may use, in a container or a job too."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS = Path("/proc/self")
_CGROUPS = Path("/sys/fs/cgroup")
# The files of a control group's memory limit and use, and the entry of memory.stat that counts
# cached files, which the kernel gives back. Version 2 comes first, then version 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def cores() -> int:
    """The cores that this process may run on, within a control group's or a SLURM job's share."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(own, _cpu_quota(), _slurm("CPUS_ON_NODE")))


def free_memory() -> float:
    """The bytes that the machine, a control group, a SLURM job and `ulimit -v` all leave free."""
    import psutil

    job = min(_slurm("MEM_PER_NODE"), _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")) * 2**20
    in_job = job - psutil.Process().memory_info().rss
    limits = [psutil.virtual_memory().available, free_address_space(), in_job, *_free_in_groups()]
    return max(0, min(limits))


def free_address_space() -> float:
    """The bytes that a limit on virtual memory (`ulimit -v`) leaves this process, if it has one."""
    import psutil

    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            return limit - process.memory_info().vms
    return math.inf


def _slurm(name: str) -> float:
    """A job's allowance, which not every cluster enforces by a control group. 0 means all."""
    value = os.environ.get(f"SLURM_{name}", "")
    return (int(value) if value.isdecimal() else 0) or math.inf


@cache
def _cpu_quota() -> float:
    quota = math.inf
    for group in _groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # A group without a quota has "max" in version 2, and -1 in version 1.
            with suppress(OSError, ValueError):
                allowed, period = (int(word) for name in files for word in _words(group / name))
                quota = min(quota, allowed / period if allowed > 0 else math.inf)
    return quota


def _free_in_groups() -> Iterator[int]:
    for group in _groups("memory"):
        for limit, used, cached in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                free = int(_words(group / limit)[0]) - int(_words(group / used)[0])
                statistics = _words(group / "memory.stat")
                yield free + int(statistics[statistics.index(cached) + 1])


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, whose limits all apply.

    A container sees only the top one. SLURM sets its limits on a group above the process's own.
    """
    with suppress(OSError):
        for line in (_PROCESS / "cgroup").read_text(encoding="utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (_CGROUPS / controllers / each for each in (group, *group.parents))


def _words(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8").split()
