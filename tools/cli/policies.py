"""`policy list`, `install` and `rollback`. They change the state folder, and a running daemon follows."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from tools.cli.hub import share_files
from tools.cli.robot import STATE_DIR, AsJson, StateDir, robot_settings

if TYPE_CHECKING:
    from robot.status import Status

app = typer.Typer(help="The policies installed on this robot.", no_args_is_help=True)

FOLLOW_S = 3.0


@app.command("list")
def list_(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Show the policies, newest first, and which one drives."""
    _report(state_dir, as_json)


@app.command()
def install(
    policy: Annotated[str, typer.Argument(help="A policy file, or a shipped policy's name.")],
    again: Annotated[bool, typer.Option("--again", help="Even if it was rolled back.")] = False,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Check a policy, and have it drive from the next episode on. The present one is kept."""
    from policy.runtime import policy_path
    from robot.policies import Policies

    _prepare_change(state_dir)
    entry = Policies(state_dir).offer(policy_path(policy), again)
    _report_change(state_dir, as_json, installed=entry.name)


@app.command()
def rollback(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Go back to the policy before, from the next episode on. A hub cannot bring the newer one back."""
    from robot.policies import Policies

    _prepare_change(state_dir)
    _report_change(state_dir, as_json, rolled_back=Policies(state_dir).roll_back().name)


def _daemon(state_dir: Path) -> "Status | None":
    from robot.processes.control_socket import NoDaemonError, ask

    try:
        return ask(state_dir, "status")
    except NoDaemonError:
        return None


def _pinned(state_dir: Path) -> str | None:
    """The `policy` setting, if it can be known. The service's settings say nothing of another folder."""
    return robot_settings(None).policy if state_dir == STATE_DIR else None


def _prepare_change(state_dir: Path) -> None:
    from robot.steward import PINNED

    status = _daemon(state_dir)
    if status.policy_note == PINNED if status else _pinned(state_dir):
        raise InputError("the `policy` setting or `run --policy` fixes the policy; remove it and restart the daemon")
    share_files()


def _report_change(state_dir: Path, as_json: bool, **done: str) -> None:
    """Waits for a standing robot to follow, so that a `start` after this command gets the new policy."""
    from policy.file import sha256
    from policy.runtime import policy_path
    from robot.modes import MOVING
    from robot.policies import Policies

    usable, deadline_s = Policies(state_dir).index().usable, time.monotonic() + FOLLOW_S
    wanted = usable[0].sha256 if usable else sha256(policy_path().read_bytes())
    while (status := _daemon(state_dir)) and status.policy_sha256 != wanted and time.monotonic() < deadline_s:
        if status.state in MOVING:
            done["takes_effect"] = "at the next episode"
            break
        time.sleep(0.05)
    _report(state_dir, as_json, **done)


def _report(state_dir: Path, as_json: bool, **done: str) -> None:
    import msgspec

    from policy.runtime import load_policy
    from robot.policies import Installed, Policies
    from robot.steward import Steward

    index, shipped = Policies(state_dir).index(), load_policy()
    if status := _daemon(state_dir):
        name, digest, note = status.policy, status.policy_sha256, status.policy_note
    else:
        steward = Steward(state_dir, load_policy(pinned := _pinned(state_dir)), pinned is not None)
        name, digest, note = steward.choice.policy.name, steward.choice.policy.sha256, steward.note
    entries = [*reversed(index.installed), Installed(shipped.name, shipped.sha256, 0, "shipped", "", index.shipped)]
    active = next((each for each in entries if (each.name, each.sha256) == (name, digest)), None)
    if as_json:
        rows = [msgspec.to_builtins(each) | {"active": each is active} for each in entries]
        print(json.dumps({**done, "policy": name, "policy_sha256": digest, "note": note, "policies": rows}))
        return
    for key, value in {**done, "driving": name + (note and f" ({note})")}.items():
        print(f"{key.replace('_', ' ')}: {value}")
    width = max(len(each.name) for each in entries)
    print(f"\n  {'name':{width}}  {'hash':12}  {'state':11}  episodes  metres  bumps")
    for each in entries:
        tally = f"{each.tally.episodes:8}  {each.tally.driven_m:6.0f}  {each.tally.bumps:5}"
        about = f"{each.name:{width}}  {each.sha256[:12]}  {each.state.replace('_', ' '):11}"
        print(f"{'*' if each is active else ' '} {about}  {tally}  {each.reason}".rstrip())
