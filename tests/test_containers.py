"""Cores and memory follow the limits of a container or a SLURM job, as Linux shows them."""

import os
from types import SimpleNamespace

import psutil
import pytest

from htekit import InputError, _limits
from htekit._arguments import require_memory, thread_count

GB = 10**9


@pytest.fixture(autouse=True)
def large_host(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(_limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(_limits, "_CGROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    _limits._cpu_quota.cache_clear()
    yield
    _limits._cpu_quota.cache_clear()


def version_2(group, cpu, limit):
    return {
        f"{group}cpu.max": f"{cpu} 100000",
        f"{group}memory.max": limit,
        f"{group}memory.current": 3 * GB,
        f"{group}memory.stat": f"anon {GB}\nactive_file 5\ninactive_file {2 * GB}",
    }


def version_1(group, cpu, limit):
    return {
        f"cpu,cpuacct/{group}cpu.cfs_quota_us": cpu,
        f"cpu,cpuacct/{group}cpu.cfs_period_us": 100000,
        f"memory/{group}memory.limit_in_bytes": limit,
        f"memory/{group}memory.usage_in_bytes": 3 * GB,
        f"memory/{group}memory.stat": f"inactive_file 7\ntotal_inactive_file {2 * GB}",
    }


IN_VERSION_1 = {"cgroup": "4:memory:/job/step\n3:cpu,cpuacct:/job/step\n1:name=systemd:/\n0::/"}
SYSTEMS = {
    "no control groups": ({}, 64, 500),
    "no limit, version 2": ({"cgroup": "0::/a"} | version_2("a/", "max", "max"), 64, 500),
    "no limit, version 1": (IN_VERSION_1 | version_1("job/step/", -1, 2**63 - 4096), 64, 500),
    "a container, version 2": ({"cgroup": "0::/"} | version_2("", 250000, 4 * GB), 3, 3),
    # The container's own group is mounted at the top, and its name is still the host's.
    "a container, version 1": (IN_VERSION_1 | version_1("", 50000, 4 * GB), 1, 3),
    "a job, version 2": (
        {"cgroup": "0::/job/step"}
        | version_2("job/", 400000, 8 * GB)
        | version_2("job/step/", "max", 20 * GB),
        4,
        7,
    ),
    "a job, version 1": (IN_VERSION_1 | version_1("job/", 400000, 8 * GB), 4, 7),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_control_groups(tmp_path, system):
    files, cores, gigabytes = SYSTEMS[system]
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n", encoding="utf-8")
    assert thread_count(None) == cores
    assert thread_count(100) == 100
    require_memory("A job", gigabytes * GB, remedy="")
    with pytest.raises(InputError, match=f"and {gigabytes}.0 GB is free"):
        require_memory("A job", gigabytes * GB + 1, remedy="")


@pytest.mark.parametrize(
    ("variables", "free"),
    [
        ({"MEM_PER_NODE": "8192"}, 7 * 2**30),
        ({"MEM_PER_CPU": "1024"}, 3 * 2**30),
        ({"MEM_PER_NODE": "0"}, 500 * GB),
    ],
)
def test_a_slurm_job_without_control_groups(monkeypatch, variables, free):
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=2**30, vms=0))
    for name, value in (variables | {"CPUS_ON_NODE": "4"}).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert (thread_count(None), _limits.free_memory()) == (4, free)
