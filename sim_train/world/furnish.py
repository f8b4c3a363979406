"""Puts furniture, panels, posters, windows and perhaps a step down between walls that already stand."""

import math

import numpy as np

from sim_train.kernels import Record, jitable
from sim_train.world import palette, paths
from sim_train.world import scene as sc
from sim_train.world.chance import below, chance, either_sign, uniform
from sim_train.world.furniture import MAX_PARTS
from sim_train.world.rooms import add_panel

Place = tuple[float, float, float]
WALL_GAP_M = 0.07


@jitable
def is_on_grids(scene: sc.Scenes, x: float, y: float, margin_m: float) -> bool:
    info = scene.info[0]
    x, y = x - info["origin_x"], y - info["origin_y"]
    return -margin_m < x < info["size_x"] + margin_m and -margin_m < y < info["size_y"] + margin_m


@jitable
def claim_floor(scene: sc.Scenes, taken: np.ndarray, place: Place, half: tuple[float, float]) -> bool:
    """Marks a footprint as taken, if all of it is free."""
    footprint = scene.boxes[scene.info[0]["boxes"]]  # the next box, which is not in use yet
    sc.set_box(footprint, place, half, (0.0, 0.0), 0, sc.BOX)
    low_i, high_i, low_j, high_j = paths.cells_round(scene, footprint, 0.05)
    if not is_on_grids(scene, place[0], place[1], 0.0) or taken[sc.cell_at(scene, place[0], place[1])]:
        return False
    for marking in (False, True):
        for i in range(low_i, high_i + 1):
            for j in range(low_j, high_j + 1):
                x, y = sc.cell_centre(scene, i, j)
                if sc.gap_m(footprint, x, y) < 0.03:
                    if not marking and taken[i, j]:
                        return False
                    if marking:
                        taken[i, j] = True
    return True


@jitable
def anywhere(scene: sc.Scenes) -> Place:
    info = scene.info[0]
    x, y = info["origin_x"] + uniform(0, info["size_x"]), info["origin_y"] + uniform(0, info["size_y"])
    return x, y, uniform(-math.pi, math.pi)


@jitable
def by_a_wall(scene: sc.Scenes, walls: np.ndarray, out_m: float, half_m: float) -> Place:
    """A place `out_m` from a wall and facing away from it, for a thing that reaches `half_m` along it."""
    wall = scene.boxes[walls[below(len(walls))]]
    side, slack_m = either_sign(), max(wall["half_x"] - half_m, 0.0)
    middle = np.float64(wall["x"]), np.float64(wall["y"]), np.float64(math.atan2(wall["sin"], wall["cos"]))
    x, y, yaw = sc.offset(middle, uniform(-slack_m, slack_m), side * (wall["half_y"] + out_m))
    return x, y, yaw + side * math.pi / 2


@jitable
def long_walls(scene: sc.Scenes, least_half_m: float) -> np.ndarray:
    """The walls on the grids, each listed once for every metre of its length."""
    info = scene.info[0]
    walls = []
    for number in range(info["boxes"]):
        box = scene.boxes[number]
        if box["shape"] == sc.WALL and box["half_x"] > least_half_m and is_on_grids(scene, box["x"], box["y"], 0.2):
            for _ in range(int(2 * box["half_x"]) + 1):
                walls.append(number)
    return np.array(walls)


@jitable
def hang_pictures(scene: sc.Scenes, floor_m2: float) -> None:
    walls = long_walls(scene, 0.55)
    for number in range(int(floor_m2 * uniform(0.05, 0.25)) if len(walls) else 0):
        if scene.info[0]["boxes"] + 2 * MAX_PARTS > len(scene.boxes):
            break
        half_m, bottom_m, window = uniform(0.15, 0.5), uniform(0.15, 1.2), chance(0.25)
        material = palette.WINDOW if window else palette.PRINTS + below(palette.FAMILY)
        heights = bottom_m, bottom_m + (1.1 if window else uniform(0.3, 0.9))
        thickness_m = 0.004 + 0.001 * (number % 8)  # so that two which overlap have an order
        sc.add_box(scene, by_a_wall(scene, walls, 0.0, half_m), (thickness_m, half_m), heights, material, sc.BOX)


@jitable
def add_piece(scene: sc.Scenes, piece: Record, place: Place, stretch: tuple[float, float, float]) -> None:
    member = below(palette.FAMILY)
    for part in piece["parts"][: piece["count"]]:
        x, y, yaw = sc.offset(place, part[0] * stretch[0], part[1] * stretch[1])
        half, heights = (part[2] * stretch[0], part[3] * stretch[1]), (part[4] * stretch[2], part[5] * stretch[2])
        if piece["count"] <= 3 and part[4] > 0:  # the cartons of a stack differ
            member = below(palette.FAMILY)
        sc.add_box(scene, (x, y, yaw + part[7]), half, heights, int(part[6]) + member, sc.BOX)


@jitable
def furnish(
    scene: sc.Scenes, rules: Record, pieces: np.ndarray, floor_m2: float, panels: bool, taken: np.ndarray
) -> None:
    """`taken` is the grid of cells where nothing may be put. Each piece's footprint is added to it."""
    walls = long_walls(scene, 0.2)
    for _ in range(30 if chance(rules["step_share"]) else 0):
        (x, y, _), half = anywhere(scene), (uniform(0.4, 0.9), uniform(0.4, 0.9))
        if claim_floor(scene, taken, (x, y, 0.0), half):
            sc.add_box(scene, (x, y, 0.0), half, (-uniform(0.13, 0.4), 0.0), palette.FLOOR, sc.PIT)
            break
    wanted_panels = 1 + below(2) if panels else 0
    for _ in range(30):
        place, half_m = anywhere(scene), uniform(0.3, 0.7)
        if wanted_panels and claim_floor(scene, taken, place, (half_m, 0.06)):
            add_panel(scene, place, half_m, uniform(0.7, 1.7), palette.BLACK if chance(0.6) else palette.GLASS)
            wanted_panels -= 1
    wanted_m2 = floor_m2 * uniform(rules["furnished_share"][0], rules["furnished_share"][1])
    for _ in range(int(floor_m2)):
        if wanted_m2 <= 0 or scene.info[0]["boxes"] + 2 * MAX_PARTS > len(scene.boxes):
            break
        piece, stretch = pieces[below(len(pieces))], (uniform(0.9, 1.1), uniform(0.9, 1.1), uniform(0.94, 1.06))
        half = piece["half_x"] * stretch[0], piece["half_y"] * stretch[1]
        against_wall = len(walls) > 0 and chance(piece["wall_share"])
        for _ in range(20):
            place = by_a_wall(scene, walls, half[0] + WALL_GAP_M, half[1]) if against_wall else anywhere(scene)
            if claim_floor(scene, taken, place, half):
                add_piece(scene, piece, place, stretch)
                wanted_m2 -= 4 * half[0] * half[1]
                break
    hang_pictures(scene, floor_m2)
