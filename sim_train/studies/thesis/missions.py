"""The episodes of training: ordinary ones, easy missions, and hindsight replays of those that ran out of time."""

import math
import random
from collections.abc import Iterator

import numpy as np

from sim_train.kernels import WORLD_SOURCES, compiled
from sim_train.sim.batch import generator_of
from sim_train.studies.thesis.settings import SIM
from sim_train.world import paths
from sim_train.world import scene as sc
from sim_train.world.episode import PYRAMID_CLEAR_CM, START_CLEAR_CM
from sim_train.world.lighting import bake_light

SOURCES = (*WORLD_SOURCES, "sim_train/studies/thesis/missions.py")
DETOUR_M = 1.0  # a head start lies on a way to the target that is at most this much longer than the shortest
ASKEW_RAD = 1.0  # and faces along it, give or take this


def has_room(scene: sc.Scenes, x: float, y: float) -> bool:
    """Whether the target could stand here, as clear of things and of the robot's start as any other target."""
    info = scene.info[0]
    from_start_m = math.hypot(x - info["start_x"], y - info["start_y"]) - sc.radius_m(scene.boxes[info["boxes"] - 1])
    return scene.clearance_cm[sc.cell_at(scene, x, y)] >= PYRAMID_CLEAR_CM and 100 * from_start_m >= START_CLEAR_CM


@compiled(SOURCES)
def move_target(scene: sc.Scenes, x: float, y: float) -> None:
    """Its shadow goes with it. The grids of distances do not, as the thesis's rewards never read them."""
    info = scene.info[0]
    target = scene.boxes[info["boxes"] - 1]
    info["target_x"], info["target_y"], target["x"], target["y"] = x, y, x, y
    sc.bound_groups(scene)
    np.random.seed(info["seed"])
    bake_light(scene)


@compiled(SOURCES)
def way_to_target(scene: sc.Scenes) -> np.ndarray:
    """The cells (count, 2) between the start and the target in which the robot has room."""
    info = scene.info[0]
    gone_mm = paths.distances_mm(scene, (info["start_x"], info["start_y"]), sc.GRID_M / 2, paths.ROOMY_CM)
    whole_mm = gone_mm + 10 * scene.distance_cm.astype(np.int64)
    return np.argwhere(whole_mm <= whole_mm.min() + 1000 * DETOUR_M)


def give_head_start(scene: sc.Scenes, reach_m: float) -> None:
    """Moves the start along the way, to between half and all of `reach_m` from the target, unless it is nearer."""
    info = scene.info[0]
    chance, cells = random.Random(int(info["seed"])), way_to_target(scene)
    wanted_cm, left_cm = 100 * reach_m * chance.uniform(0.5, 1), scene.distance_cm[tuple(cells.T)]
    if wanted_cm < scene.distance_cm[sc.cell_at(scene, info["start_x"], info["start_y"])]:
        wanted_cm = max(wanted_cm, left_cm.min() + 20.0)
        cell = cells[chance.choice(abs(left_cm - wanted_cm).argsort(kind="stable")[:10].tolist())]
        ahead = cells[np.where(np.hypot(*(cells - cell).T) * sc.GRID_M < 0.5, left_cm, np.inf).argmin()] - cell
        info["start_x"], info["start_y"] = sc.cell_centre(scene, *cell)
        info["start_yaw"] = math.atan2(ahead[1], ahead[0]) + chance.uniform(-ASKEW_RAD, ASKEW_RAD)


class Missions:
    """A generator of offices for a `Batch`. Its owner sets `easy` and `reach_m` as training goes on."""

    def __init__(self, seeds: Iterator[int]) -> None:
        self._offices, self._seeds = generator_of(SIM), seeds
        self.boxes, self.cells = self._offices.boxes, self._offices.cells
        self.easy, self.reach_m = False, math.inf
        self._again: dict[int, tuple[np.void, float, float]] = {}

    def redo(self, slot: int, scene: sc.Scenes, x: float, y: float) -> None:
        """The slot's next episode is its last one again, with the target at (x, y)."""
        self._again[slot] = scene.info[0].copy(), x, y

    def fill(self, scenes: sc.Scenes, slot: int, seed: int) -> None:
        scene = sc.scene_at(scenes, slot)
        if slot in self._again:
            info, x, y = self._again.pop(slot)
            self._offices.fill(scenes, slot, int(info["seed"]))
            scene.info[0] = info
            move_target(scene, x, y)
            return
        self._offices.fill(scenes, slot, seed)
        while self.easy and scene.info[0]["other_room"]:
            self._offices.fill(scenes, slot, next(self._seeds))
        if self.reach_m < math.inf:
            give_head_start(scene, self.reach_m)
