"""The emulated camera without OpenNI: whole frames over a Unix socket, which a daemon opens as `emulated:PATH`."""

import select
import socket
import struct
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from drivers.errors import DeviceError
from drivers.xtion import HEIGHT, WIDTH, Frame, Xtion
from robot.processes.camera import Camera, Size, serve
from robot.processes.channel import serve_parent
from robot.processes.devices import CAMERA_MODULE

SCHEME = "emulated:"
STAMP = struct.Struct("=d")
PIXELS = WIDTH * HEIGHT
FRAME_BYTES = STAMP.size + 5 * PIXELS
PATIENCE_S = 0.5  # a reader that takes longer over a frame is cut off


class SocketCamera:
    """The emulator's end."""

    def __init__(self, path: Path) -> None:
        self.uri = f"{SCHEME}{path}"
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        self._listener.bind(str(path))
        self._listener.listen()
        self._readers: list[socket.socket] = []

    def feed(self, rgb: np.ndarray, depth_mm: np.ndarray, captured_s: float) -> None:
        with suppress(BlockingIOError):
            reader = self._listener.accept()[0]
            reader.settimeout(PATIENCE_S)
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, FRAME_BYTES)
            self._readers.append(reader)
        # Each reader asks for each frame, so one that is frozen holds nothing up and later gets nothing old.
        for reader in select.select(self._readers, [], [], 0)[0]:
            try:
                reader.recv(1)
                reader.sendall(STAMP.pack(captured_s) + depth_mm.tobytes() + rgb.tobytes())
            except OSError:
                self._readers.remove(reader)
                reader.close()

    def close(self) -> None:
        for end in (self._listener, *self._readers):
            end.close()


class SocketReader:
    """The daemon's end, in place of an `Xtion`. Silence is final."""

    def __init__(self, uri: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self._socket.connect(uri.removeprefix(SCHEME))
        except OSError as error:
            self._socket.close()
            raise DeviceError(f"there is no camera at {uri}; is `turtleseek emulate` running?") from error
        self._stream = self._socket.makefile("rb")

    def read(self, timeout_s: float) -> Frame | None:
        data = b""
        with suppress(OSError):
            self._socket.settimeout(timeout_s)
            self._socket.send(b"?")
            data = self._stream.read(FRAME_BYTES)
        if len(data) < FRAME_BYTES:
            return None
        depth_mm = np.frombuffer(data, np.uint16, PIXELS, STAMP.size).reshape(HEIGHT, WIDTH)
        rgb = np.frombuffer(data, np.uint8, offset=STAMP.size + depth_mm.nbytes).reshape(HEIGHT, WIDTH, 3)
        return Frame(rgb, depth_mm, *STAMP.unpack_from(data))

    def close(self) -> None:
        self._stream.close()
        self._socket.close()


def camera_module(source: str | None) -> str:
    """What a daemon runs as its camera process."""
    return __name__ if source and source.startswith(SCHEME) else CAMERA_MODULE


def open_camera(source: str | None) -> Camera:
    return SocketReader(source) if source and source.startswith(SCHEME) else Xtion(source)


if __name__ == "__main__":
    serve_parent(partial(serve, open_camera=open_camera), Size)
