"""Takes the pyramids out of an office, and finds places for objects that leave it solvable."""

import math

import numpy as np

from sim_train.kernels import WORLD_SOURCES, compiled, jitable
from sim_train.world import palette, paths
from sim_train.world import scene as sc
from sim_train.world.chance import below, uniform
from sim_train.world.episode import ARRIVED_M, PYRAMID_CLEAR_CM
from sim_train.world.lighting import bake_light, light_materials
from sim_train.world.objects.shapes import POINTED
from sim_train.world.objects.things import COATS

SOURCES = (*WORLD_SOURCES, "sim_train/world/objects/*.py")
ATTEMPTS = 200
SOUGHT = 2  # the first objects are the target and its swap, and the robot can reach both
NEAREST_M = (2.0, 1.0)  # from the start by a roomy way: those two, and the rest
FARTHEST_M = 10.0
JOINED_SHARE = 0.8  # of the floor that could be reached before
WALKERS_M = 0.6  # from any person's route


@jitable
def clear_pyramids(scene: sc.Scenes, robot_height_m: float) -> None:
    """They are the last boxes. A cell with no clearance may be no floor at all, unless it lies under one."""
    info, clearance_cm = scene.info[0], scene.clearance_cm
    while scene.boxes[info["boxes"] - 1]["shape"] == sc.PYRAMID:
        info["boxes"] -= 1
    for box in scene.boxes[info["boxes"] : info["boxes"] + 2]:
        low_i, high_i, low_j, high_j = paths.cells_round(scene, box, paths.MAX_CLEARANCE_CM / 100)
        for i in range(low_i, high_i + 1):
            for j in range(low_j, high_j + 1):
                x, y = sc.cell_centre(scene, i, j)
                if clearance_cm[i, j] > 0 or sc.gap_m(box, x, y) < 0.01:
                    clearance_cm[i, j] = paths.MAX_CLEARANCE_CM
    paths.stamp_clearance(scene, 0, robot_height_m)


@jitable
def add_parts(scene: sc.Scenes, parts: np.ndarray, place: np.ndarray, role: int) -> None:
    for part in parts:
        x, y, yaw = sc.offset((place[0], place[1], place[2]), part[0], part[1])
        material, shape = palette.OBJECTS + COATS * role + min(int(part[6]), 2), sc.BOX
        if part[6] == POINTED:
            shape = sc.PYRAMID
        sc.add_box(scene, (x, y, yaw + part[7]), (part[2], part[3]), (part[4], part[5]), material, shape)


@jitable
def is_walked_on(scene: sc.Scenes, x: float, y: float) -> bool:
    for person in scene.people[: scene.info[0]["people"]]:
        for point in person["route"][: person["waypoints"]]:
            if math.hypot(point[0] - x, point[1] - y) < WALKERS_M:
                return True
    return False


@jitable
def any_place(scene: sc.Scenes, from_start_mm: np.ndarray, nearest_m: float) -> tuple[float, float]:
    """NaN if there is none."""
    for _ in range(len(from_start_mm) ** 2):
        i, j = below(len(from_start_mm)), below(len(from_start_mm))
        if scene.clearance_cm[i, j] >= PYRAMID_CLEAR_CM and nearest_m <= from_start_mm[i, j] / 1000 <= FARTHEST_M:
            x, y = sc.cell_centre(scene, i, j)
            if not is_walked_on(scene, x, y):
                return x, y
    return math.nan, math.nan


@jitable
def is_reached(scene: sc.Scenes, from_start_mm: np.ndarray, place: np.ndarray) -> bool:
    for i, j in np.argwhere(from_start_mm < paths.UNREACHED_MM):
        x, y = sc.cell_centre(scene, i, j)
        if (x - place[0]) ** 2 + (y - place[1]) ** 2 < ARRIVED_M * ARRIVED_M:
            return True
    return False


@compiled(SOURCES)
def find_places(scene: sc.Scenes, parts: np.ndarray, ends: np.ndarray, robot_height_m: float) -> np.ndarray:
    """x, y and yaw for each object, whose parts end at `ends`; none if there is no room. Only clearance is stamped.

    The first takes the pyramid's place if it fits there, so that the search is as long as the benchmark's.
    """
    info, places = scene.info[0], np.zeros((len(ends), 3))
    np.random.seed(info["seed"] ^ 0x5EED)
    clear_pyramids(scene, robot_height_m)
    bare_cm, furniture, start = scene.clearance_cm.copy(), info["boxes"], (info["start_x"], info["start_y"])
    before_mm = paths.distances_mm(scene, start, 0.05, paths.ROOMY_CM)
    for attempt in range(ATTEMPTS):
        scene.clearance_cm[:] = bare_cm
        for number in range(len(ends)):
            x, y = info["target_x"], info["target_y"]
            if number > 0 or attempt > ATTEMPTS // 4:
                x, y = any_place(scene, before_mm, NEAREST_M[int(number >= SOUGHT)])
            if math.isnan(x):
                break
            places[number] = x, y, uniform(-math.pi, math.pi)
            add_parts(scene, parts[ends[number - 1] if number else 0 : ends[number]], places[number], 0)
            paths.stamp_clearance(scene, furniture, robot_height_m)
            info["boxes"] = furniture
        else:
            after_mm = paths.distances_mm(scene, start, 0.05, paths.ROOMY_CM)
            share = (after_mm < paths.UNREACHED_MM).sum() / (before_mm < paths.UNREACHED_MM).sum()
            joined = share >= JOINED_SHARE * (1 - attempt / ATTEMPTS)  # a cramped office may lose more
            if joined and is_reached(scene, after_mm, places[0]) and is_reached(scene, after_mm, places[1]):
                return places
    return places[:0]


@compiled(SOURCES)
def refresh(scene: sc.Scenes) -> None:
    """After boxes or materials have changed."""
    sc.bound_groups(scene)
    light_materials(scene)


@compiled(SOURCES)
def stand(scene: sc.Scenes, parts: np.ndarray, ends: np.ndarray, places: np.ndarray) -> None:
    """Adds the objects' boxes, in the materials of their roles, which are already set."""
    for role in range(len(ends)):
        add_parts(scene, parts[ends[role - 1] if role else 0 : ends[role]], places[role], role)
    refresh(scene)


@compiled(SOURCES)
def seek(scene: sc.Scenes, x: float, y: float) -> None:
    """Makes a place the target's, and gives the floor the shadows of what now stands on it."""
    info = scene.info[0]
    start = sc.cell_at(scene, info["start_x"], info["start_y"])
    info["target_x"], info["target_y"] = x, y
    info["shortest_m"] = paths.distances_mm(scene, (x, y), ARRIVED_M, paths.FITS_CM)[start] / 1000
    scene.distance_cm[:] = np.minimum(
        paths.distances_mm(scene, (x, y), ARRIVED_M, paths.ROOMY_CM) // 10, sc.UNREACHABLE_CM
    )
    np.random.seed(info["seed"])
    bake_light(scene)
