"""Starts a player or waits for the Editor, talks to it on loopback, and replaces it when it fails."""

import atexit
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from policy.errors import InputError
from sim_train.render.unity import protocol
from sim_train.sim.settings import EDITOR, UnitySettings
from sim_train.unity.build import DEFAULT_PLAYER

RESTARTS = 3  # in a row, with no work done between them
POLL_S = 0.05
TICKS_PER_S = 1e7
NO_DEVICE = (
    "the player has no graphics device; leave out -nographics, build no dedicated server, and "
    "on Linux run in a desktop session or as `xvfb-run -a turtleseek ...`"
)

Result = TypeVar("Result")


class Player:
    """`name` is what it calls itself: unity, or stand-in. Threads take turns through `persist`."""

    def __init__(self, settings: UnitySettings) -> None:
        self.settings, self.name, self.description = settings, "", ""
        self.calibrated = False
        self.seeds: dict[int, int] = {}  # of the office that each of its slots holds
        self.process: subprocess.Popen | None = None
        self._socket: socket.socket | None = None
        self._log: Path | None = None
        self._lock = threading.RLock()
        self._buffer = np.empty(protocol.MAX_BYTES, np.uint8)  # pages that no reply reaches cost nothing
        atexit.register(self.stop)
        try:
            self._start()
        except OSError as error:
            raise InputError(f"the player did not start: {self._abandon(error)}") from error
        except BaseException:
            self.stop()
            raise

    def persist(self, work: Callable[[], Result]) -> Result:
        """Does `work`, over again with a new player if this one crashes, hangs or reports an error."""
        with self._lock:
            for restarts in range(RESTARTS + 1):
                try:
                    if not self._socket:
                        time.sleep(max(restarts - 1, 0))  # a GPU takes a moment to recover
                        self._start()
                    return work()
                except OSError as error:
                    problem = self._abandon(error)
                    if restarts < RESTARTS:
                        print(f"The player failed, and is being restarted: {problem}", file=sys.stderr)
                except BaseException:
                    self.stop()  # a reply may be half read
                    raise
            raise InputError(f"the player failed {RESTARTS + 1} times in a row: {problem}")

    def ask(self, kind: int, body: bytes = b"", size: int | None = None) -> np.ndarray:
        """The reply's bytes, which the next request overwrites."""
        assert self._socket
        self._socket.sendall(protocol.HEADER.pack(kind, len(body)) + body)
        outcome, length = protocol.HEADER.unpack(self._receive(protocol.HEADER.size).data)
        if outcome == protocol.FAILED and length <= protocol.MAX_BYTES:
            raise ConnectionError(" ".join(self._receive(length).tobytes().decode(errors="replace").split())[:300])
        if outcome != protocol.DONE or length > protocol.MAX_BYTES or size not in (None, length):
            raise ConnectionError("its reply is not in turtleseek's protocol")
        return self._receive(length)

    def free(self, slots: range) -> None:
        with self._lock:
            held = [slot for slot in self.seeds if slot in slots]
            self.seeds = {slot: seed for slot, seed in self.seeds.items() if slot not in slots}
            try:
                if held:
                    self.ask(protocol.FREE, np.array(held, "<i8").tobytes(), 0)
            except OSError:
                self.stop()

    def usage(self) -> tuple[int, float]:
        """The bytes that it holds, and the seconds of CPU that it has used."""
        held, ticks = self.persist(lambda: struct.unpack("<qq", self.ask(protocol.USAGE, size=16).data))
        return held, ticks / TICKS_PER_S

    def stop(self) -> None:
        """The next piece of work starts it again."""
        if self._socket:
            self._socket.close()
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # the group, since the player may be behind a script
            self.process.wait()
        if self._log:
            self._log.unlink(missing_ok=True)
        self._socket, self.process, self._log, self.seeds = None, None, None, {}

    def _abandon(self, error: OSError) -> str:
        """Stops it, keeps its log, and says what went wrong."""
        problem = error.strerror or str(error)
        if isinstance(error, TimeoutError):
            problem = f"it was silent for {self.settings.patience_s:g} s (the setting unity.patience_s)"
        if self._log and self._log.exists() and self._log.stat().st_size:
            problem, self._log = f"{problem}; its log is {self._log}", None
        self.stop()
        return problem

    def _start(self) -> None:
        self._socket = self._await_editor() if self.settings.player == EDITOR else self._launch()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(self.settings.patience_s)
        version, *about = self.ask(protocol.HELLO).tobytes().decode(errors="replace").split("\n", 3)
        if version != protocol.VERSION or len(about) != 3:
            raise InputError(
                f"the player speaks protocol {version[:20]!r} and this turtleseek {protocol.VERSION!r}; "
                "build it again with `turtleseek build-player`"
            )
        name, engine, device = about
        if not device:
            raise InputError(NO_DEVICE)
        if self.name not in ("", name):
            raise InputError(f"the player was {self.name} and came back as {name}; run the command again")
        self.name, self.description = name, f"{engine}, on {device}"

    def _launch(self) -> socket.socket:
        program = Path(self.settings.player or DEFAULT_PLAYER).expanduser().absolute()
        if not program.is_file():
            raise InputError(
                f"there is no player at {program}; build one with `turtleseek build-player EDITOR`, "
                "or name one with --player or the setting unity.player"
            )
        if not os.access(program, os.X_OK):
            raise InputError(f"{program} may not be run; if it is the player, chmod +x it")
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            tempfile.NamedTemporaryFile(prefix="turtleseek-player-", suffix=".log", delete=False) as log,
        ):
            self._log, port = Path(log.name), str(listener.getsockname()[1])
            words = [str(program), "-logFile", "-", "-turtleseekPort", port, *self.settings.arguments]
            # In a session of its own, so that Ctrl-C reaches only the trainer and is not taken for a crash.
            self.process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            until_s = time.monotonic() + self.settings.patience_s
            while not select.select([listener], [], [], POLL_S)[0]:
                if (status := self.process.poll()) is not None:
                    raise ChildProcessError(
                        f"it ended with status {status} (where there is no display, use `xvfb-run -a turtleseek ...`)"
                    )
                if time.monotonic() > until_s:
                    raise TimeoutError
            return listener.accept()[0]

    def _await_editor(self) -> socket.socket:
        with socket.create_server(("127.0.0.1", self.settings.editor_port)) as listener:
            print(f"Waiting on port {self.settings.editor_port}: press Play in the Unity Editor.", file=sys.stderr)
            return listener.accept()[0]

    def _receive(self, length: int) -> np.ndarray:
        assert self._socket
        missing = self._buffer[:length].data
        while missing:
            if not (count := self._socket.recv_into(missing)):
                raise ConnectionError("it closed the connection")
            missing = missing[count:]
        return self._buffer[:length]
