"""Base and camera as doctor reaches them: through a running daemon, or through the daemon's own child processes."""

import select
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from drivers.errors import DeviceError
from drivers.kobuki.feedback import Feedback, decode
from policy.observation import HEIGHT, WIDTH, shrink
from robot.control import Frame
from robot.processes.devices import device_children
from robot.processes.supervisor import POLL_S
from robot.reflexes import Command, Report
from robot.settings import RobotSettings
from robot.snapshot import take_snapshot
from tools.emulator.camera import camera_module

FRAMES = 9
GATHER_S = 3.0


class Sensed(NamedTuple):
    feedback: Feedback | None  # with the versions filled in
    base_fault: str
    frames: list[Frame]
    camera_fault: str


def gather(sense: Callable[[], Sensed]) -> Sensed:
    """Senses until it has the firmware's version and several different pictures, or until they are overdue."""
    sensed, frames, until_s = sense(), {}, time.monotonic() + GATHER_S
    while time.monotonic() < until_s:
        frames.update({frame.captured_s: frame for frame in sensed.frames})
        base_done = sensed.base_fault or (sensed.feedback and sensed.feedback.firmware)
        if base_done and (sensed.camera_fault or len(frames) >= FRAMES):
            break
        time.sleep(POLL_S)
        sensed = sense()
    return sensed._replace(frames=list(frames.values())[-FRAMES:])


def sense_through_daemon(state_dir: Path) -> Sensed:
    _, feedback, base_fault, frame, camera_fault, *_ = take_snapshot(state_dir)
    frames = [Frame(frame.captured_s, lambda: shrink(frame.rgb, frame.depth_mm))] if frame else []
    return Sensed(feedback, base_fault, frames, camera_fault)


class Devices:
    """A camera that hangs or crashes is only a finding, and the wheels stop if doctor itself does."""

    def __init__(self, settings: RobotSettings, stack: ExitStack) -> None:
        module = camera_module(settings.camera)
        self._camera, self._base, _ = device_children(settings, (WIDTH, HEIGHT), module, stack)

    def sense(self) -> Sensed:
        self._catch_up()
        report, feedback = self._base.latest, None
        if not self._base.fault and (feedback := decode(report.raw)):
            feedback = feedback._replace(hardware=report.versions[0], firmware=report.versions[1])
        return Sensed(feedback, self._base.fault, [] if self._camera.fault else [self._frame()], self._camera.fault)

    def exchange(self, command: Command) -> tuple[Report, Frame]:
        if self._base.channel:
            self._base.channel.send(command)
        self._catch_up()
        if fault := self._base.fault or self._camera.fault:
            raise DeviceError(f"the drive was given up: {fault}")
        return self._base.latest, self._frame()

    def _frame(self) -> Frame:
        return Frame(self._camera.latest.captured_s, self._camera.latest.pictures)

    def _catch_up(self) -> None:
        """Waits until both have spoken or failed, and for a report of the base that did not wait in the channel."""
        children, asked_s = (self._base, self._camera), time.monotonic()
        while True:
            select.select([child.channel for child in children if child.channel], [], [], POLL_S)
            for child in children:
                child.poll(time.monotonic())
            base_done = self._base.fault or (self._base.latest and self._base.latest.time_s > asked_s)
            if base_done and (self._camera.fault or self._camera.latest):
                return
