"""`run`, `start`, `stop`, `status` and `look`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from robot.state_folder import default_settings_file, default_state_dir

if TYPE_CHECKING:
    from robot.processes.control_socket import Word
    from robot.settings import RobotSettings

app = typer.Typer()

STATE_DIR = default_state_dir()

StateDir = Annotated[
    Path, typer.Option(readable=False, help="The daemon's folder, for recordings and the control socket.")
]
Config = Annotated[Path | None, typer.Option(help="A TOML settings file; by default the service's, if installed.")]
Camera = Annotated[str | None, typer.Option(metavar="URI_OR_ONI", help="An OpenNI URI or an .oni file.")]
PolicyName = Annotated[str | None, typer.Option("--policy", help="A policy file or a shipped policy.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


@app.command()
def run(
    config: Config = None,
    port: Annotated[str | None, typer.Option(help="The Kobuki's serial port.  [default: /dev/kobuki]")] = None,
    camera: Camera = None,
    policy: PolicyName = None,
    state_dir: StateDir = STATE_DIR,
    start: Annotated[bool, typer.Option("--start", help="Search at once, without `start` or button B0.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for a device that is absent at the start.")] = False,
) -> None:
    """Run the daemon. The robot stands still until it is started."""
    from robot import notify
    from robot.processes import supervisor
    from tools.emulator.camera import SCHEME

    def read() -> "RobotSettings":
        return robot_settings(config, port=port, camera=camera, policy=policy)

    settings = read()
    wait = wait or settings.wait_for_devices or notify.under_systemd()
    emulated = (settings.camera or "").startswith(SCHEME)
    supervisor.run(read, state_dir, start, wait, "tools.emulator.camera" if emulated else supervisor.CAMERA_MODULE)


@app.command()
def start(
    collect: Annotated[bool, typer.Option("--collect", help="Search again and again, until a battery is low.")] = False,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Make a running daemon search."""
    _tell(state_dir, "collect" if collect else "start", as_json)


@app.command()
def stop(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Stop the robot. The daemon keeps running."""
    _tell(state_dir, "stop", as_json)


@app.command()
def status(state_dir: StateDir = STATE_DIR, as_json: AsJson = False) -> None:
    """Show what a running daemon is doing, and why."""
    _tell(state_dir, "status", as_json)


@app.command()
def look(
    rgb: Annotated[Path | None, typer.Option(help="A saved colour picture, in place of the camera.")] = None,
    depth: Annotated[Path | None, typer.Option(help="Its depth: a 16-bit PNG in millimetres.")] = None,
    config: Config = None,
    camera: Camera = None,
    policy: PolicyName = None,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Show what a policy makes of the camera's view, or of saved pictures. The wheels do not move."""
    from policy.actions import ACTIONS
    from policy.runtime import NO_ACTION, load_policy
    from robot.steward import Steward
    from tools import look as looking

    if (depth and not rgb) or (rgb and camera):
        raise InputError("give either --rgb with its --depth, or --camera")
    settings = robot_settings(config, camera=camera, policy=policy)
    loaded = Steward(state_dir, load_policy(settings.policy), settings.policy is not None).choice.policy
    if rgb:
        pair = looking.saved_pair(loaded, rgb, depth)
    else:
        pair = (None if camera else looking.daemons_pair(state_dir)) or looking.live_pair(settings.camera)
    decision = looking.look(loaded, *pair)
    report: dict[str, object] = {
        "found": decision.found,
        "found_logit": round(decision.found_logit, 2),
        "action": None if decision.action == NO_ACTION else ACTIONS[decision.action].name,
        "speeds": {"v_mps": round(decision.v_mps, 3), "w_radps": round(decision.w_radps, 3)},
        "q": {ACTIONS[index].name: round(float(q), 3) for index, q in enumerate(decision.q)},
        "policy": loaded.name,
    }
    _show(report, as_json)


def robot_settings(config: Path | None, **options: str | None) -> "RobotSettings":
    import msgspec

    from policy.settings_file import read_settings
    from robot.settings import RobotSettings

    given = {name: value for name, value in options.items() if value is not None}
    return msgspec.structs.replace(read_settings(config or default_settings_file(), RobotSettings), **given)


def _tell(state_dir: Path, word: "Word", as_json: bool) -> None:
    import msgspec

    from robot.processes.control_socket import ask

    _show(msgspec.to_builtins(ask(state_dir, word)), as_json)


def _show(report: dict[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(report))
        return
    for key, value in report.items():
        if isinstance(value, dict):
            value = ", ".join(
                f"{name.replace('_', ' ')} {each}" for name, each in value.items() if each not in ("", None)
            )
        if value not in ("", None):
            print(f"{key.replace('_', ' '):20}{value}")
