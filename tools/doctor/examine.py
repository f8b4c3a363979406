"""Runs every check, in the order in which their failures are best fixed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from drivers.errors import DeviceError
from policy.errors import InputError
from policy.guard import GuardSettings
from robot.modes import MOVING, Mode
from robot.processes.control_socket import NoDaemonError, ask
from robot.settings import RobotSettings
from robot.snapshot import take_snapshot
from robot.state_folder import SERVICE_STATE_DIR
from tools.doctor import computer, floor, hardware, hub, pattern
from tools.doctor.devices import Devices, gather, sense_through_daemon
from tools.doctor.finding import Finding, failure

Consent = Callable[[str], bool]


def examine(
    settings: RobotSettings, config: Path | None, state_dir: Path, may_save: Consent, may_drive: Consent
) -> Iterator[Finding]:
    service = state_dir == SERVICE_STATE_DIR
    yield from computer.policy(settings.policy, state_dir)
    yield computer.disk(state_dir, settings.recording, not service)
    yield computer.awake(service)
    yield hub.hub(state_dir)
    yield hardware.permissions(settings.port, service)
    with ExitStack() as stack:
        devices, port, source = None, settings.port, settings.camera
        try:
            daemon = take_snapshot(state_dir)
        except NoDaemonError:
            if service:
                fix = "run `sudo systemctl start turtleseek`; `journalctl -u turtleseek` says why it ended"
                yield Finding("daemon", "warning", "the service is not running", fix)
            devices = Devices(settings, stack)
        except InputError as error:
            yield failure("daemon", error, "restart it")
            return
        else:
            status, port, source = daemon.status, daemon.port, daemon.camera  # it may have been given other settings
            yield Finding("daemon", "ok", status.state + (status.reason and f": {status.reason}"))
        sensed = gather(devices.sense if devices else partial(sense_through_daemon, state_dir))
        yield hardware.port(port, sensed.base_fault)
        yield from hardware.base(sensed.feedback)
        yield hardware.openni2(source, sensed.camera_fault)
        yield (camera := hardware.camera(sensed.frames, sensed.camera_fault))

        mount = None
        if camera.result != "ok":
            yield Finding("mount", "skipped", "the camera does not work")
        elif not devices and Mode(status.state) in MOVING:
            yield Finding("mount", "skipped", "the robot is moving", "run `turtleseek stop` first")
        elif sensed.feedback and sensed.feedback.wheel_drop:
            yield Finding("mount", "skipped", "the robot is lifted", "stand it on the floor")
        else:
            mount = floor.fit([frame.pictures()[1] for frame in sensed.frames], settings.guard)
            yield _mount(mount, settings.guard, config, None if devices else state_dir, may_save)

        if not devices:
            fix = "to try it, end the daemon (`sudo systemctl stop turtleseek`) and run doctor again"
            yield Finding("drive", "skipped", "the daemon holds the base", fix)
        elif not (sensed.feedback and mount):
            yield Finding("drive", "skipped", "it needs the base, and a camera that sees the floor")
        elif not may_drive("The robot will turn on the spot and drive 0.15 m forward. Is it on open, level floor?"):
            yield Finding("drive", "skipped", "not asked for", "give --drive to check directions and dead time")
        else:
            try:
                yield from pattern.drive(devices, mount.applied_to(settings.guard))
            except DeviceError as error:
                yield failure("drive", error, "put that right, and run doctor again")


def _mount(
    mount: floor.Mount | None, told: GuardSettings, config: Path | None, daemon_dir: Path | None, may_save: Consent
) -> Finding:
    """Saves a sound measurement if it may, and has a running daemon take it up."""
    as_found = floor.judge(mount, told)
    if not mount or floor.judge(mount, mount.applied_to(told)).result != "ok":
        return as_found
    seen = f"the camera is {floor.describe(*mount[:2])}"
    if not config:
        fix = "give --config FILE --save, where FILE is the daemon's settings; an empty file will do"
        return as_found._replace(fix=fix if as_found.fix else "")
    if not may_save(f"If the robot stands on the floor, {seen}. Save that in {config}?"):
        return as_found
    try:
        floor.save(mount, config)
    except (InputError, OSError) as error:
        return failure("mount", error, "put that right, and run doctor again")
    try:
        if daemon_dir:
            ask(daemon_dir, "reload")
    except InputError as error:
        return Finding("mount", "warning", f"{seen}; saved, but the daemon says: {error}", "restart the daemon")
    return Finding("mount", "ok", f"{seen}; saved in {config}")
