"""The camera process. OpenNI can hang or crash, and here that costs only a restart."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from drivers.errors import DeviceError
from drivers.xtion import Frame, Xtion
from policy.observation import shrink
from robot.dead_ends import is_blank
from robot.processes import view
from robot.processes.channel import Channel, serve_parent

FIRST_FRAME_S = 3.0
NEXT_FRAME_S = 2.0

Size = tuple[int, int]  # width and height, which the parent sends when a new policy needs others


class Camera(Protocol):
    def read(self, timeout_s: float) -> Frame | None: ...

    def close(self) -> None: ...


class Shrunk(NamedTuple):
    captured_s: float
    height: int
    rgb: bytes
    depth_mm: bytes
    blank: bool

    def pictures(self) -> tuple[np.ndarray, np.ndarray]:
        rgb = np.frombuffer(self.rgb, np.uint8).reshape(self.height, -1, 3)
        return rgb, np.frombuffer(self.depth_mm, np.uint16).reshape(self.height, -1)


def next_frame(camera: Camera, timeout_s: float = FIRST_FRAME_S) -> Frame:
    if frame := camera.read(timeout_s):
        return frame
    raise DeviceError(f"no frames from the camera for {timeout_s:g} s; check its USB cable")


def serve(
    channel: Channel,
    source: str | None,
    width: int,
    height: int,
    view_descriptor: int,
    open_camera: Callable[..., Camera] = Xtion,
) -> None:
    cv2.setNumThreads(0)
    with closing(open_camera(source)) as camera:
        frame = next_frame(camera)
        while not channel.hung_up:
            view.publish(view_descriptor, frame)
            rgb, depth_mm = shrink(frame.rgb, frame.depth_mm, width, height)
            channel.send(Shrunk(frame.captured_s, height, rgb.tobytes(), depth_mm.tobytes(), is_blank(depth_mm)))
            frame = next_frame(camera, NEXT_FRAME_S)
            width, height = channel.newest() or (width, height)  # this also notices when the parent has gone


if __name__ == "__main__":
    serve_parent(serve, Size)
