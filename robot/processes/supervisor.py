"""The daemon's parent process: it runs `control`, watches the base and camera processes, and answers its user."""

import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from drivers.errors import DeviceError
from policy.episode import FullSize, Step
from policy.errors import InputError
from policy.folder_lock import locked_folder
from policy.runtime import load_policy
from robot import control, notify
from robot.computer_battery import ComputerBattery
from robot.modes import MOVING, Request
from robot.policies import Policies, refuse_in_a_trial
from robot.processes import view
from robot.processes.control_socket import ControlSocket, Word
from robot.processes.devices import device_children
from robot.recorder import Recorder, Store
from robot.reflexes import FEEDBACK_LOST_S, Report
from robot.settings import RobotSettings
from robot.state_folder import share_folder
from robot.status import Senses, Status, describe
from robot.steward import Steward
from robot.sync.runner import Syncer
from robot.target import FOLDER, KeptTarget, Target, mismatch, name_of

POLL_S = 0.05
STARTS = ("start", "collect", "trial")
UNATTENDED_S = 3.0  # an episode of a trial is stopped when the command that conducts it has been silent so long
VIEW_TRIES = 3  # 6 ms at most; past that, a step goes without its full-size pictures


def run(
    read: Callable[[], RobotSettings],
    state_dir: Path,
    start: bool,
    wait: bool,
    camera_module: str,
    target: Target | None,
) -> None:
    """Runs until SIGTERM, SIGHUP or Ctrl-C. `read` gives the settings, and gives them anew for a `reload`.

    A device that is missing at the start is an error, unless it is to `wait`. One that is lost later is waited for.
    Without a `target`, the one that the state folder keeps still holds.
    """
    leaving = threading.Event()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: leaving.set())
    with ExitStack() as stack:
        supervisor = Supervisor(read, state_dir, camera_module, stack, start, target)
        while not (leaving.is_set() or wait or supervisor.demand_devices()):
            pass
        notify.ready()
        while not leaving.is_set():
            supervisor.serve()
        supervisor.step(Request.STOP)
        notify.stopping()


