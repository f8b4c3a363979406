"""People walk their routes back and forth. They pause for the robot, and turn back if it stays in their way."""

import math

import numpy as np

from sim_train.kernels import Record, portable
from sim_train.world import scene as sc

PAUSE_M = 0.8  # between centres
STILL_LEGS_M = 0.65  # nearer than this a person only edges away, since a swinging leg could reach the robot
PATIENCE_S = 2.0
STRIDE_M = 1.3


@portable
def on_route(person: Record, walked: float) -> tuple[float, float, float]:
    leg = min(int(walked), person["waypoints"] - 2)
    route, share = person["route"], walked - leg
    dx, dy = np.float64(route[leg + 1, 0] - route[leg, 0]), np.float64(route[leg + 1, 1] - route[leg, 1])
    return route[leg, 0] + share * dx, route[leg, 1] + share * dy, math.atan2(dy, dx)


@portable
def pose_person(person: Record, place: tuple[float, float, float], stride_m: float, boxes: np.ndarray) -> None:
    size, trousers = np.float64(person["size"]), person["material"]
    swing_m = 0.12 * size * math.sin(2 * math.pi * stride_m / STRIDE_M)
    for leg in range(2):
        side = 2 * leg - 1
        ankle = sc.offset(place, side * swing_m, side * 0.09 * size)
        sc.set_box(boxes[leg], ankle, (0.06 * size, 0.055 * size), (0.08, 0.85 * size), trousers, sc.BOX)
        shoe = sc.offset(ankle, 0.05 * size, 0.0)
        sc.set_box(boxes[2 + leg], shoe, (0.12 * size, 0.05 * size), (0.0, 0.08), trousers + 1, sc.BOX)
    sc.set_box(boxes[4], place, (0.12 * size, 0.21 * size), (0.85 * size, 1.6 * size), trousers + 2, sc.BOX)


@portable
def walk(robot: Record, scene: sc.Scenes, movers: np.ndarray, seconds: float) -> None:
    for number in range(scene.info[0]["people"]):
        person, sign = scene.people[number], robot["walk_sign"][number]
        step_m, last = person["speed_mps"] * seconds, person["waypoints"] - 1.0
        x, y, _ = on_route(person, robot["walked"][number])
        ahead = min(max(robot["walked"][number] + sign * step_m / (2.1 * sc.GRID_M), 0.0), last)
        next_x, next_y, yaw = on_route(person, ahead)
        apart_m = math.hypot(next_x - robot["x"], next_y - robot["y"])
        if apart_m < PAUSE_M and apart_m < math.hypot(x - robot["x"], y - robot["y"]):
            robot["waited_s"][number] += seconds
        else:
            x, y, robot["walked"][number], robot["waited_s"][number] = next_x, next_y, ahead, 0.0
            if apart_m > STILL_LEGS_M:
                robot["stride_m"][number] += step_m
                robot["walk_yaw"][number] = yaw if sign > 0 else yaw + math.pi
        if robot["waited_s"][number] > PATIENCE_S or robot["walked"][number] == (last if sign > 0 else 0.0):
            robot["walk_sign"][number], robot["waited_s"][number] = -sign, 0.0
        place = x, y, robot["walk_yaw"][number]
        pose_person(person, place, robot["stride_m"][number], movers[number * sc.PERSON_BOXES :])
