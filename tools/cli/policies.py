"""`policy list`, `install` and `rollback`. They change the state folder, and a running daemon follows."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from tools.cli.options import (
    STATE_DIR,
    AsJson,
    StateDir,
    daemon_status,
    pinned_policy,
    share_files,
)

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
    """Check a policy, and have it drive from the next episode on, if it suits the target. The present one is kept."""
    from policy.runtime import policy_path
    from robot.policies import Policies

    _prepare_change(state_dir)
    by_photo = _seeks_a_photo(state_dir)  # first, or a damaged target would fail a command that has done its work
    entry = Policies(state_dir).offer(policy_path(policy), again)
    done = {"installed": entry.name}
    if entry.takes_goal != by_photo:
        done["takes_effect"] = f"when the target is {'a photo' if entry.takes_goal else 'the pyramid'}"
    _report_change(state_dir, as_json, **done)


@app.command()
def rollback(
    name: Annotated[str | None, typer.Argument(help="By default, the one for the present target.")] = None,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Go back to the policy before, from the next episode on. A hub cannot bring the newer one back."""
    from robot.policies import Policies

    _prepare_change(state_dir)
    entry = Policies(state_dir).roll_back(not name and _seeks_a_photo(state_dir), name)
    _report_change(state_dir, as_json, rolled_back=entry.name)


def _seeks_a_photo(state_dir: Path) -> bool:
    from robot.target import KeptTarget

    return bool(KeptTarget(state_dir).read())


def _prepare_change(state_dir: Path) -> None:
    from robot.steward import PINNED

    status = daemon_status(state_dir)
    if status.policy_note == PINNED if status else pinned_policy(state_dir):
        raise InputError("the `policy` setting or `run --policy` fixes the policy; remove it and restart the daemon")
    share_files()


def _report_change(state_dir: Path, as_json: bool, **done: str) -> None:
    """Waits for a standing robot to follow, so that a `start` after this command gets the new policy."""
    from robot.modes import MOVING
    from robot.steward import steward_for

    wanted, deadline_s = steward_for(state_dir, None).choice.policy.sha256, time.monotonic() + FOLLOW_S
    while (status := daemon_status(state_dir)) and status.policy_sha256 != wanted and time.monotonic() < deadline_s:
        if status.state in MOVING:
            done.setdefault("takes_effect", "at the next episode")
            break
        time.sleep(0.05)
    _report(state_dir, as_json, **done)


def _report(state_dir: Path, as_json: bool, **done: str) -> None:
    import msgspec

    from policy.file import sha256
    from policy.runtime import policy_path, shipped_names
    from robot.policies import SHIPPED, Installed, Policies
    from robot.steward import steward_for

    index = Policies(state_dir).index()
    if status := daemon_status(state_dir):
        name, digest, note = status.policy, status.policy_sha256, status.policy_note
    else:
        steward = steward_for(state_dir, pinned_policy(state_dir))
        name, digest, note = steward.choice.policy.name, steward.choice.policy.sha256, steward.note
    entries = [*reversed(index.installed)] + [
        Installed(own, sha256(policy_path(own).read_bytes()), 0, "shipped", "", index.shipped_tally(kind), kind)
        for kind, own in SHIPPED.items()
        if own in shipped_names()
    ]
    active = next((each for each in entries if (each.name, each.sha256) == (name, digest)), None)
    if as_json:
        rows = [msgspec.to_builtins(each) | {"active": each is active} for each in entries]
        print(json.dumps({**done, "policy": name, "policy_sha256": digest, "note": note, "policies": rows}))
        return
    for key, value in {**done, "driving": name + (note and f" ({note})")}.items():
        print(f"{key.replace('_', ' ')}: {value}")
    width = max(len(each.name) for each in entries)
    print(f"\n  {'name':{width}}  {'hash':12}  {'finds':7}  {'state':11}  episodes  metres  bumps")
    for each in entries:
        tally = f"{each.tally.episodes:8}  {each.tally.driven_m:6.0f}  {each.tally.bumps:5}"
        finds = "photos" if each.takes_goal else "pyramid"
        about = f"{each.name:{width}}  {each.sha256[:12]}  {finds:7}  {each.state.replace('_', ' '):11}"
        print(f"{'*' if each is active else ' '} {about}  {tally}  {each.reason}".rstrip())
