"""What a running daemon's devices sense, for programs that cannot open them while it does."""

import os
from pathlib import Path
from typing import NamedTuple

from drivers.kobuki.feedback import Feedback, decode
from drivers.xtion import Frame
from robot.processes import view
from robot.processes.control_socket import exchange
from robot.status import Senses, Status


class Snapshot(NamedTuple):
    status: Status
    feedback: Feedback | None  # the newest frame, with `hardware` and `firmware` filled in
    base_fault: str  # why there is no feedback
    frame: Frame | None  # the newest pair, at the camera's full size
    camera_fault: str  # why there is no frame
    port: str
    camera: str | None


def take_snapshot(state_dir: Path) -> Snapshot:
    """Raises `control_socket.NoDaemonError` if none runs there, and InputError if it cannot be asked."""
    senses, descriptors = exchange(state_dir, "senses", Senses)
    frame = None
    for descriptor in descriptors:
        frame = view.read(descriptor)
        os.close(descriptor)
    feedback = decode(senses.feedback) if senses.feedback else None
    feedback = feedback and feedback._replace(hardware=senses.hardware, firmware=senses.firmware)
    camera_fault = "" if frame else senses.camera_fault or "no frames from the camera yet"
    return Snapshot(senses.status, feedback, senses.base_fault, frame, camera_fault, senses.port, senses.camera)
