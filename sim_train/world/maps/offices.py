"""Draws episodes from a building. An episode is fixed by the map and its seed."""

import functools
from pathlib import Path

import numpy as np

from policy.errors import InputError
from sim_train.kernels import WORLD_SOURCES, as_record, compiled, jitable
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world.chance import below, chance
from sim_train.world.furniture import catalogue
from sim_train.world.generate import ATTEMPTS, begin, populate
from sim_train.world.maps.building import Building, raise_building
from sim_train.world.maps.reading import read_map
from sim_train.world.presets import Preset, WorldSettings
from sim_train.world.rooms import NOT_FLOOR

EPISODES = Preset(path_m=(2, 10), max_steps=1500, boxes=1536)  # those boxes come on top of the walls
SPAN_M = 1.2  # from the middle of the window to the target, at most
HALF_WINDOW = round((EPISODES.path_m[1] + SPAN_M) / sc.GRID_M)  # so that every way of that length lies on the grids
TILE_M = 3.0


@jitable
def cut_window(scene: sc.Scenes, building: Building, spot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres the scene's grids on a spot, and returns that part of the building's `room_at` and `keep_clear`."""
    info, (columns, rows) = scene.info[0], building.room_at.shape
    half_i, half_j = min(HALF_WINDOW, max(spot[0], columns - spot[0])), min(HALF_WINDOW, max(spot[1], rows - spot[1]))
    low_i, low_j = spot[0] - half_i, spot[1] - half_j
    info["origin_x"] = building.corner_m[0] + low_i * sc.GRID_M
    info["origin_y"] = building.corner_m[1] + low_j * sc.GRID_M
    info["size_x"], info["size_y"] = 2 * half_i * sc.GRID_M, 2 * half_j * sc.GRID_M
    room_at = np.full(scene.clearance_cm.shape, NOT_FLOOR, np.int16)
    keep_clear = np.zeros(room_at.shape, np.bool_)
    for i in range(max(low_i, 0), min(spot[0] + half_i, columns)):
        for j in range(max(low_j, 0), min(spot[1] + half_j, rows)):
            room_at[i - low_i, j - low_j] = building.room_at[i, j]
            keep_clear[i - low_i, j - low_j] = building.keep_clear[i, j]
    # Too small a gap for furniture, but without it the target would never stand in a corridor or a small room.
    keep_clear[half_i - 1 : half_i + 2, half_j - 1 : half_j + 2] = False
    return room_at, keep_clear


@jitable
def raise_walls(scene: sc.Scenes, walls: np.ndarray) -> None:
    """Copies in the whole building's walls, with a paint for each room."""
    paints = [palette.WALLS + below(palette.FAMILY) for _ in range(64)]
    for number in range(len(walls)):
        scene.boxes[number] = walls[number]
        box = scene.boxes[number]
        box["top"], box["material"] = scene.info[0]["ceiling_m"], paints[box["material"] % len(paints)]
    scene.info[0]["boxes"] = len(walls)


@jitable
def regroup(scene: sc.Scenes, first: int) -> None:
    """Lists the furniture tile by tile, so that most of it is ruled out by groups. The pyramids stay last."""
    info = scene.info[0]
    boxes = scene.boxes[first : max(info["boxes"] - 2, first)].copy()
    keys = np.empty(len(boxes), np.int64)
    for number, box in enumerate(boxes):
        strip, along = int((box["x"] - info["origin_x"]) / TILE_M), int((box["y"] - info["origin_y"]) / sc.GRID_M)
        keys[number] = strip * 4096 + (along if strip % 2 else -along)
    for number, old in enumerate(np.argsort(keys)):
        scene.boxes[first + number] = boxes[old]
    sc.bound_groups(scene)


@compiled((*WORLD_SOURCES, "sim_train/world/maps/offices.py"))
def make_episode(scene: sc.Scenes, seed: int, all_rules: np.ndarray, pieces: np.ndarray, building: Building) -> bool:
    rules = all_rules[0]
    np.random.seed(seed)
    panels = chance(rules["panel_share"])
    for _ in range(ATTEMPTS):
        begin(scene, rules, seed)
        grids = cut_window(scene, building, building.spots[below(len(building.spots))])
        raise_walls(scene, building.walls)
        if populate(scene, rules, pieces, grids, panels, SPAN_M, 0.0):
            regroup(scene, len(building.walls))
            return True
    return False


@functools.lru_cache(maxsize=8)
def load_building(path: Path) -> Building:
    raster = read_map(path)
    try:
        return raise_building(raster)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


class MapOffices:
    """The generator of a map."""

    def __init__(self, path: Path, settings: WorldSettings) -> None:
        self._path, self._rules, self._pieces = path, as_record(EPISODES, settings), catalogue()
        self.building = load_building(path.absolute())
        self.boxes = len(self.building.walls) + EPISODES.boxes
        self.cells = 2 * min(HALF_WINDOW, max(self.building.room_at.shape)) + 1

    def fill(self, scenes: sc.Scenes, slot: int, seed: int) -> None:
        if not make_episode(sc.scene_at(scenes, slot), seed, self._rules, self._pieces, self.building):
            raise InputError(f"{self._path}: its free space has no room for an episode of 2 m; check `resolution`")
