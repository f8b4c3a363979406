"""The daemon's parent process: it runs `control`, watches the base and camera processes, and answers its user."""

import logging
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from drivers.errors import DeviceError
from drivers.kobuki.link import Link
from policy.errors import InputError
from policy.runtime import load_policy
from robot import control
from robot.modes import MOVING, Request
from robot.processes.camera import NEXT_FRAME_S, Shrunk
from robot.processes.child import Child
from robot.processes.control_socket import ControlSocket, Word
from robot.recorder import Recorder, Store
from robot.reflexes import Report
from robot.settings import RobotSettings
from robot.state_folder import claim_state_folder
from robot.status import Status, describe

CAMERA_MODULE = "robot.processes.camera"
BASE_SILENCE_S = 0.35
POLL_S = 0.05

log = logging.getLogger(__name__)


def run(read: Callable[[], RobotSettings], state_dir: Path, start: bool, camera_module: str = CAMERA_MODULE) -> None:
    """Runs until SIGTERM, SIGHUP or Ctrl-C. `read` gives the settings, and gives them anew for a `reload`.

    A device that is missing at the start is an error. One that goes missing later is waited for.
    """
    leaving = threading.Event()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: leaving.set())
    with ExitStack() as stack:
        supervisor = Supervisor(read, state_dir, camera_module, stack)
        while not (leaving.is_set() or supervisor.devices_are_up()):
            pass
        if start and not leaving.is_set():
            supervisor.serve("start")
        while not leaving.is_set():
            supervisor.serve()
        supervisor.step(Request.STOP)


class Supervisor:
    def __init__(self, read: Callable[[], RobotSettings], state_dir: Path, camera_module: str, stack: ExitStack):
        """`stack` undoes it all, beginning with the base."""
        self._read, settings = read, read()
        policy = load_policy(settings.policy)
        self._state = control.State(policy, settings)
        stack.enter_context(claim_state_folder(state_dir))
        self._socket = stack.enter_context(closing(ControlSocket(state_dir)))
        self._store = Store(state_dir.absolute(), settings.recording)
        self._recorder = stack.enter_context(closing(Recorder(self._store)))
        self._camera = Child(camera_module, [settings.camera, policy.width, policy.height], Shrunk, NEXT_FRAME_S + 1)
        self._base = Child(
            "robot.processes.base", [settings.port], Report, BASE_SILENCE_S, lambda: _halt(settings.port)
        )
        stack.callback(self._camera.close)
        stack.callback(self._base.close)

    def devices_are_up(self) -> bool:
        self._wait(POLL_S)
        # With both devices missing, it is always the base that is named.
        if fault := self._base.fault or (self._base.latest and self._camera.fault):
            raise DeviceError(fault)
        return bool(self._base.latest and self._camera.latest)

    def serve(self, own_word: Word | None = None) -> None:
        due_in_s = self._state.due_s - time.monotonic()
        self._wait(due_in_s if 0 < due_in_s < POLL_S else POLL_S, self._socket.socket)
        word, sender = (own_word, None) if own_word else self._socket.receive(time.monotonic()) or (None, None)
        self.step(Request(word) if word in ("start", "stop") else None)
        if word:
            self._socket.answer(sender, self._answer(word))

    def step(self, request: Request | None) -> None:
        shrunk, last = self._camera.latest, self._state.mode
        frame = control.Frame(shrunk.captured_s, shrunk.pictures) if shrunk else None
        inputs = control.Inputs(self._base.latest or Report(), frame, request, self._base.fault or self._camera.fault)
        command, entries = control.step(self._state, inputs, time.monotonic())
        if self._base.channel:
            self._base.channel.send(command)
        for entry in entries:
            self._recorder.write(entry)
        if (mode := self._state.mode)[:2] != last[:2]:
            log.info("%s%s", mode.mode.value, mode.reason and f": {mode.reason}")

    def _wait(self, timeout_s: float, *others: object) -> None:
        children = self._base, self._camera
        select.select([*others, *(child.channel for child in children if child.channel)], [], [], timeout_s)  # type: ignore[type-var]
        for child in children:
            child.poll(time.monotonic())

    def _answer(self, word: Word) -> Status | str:
        mode = self._state.mode
        if word == "start" and mode.mode not in MOVING and mode.reason:
            return f"cannot start: {mode.reason}"
        if word == "reload":
            if mode.mode in MOVING:
                return "stop the robot before changing its settings"
            try:
                self._state.adopt(self._read())
            except InputError as error:
                return str(error)
        return describe(self._state, self._store)


def _halt(port: str) -> None:
    """With the base process gone, the firmware would hold its last speed for 3 s. Opening a link stops the wheels."""
    try:
        Link(port).close()
    except DeviceError as error:
        log.warning("could not send a stop: %s", error)
