"""Where the robot fits, and how far it is from there to a goal."""

import math

import numpy as np

from policy import body
from sim_train.kernels import Record, jitable, portable
from sim_train.world import scene as sc

MAX_CLEARANCE_CM = 50
FITS_CM = 18  # the robot's radius
ROOMY_CM = 28  # a way that the guard allows too
HEADROOM_M = 0.07

MOVES = np.array([(i, j) for i in range(-2, 3) for j in range(-2, 3) if math.gcd(i, j) == 1])  # 16 directions
MOVES_MM = np.rint(1000 * sc.GRID_M * np.hypot(*MOVES.T)).astype(np.int64)
UNREACHED_MM = 2**30


@portable
def is_in_the_way(box: Record, robot_height_m: float) -> bool:
    return box["shape"] == sc.PIT or (box["bottom"] < robot_height_m and box["top"] > body.CLIMBS_M)


@jitable
def cells_round(scene: sc.Scenes, box: Record, margin_m: float) -> tuple[int, int, int, int]:
    """The bounds, ends included, of the cells within a margin of a box."""
    reach_x = abs(box["cos"]) * box["half_x"] + abs(box["sin"]) * box["half_y"] + margin_m
    reach_y = abs(box["sin"]) * box["half_x"] + abs(box["cos"]) * box["half_y"] + margin_m
    low_i, low_j = sc.cell_at(scene, box["x"] - reach_x, box["y"] - reach_y)
    high_i, high_j = sc.cell_at(scene, box["x"] + reach_x, box["y"] + reach_y)
    return low_i, high_i, low_j, high_j


@jitable
def stamp_clearance(scene: sc.Scenes, first_box: int, robot_height_m: float) -> None:
    """Lowers the clearance round the boxes from `first_box` on."""
    clearance_cm = scene.clearance_cm
    for box in scene.boxes[first_box : scene.info[0]["boxes"]]:
        if is_in_the_way(box, robot_height_m + HEADROOM_M):
            low_i, high_i, low_j, high_j = cells_round(scene, box, MAX_CLEARANCE_CM / 100)
            for i in range(low_i, high_i + 1):
                for j in range(low_j, high_j + 1):
                    x, y = sc.cell_centre(scene, i, j)
                    clearance_cm[i, j] = min(int(clearance_cm[i, j]), int(100 * sc.gap_m(box, x, y)))


@jitable
def distances_mm(scene: sc.Scenes, goal: tuple[float, float], goal_m: float, least_cm: int) -> np.ndarray:
    """The length of the way from each cell to `goal`, through cells with at least `least_cm` of clearance.

    Ways end at the roomy cells within `goal_m`, and go straight on from there.
    """
    clearance_cm = scene.clearance_cm
    cells = len(clearance_cm)
    side = cells + 4  # a border of closed cells saves checking the bounds
    distance = np.full(side * side, -1, np.int32)  # closed cells stay below any distance
    queue, queued = np.empty(side * side, np.int32), np.zeros(side * side, np.bool_)
    head = waiting = 0
    for i in range(cells):
        for j in range(cells):
            if clearance_cm[i, j] >= least_cm:
                cell = (i + 2) * side + j + 2
                distance[cell] = UNREACHED_MM
                x, y = sc.cell_centre(scene, i, j)
                squared = (x - goal[0]) ** 2 + (y - goal[1]) ** 2
                if squared < goal_m * goal_m and clearance_cm[i, j] >= ROOMY_CM:
                    distance[cell], queue[waiting] = 1000 * math.sqrt(squared), cell
                    waiting += 1
    strides = MOVES[:, 0] * side + MOVES[:, 1]
    while waiting:
        cell, head, waiting = queue[head], (head + 1) % len(queue), waiting - 1
        queued[cell] = False
        here = distance[cell]
        for move in range(len(MOVES)):
            other = np.uint32(cell + strides[move])
            through = here + MOVES_MM[move]
            if through < distance[other]:
                distance[other] = through
                if not queued[other]:
                    queue[(head + waiting) % len(queue)], queued[other] = other, True
                    waiting += 1
    for cell in range(len(distance)):
        if distance[cell] < 0:
            distance[cell] = UNREACHED_MM
    return distance.reshape(side, side)[2:-2, 2:-2]
