"""The line between the supervisor and a child: whole typed messages, of which only the newest matters."""

import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from drivers.errors import DeviceError
from policy.errors import InputError

MAX_BYTES = 1 << 19
RETRY_S = 0.5
TRIES = 40


class Channel:
    """Never blocks: a frozen peer loses messages, and cannot freeze the sender."""

    def __init__(self, end: socket.socket, incoming: Any) -> None:
        self._end = end
        end.setblocking(False)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_BYTES)
        self._decoder = msgspec.msgpack.Decoder(incoming)
        self._buffer = memoryview(bytearray(MAX_BYTES))
        self.hung_up = False

    def fileno(self) -> int:
        return self._end.fileno()

    def send(self, message: object) -> None:
        with suppress(BlockingIOError, ConnectionError):
            self._end.send(msgspec.msgpack.encode(message))

    def newest(self) -> Any:
        """The last message to have arrived since the previous call, or None."""
        message = None
        with suppress(BlockingIOError):
            while not self.hung_up:
                # A peer that left messages unread causes one reset, behind which its last words still wait.
                with suppress(ConnectionResetError):
                    if size := self._end.recv_into(self._buffer):
                        message = self._decoder.decode(self._buffer[:size])
                    self.hung_up = not size
        return message

    def close(self) -> None:
        self._end.close()


def serve_parent(serve: Callable[..., None], incoming: Any = None) -> None:
    """A child's `main`. Its channel is its standard input. It reports an error and tries again.

    Starting Python anew for each try would keep a small computer busy. In the end it does, in case a library is wedged.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    channel = Channel(socket.socket(fileno=0), incoming)
    for _ in range(TRIES):
        try:
            serve(channel, *msgspec.json.decode(sys.argv[1]))
        except (DeviceError, InputError) as error:
            channel.send(str(error))
        retry_s = time.monotonic() + RETRY_S
        while not channel.hung_up and (left_s := retry_s - time.monotonic()) > 0:
            select.select([channel], [], [], left_s)
            channel.newest()
        if channel.hung_up:
            return
