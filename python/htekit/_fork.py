"""Polars' threads do not survive a fork, and a child that needs them waits for ever."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from htekit.errors import InputError

_POLARS_THREADS = (b"polars-0", b"async-executor", b"tokio-r")


class ForkError(InputError):
    """Polars is needed in a process where it would hang."""


def require_polars() -> None:
    """Refuse to go on where Polars would wait for ever for threads that a fork has left behind."""
    if _Fork.lost_threads:
        raise ForkError(
            "This process was forked from one that had used Polars, which hangs after a fork. "
            'Start processes with "spawn": multiprocessing.get_context("spawn").Pool(), or '
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).'
        )


def _has_thread(names: tuple[bytes, ...]) -> bool:
    for file in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            if file.read_bytes().startswith(names):
                return True
    return False


def _imported_after_a_fork() -> bool:
    """Whether Polars came with a fork that htekit did not see, and so may have been used."""
    if "polars" not in sys.modules or "multiprocessing" not in sys.modules:
        return False
    module = sys.modules["multiprocessing"]
    is_forked = module.parent_process() and module.get_start_method(allow_none=True) == "fork"
    # Polars starts one thread when it is imported.
    return bool(is_forked) and not _has_thread((b"polars",))


class _Fork:
    lost_threads = _imported_after_a_fork()
    _had_threads = False

    @classmethod
    def before(cls) -> None:
        # Polars starts its workers when it first needs them. Only Linux shows threads' names.
        is_imported = "polars" in sys.modules
        cls._had_threads = is_imported and (sys.platform != "linux" or _has_thread(_POLARS_THREADS))

    @classmethod
    def in_child(cls) -> None:
        cls.lost_threads |= cls._had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_Fork.before, after_in_child=_Fork.in_child)
