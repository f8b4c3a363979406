"""`run`, `start`, `stop` and `status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from tools.cli.target import change_target

if TYPE_CHECKING:
    from robot.processes.control_socket import Word
    from robot.settings import RobotSettings

app = typer.Typer()


@app.command()
def run(
    config: Config = None,
    port: Annotated[str | None, typer.Option(help="The Kobuki's serial port.  [default: /dev/kobuki]")] = None,
    camera: Camera = None,
    policy: PolicyName = None,
    photo: Photo = None,
    state_dir: StateDir = STATE_DIR,
    start: Annotated[bool, typer.Option("--start", help="Search at once, without `start` or button B0.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for a device that is absent at the start.")] = False,
) -> None:
    """Run the daemon. The robot stands still until it is started."""
    from robot import notify
    from robot.processes import supervisor
    from robot.target import Target
    from tools.emulator.camera import camera_module

    def read() -> "RobotSettings":
        return robot_settings(config, port=port, camera=camera, policy=policy)

    settings = read()
    wait = wait or settings.wait_for_devices or notify.under_systemd()
    target = Target.in_photo(photo) if photo else None
    supervisor.run(read, state_dir, start, wait, camera_module(settings.camera), target)


@app.command()
def start(
    collect: Annotated[bool, typer.Option("--collect", help="Search again and again, until a battery is low.")] = False,
    photo: Photo = None,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Make a running daemon search, for the target that it was last given."""
    if photo:
        from robot.modes import MOVING
        from robot.processes.control_socket import ask
        from robot.target import Target

        target = Target.in_photo(photo)
        if ask(state_dir, "status").state in MOVING or not change_target(state_dir, target):
            raise InputError("the robot is driving, and a search keeps its target; run `turtleseek stop` first")
    _tell(state_dir, "collect" if collect else "start", as_json)


@app.command()
def stop(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Stop the robot. The daemon keeps running."""
    _tell(state_dir, "stop", as_json)


@app.command()
def status(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Show what a running daemon is doing, and why."""
    _tell(state_dir, "status", as_json)


def _tell(state_dir: Path, word: "Word", as_json: bool) -> None:
    import msgspec

    from robot.processes.control_socket import ask

    show(msgspec.to_builtins(ask(state_dir, word)), as_json)
