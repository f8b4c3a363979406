"""A pseudo-terminal that stands in for the Kobuki's USB serial port."""

import os
import tty
from contextlib import suppress


class Terminal:
    """The base's end of the line; the host opens `path`. Nothing blocks, and closing it is pulling the cable."""

    def __init__(self) -> None:
        # The host's end stays open here too, or this end would fail whenever no host was attached.
        self._base_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)  # or feedback would be echoed back as commands until a host set up the port
        os.set_blocking(self._base_end, False)
        self.path = os.ttyname(self._host_end)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def fileno(self) -> int:
        return self._base_end

    def read(self) -> bytes:
        """What the host has written since the last call."""
        try:
            return os.read(self._base_end, 1 << 16)
        except BlockingIOError:
            return b""

    def write(self, data: bytes) -> None:
        """As on a real line, what the host leaves unread for too long is lost."""
        with suppress(BlockingIOError):
            os.write(self._base_end, data)

    def close(self) -> None:
        if self._base_end >= 0:
            os.close(self._base_end)
            os.close(self._host_end)
            self._base_end = -1
