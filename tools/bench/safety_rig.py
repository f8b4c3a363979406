"""A real daemon on an endless open floor, with a stopwatch on its serial line."""

import math
import os
import select
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from drivers.errors import DeviceError
from drivers.kobuki.commands import STOP
from drivers.kobuki.feedback import FRAME_S, decode, encode
from drivers.xtion import FPS, HEIGHT, WIDTH
from policy import body
from policy.errors import InputError
from policy.guard import GuardSettings
from robot.processes.control_socket import Word, ask
from tools.emulator.body import HALF_TRACK_M
from tools.emulator.camera import SocketCamera
from tools.emulator.firmware import Firmware, Readings
from tools.emulator.real_time import LOG, daemon
from tools.emulator.terminal import Terminal

PATIENCE_S = 30.0
LATENCY_S = 0.03  # from a picture's capture to its arrival


def _open_floor_mm() -> np.ndarray:
    focal_px = GuardSettings().focal_px(WIDTH)
    down = np.maximum((np.arange(HEIGHT)[:, None] - HEIGHT / 2 + 0.5) / focal_px, 1e-6)
    return (1000 * np.minimum(body.CAMERA_HEIGHT_M / down, 6.0)).astype(np.uint16).repeat(WIDTH, 1)


class Rig:
    """Time passes only within `run`. It draws nothing, so it is free to note each command as it arrives."""

    def __init__(self, policy: str | None, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="turtleseek-safety-")))
        self._terminal = stack.enter_context(Terminal())
        os.symlink(self._terminal.path, self.folder / "kobuki")
        self._asker = stack.enter_context(ThreadPoolExecutor(1))
        self._plug, self._daemon = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        self._camera: SocketCamera | None = None
        self._floor_mm, self._rgb = _open_floor_mm(), np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
        self.mend()
        settings = {"port": str(self.folder / "kobuki"), "camera": self._camera and self._camera.uri}
        more = {"computer_battery_low_percent": 0, "max_steps": 100_000, **({"policy": policy} if policy else {})}
        (self.folder / "robot.toml").write_bytes(msgspec.toml.encode(settings | more))
        self._firmware, self._readings = Firmware(), Readings()
        self._frame_due_s = self._picture_due_s = time.monotonic()
        self.flags: dict[str, Any] = {}  # for the next frame alone
        self.flagged_s = math.inf
        self.stops_s: list[float] = []  # when the wheels were stopped
        self.restart()

    @property
    def driving(self) -> bool:
        return min(self._firmware.wheel_targets_mps) > 0

    def restart(self) -> None:
        self._daemon.close()
        run = daemon("tools.bench.safety_daemon", self.folder / "robot.toml", self.folder, {})
        self.process = self._daemon.enter_context(run)

    def unplug_camera(self) -> None:
        self._plug.close()
        self._camera = None
        (self.folder / "camera").unlink()

    def mend(self) -> None:
        self.feedback = self.filming = True
        self.covered = False
        self._camera = self._camera or self._plug.enter_context(closing(SocketCamera(self.folder / "camera")))

    def tell(self, word: Word) -> str:
        """The daemon's state afterwards, or nothing if it refused or is not there."""
        answer = self._asker.submit(ask, self.folder, word)
        self.until(answer.done)
        with suppress(InputError):
            return answer.result().state
        return ""

    def until(self, done: Callable[[], object], patience_s: float = PATIENCE_S) -> None:
        deadline_s = time.monotonic() + patience_s
        while not done():
            if time.monotonic() > deadline_s:
                last_words = (self.folder / LOG).read_text().strip().rpartition("\n")[2]
                raise DeviceError(f"the daemon under test did not come round: {last_words}")
            self._pass()

    def run(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self._pass(end_s)

    def _pass(self, end_s: float = math.inf) -> None:
        wait_s = min(self._frame_due_s, self._picture_due_s, end_s) - time.monotonic()
        if select.select([self._terminal], [], [], max(wait_s, 0))[0]:
            data, arrived_s = self._terminal.read(), time.monotonic()
            for at in range(0, len(data), len(STOP)):  # a command at a time, or a brief stop could go unseen
                was_moving = any(self._firmware.wheel_targets_mps)
                self._firmware.receive(data[at : at + len(STOP)])
                if was_moving and not any(self._firmware.wheel_targets_mps):
                    self.stops_s.append(arrived_s)
        elif (now_s := time.monotonic()) >= self._frame_due_s:
            self._frame_due_s = max(self._frame_due_s + FRAME_S, now_s)
            self._send_frame()
        elif now_s >= self._picture_due_s:
            self._picture_due_s = max(self._picture_due_s + 1 / FPS, now_s)
            if self._camera and self.filming:
                self._camera.feed(self._rgb, self._floor_mm * (not self.covered), now_s - LATENCY_S)

    def _send_frame(self) -> None:
        left_m, right_m = (FRAME_S * speed for speed in self._firmware.wheel_targets_mps)
        last, turn_rad = self._readings, (right_m - left_m) / (2 * HALF_TRACK_M)
        travel_m = last.left_travel_m + left_m, last.right_travel_m + right_m
        self._readings = Readings(*travel_m, last.yaw_rad + turn_rad, turn_rad / FRAME_S)
        frame = self._firmware.frame(self._readings)
        if self.flags and (feedback := decode(frame)):
            frame, self.flags, self.flagged_s = encode(feedback._replace(**self.flags)), {}, time.monotonic()
        if self.feedback:
            self._terminal.write(frame)
