"""The emulated robot on the wall clock, behind a pseudo-terminal and a camera; and a real daemon attached to it."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from drivers.errors import DeviceError
from drivers.kobuki.feedback import FRAME_S
from policy.errors import InputError
from policy.folder_lock import locked_folder
from robot.modes import Request
from robot.processes.control_socket import Word, ask
from robot.settings import RobotSettings
from robot.status import Status
from tools.emulator.camera import SocketCamera
from tools.emulator.openni import OpenNICamera
from tools.emulator.terminal import Terminal
from tools.emulator.turtlebot import TurtleBot

CATCH_UP_S = 0.5  # time that was lost beyond this is let go
LOG = "daemon.log"
START_S = 60.0
EXIT_S = 10.0
PR_SET_PDEATHSIG = 1


class Emulator:
    """A daemon finds it by the settings in `config`, and `environment`. Time passes only within `run`."""

    def __init__(self, turtlebot: TurtleBot, openni: bool, stack: ExitStack) -> None:
        self.turtlebot = turtlebot
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="turtleseek-")))
        self.config, self.port = folder / "robot.toml", str(folder / "kobuki")
        self._cable = stack.enter_context(ExitStack())
        self.plug_in_base()
        self.camera_uri: str | None = None
        self.environment: dict[str, str] = {}
        if openni:
            self.openni = library = stack.enter_context(OpenNICamera())
            self.environment["OPENNI2_REDIST"] = str(library.library_dir)
            self._feed = lambda rgb, depth_mm, _: library.feed(rgb, depth_mm)
        else:
            camera = stack.enter_context(closing(SocketCamera(folder / "camera")))
            self.camera_uri, self._feed = camera.uri, camera.feed
        turtlebot.expose()()  # the first picture may have to compile the renderer
        self._picture: tuple[np.ndarray, np.ndarray, float] | None = None
        self._tick_s = time.monotonic()

    def plug_in_base(self) -> None:
        self._terminal: Terminal | None = self._cable.enter_context(Terminal())
        # By its own name, a daemon that outlived the emulator would reopen whichever terminal got that name next.
        os.symlink(self._terminal.path, self.port)

    def unplug_base(self) -> None:
        os.unlink(self.port)
        self._cable.close()
        self._terminal = None

    def write_settings(self, settings: RobotSettings) -> None:
        table = msgspec.to_builtins(settings) | {"port": self.port, "camera": self.camera_uri}
        self.config.write_bytes(msgspec.toml.encode({key: value for key, value in table.items() if value is not None}))

    def run(self, seconds: float) -> None:
        until_s = time.monotonic() + seconds
        while (now_s := time.monotonic()) < until_s:
            self._tick_s = max(self._tick_s, now_s - CATCH_UP_S)
            while self._tick_s <= now_s:
                frame = self.turtlebot.tick(self._terminal.read() if self._terminal else b"", self._tick_s)
                if self._terminal:
                    self._terminal.write(frame)
                self._tick_s += FRAME_S
            # A picture is taken on one round and delivered on the next, since a real one takes time to arrive.
            if self._picture and self.turtlebot.filming:
                self._feed(*self._picture)
            self._picture = None if self._picture else (*self.turtlebot.expose()(), now_s)
            time.sleep(max(self._tick_s - time.monotonic(), 0))


@contextmanager
def daemon(module: str, config: Path, state_dir: Path, environment: dict[str, str]) -> Iterator[subprocess.Popen]:
    """A `run` that cannot outlive this process."""
    command = [sys.executable, "-I", "-m", module, "run", f"--config={config}", f"--state-dir={state_dir}"]
    end_with_us = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGTERM)
    with (state_dir / LOG).open("wb") as log:
        process = subprocess.Popen(
            command, stderr=log, stdout=log, env=os.environ | environment, preexec_fn=end_with_us
        )
    try:
        yield process
    finally:
        process.terminate()
        process.send_signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_S)
        process.kill()
        process.wait()


def children(process: subprocess.Popen) -> dict[str, int]:
    """The ids of a daemon's `base` and `camera` processes, as far as they are running."""
    found: dict[str, int] = {}
    for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        with suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_text()
            found |= {name: int(pid) for name in ("base", "camera") if f".{name}\0" in words}
    return found


class RealTime:
    """`turtleseek run` as a user would start it, with the same handles as `Lockstep`."""

    def __init__(self, emulator: Emulator, settings: RobotSettings, state_dir: Path, stack: ExitStack) -> None:
        with locked_folder(state_dir):  # or the questions would go to somebody else's daemon, and robot
            emulator.write_settings(settings)
        self._log = state_dir / LOG
        self.turtlebot, self._emulator, self._state_dir = emulator.turtlebot, emulator, state_dir
        self._asker = stack.enter_context(ThreadPoolExecutor(1))
        self.process = stack.enter_context(daemon("tools.cli", emulator.config, state_dir, emulator.environment))
        deadline_s = time.monotonic() + START_S
        while time.monotonic() < deadline_s:
            with suppress(InputError):
                self.status()
                return
        raise DeviceError(f"the daemon did not start within {START_S:g} s; see {self._log}")

    def run(self, seconds: float) -> None:
        self._emulator.run(seconds)
        if self.process.poll() is not None:
            last_words = self._log.read_text().strip().rpartition("\n")[2].removeprefix("turtleseek: ")
            raise DeviceError(f"the daemon ended: {last_words}")

    def request(self, request: Request) -> None:
        with suppress(InputError):  # a refusal shows in the status
            self._ask(request.value)

    def configure(self, settings: RobotSettings) -> None:
        self._emulator.write_settings(settings)
        self._ask("reload")

    def status(self) -> Status:
        return self._ask("status")

    def _ask(self, word: Word) -> Status:
        """The world goes on while the daemon answers."""
        answer = self._asker.submit(ask, self._state_dir, word)
        while True:
            self.run(FRAME_S)
            if answer.done():
                return answer.result()
