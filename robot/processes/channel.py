"""The line between the supervisor and a child: whole typed messages, of which only the newest matters."""

import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from drivers.errors import DeviceError
from policy.errors import InputError

MAX_BYTES = 1 << 19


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
    """A child's `main`. Its channel is its standard input, and an error is its last message."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    channel = Channel(socket.socket(fileno=0), incoming)
    try:
        serve(channel, *msgspec.json.decode(sys.argv[1]))
    except (DeviceError, InputError) as error:
        channel.send(str(error))
