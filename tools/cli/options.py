"""The options that many commands share, and the robot's settings and daemon as they find them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robot.state_folder import default_settings_file, default_state_dir

if TYPE_CHECKING:
    from robot.settings import RobotSettings
    from robot.status import Status

STATE_DIR = default_state_dir()

StateDir = Annotated[
    Path, typer.Option(readable=False, help="The daemon's folder, for recordings and the control socket.")
]
Config = Annotated[Path | None, typer.Option(help="A TOML settings file; by default the service's, if installed.")]
Camera = Annotated[str | None, typer.Option(metavar="URI_OR_ONI", help="An OpenNI URI or an .oni file.")]
PolicyName = Annotated[str | None, typer.Option("--policy", help="A policy file or a shipped policy.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Photo = Annotated[Path | None, typer.Option("--target", metavar="PHOTO", help="Search for the object in this photo.")]


def robot_settings(config: Path | None, **options: str | None) -> "RobotSettings":
    import msgspec

    from policy.settings_file import read_settings
    from robot.settings import RobotSettings

    given = {name: value for name, value in options.items() if value is not None}
    return msgspec.structs.replace(read_settings(config or default_settings_file(), RobotSettings), **given)


def pinned_policy(state_dir: Path) -> str | None:
    """The `policy` setting, if it can be known. The service's settings say nothing of another folder."""
    return robot_settings(None).policy if state_dir == STATE_DIR else None


def daemon_status(state_dir: Path) -> "Status | None":
    from robot.processes.control_socket import NoDaemonError, ask

    try:
        return ask(state_dir, "status")
    except NoDaemonError:
        return None


def share_files() -> None:
    """A service's user must be able to read what this one writes. It is the folders that keep others out."""
    os.umask(0o022)
