"""The benchmark's rules, and the other truths that rewards are made of."""

import math

import numpy as np

from policy.claim import FOUND_M as FOUND_M
from policy.observation import HEIGHT, WIDTH
from sim_train.kernels import Record, f32, portable, wide
from sim_train.sim import state as st
from sim_train.world import scene as sc

FOUND_PX = 20  # of 80x60
SIGHTED_PX = 8
PRACTICE_M = 0.6  # in practice, a robot this near with the target in view has found it, claim or no claim

EXPLORED_M = 0.5
VISITED, VIEWED = 1, 2
VIEW_RAYS = 8
VIEW_M = 4.0


@wide
def count_target(state: st.State, env: int, scratch: int, lane: int, lanes: int) -> None:
    """Counts the target's pixels in each column of the clean frame."""
    counts, (height, width) = state.scan[scratch, st.TARGET_PX], state.signals.depth_mm.shape[1:]
    for column in range(lane, width, lanes):
        counts[column] = 0
    for row in range(height):
        colour = state.colour[env, row * width :]
        for column in range(lane, width, lanes):
            counts[column] += f32(colour[column] >> 24 == sc.TARGET)


@portable
def measure_target(state: st.State, env: int, scratch: int, scene: sc.Scenes) -> None:
    """How far the target is, and how many pixels it would fill at 80x60."""
    robot, info, (height, width) = state.robots[env], scene.info[0], state.signals.depth_mm.shape[1:]
    robot["target_m"] = math.hypot(info["target_x"] - robot["x"], info["target_y"] - robot["y"])
    count = 0
    for column in range(width):
        count += int(state.scan[scratch, st.TARGET_PX, column])
    robot["target_px"] = count * WIDTH * HEIGHT // (width * height)


@portable
def is_found(robot: Record, within_m: float, least_px: int) -> bool:
    return robot["target_m"] <= within_m and robot["target_px"] >= least_px


@portable
def way_m(scene: sc.Scenes, x: float, y: float, otherwise_m: float) -> float:
    """The length of the roomy way from a point to the target."""
    (i, j), last, least_m = sc.cell_at(scene, x, y), scene.distance_cm.shape[0] - 1, math.inf
    for near_i in range(max(i - 2, 0), min(i + 2, last) + 1):
        for near_j in range(max(j - 2, 0), min(j + 2, last) + 1):
            if scene.distance_cm[near_i, near_j] != sc.UNREACHABLE_CM:
                cell_x, cell_y = sc.cell_centre(scene, near_i, near_j)
                aside_m = math.sqrt((cell_x - x) ** 2 + (cell_y - y) ** 2)
                least_m = min(least_m, scene.distance_cm[near_i, near_j] / 100 + aside_m)
    return least_m if least_m < math.inf else otherwise_m


@portable
def patch_at(x: float, y: float) -> tuple[int, int]:
    return int(x / EXPLORED_M + 2**20) & st.EXPLORED_CELLS - 1, int(y / EXPLORED_M + 2**20) & st.EXPLORED_CELLS - 1


@portable
def explore(explored: np.ndarray, x: float, y: float, flag: int) -> int:
    """Flags the patch of floor at a point. Returns 1 if that is news."""
    i, j = patch_at(x, y)
    before = explored[i, j]
    explored[i, j] = before | flag
    return int(before & flag == 0)


@portable
def measure_search(state: st.State, env: int, scene: sc.Scenes) -> None:
    """What this step added: floor visited and viewed, a first sight of the target, and progress towards it."""
    robot, camera, explored = state.robots[env], state.views.cameras[env], state.explored[env]
    robot["new_floor"], robot["new_view"] = explore(explored, robot["x"], robot["y"], VISITED), 0
    (height, width), cos, sin = state.signals.depth_mm.shape[1:], math.cos(camera["yaw"]), math.sin(camera["yaw"])
    row = int(height / 2 - width / 2 / camera["half_width"] * camera["tilt_rad"])  # the horizon
    for ray in range(VIEW_RAYS):
        slope = camera["half_width"] * ((2 * ray + 1) / VIEW_RAYS - 1)
        inverse = state.inverse_depth[
            env, min(max(row, 0), height - 1) * width + (2 * ray + 1) * width // (2 * VIEW_RAYS)
        ]
        for point in range(1, int((1 / max(inverse, 1 / VIEW_M) - 0.15) / 0.4) + 1):
            x, y = camera["x"] + 0.4 * point * (cos + slope * sin), camera["y"] + 0.4 * point * (sin - slope * cos)
            robot["new_view"] += explore(explored, x, y, VIEWED)
    robot["just_seen"] = not robot["target_seen"] and robot["target_px"] >= SIGHTED_PX
    robot["target_seen"] |= robot["just_seen"]
    remaining_m = way_m(scene, robot["x"], robot["y"], robot["way_m"])
    robot["progress_m"], robot["way_m"] = min(max(robot["way_m"] - remaining_m, -0.2), 0.2), remaining_m
