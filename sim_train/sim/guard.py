"""The guard as the simulator runs it: the loops that apply `policy.guard_rules`, as `policy.guard` does with numpy."""

import math

import numpy as np

from policy import guard_rules as rules
from policy.observation import nearness
from sim_train.kernels import Record, f32, portable, wide
from sim_train.sim.state import HEIGHT, OBSTACLE, RANK, REACH, State

for shared in (nearness, *(rule for rule in vars(rules).values() if getattr(rule, "__module__", "") == rules.__name__)):
    portable(shared)

MASK = rules.CELLS - 1


@portable
def focal_px(state: State, robot: Record) -> float:
    return state.scan.shape[2] / 2 / robot["told_half_width"]


@wide
def scan_columns(state: State, env: int, scratch: int, lane: int, lanes: int) -> None:
    """Finds each column's obstacle, and how far it is free."""
    robot, depth_mm = state.robots[env], state.signals.depth_mm[env]
    ranks, obstacles_m = state.scan[scratch, RANK], state.scan[scratch, OBSTACLE]
    heights_m, reaches_m = state.scan[scratch, HEIGHT], state.scan[scratch, REACH]
    camera_m, robot_m = f32(robot["told_height_m"]), f32(state.tables.rules[0]["robot_height_m"])
    focal, tilt_rad, (rows, columns) = focal_px(state, robot), robot["told_tilt_rad"], depth_mm.shape
    for column in range(lane, columns, lanes):
        ranks[column], reaches_m[column] = 2 * rules.NOTHING_M, 0.0
    for row in range(rows):
        ahead, up = rules.row_ray(row, rows, focal, tilt_rad)
        for column in range(lane, columns, lanes):
            depth_m = f32(depth_mm[row, column]) * f32(1e-3)
            obstacle_m, height_m, clear_m = rules.sight(depth_m, f32(ahead), f32(up), camera_m, robot_m)
            rank = rules.rank(obstacle_m, height_m)
            reaches_m[column] = max(reaches_m[column], clear_m)
            if rank < ranks[column]:
                ranks[column], obstacles_m[column], heights_m[column] = rank, obstacle_m, height_m
    for column in range(lane, columns, lanes):
        reaches_m[column] = rules.reach(obstacles_m[column], heights_m[column], reaches_m[column])


@portable
def clear_cells(state: State, env: int, scratch: int, lane: int, lanes: int) -> None:
    robot, cells, reaches_m = state.robots[env], state.cells[env], state.scan[scratch, REACH]
    x, y, cos, sin = rules.camera_at(robot["frame_x"], robot["frame_y"], robot["frame_yaw"])
    focal, depth_mm = focal_px(state, robot), state.signals.depth_mm[env]
    # The bounds of the triangle in view.
    far_x, far_y = x + rules.CLEAR_RANGE_M * cos, y + rules.CLEAR_RANGE_M * sin
    half_x = abs(rules.CLEAR_RANGE_M * robot["told_half_width"] * sin)
    half_y = abs(rules.CLEAR_RANGE_M * robot["told_half_width"] * cos)
    first_j, last_j = int(rules.index(min(y, far_y - half_y))), int(rules.index(max(y, far_y + half_y)))
    for i in range(
        int(rules.index(min(x, far_x - half_x))) + lane, int(rules.index(max(x, far_x + half_x))) + 1, lanes
    ):
        for j in range(first_j, last_j + 1):
            cell = cells[i & MASK, j & MASK]
            if cell == rules.FREE:
                continue
            forward_m, left_m = rules.seen_from(rules.centre(i), rules.centre(j), x, y, cos, sin)
            column = rules.column_at(forward_m, left_m, len(reaches_m), focal)
            if rules.CELL_M < forward_m < rules.CLEAR_RANGE_M and 0 <= column < len(reaches_m):
                hiding = cell >= rules.OCCUPIED and forward_m <= rules.BLIND_M
                if hiding and rules.is_seen_through(
                    depth_mm, int(cell), forward_m, left_m, focal, robot["told_height_m"], robot["told_tilt_rad"]
                ):
                    cells[i & MASK, j & MASK] = rules.UNKNOWN
                if rules.is_cleared(cells[i & MASK, j & MASK], forward_m, reaches_m[int(column)]):
                    cells[i & MASK, j & MASK] = rules.FREE


@portable
def mark_obstacles(state: State, env: int, scratch: int) -> None:
    robot, cells, scan = state.robots[env], state.cells[env], state.scan[scratch]
    rules.leave_behind(cells, robot["guard_x"], robot["guard_y"], robot["frame_x"], robot["frame_y"])
    robot["guard_x"], robot["guard_y"] = robot["frame_x"], robot["frame_y"]
    camera, focal = rules.camera_at(robot["frame_x"], robot["frame_y"], robot["frame_yaw"]), focal_px(state, robot)
    for column in range(scan.shape[1]):
        if scan[OBSTACLE, column] < rules.MARK_RANGE_M:
            obstacle_m, height_m = np.float64(scan[OBSTACLE, column]), scan[HEIGHT, column]
            i, j, value = rules.mark(column, obstacle_m, height_m, scan.shape[1], focal, camera)
            cells[int(i) & MASK, int(j) & MASK] = max(int(cells[int(i) & MASK, int(j) & MASK]), int(value))


@portable
def limit_speed(robot: Record, cells: np.ndarray, v_mps: float, w_radps: float) -> float:
    x, y, yaw = robot["odometry_x"], robot["odometry_y"], robot["odometry_yaw"]
    robot["trail_x"], robot["trail_y"], retrace_m = rules.trail_end(robot["trail_x"], robot["trail_y"], x, y, yaw)
    if v_mps == 0:
        return 0.0
    room_m = retrace_m if v_mps < 0 else np.float64(rules.NOTHING_M)
    known_m = rules.known_half_width(math.hypot(x, y))  # odometry starts at zero
    first, second = rules.courses(yaw, v_mps, w_radps, robot["command_w"])
    directions = (math.cos(first), math.sin(first)), (math.cos(second), math.sin(second))
    for i in range(int(rules.index(x - rules.LOOK_M)), int(rules.index(x + rules.LOOK_M)) + 1):
        for j in range(int(rules.index(y - rules.LOOK_M)), int(rules.index(y + rules.LOOK_M)) + 1):
            cell = cells[i & MASK, j & MASK]
            if cell != rules.FREE:
                for cos, sin in directions:
                    forward_m, left_m = rules.seen_from(rules.centre(i), rules.centre(j), x, y, cos, sin)
                    if forward_m > 0 and abs(left_m) < rules.KEEP_OFF_M + rules.DROP_MARGIN_M:  # spares a square root
                        room_m = min(room_m, rules.room(cell, forward_m, left_m, known_m))
    return rules.safe_speed(v_mps, robot["command_v"], room_m)
