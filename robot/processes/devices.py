"""The two child processes that hold the devices."""

import os
import time
from contextlib import ExitStack

from drivers.errors import DeviceError
from drivers.kobuki.link import Link
from robot import notify
from robot.processes import view
from robot.processes.camera import NEXT_FRAME_S, Shrunk
from robot.processes.child import Child
from robot.reflexes import Report
from robot.settings import RobotSettings

CAMERA_MODULE = "robot.processes.camera"
BASE_SILENCE_S = 0.3
RECLAIM_S = 1.0


def device_children(
    settings: RobotSettings, size: tuple[int, int], camera_module: str, stack: ExitStack
) -> tuple[Child, Child, int]:
    """The camera's, the base's, and the descriptor of the camera's `view`. The base is the first to be closed."""
    pictures = view.create()
    stack.callback(os.close, pictures)
    camera = Child(camera_module, [settings.camera, *size, pictures], Shrunk, NEXT_FRAME_S + 1, descriptors=(pictures,))
    base = Child("robot.processes.base", [settings.port], Report, BASE_SILENCE_S, lambda: halt(settings.port))
    stack.callback(camera.close)
    stack.callback(base.close)
    return camera, base, pictures


def halt(port: str) -> None:
    """With the base process gone, the firmware would hold its last speed for 3 s. Opening a link stops the wheels.

    On a loaded computer a killed process can keep its lock on the port for a while, so this keeps trying.
    """
    deadline_s = time.monotonic() + RECLAIM_S
    while True:
        try:
            return Link(port, reclaiming=True).close()
        except DeviceError as error:
            if time.monotonic() > deadline_s or not os.path.exists(port):
                return notify.log("could not send a stop", reason=str(error))
        time.sleep(0.01)
