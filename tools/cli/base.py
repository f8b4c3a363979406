"""`base watch`, `base drive` and `base stop`: the Kobuki by itself, with no camera and no policy."""

import json
import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drivers.errors import DeviceError
from policy.errors import InputError
from robot.state_folder import default_settings_file

if TYPE_CHECKING:
    from drivers.kobuki.feedback import Feedback
    from drivers.kobuki.link import Link

app = typer.Typer(help="Watch, briefly drive or stop the Kobuki base.", no_args_is_help=True, rich_markup_mode=None)

DEFAULT_PORT = "/dev/kobuki"
ADAPTER = 0x10  # of `charger`; backing off the dock stays possible
MAX_V_MPS = 0.5
MAX_W_RADPS = 2.0
MAX_DRIVE_S = 10.0
ACCELERATION_MPS2 = 1.0  # the firmware has no ramp, and a TurtleBot rears up without one
ACCELERATION_RADPS2 = 3.5
LOST_AFTER_S = 0.25  # while driving
WATCH_LOST_AFTER_S = 2.0

Port = Annotated[str, typer.Option(help="The Kobuki's serial port.")]


def _stop_signals() -> list[int]:
    """A list that gains an entry at each request to end. No exception is raised, as one could cut a write short."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, lambda number, _: received.append(number))
    return received


def _batches(link: "Link", seconds: float, lost_after_s: float, signals: list[int]) -> Iterator[list["Feedback"]]:
    """The frames as they arrive, for `seconds` from the first or until a signal. Silence is a DeviceError."""
    frames = link.wait_until_live()
    heard_s = time.monotonic()
    end_s = heard_s + seconds
    while not signals:
        if frames:
            heard_s = time.monotonic()
            yield frames
        if time.monotonic() >= end_s:
            return
        frames = link.read(0.02)
        if not frames and time.monotonic() - heard_s > lost_after_s:
            raise DeviceError(f"the Kobuki on {link.port} stopped sending feedback; check its power and its cable")


def _as_json(feedback: "Feedback") -> dict[str, Any]:
    fields = {name: value for name, value in feedback._asdict().items() if value is not None}
    fields["hex"] = fields.pop("raw").hex()
    return fields


def _as_text(feedback: "Feedback") -> str:
    versions = {"hardware": feedback.hardware, "firmware": feedback.firmware}
    return (
        f"{feedback.timestamp_ms:5} ms  bumper {feedback.bumper}  cliff {feedback.cliff}  "
        f"wheel drop {feedback.wheel_drop}  buttons {feedback.buttons}  "
        f"encoders {feedback.left_encoder:5} {feedback.right_encoder:5}  heading {feedback.angle_cdeg / 100:7.2f}  "
        f"{feedback.battery_dv / 10:.1f} V{' on the charger' if feedback.charger else ''}"
    ) + "".join(f"  {name} {'.'.join(map(str, version))}" for name, version in versions.items() if version)


@app.command()
def watch(
    port: Port = DEFAULT_PORT,
    seconds: Annotated[float, typer.Option(help="How long to watch.", show_default="until Ctrl-C")] = math.inf,
    as_json: Annotated[bool, typer.Option("--json", help="Every field, as one JSON line a frame.")] = False,
) -> None:
    """Show the Kobuki's feedback, one line a frame. Piped output is always JSON."""
    from drivers.kobuki import commands
    from drivers.kobuki.link import Link

    if not seconds > 0:
        raise InputError(f"--seconds must be above 0, not {seconds:g}")
    as_json = as_json or not sys.stdout.isatty()
    with Link(port) as link:
        link.send(commands.request())
        try:
            for frames in _batches(link, seconds, WATCH_LOST_AFTER_S, []):
                for feedback in frames:
                    print(json.dumps(_as_json(feedback)) if as_json else _as_text(feedback), flush=True)
        except KeyboardInterrupt:
            return


