"""What a policy makes of one view, from the camera or from saved pictures."""

from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from drivers.errors import DeviceError
from policy.errors import InputError
from policy.observation import MOTION_SIZE, image_input, shrink
from policy.runtime import Decision, Policy
from robot.processes.camera import next_frame
from robot.processes.control_socket import NoDaemonError
from robot.snapshot import take_snapshot
from tools.emulator.camera import open_camera

WARM_UP_FRAMES = 15  # for the camera's exposure to settle
MAX_BYTES = 50 << 20

Pair = tuple[np.ndarray, np.ndarray]


def look(policy: Policy, rgb: np.ndarray, depth_mm: np.ndarray, goal: np.ndarray | None = None) -> Decision:
    """The decision that would open an episode."""
    image = image_input(*shrink(rgb, depth_mm, policy.width, policy.height))
    return policy.step(image, np.zeros(MOTION_SIZE, np.float32), policy.blank_memory(), goal)[0]


def daemons_pair(state_dir: Path) -> Pair | None:
    """What the camera of a running daemon sees, or None if there is no daemon."""
    try:
        snapshot = take_snapshot(state_dir)
    except NoDaemonError:
        return None
    if not snapshot.frame:
        raise DeviceError(snapshot.camera_fault)
    return snapshot.frame.rgb, snapshot.frame.depth_mm


def live_pair(source: str | None) -> Pair:
    with closing(open_camera(source)) as camera:
        for _ in range(WARM_UP_FRAMES):
            frame = next_frame(camera)
    return frame.rgb, frame.depth_mm


def saved_pair(policy: Policy, rgb_path: Path, depth_path: Path | None) -> Pair:
    rgb = cv2.cvtColor(_read(rgb_path, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    if depth_path is None:
        if policy.uses_depth:
            raise InputError(f"policy {policy.name} needs depth too; give --depth, a 16-bit PNG in millimetres")
        return rgb, np.zeros(rgb.shape[:2], np.uint16)
    depth_mm = _read(depth_path, cv2.IMREAD_UNCHANGED)
    if depth_mm.dtype != np.uint16 or depth_mm.ndim != 2:
        raise InputError(f"{depth_path}: depth must be a 16-bit, one-channel PNG in millimetres")
    return rgb, depth_mm


def _read(path: Path, flags: int) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path}: no such picture")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a picture may hold 50 MiB at most")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(f"{path}: not a whole PNG or JPEG picture")
    return picture
