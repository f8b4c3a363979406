"""Finds the camera's height and tilt from the floor that it sees, and saves them for the guard."""

import math
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import tomlkit

from policy import guard_rules
from policy.durable import write_atomically
from policy.errors import InputError
from policy.guard import GuardSettings
from tools.doctor.finding import Finding

RANGE_M = 4.0  # depth comes in steps of 5 cm there
TRIALS = 1000
MAX_ROLL_DEG = 15.0  # a plane that leans more is not taken for the floor
MIN_SHARE = 0.08  # of the picture
MIN_SPAN_M = 0.35  # a shallower strip of floor leaves the tilt open
MAX_BELOW = 0.1  # points under the plane for each point on it; a glossy floor mirrors a few
# Within these the guard's own slack covers the error.
FINE_HEIGHT_M, FINE_TILT_DEG, FINE_ROLL_DEG = 0.01, 0.5, 2.0


class Mount(NamedTuple):
    height_m: float
    tilt_deg: float
    roll_deg: float

    def applied_to(self, settings: GuardSettings) -> GuardSettings:
        return msgspec.structs.replace(settings, camera_height_m=self.height_m, camera_tilt_deg=self.tilt_deg)

    def agrees_with(self, settings: GuardSettings) -> bool:
        height_m, tilt_deg = self.height_m - settings.camera_height_m, self.tilt_deg - settings.camera_tilt_deg
        return abs(height_m) <= FINE_HEIGHT_M and abs(tilt_deg) <= FINE_TILT_DEG


def fit(depths_mm: Sequence[np.ndarray], settings: GuardSettings) -> Mount | None:
    """The largest level plane with next to nothing under it, in shrunk pictures of one view. None if there is none."""
    depth_m = np.median(depths_mm, axis=0) / 1000
    rows, columns = np.nonzero((depth_m > 0) & (depth_m < RANGE_M))
    if len(rows) < MIN_SHARE * depth_m.size:
        return None
    (height, width), z_m = depth_m.shape, depth_m[rows, columns]
    focal = settings.focal_px(width)
    ahead, up = guard_rules.row_ray(rows, height, focal, 0.0)  # the guard's own rays, so that the two agree
    rays = np.column_stack((ahead, (width / 2 - columns - 0.5) / focal, up))

    # A plane is the vector p with rays @ p = 1 / z: it points down, and its length is one over the height.
    def sides(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        under_m, slack_m = (rays @ plane * z_m - 1) / np.linalg.norm(plane), 0.003 + 0.004 * z_m * z_m
        return np.abs(under_m) < np.minimum(slack_m, 0.04), under_m > 3 * slack_m

    def merit(plane: np.ndarray) -> int:
        on, below = sides(plane)
        return on.sum() - 3 * below.sum()

    triples = np.random.default_rng(0).integers(len(z_m), size=(TRIALS, 3))
    planes = (np.linalg.pinv(rays[triples]) @ (1 / z_m[triples])[..., None])[..., 0]
    plane = max((plane for plane in planes if _mount(plane)), key=merit, default=None)
    if plane is None:
        return None
    for _ in range(4):
        on, below = sides(plane)
        if on.sum() < MIN_SHARE * depth_m.size:
            return None
        plane = np.linalg.lstsq(rays[on], 1 / z_m[on], rcond=None)[0]  # the noise is even in inverse depth
    near_m, far_m = np.percentile(z_m[on], (5, 95))
    return _mount(plane) if far_m - near_m > MIN_SPAN_M and below.sum() < MAX_BELOW * on.sum() else None


def _mount(plane: np.ndarray) -> Mount | None:
    """None for a mount that the settings would refuse."""
    forward, left, up = plane.tolist()
    tilt_deg, roll_deg = math.degrees(math.atan2(forward, math.hypot(left, up))), math.degrees(math.atan2(left, -up))
    mount = Mount(round(1 / math.hypot(*plane), 3), round(tilt_deg, 1) + 0.0, round(roll_deg, 1))
    try:
        msgspec.convert(msgspec.structs.asdict(mount.applied_to(GuardSettings())), GuardSettings)
    except msgspec.ValidationError:
        return None
    return mount if abs(roll_deg) < MAX_ROLL_DEG else None


def describe(height_m: float, tilt_deg: float) -> str:
    return f"{height_m:.3f} m high and tilted {abs(tilt_deg):.1f} deg {'up' if tilt_deg < 0 else 'down'}"


def judge(mount: Mount | None, settings: GuardSettings) -> Finding:
    if mount is None:
        fix = "stand the robot on level, matt floor with 2 m clear ahead, and check that the camera is upright"
        return Finding("mount", "failed", "too little floor in view to measure the camera's height and tilt", fix)
    seen = f"the camera is {describe(*mount[:2])}"
    if abs(mount.roll_deg) > FINE_ROLL_DEG:
        fix = f"raise its {'left' if mount.roll_deg > 0 else 'right'} end; the guard cannot allow for a lean"
        return Finding("mount", "failed", f"the camera leans {abs(mount.roll_deg):.1f} deg sideways", fix)
    if not mount.agrees_with(settings):
        told = describe(settings.camera_height_m, settings.camera_tilt_deg)
        return Finding("mount", "failed", f"{seen}, but the settings say {told}", "run doctor with --save")
    return Finding("mount", "ok", seen)


def save(mount: Mount, config: Path) -> None:
    """Changes those two values in a valid settings file. Its comments, owner and permissions stay."""
    path = config.resolve()
    document, before = tomlkit.parse(path.read_text(encoding="utf-8-sig")), path.stat()
    guard = document.setdefault("guard", tomlkit.table())
    guard["camera_height_m"], guard["camera_tilt_deg"] = mount.height_m, mount.tilt_deg
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK) and os.geteuid() in (0, before.st_uid)):
        raise InputError(f"no permission to write {config}; run doctor with sudo")
    write_atomically(path, tomlkit.dumps(document).encode())
    path.chmod(stat.S_IMODE(before.st_mode))
    os.chown(path, before.st_uid, before.st_gid)
