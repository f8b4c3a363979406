"""`hub`, `pair` and `sync`."""

import importlib.util
import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from tools.cli.robot import STATE_DIR, AsJson, StateDir, _show
from tools.cli.world import sim_changes

if TYPE_CHECKING:
    from robot.sync.runner import SyncStatus
    from sim_train.hub.store import Store

app = typer.Typer()
hub_app = typer.Typer()
app.add_typer(hub_app, name="hub")

HUB_FOLDER = Path("~/.local/share/turtleseek/hub").expanduser()
POLL_S, LOG_S = 0.1, 2.0

HubFolder = Annotated[Path, typer.Option("--folder", "--hub", help="Where the hub keeps everything.")]


@hub_app.callback(invoke_without_command=True)
def hub(
    context: typer.Context,
    folder: HubFolder = HUB_FOLDER,
    listen: Annotated[str | None, typer.Option(help="An IP address.  [default: every network]")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 8765]")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file with the hub's limits and schedule.")] = None,
    finetune_config: Annotated[Path | None, typer.Option(help="Passed to `finetune` as its --config.")] = None,
    renderer: Annotated[str | None, typer.Option(help="Passed to `finetune`.")] = None,
) -> None:
    """Run the trainer's server: it takes in episodes, shows them, fine-tunes, and hands out policies."""
    if context.invoked_subcommand:
        if folder != HUB_FOLDER:
            raise InputError(f"put --folder after `{context.invoked_subcommand}`")
        return
    import msgspec

    from policy.settings_file import read_settings
    from sim_train.adapt.settings import FinetuneSettings
    from sim_train.hub.access import page_link
    from sim_train.hub.server import open_hub
    from sim_train.hub.settings import HubSettings

    given = {name: value for name, value in {"listen": listen, "port": port}.items() if value is not None}
    settings = msgspec.structs.replace(read_settings(config, HubSettings), **given)
    finetune = [sys.executable, "-m", "tools.cli", "finetune", "--hub", str(folder.absolute())]
    # A mistake in these would otherwise show only when the first run fails, a day later.
    read_settings(finetune_config, FinetuneSettings)
    sim_changes(None, None, renderer)
    if settings.finetune_every_hours and not importlib.util.find_spec("torch"):
        typer.echo("Fine-tuning will fail without torch; in the checkout, run: pip install '.[train]'", err=True)
    if finetune_config:
        finetune += ["--config", str(finetune_config.absolute())]
    if renderer:
        finetune += ["--renderer", renderer]
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())  # which uvicorn calls once it has wound down
    with open_hub(folder, settings, finetune) as running:
        where = "" if folder == HUB_FOLDER else f" --hub {shlex.quote(str(folder))}"
        # A log may have more readers than a terminal, so the token stays out of it.
        link = page_link(running.store) if sys.stdout.isatty() else f"`turtleseek hub link{where}` prints its link"
        print(f"the hub in {folder} is listening on port {running.listener.getsockname()[1]}")
        print(f"its page: {link}\nto add a robot: turtleseek pair NAME{where}", flush=True)
        running.serve()


@hub_app.command()
def link(
    folder: HubFolder = HUB_FOLDER,
    new: Annotated[bool, typer.Option("--new", help="End the old link, and sign out every browser.")] = False,
) -> None:
    """Print the link to the hub's page. Whoever has it can see and delete every episode."""
    from sim_train.hub.access import page_link

    with open_store(folder) as store:
        print(page_link(store, new))


@hub_app.command()
def robots(folder: HubFolder = HUB_FOLDER, as_json: AsJson = False) -> None:
    """List the robots that were paired."""
    from sim_train.hub import access

    with open_store(folder) as store:
        rows = [{**row, "revoked": bool(row["revoked"])} for row in access.robots(store)]
    for row in rows:
        seen_s = row.pop("seen_s")
        row["last_heard"] = seen_s and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seen_s))
    print(json.dumps({"robots": rows}) if as_json else table(rows) or "none yet; add one with `turtleseek pair NAME`")


@hub_app.command()
def revoke(robot: str, folder: HubFolder = HUB_FOLDER) -> None:
    """End a robot's token at once. Its episodes stay."""
    from sim_train.hub import access

    with open_store(folder) as store:
        access.revoke(store, robot)
    print(f"{robot} can no longer send or fetch anything")


@hub_app.command()
def publish(
    policy: Annotated[str, typer.Argument(help="A policy file or a shipped policy.")],
    folder: HubFolder = HUB_FOLDER,
    note: Annotated[str, typer.Option(help="For the page.")] = "",
    as_json: AsJson = False,
) -> None:
    """Offer a policy to every robot, without the gate. Each robot still checks it, and tries it on probation."""
    from policy.runtime import policy_path

    path = policy_path(policy)
    with open_store(folder) as store:
        published = store.publish(path, f"{path.name}, by hand. {note}".strip())
    _show({"published": published.name, "sha256": published.sha256}, as_json)