@app.command()
def stop(
    port: Annotated[str | None, typer.Option(help="The Kobuki's serial port.", show_default="the settings'")] = None,
    config: Annotated[Path | None, typer.Option(help="The daemon's settings; by default the service's.")] = None,
) -> None:
    """Halt the wheels, unless another program holds the port. For a running daemon, use `turtleseek stop`."""
    from drivers.kobuki.link import Link
    from policy.settings_file import Settings, read_settings

    class PortSetting(Settings, frozen=True, forbid_unknown_fields=False):
        port: str = DEFAULT_PORT

    with suppress(InputError):  # no mistake in the settings may keep the wheels turning
        port = port or read_settings(config or default_settings_file(), PortSetting).port
    Link(port or DEFAULT_PORT).close()


def reason_to_stop(feedback: "Feedback") -> str | None:
    if feedback.wheel_drop:
        return "a wheel has dropped"
    if feedback.cliff:
        return "a cliff sensor sees no floor"
    if feedback.bumper:
        return "the bumper is pressed"
    if feedback.buttons:
        return "a button was pressed"
    if feedback.charger & ADAPTER:
        return "the charging lead is plugged in"
    if feedback.overcurrent:
        return "a motor is overloaded"
    return None


def ramp(v_mps: float, w_radps: float, elapsed_s: float, seconds: float) -> float:
    """The share of the speeds to ask for. One share for both keeps the arc, up at the start and down at the end."""
    ramp_s = max(abs(v_mps) / ACCELERATION_MPS2, abs(w_radps) / ACCELERATION_RADPS2, 1e-3)
    return max(0.0, min(1.0, elapsed_s / ramp_s, (seconds - elapsed_s) / ramp_s))


# Unknown options become arguments, so that -0.1 is a speed; a misspelt option is then refused as an extra argument.
@app.command(context_settings={"ignore_unknown_options": True})
def drive(
    v: Annotated[float, typer.Argument(metavar="V", help=f"m/s, forward positive, {MAX_V_MPS} at most.")],
    w: Annotated[float, typer.Argument(metavar="W", help=f"rad/s, to the left positive, {MAX_W_RADPS} at most.")],
    port: Port = DEFAULT_PORT,
    seconds: Annotated[float, typer.Option(help=f"How long, ramps included; {MAX_DRIVE_S:g} at most.")] = 1.0,
    as_json: Annotated[bool, typer.Option("--json", help="Report the measured motion as JSON.")] = False,
) -> None:
    """Drive briefly. Stops at a bump, cliff, wheel drop, button or Ctrl-C. Nothing senses the rear."""
    from drivers.kobuki import commands
    from drivers.kobuki.link import Link
    from drivers.kobuki.odometry import Odometry

    for name, value, limit, unit in (("V", v, MAX_V_MPS, "m/s"), ("W", w, MAX_W_RADPS, "rad/s")):
        if not abs(value) <= limit:
            raise InputError(f"{name} must be between -{limit} and {limit} {unit}, not {value:g}")
    if not 0 < seconds <= MAX_DRIVE_S:
        raise InputError(f"--seconds must be above 0 and {MAX_DRIVE_S:g} at most, not {seconds:g}")
    if seconds > 2:  # said beforehand: a write to a paused terminal would block with the wheels turning
        print(f"driving for {seconds:g} s; Ctrl-C stops", file=sys.stderr)

    signals = _stop_signals()
    odometry = Odometry()
    started_s = None
    with Link(port) as link:  # closing it stops the wheels
        for frames in _batches(link, seconds, LOST_AFTER_S, signals):
            for feedback in frames:
                odometry.update(feedback)
                if reason := reason_to_stop(feedback):
                    raise DeviceError(f"stopped: {reason}")
            started_s = started_s or time.monotonic()
            share = ramp(v, w, time.monotonic() - started_s, seconds)
            link.send(commands.drive(share * v, share * w))
    if signals:
        print(f"turtleseek: stopped by {signal.Signals(signals[0]).name}", file=sys.stderr)
        raise typer.Exit(128 + signals[0])
    moved = {"x_m": odometry.x_m, "y_m": odometry.y_m, "yaw_rad": odometry.yaw_rad}
    text = "moved {x_m:.3f} m forward and {y_m:.3f} m left, and turned {yaw_rad:.2f} rad".format(**moved)
    print(json.dumps(moved) if as_json else text)
