"""`episodes`, which works on a robot's recordings or, with --hub, on a hub's."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from policy.errors import InputError
from policy.progress import progress
from tools.cli.hub import open_store
from tools.cli.options import (
    STATE_DIR,
    AsJson,
    StateDir,
    share_files,
)
from tools.cli.output import show, table

if TYPE_CHECKING:
    from sim_train.hub.store import Store

app = typer.Typer()
episodes_app = typer.Typer(help="List, judge, withhold or delete episodes, on a robot or a hub.", no_args_is_help=True)
app.add_typer(episodes_app, name="episodes")

Hub = Annotated[Path | None, typer.Option(help="A hub's folder, in place of this robot's.")]
Name = Annotated[str, typer.Argument(metavar="EPISODE", help="As `episodes list` names it.")]
Names = Annotated[list[str], typer.Argument(metavar="EPISODE...", help="As `episodes list` names them.")]


@episodes_app.command("list")
def list_episodes(
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="A robot's latest; a hub's failures first.")] = 20,
    hub: Hub = None,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """List episodes."""
    total, rows = _hubs_rows(hub, limit) if hub else _robots_rows(state_dir, limit)
    print(
        json.dumps({"total": total, "episodes": rows}) if as_json else f"{table(rows)}\n{len(rows)} of {total}".strip()
    )


def _hubs_rows(hub: Path, limit: int) -> tuple[int, list[dict]]:
    from sim_train.hub import overview

    with open_store(hub) as store:
        total, rows = overview.episodes(store, overview.Choice(), 0, limit)
    keys = "outcome", "steps", "policy_name", "verdict", "trial", "set_aside"
    return total, [
        {"episode": f"{row['robot']}/{row['id']}", **{key: row[key] for key in keys}, "withheld": bool(row["withheld"])}
        for row in rows
    ]


def _robots_rows(state_dir: Path, limit: int) -> tuple[int, list[dict]]:
    import msgspec

    from policy.record import read_episode
    from robot.sync.ledger import Ledger

    if not state_dir.is_dir():
        raise InputError(f"{state_dir} is no robot's state folder; give --state-dir, or --hub for a hub's episodes")
    ledger = Ledger(state_dir)

    def row_of(path: Path) -> dict:
        row = {"episode": path.stem, "outcome": "unreadable", "steps": 0, "policy_name": "", "trial": ""}
        with suppress(InputError, FileNotFoundError):
            _, about, steps, _, ending = read_episode(path)
            row |= {"outcome": ending.outcome.value, "steps": len(steps)}
            row |= {"policy_name": about.policy_name, "trial": about.trial}
        return row | msgspec.structs.asdict(ledger.marks(path.stem)) | {"uploaded": ledger.is_uploaded(path.stem)}

    paths = sorted(ledger.episodes.glob("*.mcap"), reverse=True)
    with progress("reading recordings", min(limit, len(paths))) as work:
        return len(paths), [row_of(path) for path in work.counting(paths[:limit])]


@episodes_app.command()
def verdict(
    name: Name, word: Literal["right", "wrong", "none"], hub: Hub = None, state_dir: StateDir = STATE_DIR
) -> None:
    """Say whether the robot's "found" was right. Training gives a claim no reward without that."""
    _mark([name], "verdict", None if word == "none" else word, hub, state_dir)


@episodes_app.command()
def withhold(
    names: Names,
    undo: Annotated[bool, typer.Option("--undo", help="Allow them in training again.")] = False,
    hub: Hub = None,
    state_dir: StateDir = STATE_DIR,
) -> None:
    """Keep episodes out of training. A robot still uploads them; `delete` prevents that."""
    _mark(names, "withheld", not undo, hub, state_dir)


@episodes_app.command()
def delete(names: Names, hub: Hub = None, state_dir: StateDir = STATE_DIR) -> None:
    """Delete episodes for good, on this robot or on a hub. The other's copy stays."""
    from policy.durable import sync_to_disk
    from robot.sync.ledger import Ledger

    if hub:
        with open_store(hub) as store:
            for robot, episode in dict.fromkeys([on_hub(store, name) for name in names]):
                store.delete(robot, episode)
                print(f"deleted {robot}/{episode}")
        return
    ledger = Ledger(state_dir)
    for path in dict.fromkeys([on_robot(state_dir, name) for name in names]):
        try:
            path.unlink()
        except PermissionError as error:
            raise InputError(f"no permission to delete {path}; use sudo") from error
        sync_to_disk(path.parent)
        print(f"deleted {path.stem}" + "; the hub has a copy" * ledger.is_uploaded(path.stem))
        ledger.forget(path.stem)


def _mark(
    names: list[str], mark: Literal["verdict", "withheld"], to: object, hub: Path | None, state_dir: Path
) -> None:
    import msgspec

    from policy.episode import Outcome
    from policy.record import read_episode
    from robot.processes.control_socket import ask
    from robot.sync.ledger import Ledger

    no_claim = InputError(f'{names[0]} did not end in a claim of "found", so there is nothing to judge')
    if hub:
        with open_store(hub) as store:
            for robot, episode in [on_hub(store, name) for name in names]:
                if mark == "verdict" and store.find(robot, episode)["outcome"] != Outcome.FOUND:
                    raise no_claim
                store.mark(robot, episode, mark, to)
    else:
        ledger = Ledger(state_dir)
        share_files()
        for path in [on_robot(state_dir, name) for name in names]:
            if mark == "verdict" and read_episode(path).ending.outcome != Outcome.FOUND:
                raise no_claim
            ledger.set_marks(path.stem, msgspec.structs.replace(ledger.marks(path.stem), **{mark: to}))
        with suppress(InputError):
            ask(state_dir, "sync")
    show({"episodes": len(names), mark: str(to).lower()}, as_json=False)


def on_hub(store: "Store", name: str) -> tuple[str, str]:
    robot, slash, episode = name.removesuffix(".mcap").partition("/")
    if not slash:
        raise InputError(f"{name}: on a hub an episode is named ROBOT/ID")
    store.find(robot, episode)
    return robot, episode


def on_robot(state_dir: Path, name: str) -> Path:
    """`name` may also be the file's path, as a shell completes it."""
    given, folder = Path(name), state_dir / "episodes"
    path = folder / f"{given.name.removesuffix('.mcap')}.mcap"
    if not path.is_file() or (given.name != name and given.parent.resolve() != folder.resolve()):
        raise InputError(f"{name}: no such recording; `turtleseek episodes list` names those in {folder}")
    return path
