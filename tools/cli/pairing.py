"""`pair` and `sync`."""

import json
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from policy.progress import progress
from tools.cli.hub import HUB_FOLDER, HubFolder, open_store
from tools.cli.options import (
    STATE_DIR,
    AsJson,
    StateDir,
    share_files,
)
from tools.cli.output import show

if TYPE_CHECKING:
    from robot.sync.runner import SyncStatus

app = typer.Typer()

POLL_S = 0.1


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
        with progress("calling the hub"):
            paired, hello = client.accept(read_invitation(word))
        share_files()
        pairing.save_pairing(state_dir, paired)
        report |= {"hub": paired.url, "robot": hello.robot, "backlog": len(Ledger(state_dir).waiting())}
    else:
        pairing.unpair(state_dir)
    with suppress(InputError):
        ask(state_dir, "sync")
    show(report, as_json)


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
    taken = policies.index().taken_from_hub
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
    installed = ", ".join(each.name for each in index.installed if each.sha256 in index.taken_from_hub - taken) or None
    report = msgspec.structs.asdict(after) | {"uploaded": after.uploaded - before.uploaded, "installed": installed}
    del report["busy"]
    show(report if as_json else report | {"last_error": ""}, as_json)
    if after.last_error:
        raise InputError(after.last_error)


def _await_round(status: Callable[[], "SyncStatus"]) -> "SyncStatus":
    with progress("syncing") as work:
        while (now := status()).busy:
            work.doing = f"syncing, with {now.backlog:,} to send"
            time.sleep(POLL_S)
    return now
