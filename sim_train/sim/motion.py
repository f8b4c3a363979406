"""The base: it answers late and softly, slips a little, and touches what the scene holds."""

import math

import numpy as np

from policy import body
from policy.actions import STEP_S
from sim_train.kernels import Record, portable
from sim_train.sim.state import SUBSTEPS, draw_between, draw_in, draw_share
from sim_train.world import scene as sc
from sim_train.world.paths import is_in_the_way

SUBSTEP_S = STEP_S / SUBSTEPS
NOTICED_M = 0.35  # things farther from the robot's centre than this are not measured


@portable
def choose_base(robot: Record, rules: Record) -> None:
    robot["dead_time_s"], robot["lag_s"] = draw_in(robot, rules["dead_time_s"]), draw_in(robot, rules["lag_s"])
    robot["speed_gain"], robot["turn_gain"] = draw_in(robot, rules["speed_gain"]), draw_in(robot, rules["turn_gain"])
    robot["slip"], robot["gyro_gain"] = draw_in(robot, rules["slip"]), draw_in(robot, rules["gyro_gain"])


@portable
def aim_camera(robot: Record, camera: Record, x: float, y: float, yaw: float) -> None:
    camera["x"], camera["y"], camera["yaw"] = sc.offset((x, y, yaw), body.CAMERA_X_M, robot["camera_left_m"])


@portable
def capture(robot: Record, camera: Record, ago_s: float) -> None:
    """Takes the next frame from where the robot was a moment ago. Odometry's idea of that moment is a little off."""
    x, y, yaw = sc.offset((robot["x"], robot["y"], robot["yaw"]), -ago_s * robot["v_mps"], 0.0)
    aim_camera(robot, camera, x, y, yaw - ago_s * robot["w_radps"])
    ago_s += robot["clock_error_s"]
    odometry = robot["odometry_x"], robot["odometry_y"], robot["odometry_yaw"]
    robot["frame_x"], robot["frame_y"], yaw = sc.offset(odometry, -ago_s * robot["v_mps"], 0.0)
    robot["frame_yaw"] = yaw - ago_s * robot["w_radps"]


@portable
def drive(robot: Record, camera: Record, rules: Record, v_mps: float, w_radps: float) -> None:
    """Carries out one step's command, and captures a frame on the way."""
    age_s = robot["frame_age_s"]
    if draw_share(robot) < rules["late_share"]:
        age_s = draw_between(robot, age_s, STEP_S)
    follow = 1 - math.exp(-SUBSTEP_S / max(robot["lag_s"], 1e-3))
    grip = 1 - robot["slip"] * draw_between(robot, 0.0, 2.0)
    capture_substep = max(SUBSTEPS - 1 - int(age_s / SUBSTEP_S), 0)
    earlier, rolled_m, turned = (0.0, 0.0), 0.0, 0.0
    for substep in range(SUBSTEPS):
        arrived = min(max(substep + 1 - robot["dead_time_s"] / SUBSTEP_S, 0.0), 1.0)
        wanted_v = robot["speed_gain"] * (robot["command_v"] + arrived * (v_mps - robot["command_v"]))
        wanted_w = robot["turn_gain"] * (robot["command_w"] + arrived * (w_radps - robot["command_w"]))
        last_v, last_w = robot["v_mps"], robot["w_radps"]
        robot["v_mps"], robot["w_radps"] = last_v + follow * (wanted_v - last_v), last_w + follow * (wanted_w - last_w)
        rolled_m, turned = SUBSTEP_S * (last_v + robot["v_mps"]) / 2, SUBSTEP_S * (last_w + robot["w_radps"]) / 2
        robot["x"], robot["y"], _ = sc.offset((robot["x"], robot["y"], robot["yaw"] + turned / 2), grip * rolled_m, 0.0)
        odometry = robot["odometry_x"], robot["odometry_y"], robot["odometry_yaw"] + turned / 2
        robot["odometry_x"], robot["odometry_y"], _ = sc.offset(odometry, rolled_m, 0.0)
        robot["yaw"] += turned
        robot["odometry_yaw"] += turned * robot["gyro_gain"]
        robot["driven_m"] += abs(grip * rolled_m)
        if substep == SUBSTEPS - 2:  # speeds are measured over the last two substeps
            earlier = rolled_m, turned
        robot["path"][substep, 0], robot["path"][substep, 1] = robot["x"], robot["y"]
        if substep == capture_substep:
            capture(robot, camera, age_s - (SUBSTEPS - 1 - substep) * SUBSTEP_S)
    robot["command_v"], robot["command_w"] = v_mps, w_radps
    robot["measured_v"] = (earlier[0] + rolled_m) / (2 * SUBSTEP_S) + draw_between(robot, -0.01, 0.01)
    robot["measured_w"] = (earlier[1] + turned) / (2 * SUBSTEP_S) + draw_between(robot, -0.05, 0.05)


@portable
def path_gap_m(box: Record, path: np.ndarray, robot_height_m: float) -> float:
    """How near the robot's centre came to a box, or NOTICED_M if the box is farther or out of the way."""
    gap_m = NOTICED_M
    if is_in_the_way(box, robot_height_m) and sc.gap_m(box, path[-1, 0], path[-1, 1]) < NOTICED_M:
        for point in range(len(path)):
            gap_m = min(gap_m, sc.gap_m(box, path[point, 0], path[point, 1]))
    return gap_m


@portable
def nearest_box(scene: sc.Scenes, movers: np.ndarray, path: np.ndarray, robot_height_m: float) -> tuple[float, int]:
    """The least gap between the robot's side and any box along a short path, and that box, numbered as for drawing."""
    least_m, nearest, count = NOTICED_M, 0, scene.info[0]["boxes"]
    for group in range((count + sc.GROUP - 1) // sc.GROUP):
        dx, dy, reach_m = (
            scene.groups[group, 0] - path[-1, 0],
            scene.groups[group, 1] - path[-1, 1],
            scene.groups[group, 2],
        )
        if dx * dx + dy * dy < (reach_m + NOTICED_M) ** 2:
            for number in range(group * sc.GROUP, min((group + 1) * sc.GROUP, count)):
                gap_m = path_gap_m(scene.boxes[number], path, robot_height_m)
                if gap_m < least_m:
                    least_m, nearest = gap_m, number
    for mover in range(scene.info[0]["people"] * sc.PERSON_BOXES):
        gap_m = path_gap_m(movers[mover], path, robot_height_m)
        if gap_m < least_m:
            least_m, nearest = gap_m, len(scene.boxes) + mover
    return least_m - body.RADIUS_M, nearest
