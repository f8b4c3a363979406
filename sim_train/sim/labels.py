"""Truths that training asks the network to predict, and that the robot is never given."""

import math

import numpy as np

from sim_train.kernels import Record, i64, portable
from sim_train.sim import judge
from sim_train.sim import state as st
from sim_train.world import scene as sc
from sim_train.world.paths import FITS_CM

# The network is taught to claim a little inside the rules, so that a near miss is still right.
TAUGHT_M = 0.93
TAUGHT_PX = 40
RANGE_M = 3.0
VIEWED_POINTS = 5


@portable
def label_surroundings(state: st.State, env: int, scene: sc.Scenes, lane: int, lanes: int) -> None:
    robot, labels, explored = state.robots[env], state.signals.labels[env], state.explored[env]
    for direction in range(lane, st.DIRECTIONS, lanes):
        angle = robot["yaw"] + 2 * math.pi * direction / st.DIRECTIONS
        cos, sin, free_m, viewed = math.cos(angle), math.sin(angle), 0.0, 0
        while free_m < RANGE_M:
            clearance_cm = scene.clearance_cm[sc.cell_at(scene, robot["x"] + free_m * cos, robot["y"] + free_m * sin)]
            if clearance_cm < FITS_CM - 4:
                break
            free_m += max(i64(clearance_cm) - FITS_CM, 7) / 100
        for point in range(1, VIEWED_POINTS + 1):
            away_m = point * RANGE_M / VIEWED_POINTS
            viewed += int(explored[judge.patch_at(robot["x"] + away_m * cos, robot["y"] + away_m * sin)] != 0)
        labels[direction], labels[st.DIRECTIONS + direction] = 0.5 / (0.5 + free_m), viewed / VIEWED_POINTS


@portable
def label_target(robot: Record, scene: sc.Scenes, labels: np.ndarray) -> None:
    dx, dy = scene.info[0]["target_x"] - robot["x"], scene.info[0]["target_y"] - robot["y"]
    bearing, seen = math.atan2(dy, dx) - robot["yaw"], robot["target_seen"]
    labels[st.TARGET_AHEAD], labels[st.TARGET_LEFT] = seen * math.cos(bearing), seen * math.sin(bearing)
    labels[st.TARGET_NEAR], labels[st.TARGET_SEEN] = seen / (1 + robot["target_m"]), seen
    labels[st.CLAIM], labels[st.TARGET_IN_VIEW] = judge.is_found(robot, TAUGHT_M, TAUGHT_PX), robot["target_px"] > 0
