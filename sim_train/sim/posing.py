"""Stands a robot where it can see a spot, for photos and for drills."""

import math

import numpy as np

from sim_train.kernels import Record, portable
from sim_train.sim import motion, sensor
from sim_train.sim.state import State, draw_between
from sim_train.world import scene as sc

NEAREST_M = 0.4  # just clear of whatever stands on the spot
STRIDE_M = 0.05
BLOCKED_CM, STANDS_CM = 5, 15
TRIES = 8


@portable
def free_run_m(scene: sc.Scenes, spot: tuple[float, float, float], wanted_m: float) -> float:
    """How far the robot can back away from a spot that it faces, with nothing between them."""
    run_m = away_m = NEAREST_M
    while away_m <= wanted_m:
        x, y, _ = sc.offset(spot, -away_m, 0.0)
        clearance_cm = scene.clearance_cm[sc.cell_at(scene, x, y)]
        if clearance_cm < BLOCKED_CM:
            break
        run_m = away_m if clearance_cm >= STANDS_CM else run_m
        away_m += STRIDE_M
    return run_m


@portable
def face(state: State, env: int, aim: np.ndarray) -> None:
    """`aim` is the spot's x and y, the distance wanted, and how far to look aside at most. The camera is drawn anew."""
    scene = sc.scene_at(state.views.scenes, state.views.slots[env])
    robot: Record = state.robots[env]
    sensor.choose_camera(robot, state.views.cameras[env], state.tables.rules[0])
    sensor.choose_noise(robot)
    best_m, best_yaw = 0.0, 0.0
    for _ in range(TRIES):
        yaw = draw_between(robot, -math.pi, math.pi)
        run_m = free_run_m(scene, (aim[0], aim[1], yaw), aim[2])
        if run_m > best_m:
            best_m, best_yaw = run_m, yaw
    robot["x"], robot["y"], _ = sc.offset((aim[0], aim[1], best_yaw), -best_m - draw_between(robot, 0.0, STRIDE_M), 0.0)
    robot["yaw"], robot["dropped"] = best_yaw + draw_between(robot, -aim[3], aim[3]), 0
    motion.aim_camera(robot, state.views.cameras[env], robot["x"], robot["y"], robot["yaw"])
