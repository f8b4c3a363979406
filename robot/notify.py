"""What the daemon tells systemd. Outside a service, log entries go to standard error and nothing else is said."""

import math
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

NAME = "turtleseek"
PING_S = 0.5  # well inside the unit's WatchdogSec
LINGER_S = 600.0  # with its lid closed, a laptop would otherwise fall asleep the moment a search ends
INHIBIT = ["systemd-inhibit", "--what=sleep:idle:handle-lid-switch", f"--who={NAME}", "--why=The robot drives", "cat"]

_writer = ThreadPoolExecutor(1, "log")  # a journal on a slow disk, or a paused terminal, holds up only this thread
_pinged_s = -math.inf


def under_systemd() -> bool:
    return "NOTIFY_SOCKET" in os.environ


def ready() -> None:
    _notify("READY=1")


def status(text: str) -> None:
    """The line that `systemctl status` shows."""
    _notify(f"STATUS={' '.join(text.split())}")


def watchdog() -> None:
    """Call it on every round of the main loop; it thins out the pings."""
    global _pinged_s
    if time.monotonic() - _pinged_s > PING_S:
        _pinged_s = time.monotonic()
        _notify("WATCHDOG=1")


def stopping() -> None:
    _notify("STOPPING=1")


def log(event: str, **fields: object) -> None:
    """Never waits. In the journal, `reason="lifted"` becomes the field TURTLESEEK_REASON, beside TURTLESEEK_EVENT."""
    message = " ".join([event, *(f"{name}={value!r}" for name, value in fields.items() if value not in ("", None))])
    if under_systemd():
        from systemd.journal import send

        named = {f"{NAME}_{name}".upper(): str(value) for name, value in {"event": event, **fields}.items()}
        _writer.submit(send, message, CODE_FILE=__file__, SYSLOG_IDENTIFIER=NAME, PRIORITY=6, **named)
    else:
        _writer.submit(print, time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


def _notify(message: str) -> None:
    if under_systemd():
        from systemd.daemon import notify

        with suppress(OSError):  # a manager that has gone away is no reason to crash a moving robot
            notify(message)


class Inhibitor:
    """Keeps the computer awake, lid closed included, while the robot drives and for `linger_s` after.

    The lock belongs to a child that lives until its input closes, so it cannot outlast this process.
    """

    def __init__(self, linger_s: float = LINGER_S) -> None:
        self._linger_s = linger_s
        self._driven_s = -math.inf
        self._release: int | None = None  # closing it ends the child's input

    def hold(self, driving: bool) -> None:
        """Call it on every round of the main loop. It never waits."""
        if driving:
            self._driven_s = time.monotonic()
            if self._release is None:
                held, self._release = os.pipe()
                threading.Thread(target=_inhibit, args=(held,), name="inhibitor", daemon=True).start()
        elif time.monotonic() - self._driven_s >= self._linger_s:
            self.close()

    def close(self) -> None:
        if self._release is not None:
            os.close(self._release)
            self._release = None


def _inhibit(held: int) -> None:
    try:
        # A session of its own, so that Ctrl-C reaches the daemon alone.
        child = subprocess.run(INHIBIT, stdin=held, capture_output=True, text=True, start_new_session=True)
        problem = child.stderr.strip()
    except OSError as error:
        problem = str(error)
    finally:
        os.close(held)
    if problem:
        with suppress(RuntimeError):  # the daemon is already leaving
            log("cannot keep the computer awake", problem=problem)
