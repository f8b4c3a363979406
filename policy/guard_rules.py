"""The guard's rules, which the daemon applies with numpy and the simulator compiles with numba.

The guard remembers the floor round the robot as a square of cells, fixed in the odometry frame and wrapped at its
edges. A cell is UNKNOWN, FREE, or OCCUPIED plus the height in centimetres at which the obstacle was seen.

Functions that take `Values` use operators only, so that they accept numbers and arrays alike.
"""

import math
from typing import Any

import numpy as np

from policy.actions import STEP_S
from policy.body import CAMERA_X_M, RADIUS_M

Values = Any

CELL_M = 0.04
CELLS = 128  # a power of two, so that an index wraps with a mask
UNKNOWN, FREE, OCCUPIED = 0, 1, 2

NOTHING_M = np.float32(100.0)
MARK_RANGE_M = 1.8
CLEAR_RANGE_M = 1.3  # beyond this a flat box cannot be told from the floor
BLIND_M = 0.85  # nearer than this, depth may be blind and the floor is out of view
# How far from the floor plane a reading of the floor may lie: noise, and a tilt that is off by about a degree.
FLOOR_SLACK_M = np.float32(0.02)
FLOOR_SLACK_PER_M = np.float32(0.014)
STEEP = np.float32(-0.2)  # a flatter ray could pass over a bin that stands in the blind zone
THROUGH_M = 0.05  # a reading this far past a mark is of something else. The floor behind a shoe is not much farther
THROUGH_OFFSETS_M = (-0.06, -0.04, -0.02, 0.0, 0.02, 0.04, 0.06)  # a cell and its drift, finer than a chair leg

KEEP_OFF_M = RADIUS_M + 0.045
DROP_MARGIN_M = 0.05  # more, since a drop's corner is too shallow to see
VIEW_HALF_WIDTH_M = 0.12  # what the camera can see of the lane at the bumper
DEAD_TIME_S = 0.25  # for how long the previous command may still act
COMMIT_S = STEP_S + 0.15  # for how long this one acts, with the base's lag
MIN_SPEED_MPS = 0.06
LOOK_M = KEEP_OFF_M + DROP_MARGIN_M + 0.2
TRAIL_M = 0.3
TRAIL_SLACK_M = 0.04


def row_ray(row: Values, rows: int, focal_px: float, tilt_rad: float) -> tuple[Values, Values]:
    """How far a row's ray goes (ahead, up) for each metre of depth."""
    up = (rows / 2 - row - 0.85) / focal_px  # a shrunk pixel holds its nearest reading: on the floor, its lowest
    cos, sin = math.cos(tilt_rad), math.sin(tilt_rad)
    return cos + up * sin, up * cos - sin


def sight(depth_m: Values, ahead: Values, up: Values, camera_m: Values, robot_m: Values) -> tuple[Values, ...]:
    """Reads one pixel. Returns the distance to an obstacle, its height, and how far the pixel shows the way clear.

    Floor seen too low is an obstacle where the ray passed the floor plane. A zero shows nothing.
    """
    forward_m = depth_m * ahead
    height_m = camera_m + depth_m * up
    slack_m = FLOOR_SLACK_M + FLOOR_SLACK_PER_M * forward_m
    valid = depth_m > np.float32(0)
    solid = valid & (height_m > slack_m) & (height_m < robot_m + slack_m)
    drop = height_m < -slack_m
    edge_m = camera_m * ahead / (abs(up) + np.float32(1e-6))
    obstacle_m = solid * forward_m + drop * edge_m + (solid == drop) * NOTHING_M
    clear_m = ((up < STEEP * ahead) & (height_m >= -slack_m)) * forward_m
    return obstacle_m, height_m, clear_m


def rank(obstacle_m: Values, height_m: Values) -> Values:
    """A column's obstacle is its pixel of lowest rank: the nearest and, on an upright face, the longest in view."""
    return obstacle_m - np.float32(0.04) * height_m


def reach(obstacle_m: Values, height_m: Values, clear_m: Values) -> Values:
    """How far a column is free. A drop that begins in the blind zone could begin anywhere in it."""
    nearer_m = clear_m + (obstacle_m < clear_m) * (obstacle_m - clear_m)
    return ((height_m > 0) | (obstacle_m > BLIND_M)) * nearer_m


def index(metres: Values) -> Values:
    """The cell at a coordinate, to be truncated to an integer and masked. The offset makes truncation round down."""
    return metres * (1 / CELL_M) + CELLS * 2**20


def centre(cell_index: Values) -> Values:
    return (cell_index - CELLS * 2**20 + 0.5) * CELL_M


def seen_from(x: Values, y: Values, pose_x: float, pose_y: float, cos: float, sin: float) -> tuple[Values, Values]:
    """A point as (forward, left) of a pose."""
    return (x - pose_x) * cos + (y - pose_y) * sin, (y - pose_y) * cos - (x - pose_x) * sin