class Supervisor:
    def __init__(
        self,
        read: Callable[[], RobotSettings],
        state_dir: Path,
        camera_module: str,
        stack: ExitStack,
        start: bool,
        target: Target | None = None,
    ) -> None:
        """`stack` undoes it all, beginning with the base."""
        self._read, settings = read, read()
        own = load_policy(settings.policy)
        if target and settings.policy is not None and (refusal := mismatch(own.name, own.takes_goal, target)):
            raise InputError(refusal)
        self._attended_s = time.monotonic()
        self._start_pending = start or settings.start_on == "boot"
        stack.enter_context(locked_folder(state_dir))
        for shared in ("policies", "trials", FOLDER):
            with suppress(OSError):  # a full disk must not keep the robot from driving
                share_folder(state_dir / shared)
        if target:
            refuse_in_a_trial(Policies(state_dir).index())
            KeptTarget(state_dir).write(target)
        self._steward = Steward(state_dir, own, pinned=settings.policy is not None)
        policy = self._steward.choice.policy
        self._state = control.State(policy, settings)
        self._socket = stack.enter_context(closing(ControlSocket(state_dir)))
        self._store = Store(state_dir.absolute(), settings.recording)
        self._recorder = stack.enter_context(closing(Recorder(self._store, self._steward)))
        self._syncer = Syncer(state_dir, settings.sync, self._steward.policies.take_from_hub, self._steward.wants)
        stack.enter_context(closing(self._syncer)).start()
        self._news = 0  # as much of the store's as the syncer has been told
        self._inhibitor = stack.enter_context(closing(notify.Inhibitor()))
        self._battery = stack.enter_context(closing(ComputerBattery()))
        size = policy.width, policy.height
        self._camera, self._base, self._view = device_children(settings, size, camera_module, stack)
        self._wait(0.0)

    def demand_devices(self) -> bool:
        self._wait(POLL_S)
        # With both devices missing, it is always the base that is named.
        if fault := self._base.fault or (self._base.latest and self._camera.fault):
            raise DeviceError(fault)
        return self._devices_are_up

    @property
    def _devices_are_up(self) -> bool:
        return all(child.latest and not child.fault for child in (self._base, self._camera))

    def serve(self) -> None:
        due_in_s = self._state.due_s - time.monotonic()
        # A question that comes while the devices are being opened waits for them, so a `start` is not refused.
        opening = self._fault() == control.STARTING
        self._wait(due_in_s if 0 < due_in_s < POLL_S else POLL_S, *(() if opening else (self._socket.socket,)))
        word, sender = (None if opening else self._socket.receive(time.monotonic())) or (None, None)
        if self._start_pending and not (word or opening) and self._devices_are_up:
            word = "start"  # once only: a robot that is taken off its charger hours later must not set off
        request = Request(word) if word in (*STARTS, "stop") else None
        self._start_pending &= not request
        if word in ("trial", "attend"):
            self._attended_s = time.monotonic()
        elif (
            self._state.trial and self._state.mode.mode in MOVING and time.monotonic() > self._attended_s + UNATTENDED_S
        ):
            notify.log("nobody is conducting the trial")
            request = Request.STOP
        self.step(request)
        if word == "sync" or self._news != self._store.news:
            self._news = self._store.news
            self._syncer.wake()
        if word == "senses":
            self._lend_senses(sender)
        elif word:
            self._socket.answer(sender, self._answer(word))
        notify.watchdog()
        self._inhibitor.hold(self._state.mode.mode in MOVING)

    def step(self, request: Request | None) -> None:
        shrunk, last, drove, sought = self._camera.latest, self._state.mode, self._state.policy, self._state.target
        frame = control.Frame(shrunk.captured_s, shrunk.pictures, shrunk.blank) if shrunk else None
        inputs = control.Inputs(self._base.latest or Report(), frame, request, self._fault(), self._steward.choice)
        command, entries = control.step(self._state, inputs, time.monotonic())
        if self._base.channel:
            self._base.channel.send(command)
        if shrunk and self._camera.channel and shrunk.height != (policy := self._state.policy).height:
            self._camera.channel.send((policy.width, policy.height))
        for entry in entries:
            wanted = isinstance(entry, Step) and self._state.settings.recording.full_size
            if wanted and (full := view.read(self._view, VIEW_TRIES)):
                self._recorder.write(FullSize(self._state.stepped_s, full.captured_s, full.rgb, full.depth_mm))
            self._recorder.write(entry)
        if self._state.policy is not drove:
            notify.log("policy", name=self._state.policy.name, note=self._steward.note)
        if self._state.target != sought:
            notify.log("target", name=name_of(self._state.target))
        if (mode := self._state.mode)[:2] != last[:2]:
            notify.log(mode.mode.value, reason=mode.reason)
            notify.status(mode.mode.value + (mode.reason and f": {mode.reason}"))

    def _fault(self) -> str:
        if fault := self._base.fault or self._camera.fault:
            return fault
        if self._battery.percent < self._state.settings.computer_battery_low_percent:
            return "the computer's battery is low"
        return "" if self._devices_are_up else control.STARTING

    def _lend_senses(self, sender: bytes | None) -> None:
        report = self._state.report
        silent = time.monotonic() - report.feedback_s > FEEDBACK_LOST_S
        base_fault = self._base.fault or ("no feedback from the base" if silent else "")
        status, raw = self._status(), b"" if base_fault else report.raw
        settings = self._state.settings
        senses = Senses(status, raw, *report.versions, base_fault, self._camera.fault, settings.port, settings.camera)
        self._socket.answer(sender, senses, *(() if self._camera.fault else (self._view,)))

    def _wait(self, timeout_s: float, *others: object) -> None:
        children = self._base, self._camera
        select.select([*others, *(child.channel for child in children if child.channel)], [], [], timeout_s)  # type: ignore[type-var]
        for child in children:
            child.poll(time.monotonic())

    def _answer(self, word: Word) -> Status | str:
        mode = self._state.mode
        if word in STARTS and mode.mode not in MOVING and mode.reason:
            return f"cannot start: {mode.reason}"
        if word == "reload":
            if mode.mode in MOVING:
                return "stop the robot before changing its settings"
            try:
                self._state.adopt(self._read())
            except InputError as error:
                return str(error)
        return self._status()

    def _status(self) -> Status:
        return describe(self._state, self._store, self._steward, self._syncer.status())
