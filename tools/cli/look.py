"""`look`."""

from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from tools.cli.options import (
    STATE_DIR,
    AsJson,
    Camera,
    Config,
    Photo,
    PolicyName,
    StateDir,
    robot_settings,
)
from tools.cli.output import show

app = typer.Typer()


@app.command()
def look(
    rgb: Annotated[Path | None, typer.Option(help="A saved colour picture, in place of the camera.")] = None,
    depth: Annotated[Path | None, typer.Option(help="Its depth: a 16-bit PNG in millimetres.")] = None,
    config: Config = None,
    camera: Camera = None,
    policy: PolicyName = None,
    photo: Photo = None,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Show what a policy makes of the camera's view, or of saved pictures. The wheels do not move."""
    from policy.actions import ACTIONS
    from policy.runtime import NO_ACTION
    from robot.steward import steward_for
    from robot.target import Target, goal_of, name_of
    from tools import look as looking

    if (depth and not rgb) or (rgb and camera):
        raise InputError("give either --rgb with its --depth, or --camera")
    settings = robot_settings(config, camera=camera, policy=policy)
    steward = steward_for(state_dir, settings.policy)
    choice = steward.choice_for(Target.in_photo(photo)) if photo else steward.choice
    if policy and not (photo or choice.policy.takes_goal):  # whatever photo the robot keeps is beside the point
        choice = steward.choice_for(None)
    if choice.refusal:
        raise InputError(choice.refusal)
    loaded = choice.policy
    if rgb:
        pair = looking.saved_pair(loaded, rgb, depth)
    else:
        pair = (None if camera else looking.daemons_pair(state_dir)) or looking.live_pair(settings.camera)
    decision = looking.look(loaded, *pair, goal_of(choice.target))
    report: dict[str, object] = {
        "found": decision.found,
        "found_logit": round(decision.found_logit, 2),
        "action": None if decision.action == NO_ACTION else ACTIONS[decision.action].name,
        "speeds": {"v_mps": round(decision.v_mps, 3), "w_radps": round(decision.w_radps, 3)},
        "q": {ACTIONS[index].name: round(float(q), 3) for index, q in enumerate(decision.q)},
        "policy": loaded.name,
        "target": name_of(choice.target),
    }
    show(report, as_json)
