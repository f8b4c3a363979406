"""The guard as the robot runs it: `guard_rules` applied with numpy. It lets the robot drive only into free space."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from policy import body
from policy import guard_rules as rules
from policy.settings_file import Settings

Pose = tuple[float, float, float]  # x, y and yaw by odometry
MASK = rules.CELLS - 1
SECTORS = 10
PAST_BLIND_M = 1.0


class GuardSettings(Settings, frozen=True):
    camera_height_m: Annotated[float, Meta(ge=0.1, le=1.5)] = body.CAMERA_HEIGHT_M
    camera_tilt_deg: Annotated[float, Meta(ge=-15, le=50)] = 0.0  # looking down is positive
    camera_fov_deg: Annotated[float, Meta(ge=40, le=90)] = body.CAMERA_FOV_DEG
    robot_height_m: Annotated[float, Meta(ge=0.1, le=1.5)] = body.HEIGHT_M  # with all that it carries

    def focal_px(self, width: int) -> float:
        return width / 2 / math.tan(math.radians(self.camera_fov_deg) / 2)


class Guard:
    """Knows nothing of the network. Its memory outlives an episode; make a new one if the robot has been lifted."""

    def __init__(self, settings: GuardSettings, width: int, height: int) -> None:
        self.settings = settings
        self.cells = np.full((rules.CELLS, rules.CELLS), rules.UNKNOWN, np.uint8)
        self._focal_px = settings.focal_px(width)
        self._tilt_rad = math.radians(settings.camera_tilt_deg)
        rays = rules.row_ray(np.arange(height)[:, None], height, self._focal_px, self._tilt_rad)
        self._ahead, self._up = (ray.astype(np.float32) for ray in rays)
        self._seen_at: tuple[float, float] | None = None
        self._trail_end: tuple[float, float] | None = None
        self._start: tuple[float, float] | None = None
        self._last = (0.0, 0.0)

    def observe(self, depth_mm: np.ndarray, pose: Pose) -> None:
        """Takes in a shrunk depth picture, and the pose at the moment of its capture."""
        rules.leave_behind(self.cells, *(self._seen_at or pose[:2]), *pose[:2])
        self._seen_at = pose[:2]
        heights_m = np.array((self.settings.camera_height_m, self.settings.robot_height_m), np.float32)
        obstacle_m, height_m, clear_m = rules.sight(depth_mm * np.float32(1e-3), self._ahead, self._up, *heights_m)
        columns = np.arange(depth_mm.shape[1])
        nearest = rules.rank(obstacle_m, height_m).argmin(0), columns
        obstacle_m, height_m = obstacle_m[nearest], height_m[nearest]
        camera = rules.camera_at(*pose)
        self._clear(depth_mm, rules.reach(obstacle_m, height_m, clear_m.max(0)), camera)
        marks = rules.mark(columns, obstacle_m.astype(float), height_m, len(columns), self._focal_px, camera)
        i, j, value = (part[obstacle_m < rules.MARK_RANGE_M].astype(np.int64) for part in marks)
        np.maximum.at(self.cells, (i & MASK, j & MASK), value.astype(np.uint8))

    def limit(self, v_mps: float, w_radps: float, pose: Pose) -> tuple[float, float]:
        """The speeds that may be carried out in place of those asked for. Call it once a step. Turning is free."""
        x, y, yaw = pose
        end_x, end_y, retrace_m = rules.trail_end(*(self._trail_end or (x, y)), x, y, yaw)
        self._start, self._trail_end = self._start or (x, y), (end_x, end_y)
        if v_mps != 0:
            room_m = self._room_m(x, y, rules.courses(yaw, v_mps, w_radps, self._last[1]))
            room_m = min(room_m, retrace_m) if v_mps < 0 else room_m
            v_mps = rules.safe_speed(v_mps, self._last[0], room_m)
        self._last = v_mps, w_radps
        return self._last

    def room_ahead_m(self, pose: Pose) -> float:
        """How far the robot could go straight on. Past about 0.2 m it says only that there is room."""
        return self._room_m(pose[0], pose[1], (pose[2],))

    def blind_range(self, pose: Pose) -> tuple[float, float]:
        """The shares of the view's width with an obstacle too near for depth, and with free floor past that range."""
        camera = rules.camera_at(*pose)
        i, j = _square(camera[0], camera[1], 2 * rules.BLIND_M)
        forward_m, left_m = rules.seen_from(rules.centre(i), rules.centre(j), *camera)
        half_width_m = forward_m * math.tan(math.radians(self.settings.camera_fov_deg) / 2)
        seen = (forward_m > body.RADIUS_M - body.CAMERA_X_M) & (forward_m < PAST_BLIND_M) & (abs(left_m) < half_width_m)
        cells, across, forward_m = (
            self.cells[i & MASK, j & MASK][seen],
            left_m[seen] / half_width_m[seen],
            forward_m[seen],
        )

        def sectors(chosen: np.ndarray) -> np.ndarray:
            return np.histogram(across[chosen], SECTORS, (-1, 1))[0] > 0

        filled = sectors((cells >= rules.OCCUPIED) & (forward_m < rules.BLIND_M + rules.CELL_M))
        reaching = sectors((cells == rules.FREE) & (forward_m > rules.BLIND_M + rules.CELL_M))
        return float(filled.mean()), float((reaching & ~filled).mean())

    def note_bump(self, pose: Pose, bearing_rad: float) -> None:
        """Remembers something that was felt and not seen, across the 60 degrees that a bumper sector spans."""
        angles = pose[2] + bearing_rad + np.radians(np.arange(-30, 31, 10))
        distance_m = body.RADIUS_M + rules.CELL_M / 2
        i = rules.index(pose[0] + distance_m * np.cos(angles)).astype(np.int64)
        j = rules.index(pose[1] + distance_m * np.sin(angles)).astype(np.int64)
        self.cells[i & MASK, j & MASK] = rules.OCCUPIED + 1  # too low to be seen through, and not a drop

    def _room_m(self, x: float, y: float, courses: tuple[float, ...]) -> float:
        known_m = rules.known_half_width(math.dist(self._start or (x, y), (x, y)))
        i, j = _square(x, y, rules.LOOK_M)
        cells, centres = self.cells[i & MASK, j & MASK], (rules.centre(i), rules.centre(j))
        places = (rules.seen_from(*centres, x, y, math.cos(course), math.sin(course)) for course in courses)
        return min(float(rules.room(cells, *place, known_m).min()) for place in places)

    def _clear(self, depth_mm: np.ndarray, reach_m: np.ndarray, camera: tuple[float, float, float, float]) -> None:
        i, j = _square(camera[0], camera[1], rules.CLEAR_RANGE_M * math.hypot(1, len(reach_m) / 2 / self._focal_px))
        forward_m, left_m = rules.seen_from(rules.centre(i), rules.centre(j), *camera)
        column = rules.column_at(np.maximum(forward_m, rules.CELL_M), left_m, len(reach_m), self._focal_px)
        in_range = (forward_m > rules.CELL_M) & (forward_m < rules.CLEAR_RANGE_M)
        rows, columns = view = np.nonzero(in_range & (column >= 0) & (column < len(reach_m)))
        i, j, forward_m, left_m = i[rows, 0] & MASK, j[columns] & MASK, forward_m[view], left_m[view]
        cells = self.cells[i, j]
        optics = self._focal_px, self.settings.camera_height_m, self._tilt_rad
        for k in np.flatnonzero((cells >= rules.OCCUPIED) & (forward_m <= rules.BLIND_M)):
            if rules.is_seen_through(depth_mm, int(cells[k]), float(forward_m[k]), float(left_m[k]), *optics):
                cells[k] = rules.UNKNOWN
        cells[rules.is_cleared(cells, forward_m, reach_m[column[view].astype(np.int64)])] = rules.FREE
        self.cells[i, j] = cells


def _square(x: float, y: float, half_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The unmasked indices of the cells round a point, shaped to broadcast."""
    i, j = (np.arange(int(rules.index(at - half_m)), int(rules.index(at + half_m)) + 1) for at in (x, y))
    return i[:, None], j