@app.command()
def pair(
    word: Annotated[
        str | None, typer.Argument(metavar="NAME_OR_LINE", help="On the hub, a name. On the robot, the hub's answer.")
    ] = None,
    folder: HubFolder = HUB_FOLDER,
    state_dir: StateDir = STATE_DIR,
    undo: Annotated[bool, typer.Option("--undo", help="On the robot: forget the hub, and send nothing more.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pair a robot with a hub: run `pair NAME` on the hub, and paste the line that it prints on the robot."""
    if undo == bool(word):
        raise InputError("give a name for the robot (on the hub), the line that this prints (on the robot), or --undo")
    if word and not any(sign in word for sign in "/@"):
        _invite(folder, word, as_json)
        return
    from policy.sync import read_invitation
    from robot.processes.control_socket import ask
    from robot.sync import client, pairing
    from robot.sync.ledger import Ledger

    report: dict[str, object] = {"paired": not undo}
    if word:
        paired, hello = client.accept(read_invitation(word))
        share_files()
        pairing.save_pairing(state_dir, paired)
        report |= {"hub": paired.url, "robot": hello.robot, "backlog": len(Ledger(state_dir).waiting())}
    else:
        pairing.unpair(state_dir)
    with suppress(InputError):
        ask(state_dir, "sync")
    _show(report, as_json)


def _invite(folder: Path, robot: str, as_json: bool) -> None:
    from sim_train.hub import access

    with open_store(folder) as store:
        replaced = any(row["name"] == robot and not row["revoked"] for row in access.robots(store))
        invitation = access.invite(store, robot)
    line = f"turtleseek pair {invitation}"
    typer.echo(
        f"The token that {robot} had has ended. " * replaced + "Run this on the robot, and keep it secret:", err=True
    )
    print(json.dumps({"robot": robot, "invitation": str(invitation), "command": line}) if as_json else line)


@app.command()
def sync(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Send this robot's recordings to its hub now, and fetch the hub's policy. Works with or without a daemon."""
    import msgspec

    from robot.policies import Policies
    from robot.processes.control_socket import NoDaemonError, ask
    from robot.sync.pairing import read_pairing
    from robot.sync.runner import Syncer, SyncSettings

    if not read_pairing(state_dir):
        raise InputError(f"the robot in {state_dir} is not paired; begin with `turtleseek pair NAME` on the hub")
    policies = Policies(state_dir)
    taken = policies.index().from_hub
    try:
        before = ask(state_dir, "sync").sync
        after = _await_round(lambda: ask(state_dir, "status").sync)
    except NoDaemonError:
        share_files()
        with closing(Syncer(state_dir, SyncSettings(), policies.take_from_hub, policies.wants)) as syncer:
            before = syncer.status()
            syncer.start()
            after = _await_round(syncer.status)
    index = policies.index()
    installed = next((each.name for each in index.installed if each.sha256 == index.from_hub != taken), None)
    report = msgspec.structs.asdict(after) | {"uploaded": after.uploaded - before.uploaded, "installed": installed}
    del report["busy"]
    _show(report if as_json else report | {"last_error": ""}, as_json)
    if after.last_error:
        raise InputError(after.last_error)


def _await_round(status: Callable[[], "SyncStatus"]) -> "SyncStatus":
    logged_s = time.monotonic()
    while (now := status()).busy:
        time.sleep(POLL_S)
        if time.monotonic() - logged_s > LOG_S:
            logged_s = time.monotonic()
            typer.echo(f"syncing: {now.backlog} to send", err=True)
    return now


def open_store(folder: Path) -> "closing[Store]":
    from sim_train.hub.store import Store

    return closing(Store(folder))


def share_files() -> None:
    """A service's user must be able to read what this one writes. It is the folders that keep others out."""
    os.umask(0o022)


def table(rows: list[dict]) -> str:
    """What robots sent is shown as text, and cannot steer a terminal."""

    def cell(value: object) -> str:
        text = "yes" if value is True else "" if value is None or value is False else str(value)
        return "".join(letter if letter.isprintable() else "?" for letter in text)

    columns = [[key.replace("_", " "), *(cell(row[key]) for row in rows)] for key in (rows[0] if rows else ())]
    widths = [(column, max(map(len, column))) for column in columns if any(column[1:])]
    padded = [[text.ljust(width) for text in column] for column, width in widths]
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))
