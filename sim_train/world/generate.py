"""Makes offices. An office is fixed by its preset and seed."""

import math
from typing import Protocol

import numpy as np

from policy.errors import InputError
from sim_train.kernels import WORLD_SOURCES, Record, as_record, compiled, jitable
from sim_train.world import palette, paths
from sim_train.world import scene as sc
from sim_train.world.chance import chance, uniform
from sim_train.world.episode import set_episode
from sim_train.world.furnish import furnish
from sim_train.world.furniture import catalogue
from sim_train.world.lighting import bake_light, choose_light
from sim_train.world.presets import PRESETS, PresetName, WorldSettings
from sim_train.world.rooms import NOT_FLOOR, build_rooms

ATTEMPTS = 200
JOINED_SHARE = 0.85  # of the floor: furniture may shut off a corner, but not a part of the office
MAX_SEED = 2**32 - 1


class Generator(Protocol):
    boxes: int  # the room that a scene needs
    cells: int

    def fill(self, scenes: sc.Scenes, slot: int, seed: int) -> None:
        """Makes the office of this seed in a slot. Threads may fill different slots at once."""


@jitable
def begin(scene: sc.Scenes, rules: Record, seed: int) -> None:
    """Empties a scene, and draws its materials and light."""
    info = scene.info[0]
    info["seed"], info["boxes"], info["max_steps"] = seed, 0, rules["max_steps"]
    info["touch_wins"], info["ceiling_m"] = rules["fixed_seed"] >= 0, uniform(2.4, 3.1)
    palette.paint(scene, rules)
    choose_light(info)


@jitable
def populate(
    scene: sc.Scenes,
    rules: Record,
    pieces: np.ndarray,
    grids: tuple[np.ndarray, np.ndarray],
    panels: bool,
    span_m: float,
    joined_share: float,
) -> bool:
    """Turns bare walls into an episode, or returns false. `grids` are `room_at` and `keep_clear` of `build_rooms`."""
    room_at, keep_clear = grids
    clearance_cm, taken = scene.clearance_cm, keep_clear.copy()
    floor_m2 = 0.0
    for i in range(len(taken)):
        for j in range(len(taken)):
            clearance_cm[i, j] = 0 if room_at[i, j] == NOT_FLOOR else paths.MAX_CLEARANCE_CM
            floor_m2 += sc.GRID_M**2 * (room_at[i, j] != NOT_FLOOR)
    paths.stamp_clearance(scene, 0, rules["robot_height_m"])
    for i in range(len(taken)):
        for j in range(len(taken)):
            taken[i, j] |= clearance_cm[i, j] < 3
    walls = scene.info[0]["boxes"]
    furnish(scene, rules, pieces, floor_m2, panels, taken)
    paths.stamp_clearance(scene, walls, rules["robot_height_m"])
    if not set_episode(scene, rules, room_at, taken, span_m, joined_share):
        return False
    sc.bound_groups(scene)
    bake_light(scene)
    return True


@compiled(WORLD_SOURCES)
def make_office(scene: sc.Scenes, seed: int, all_rules: np.ndarray, pieces: np.ndarray) -> bool:
    rules = all_rules[0]
    np.random.seed(seed)
    panels = chance(rules["panel_share"]) and rules["fixed_seed"] < 0
    for _ in range(ATTEMPTS):
        if rules["fixed_seed"] >= 0:
            scene.info[0]["target_seed"] = np.random.randint(MAX_SEED)
            np.random.seed(int(rules["fixed_seed"]))
        begin(scene, rules, seed)
        room_at = np.full(scene.clearance_cm.shape, NOT_FLOOR, np.int16)
        keep_clear = np.zeros(room_at.shape, np.bool_)
        build_rooms(scene, rules, panels and chance(0.6), room_at, keep_clear)
        if populate(scene, rules, pieces, (room_at, keep_clear), panels, math.inf, JOINED_SHARE):
            return True
    return False


class Offices:
    """The generator of a preset."""

    def __init__(self, preset: PresetName, settings: WorldSettings) -> None:
        self._name, self._rules, self._pieces = preset, as_record(PRESETS[preset], settings), catalogue()
        self.boxes = PRESETS[preset].boxes
        self.cells = math.ceil(PRESETS[preset].side_m[1] / sc.GRID_M) + 1

    def fill(self, scenes: sc.Scenes, slot: int, seed: int) -> None:
        if not make_office(sc.scene_at(scenes, slot), seed, self._rules, self._pieces):
            raise InputError(f"no solvable `{self._name}` office came of seed {seed}; lower furnished_share")