def camera_at(x: float, y: float, yaw: float) -> tuple[float, float, float, float]:
    """The camera's x, y, cos and sin when the robot has this pose."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return x + CAMERA_X_M * cos, y + CAMERA_X_M * sin, cos, sin


def column_at(forward_m: Values, left_m: Values, columns: int, focal_px: float) -> Values:
    return columns / 2 - focal_px * left_m / forward_m


def mark(
    column: Values, obstacle_m: Values, height_m: Values, columns: int, focal_px: float, camera: tuple[float, ...]
) -> tuple[Values, ...]:
    """The two indices and the new value of the cell that holds a column's obstacle, each still to be truncated."""
    x, y, cos, sin = camera
    left_m = obstacle_m * (columns / 2 - column - 0.5) / focal_px
    value = OCCUPIED + (height_m > 0) * height_m * 100
    return index(x + obstacle_m * cos - left_m * sin), index(y + obstacle_m * sin + left_m * cos), value


def is_cleared(cell: Values, forward_m: Values, reach_m: Values) -> Values:
    """Whether a cell in view is now free. Near the robot an obstacle may only be hiding, so it stays."""
    return (forward_m < reach_m - CELL_M) & ((cell == UNKNOWN) | (forward_m > BLIND_M))


def is_seen_through(
    depth_mm: np.ndarray, cell: int, forward_m: float, left_m: float, focal_px: float, camera_m: float, tilt_rad: float
) -> bool:
    """Whether the camera reads something beyond a near obstacle, at the very height where it was seen."""
    rows, columns = depth_mm.shape
    row = rows / 2 - focal_px * (((cell - OCCUPIED) / 100 - camera_m) / forward_m + tilt_rad)
    if cell < OCCUPIED + 3 or not 0 <= row < rows - 1:  # a drop is always seen through
        return False
    for offset_m in THROUGH_OFFSETS_M:
        column = column_at(forward_m, left_m + offset_m, columns, focal_px)
        if not 0 <= column < columns or depth_mm[int(row) + 1, int(column)] < 1000 * (forward_m + THROUGH_M):
            return False
    return True


def leave_behind(cells: np.ndarray, old_x: float, old_y: float, x: float, y: float) -> None:
    """Forgets the lines of cells that wrap from far behind the robot to far ahead of it."""
    for axis, old, new in ((0, int(index(old_x)), int(index(x))), (1, int(index(old_y)), int(index(y)))):
        for step in range(min(abs(new - old), CELLS)):
            line = (min(old, new) + CELLS // 2 + step) & (CELLS - 1)
            for along in range(CELLS):
                cells[(line, along) if axis == 0 else (along, line)] = UNKNOWN


def known_half_width(from_start_m: float) -> float:
    """How much of the lane ahead must be known. At first the camera cannot have seen its edges beside the bumper."""
    return VIEW_HALF_WIDTH_M if from_start_m < RADIUS_M else RADIUS_M


def room(cell: Values, forward_m: Values, left_m: Values, known_m: float) -> Values:
    """How far the robot may go straight on before it comes too near this cell."""
    outside = forward_m * forward_m + left_m * left_m > (RADIUS_M + 0.013) ** 2
    unknown = (cell == UNKNOWN) & (abs(left_m) < known_m) & outside
    keep_off_m = KEEP_OFF_M + (cell == OCCUPIED) * DROP_MARGIN_M
    occupied = (cell >= OCCUPIED) & (abs(left_m) < keep_off_m)
    blocks = (unknown | occupied) & (forward_m > CELL_M)
    return NOTHING_M + blocks * (forward_m - abs(keep_off_m * keep_off_m - left_m * left_m) ** 0.5 - NOTHING_M)


def courses(yaw: float, v_mps: float, w_radps: float, last_w_radps: float) -> tuple[float, float]:
    """The two directions between which the robot will move, given that it is still finishing its last turn."""
    first = yaw + 0.1 * last_w_radps + (math.pi if v_mps < 0 else 0.0)
    return first, first + 0.2 * w_radps


def trail_end(end_x: float, end_y: float, x: float, y: float, yaw: float) -> tuple[float, float, float]:
    """Draws the end of the path just driven after the robot. Returns it, and how far reversing would retrace it."""
    forward_m, left_m = seen_from(end_x, end_y, x, y, math.cos(yaw), math.sin(yaw))
    keep = min(1.0, TRAIL_M / (math.hypot(forward_m, left_m) + 1e-9), TRAIL_SLACK_M / (abs(left_m) + 1e-9))
    return x + keep * (end_x - x), y + keep * (end_y - y), -keep * forward_m


def safe_speed(v_mps: float, last_v_mps: float, room_m: float) -> float:
    """`v_mps`, slowed so that the robot can still stop within `room_m`."""
    sign = 1.0 if v_mps > 0 else -1.0
    speed_mps = (room_m - max(sign * last_v_mps, 0.0) * DEAD_TIME_S) / COMMIT_S
    return sign * min(abs(v_mps), speed_mps) if speed_mps >= MIN_SPEED_MPS else 0.0
