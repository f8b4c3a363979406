"""`doctor`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from robot.state_folder import default_settings_file
from tools.cli.options import STATE_DIR, AsJson, Camera, Config, PolicyName, robot_settings

app = typer.Typer()

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}


@app.command()
def doctor(
    config: Config = None,
    port: Annotated[str | None, typer.Option(help="The Kobuki's serial port.", show_default="the settings'")] = None,
    camera: Camera = None,
    policy: PolicyName = None,
    state_dir: Annotated[Path, typer.Option(help="The daemon's folder.", readable=False)] = STATE_DIR,
    save: Annotated[
        bool | None, typer.Option(help="Save the camera's measured height and tilt.", show_default="ask")
    ] = None,
    drive: Annotated[
        bool | None, typer.Option(help="Turn on the spot and drive 0.15 m forward.", show_default="ask")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the robot and this computer, and say how to fix what fails. Nothing moves or is saved without consent."""
    from functools import partial

    from tools.doctor.examine import examine

    def consent(given: bool | None, question: str) -> bool:
        return given if given is not None else sys.stdin.isatty() and typer.confirm(question, err=True)

    config = config or default_settings_file()
    settings = robot_settings(config, port=port, camera=camera, policy=policy)
    if save and not config:
        raise InputError("--save needs a settings file; give --config FILE, or run install-service first")
    findings = []
    for finding in examine(settings, config, state_dir, partial(consent, save), partial(consent, drive)):
        findings.append(finding)
        result = typer.style(f"{finding.result:9}", fg=COLOURS[finding.result])
        fix = finding.fix and f"\n{'':22}-> {finding.fix}"
        typer.echo(f"{result}{finding.check:13}{finding.detail}{fix}", err=as_json)
    failed = [finding.check for finding in findings if finding.result == "failed"]
    if as_json:
        print(json.dumps({"passed": not failed, "checks": [finding._asdict() for finding in findings]}))
    if failed:
        raise InputError(f"failed: {', '.join(failed)}")
