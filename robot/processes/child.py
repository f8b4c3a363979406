"""A child process that is killed when it goes silent, and started again."""

import math
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from robot.processes.channel import Channel

START_S = 30.0  # for its first message, on a slow computer with a cold disk
REOPEN_S = 10.0
RETRY_S = 0.5
EXIT_S = 0.3


class Child:
    """`latest` is its newest message. `fault` says why it last failed, until it is heard from again.

    `after_end` runs whenever one that had been heard from is gone. It inherits `descriptors`.
    """

    def __init__(
        self,
        module: str,
        arguments: list[object],
        message: Any,
        silence_s: float,
        after_end: Callable[[], None] = lambda: None,
        descriptors: tuple[int, ...] = (),
    ) -> None:
        self.name = module.rpartition(".")[2]
        self.latest: Any = None
        self.fault = ""
        self.channel: Channel | None = None
        # -I keeps ROS's PYTHONPATH, and any `robot` or `tools` in the working directory, out of the imports.
        self._command = [sys.executable, "-I", "-m", module, msgspec.json.encode(arguments).decode()]
        self._message, self._silence_s, self._after_end = message, silence_s, after_end
        self._descriptors = descriptors
        self._heard = False
        self._deadline_s = -math.inf

    def poll(self, now_s: float) -> None:
        if not self.channel:
            if now_s > self._deadline_s:
                self._start(now_s)
            return
        message = self.channel.newest()
        if isinstance(message, str):
            # It has let go of its device, and is trying to open it again.
            self.fault, self._heard, self._deadline_s = message, False, now_s + REOPEN_S
        elif self.channel.hung_up:
            self._fail(self.fault or f"the {self.name} process crashed", now_s)
        elif message:
            self.latest, self.fault, self._heard, self._deadline_s = message, "", True, now_s + self._silence_s
        elif now_s > self._deadline_s:
            self._fail(f"the {self.name} process went silent", now_s)

    def close(self, grace_s: float = EXIT_S) -> None:
        """Hanging up asks it to leave."""
        if not self.channel:
            return
        self.channel.close()
        self.channel = None
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_s)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # one that is stuck in a USB driver may outlast even that
            self._process.wait(EXIT_S)
        if self._heard:
            self._after_end()

    def _start(self, now_s: float) -> None:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            # A session of its own, or Ctrl-Z would freeze the base process too, with the wheels turning.
            self._process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                pass_fds=self._descriptors,
            )
        self.channel = Channel(ours, self._message | str)
        self._heard, self._deadline_s = False, now_s + START_S

    def _fail(self, fault: str, now_s: float) -> None:
        self.close(grace_s=0.0)
        self.fault, self._deadline_s = fault, now_s + RETRY_S
