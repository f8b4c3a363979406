"""`target`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from tools.cli.output import show

if TYPE_CHECKING:
    from robot.target import Target

app = typer.Typer()

FOLLOW_S, POLL_S = 10.0, 0.05


@app.command("target")
def target_(
    photo: Annotated[Path | None, typer.Argument(help="A photo with the object in its middle.")] = None,
    from_camera: Annotated[
        bool, typer.Option("--from-camera", help="Photograph the object, 0.6 to 1.2 m before the robot's camera.")
    ] = False,
    pyramid: Annotated[bool, typer.Option("--pyramid", help="Go back to searching for the pyramid.")] = False,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Show or set what the robot searches for. It holds until it is set again. The wheels do not move."""
    from robot.steward import steward_for
    from robot.target import KeptTarget, Target, name_of, sha256_of

    if (given := bool(photo) + from_camera + pyramid) > 1:
        raise InputError("give only one of PHOTO, --from-camera and --pyramid")
    kept, followed = KeptTarget(state_dir), True
    if given:
        target = Target.in_photo(photo) if photo else _photograph(state_dir) if from_camera else None
        followed = change_target(state_dir, target)
    target, status = kept.read(), daemon_status(state_dir)
    if not status:
        choice = steward_for(state_dir, pinned_policy(state_dir)).choice
        policy, note = choice.policy.name, choice.refusal
    elif followed and status.target_sha256 == sha256_of(target):
        policy, note = status.policy, status.reason if status.state == "waiting" else ""
    else:
        policy, note = "", f"the present {'trial' if status.trial else 'episode'} goes on with {status.target}"
    picture = str(kept.picture) if target else None
    show({"target": name_of(target), "picture": picture, "policy": policy or None, "note": note}, as_json)


def change_target(state_dir: Path, target: "Target | None") -> bool:
    """Waits for a standing robot to follow, so that a `start` after it cannot get the old one. False if it drives."""
    from policy.runtime import load_policy
    from robot.modes import MOVING
    from robot.policies import Policies, refuse_in_a_trial
    from robot.steward import PINNED
    from robot.target import KeptTarget, mismatch, name_of, sha256_of

    refuse_in_a_trial(Policies(state_dir).index())
    refusal = ""
    if (status := daemon_status(state_dir)) and status.policy_note == PINNED:
        refusal = mismatch(status.policy, status.policy_takes_goal, target)
    elif not status and (pinned := pinned_policy(state_dir)):
        refusal = mismatch(pinned, load_policy(pinned).takes_goal, target)
    if target and refusal:  # the way back to the pyramid is always open
        raise InputError(refusal)
    share_files()
    KeptTarget(state_dir).write(target)
    deadline_s = time.monotonic() + FOLLOW_S
    wanted = name_of(target), sha256_of(target)
    while (status := daemon_status(state_dir)) and (status.target, status.target_sha256) != wanted:
        if status.state in MOVING:
            return False
        if time.monotonic() > deadline_s:
            raise InputError(f"the daemon has not taken up the target; it says: {status.reason or status.state}")
        time.sleep(POLL_S)
    return True


def _photograph(state_dir: Path) -> "Target":
    from drivers.errors import DeviceError
    from policy.goal import goal_input
    from robot.modes import MOVING
    from robot.snapshot import take_snapshot
    from robot.target import Target

    snapshot = take_snapshot(state_dir)
    if snapshot.status.state in MOVING:
        raise InputError("the robot is driving; run `turtleseek stop`, and stand the object in front of it")
    if not snapshot.frame:
        raise DeviceError(snapshot.camera_fault)
    return Target.of(time.strftime("the camera's picture of %Y-%m-%d %H:%M:%S"), goal_input(snapshot.frame.rgb))
