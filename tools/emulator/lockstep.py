"""The daemon's state machines and an emulated robot in one process, on a clock that runs as fast as they can."""

from pathlib import Path

import numpy as np

from drivers.kobuki.feedback import FRAME_S, Parser
from policy.episode import FullSize, Step
from policy.observation import shrink
from policy.runtime import Policy
from robot import control, reflexes
from robot.modes import Request
from robot.recorder import Store
from robot.settings import RobotSettings
from robot.status import Status, describe
from robot.steward import Steward
from robot.sync.runner import SyncStatus
from tools.emulator.turtlebot import TurtleBot

CAMERA_TICKS = 2  # a picture every 40 ms, which takes as long to arrive
TEND_TICKS = 50


class Lockstep:
    """Real protocol bytes pass between the two. Each tick does what the three processes do in 20 ms.

    As in the daemon, a policy installed in `state_dir` takes the place of `policy`, unless `settings.policy` is set.
    """

    def __init__(self, turtlebot: TurtleBot, policy: Policy, settings: RobotSettings, state_dir: Path) -> None:
        self.turtlebot = turtlebot
        self.steward = Steward(state_dir, policy, pinned=settings.policy is not None)
        self.control = control.State(self.steward.choice.policy, settings)
        self.store = Store(state_dir.absolute(), settings.recording)
        self.store.recover()
        self._reflexes, self._parser = reflexes.State(), Parser()
        self.hung = False  # whether the parent process is
        self._ticks = 0
        self._wire = b""
        self._drawn: tuple[np.ndarray, np.ndarray]
        self._command = reflexes.Command()
        self._frame: control.Frame | None = None
        self._frame_on_its_way: control.Frame | None = None

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / FRAME_S)):
            self._tick(None)

    def request(self, request: Request) -> None:
        self._tick(request)

    def configure(self, settings: RobotSettings) -> None:
        self.control.adopt(settings)

    def status(self) -> Status:
        return describe(self.control, self.store, self.steward, SyncStatus())

    def _tick(self, request: Request | None) -> None:
        self._ticks += 1
        now_s = self._ticks * FRAME_S
        frames = self._parser.feed(self.turtlebot.tick(self._wire, now_s))
        self._wire, report = reflexes.step(self._reflexes, frames, self._command, now_s)
        if self._ticks % CAMERA_TICKS == 0:
            self._frame = self._frame_on_its_way or self._frame
            self._frame_on_its_way = self.take_picture(now_s) if self.turtlebot.filming else None
        if self.hung:
            return
        if request or self._ticks % TEND_TICKS == 0:
            self.steward.refresh()
        inputs = control.Inputs(report, self._frame, request, choice=self.steward.choice)
        self._command, entries = control.step(self.control, inputs, now_s)
        for entry in entries:
            if isinstance(entry, Step) and self.control.settings.recording.full_size:
                self.store.write(FullSize(now_s, entry.captured_s, *self._drawn))
            self.store.write(entry)
            self.steward.follow(entry)

    def take_picture(self, now_s: float) -> control.Frame | None:
        draw = self.turtlebot.expose()

        def pictures() -> tuple[np.ndarray, np.ndarray]:
            self._drawn = draw()
            return shrink(*self._drawn, self.control.policy.width, self.control.policy.height)

        return control.Frame(now_s, pictures)
