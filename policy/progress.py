"""Shows on stderr that slow work is going on: a bar in a terminal, and elsewhere a line now and then."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

QUIET_S = 1.5  # quicker work shows nothing
LINE_S = (2.0, 30.0)  # between lines, which thin out so that a long run does not flood its log
REDRAW_S = 0.1

Item = TypeVar("Item")


@dataclass
class Work:
    """The caller changes these as it goes."""

    doing: str
    total: int | None = None
    done: int = 0

    def advance(self, _: object = None) -> None:
        self.done += 1

    def counting(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            yield item
            self.advance()

    def __str__(self) -> str:
        if self.total:
            return f"{self.doing}: {self.done:,} of {self.total:,}"
        return f"{self.doing}: {self.done:,}" if self.done else self.doing


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Work]:
    """A thread does the showing, so that one long call is not silent either. These do not nest."""
    work, ended = Work(doing, total), threading.Event()
    thread = threading.Thread(target=_show, args=(work, ended), name="progress", daemon=True)
    thread.start()
    try:
        yield work
    finally:
        ended.set()
        thread.join()


def _show(work: Work, ended: threading.Event) -> None:
    if not ended.wait(QUIET_S):
        (_draw if sys.stderr.isatty() else _log)(work, ended, time.monotonic() - QUIET_S)


def _log(work: Work, ended: threading.Event, began_s: float) -> None:
    while not ended.is_set():
        elapsed_s = time.monotonic() - began_s
        sys.stderr.write(f"{work} ({elapsed_s:.0f} s)\n")
        ended.wait(min(max(LINE_S[0], elapsed_s / 5), LINE_S[1]))


def _draw(work: Work, ended: threading.Event, began_s: float) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False) as bar:
        console.show_cursor()  # or a kill would leave it hidden
        task = bar.add_task(str(work), total=work.total)
        while not ended.wait(REDRAW_S):
            text = f"{work} ({time.monotonic() - began_s:.0f} s)"
            bar.update(task, description=text, completed=work.done, refresh=True)
