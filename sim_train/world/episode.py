"""Sets an episode in a furnished office: decoy, target, a start that provably reaches it, and people's routes."""

import math

import numpy as np

from sim_train.kernels import Record, jitable
from sim_train.world import palette, paths
from sim_train.world import scene as sc
from sim_train.world.chance import below, chance, uniform, whole_in

PYRAMID_HALF_M = 0.175
PYRAMID_HEIGHT_M = 0.40
PYRAMID_CLEAR_CM = 30
START_CLEAR_CM = 45
# A roomy cell this near the target has no wall between them, and is well within the distance for a claim.
ARRIVED_M = 0.62


@jitable
def free_spot(scene: sc.Scenes, taken: np.ndarray, span_m: float) -> tuple[float, float]:
    """Room for a pyramid, within `span_m` of the middle of the grids. NaN if there is none."""
    info = scene.info[0]
    for _ in range(200):
        x = info["origin_x"] + info["size_x"] / 2 + uniform(-1, 1) * min(span_m, info["size_x"] / 2)
        y = info["origin_y"] + info["size_y"] / 2 + uniform(-1, 1) * min(span_m, info["size_y"] / 2)
        i, j = sc.cell_at(scene, x, y)
        if scene.clearance_cm[i, j] >= PYRAMID_CLEAR_CM and not taken[i, j]:
            return sc.cell_centre(scene, i, j)
    return math.nan, math.nan


@jitable
def add_pyramid(scene: sc.Scenes, at: tuple[float, float], material: int, robot_height_m: float) -> None:
    half_m, top_m = PYRAMID_HALF_M * uniform(0.85, 1.15), PYRAMID_HEIGHT_M * uniform(0.85, 1.15)
    sc.add_box(scene, (at[0], at[1], uniform(-math.pi, math.pi)), (half_m, half_m), (0.0, top_m), material, sc.PYRAMID)
    paths.stamp_clearance(scene, scene.info[0]["boxes"] - 1, robot_height_m)


@jitable
def choose_start(scene: sc.Scenes, rules: Record, roomy_mm: np.ndarray, shortest_mm: np.ndarray) -> tuple[int, int]:
    """A cell with a roomy way to the target, at a distance that the preset allows, or (-1, -1)."""
    candidates, chosen = 0, (-1, -1)
    for i in range(0, len(roomy_mm), 2):
        for j in range(0, len(roomy_mm), 2):
            path_m = shortest_mm[i, j] / 1000
            reachable = roomy_mm[i, j] < paths.UNREACHED_MM and scene.clearance_cm[i, j] >= START_CLEAR_CM
            if reachable and rules["path_m"][0] <= path_m <= rules["path_m"][1]:
                candidates += 1
                if chance(1 / candidates):
                    chosen = i, j
    return chosen


@jitable
def plan_walk(scene: sc.Scenes, person: Record, taken: np.ndarray) -> bool:
    """A route between two spots of open floor, which begins well away from the robot."""
    goal, (x, y) = free_spot(scene, taken, math.inf), free_spot(scene, taken, math.inf)
    if math.isnan(goal[0] + x) or math.hypot(x - scene.info[0]["start_x"], y - scene.info[0]["start_y"]) < 1.2:
        return False
    distance_mm = paths.distances_mm(scene, goal, 0.05, paths.ROOMY_CM)
    i, j = sc.cell_at(scene, x, y)
    if not 2000 < distance_mm[i, j] < paths.UNREACHED_MM:
        return False
    count, last = 0, len(distance_mm) - 1
    while count < sc.WAYPOINTS and distance_mm[i, j] > 0:
        person["route"][count, 0], person["route"][count, 1] = sc.cell_centre(scene, i, j)
        count += 1
        best = i, j
        for move in paths.MOVES:
            other = min(max(i + move[0], 0), last), min(max(j + move[1], 0), last)
            if distance_mm[other] < distance_mm[best]:
                best = other
        i, j = best
    person["waypoints"], person["speed_mps"], person["size"] = count, uniform(0.4, 1.2), uniform(0.8, 1.15)
    return True


@jitable
def set_episode(
    scene: sc.Scenes, rules: Record, room_at: np.ndarray, taken: np.ndarray, span_m: float, joined_share: float
) -> bool:
    """False if the office has no such episode, or if under `joined_share` of its roomy floor reaches the target."""
    info, clearance_cm = scene.info[0], scene.clearance_cm
    decoy = free_spot(scene, taken, math.inf)
    if math.isnan(decoy[0]):
        return False
    add_pyramid(scene, decoy, palette.DECOY, rules["robot_height_m"])
    fixed_start = (-1, -1)
    if rules["fixed_seed"] >= 0:
        for _ in range(1000):
            fixed_start = below(len(taken)), below(len(taken))
            if clearance_cm[fixed_start] >= START_CLEAR_CM:
                break
    info["start_yaw"] = uniform(-math.pi, math.pi)
    if rules["fixed_seed"] >= 0:
        np.random.seed(info["target_seed"])
    target = free_spot(scene, taken, span_m)
    if math.isnan(target[0]):
        return False
    add_pyramid(scene, target, palette.TARGET, rules["robot_height_m"])
    roomy_mm = paths.distances_mm(scene, target, ARRIVED_M, paths.ROOMY_CM)
    if (roomy_mm < paths.UNREACHED_MM).sum() < joined_share * (clearance_cm >= paths.ROOMY_CM).sum():
        return False
    shortest_mm = paths.distances_mm(scene, target, ARRIVED_M, paths.FITS_CM)
    start = fixed_start if fixed_start[0] >= 0 else choose_start(scene, rules, roomy_mm, shortest_mm)
    if start[0] < 0 or roomy_mm[start] == paths.UNREACHED_MM or shortest_mm[start] < 1000 * rules["path_m"][0]:
        return False
    if clearance_cm[start] < START_CLEAR_CM:
        return False
    info["start_x"], info["start_y"] = sc.cell_centre(scene, start[0], start[1])
    info["target_x"], info["target_y"] = target
    info["shortest_m"] = shortest_mm[start] / 1000
    info["other_room"] = room_at[start] != room_at[sc.cell_at(scene, target[0], target[1])]
    for i in range(len(roomy_mm)):
        for j in range(len(roomy_mm)):
            scene.distance_cm[i, j] = min(roomy_mm[i, j] // 10, sc.UNREACHABLE_CM)
    info["people"], wanted = 0, whole_in(rules["people"])
    for _ in range(10 * wanted):
        if info["people"] < wanted and plan_walk(scene, scene.people[info["people"]], taken):
            scene.people[info["people"]]["material"] = palette.CLOTHES + 3 * info["people"]
            info["people"] += 1
    if not chance(rules["target_share"]):
        info["boxes"] -= 1  # the target is the last box
    return info["people"] == wanted
