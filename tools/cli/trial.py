"""`trial`."""

import json
import signal
import sys
import time
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from tools.cli.options import (
    STATE_DIR,
    AsJson,
    StateDir,
    share_files,
)

if TYPE_CHECKING:
    from tools.trial.book import Book

app = typer.Typer()


@app.command()
def trial(
    name: Annotated[str, typer.Argument(help="The same name again goes on with it, or reports on it.")],
    policies: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Policy files, or names of shipped or installed ones.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(min=1, max=1000, help="For each policy.")] = None,
    report: Annotated[bool, typer.Option("--report", help="Only report on the episodes so far.")] = False,
    end: Annotated[bool, typer.Option("--end", help="Break it off, and unfreeze the robot's policies.")] = False,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Compare policies on the robot, in episodes that you start and judge. Needs a running daemon."""
    import msgspec

    from policy.durable import write_atomically
    from tools.trial import conduct, summary
    from tools.trial.book import Book

    share_files()
    book = Book(state_dir, name)
    if end:
        with book.alone():
            conduct.end(book, book.read())
    elif not report:
        _conduct(book, [each.strip() for given in policies or () for each in given.split(",") if each], episodes)
    if not (plan := book.read()):
        raise InputError(f"there is no trial {name} in {book.folder}")
    figures = summary.summarise(plan)
    text = summary.describe(figures)
    if not report:
        write_atomically(book.folder / f"{name}.txt", f"{text}\n".encode())
    whole = figures | {"table": str(book.table), "rows": msgspec.to_builtins(plan.rows)}
    print(json.dumps(whole) if as_json else f"{text}\nrows: {book.table}")


def _conduct(book: "Book", policies: list[str], episodes: int | None) -> None:
    from robot.processes.control_socket import ask
    from tools.trial.conduct import Conductor

    daemon = partial(ask, book.state_dir)
    if not (plan := book.read()) or plan.next_turn():
        daemon("status")  # nothing is made or frozen without one
    with book.opened(policies, episodes) as plan:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        try:
            Conductor(book, plan, daemon, time.sleep, partial(print, file=sys.stderr), _hear).run()
        except SystemExit:
            daemon("stop")
            raise
        except (EOFError, KeyboardInterrupt):
            daemon("stop")
            print(f"\nPaused, with the policies frozen. Go on with `turtleseek trial {book.name}`,", file=sys.stderr)
            print("or add --end to use the robot for something else.", file=sys.stderr)


def _hear(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return input().strip()
