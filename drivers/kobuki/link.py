"""The serial line to a Kobuki. Use it from one thread: frames from two writers could interleave."""

import os
import select
import termios
import time
from contextlib import suppress

import serial

from drivers.errors import DeviceError
from drivers.kobuki.commands import STOP_BURST
from drivers.kobuki.feedback import Feedback, Parser
from drivers.kobuki.port_lock import lock_port

BAUD = 115200
WRITE_TIMEOUT_S = 0.1


class Link:
    """Holds the port alone, and stops the wheels on opening and on closing. Every failure is a DeviceError."""

    def __init__(self, port: str, reclaiming: bool = False) -> None:
        self.port = port
        self._parser = Parser()
        self._lock = lock_port(port, reclaiming)
        try:
            self._serial = serial.Serial(port, BAUD, timeout=0, write_timeout=WRITE_TIMEOUT_S)
        except (OSError, termios.error) as error:
            os.close(self._lock)
            raise DeviceError(f"cannot set up the serial port {port}: {error}") from error
        # Takes the USB bridge's latency timer from 16 ms to 1 ms. Other kinds of port have no such setting.
        with suppress(ValueError):
            self._serial.set_low_latency_mode(True)
        try:
            self.stop()
        except DeviceError:
            self.close()
            raise

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def fileno(self) -> int:
        return self._serial.fileno()

    def read(self, timeout_s: float = 0.0) -> list[Feedback]:
        """Every frame that has arrived, oldest first, waiting up to `timeout_s` for one. Empty if none came."""
        deadline_s = time.monotonic() + timeout_s
        while select.select([self], [], [], max(deadline_s - time.monotonic(), 0))[0]:
            try:
                frames = self._parser.feed(self._serial.read(1 << 16))
            except OSError as error:
                raise self._lost() from error
            if frames or time.monotonic() >= deadline_s:
                return frames
        return []

    def wait_until_live(self, timeout_s: float = 2.0) -> list[Feedback]:
        """As `read`, but silence is an error. The port opens even while the base is switched off."""
        frames = self.read(timeout_s)
        if not frames:
            raise DeviceError(
                f"no Kobuki feedback on {self.port} for {timeout_s:g} s; "
                'switch the base on, and check that its firmware switch is not on "download"'
            )
        return frames

    def send(self, frames: bytes) -> None:
        """Writes whole frames from `commands`. Each one, even for an LED, keeps the last drive going for 3 s more."""
        try:
            self._serial.write(frames)
        except OSError as error:
            raise self._lost() from error

    def stop(self) -> None:
        """Stops the wheels even if an earlier command was cut off. It takes 23 ms of the line."""
        self.send(STOP_BURST)

    def close(self) -> None:
        if self._serial.is_open:
            with suppress(DeviceError):  # nothing can be said to a base that is unplugged
                self.stop()
            self._serial.close()
            os.close(self._lock)

    def _lost(self) -> DeviceError:
        return DeviceError(f"lost the Kobuki on {self.port}; check its USB cable")
