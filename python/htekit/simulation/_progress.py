"""A sweep's progress and its time left, on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from htekit.simulation._schedule import Schedule

_FIRST_LINE_SECONDS = 2.0
_MAX_SILENCE_SECONDS = 60.0


@contextmanager
def showing_progress(schedules: list[Schedule], *, total: int) -> Iterator[Callable[[], None]]:
    """A function that shows the schedules' state: as a bar in a terminal, as lines in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    began = time.monotonic()
    next_line = _FIRST_LINE_SECONDS

    saved = total - sum(schedule.replications for schedule in schedules)
    cost = sum(schedule.cost for schedule in schedules)

    def done() -> int:
        return sum(schedule.cost_done for schedule in schedules)

    def state() -> str:
        elapsed = time.monotonic() - began
        count = f"{saved + sum(each.replications_done for each in schedules):,} of {total:,}"
        if done() == cost:
            return f"{count} replications in {_clock(elapsed)}"
        if not done():
            return f"{count} replications, waiting for the first"
        return f"{count} replications, {_clock(elapsed * (cost / done() - 1))} left"

    def write_line() -> None:
        nonlocal next_line
        elapsed = time.monotonic() - began
        if elapsed >= next_line and done() < cost:
            next_line = elapsed + min(elapsed, _MAX_SILENCE_SECONDS)
            print(state(), file=sys.stderr, flush=True)

    if saved:
        print(f"{saved:,} replications are saved already", file=sys.stderr)
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        with Progress(
            BarColumn(),
            "{task.description}",
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(state(), total=cost)
            yield lambda: bar.update(task, completed=done(), description=state())
    else:
        yield write_line
    print(state(), file=sys.stderr)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
