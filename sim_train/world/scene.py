"""What an office is: flat arrays that every renderer draws and that collisions use too.

Lengths are metres, z is up, and the floor is z = 0. Colours are packed as 0xBBGGRR.
"""

import math
from typing import NamedTuple

import numpy as np

from sim_train.kernels import Record, jitable, portable

# Shapes. All are upright and turned about z. A WALL is a box that hides all behind it, from floor to ceiling.
# A PYRAMID's faces +x, +y, -x, -y take four materials in a row. A PIT is a step down, square to the axes.
BOX, WALL, PYRAMID, PIT = range(4)

# Surfaces: what the sensor and the judge need to know of a pixel. BLACK and GLASS give no depth.
# Where there are several decoys, they count up from DECOY.
MATT, FLOOR, GLOSSY_FLOOR, BLACK, GLASS, TARGET, DECOY = range(7)
GLASS_OPACITY = 0.2

GROUP = 16  # boxes are listed near their neighbours, and each run of this many has a bounding circle
MATERIALS = 86
GRID_M = 0.1
LIGHT_CELLS = 256
MAX_PEOPLE = 3
PERSON_BOXES = 5
WAYPOINTS = 32
UNREACHABLE_CM = 65535

BOX_DTYPE = np.dtype(
    [(name, "f4") for name in ("x", "y", "half_x", "half_y", "cos", "sin", "bottom", "top")]
    + [("material", "u2"), ("shape", "u2")],
    align=True,
)
MATERIAL_DTYPE = np.dtype(
    [
        ("lit", "i8", 3),  # `colours` under the scene's light, baked for the built-in renderer
        ("colours", "i4", 3),  # mixed by the three weights of each texture pixel
        ("texture", "i4"),
        ("repeat_m", "f4"),  # the side of one copy of the texture; a pyramid's face holds exactly one
        ("surface", "u2"),
        ("glows", "u2"),  # a window or a ceiling: as bright whichever way it faces
    ],
    align=True,
)
PERSON_DTYPE = np.dtype(
    [("route", "f4", (WAYPOINTS, 2)), ("waypoints", "i4"), ("speed_mps", "f4"), ("size", "f4"), ("material", "i4")],
    align=True,
)
INFO_DTYPE = np.dtype(
    [(name, "i8") for name in ("seed", "target_seed", "boxes", "people", "rooms", "max_steps")]
    + [("other_room", "i8"), ("touch_wins", "i8")]
    + [(name, "f8") for name in ("origin_x", "origin_y", "size_x", "size_y", "ceiling_m")]  # what the grids cover
    + [(name, "f8") for name in ("start_x", "start_y", "start_yaw", "target_x", "target_y", "shortest_m")]
    + [("to_light", "f8", 3), ("light_colour", "f8", 3), ("ambient", "f8"), ("gloss", "f8"), ("light_cell_m", "f8")],
    align=True,
)


class Scenes(NamedTuple):
    """A batch of offices, each in a slot along the first axis.

    `scene_at` gives one office, without that axis but for `info`, since numba cannot hold a bare record in a tuple.
    """

    info: np.ndarray
    boxes: np.ndarray
    groups: np.ndarray  # (groups, 3): x, y, radius
    materials: np.ndarray  # 0 is the floor's and 1 the ceiling's
    people: np.ndarray
    light: np.ndarray  # pools of light and shadows on the floor, baked for the built-in renderer
    clearance_cm: np.ndarray  # [x, y]: from each cell's centre to the nearest thing that the robot could hit
    distance_cm: np.ndarray  # [x, y]: to the target, along a way that keeps clear of things


def allocate_scenes(slots: int, boxes: int, cells: int) -> Scenes:
    groups = -(-boxes // GROUP)
    return Scenes(
        np.zeros(slots, INFO_DTYPE),
        np.zeros((slots, groups * GROUP), BOX_DTYPE),
        np.zeros((slots, groups, 3), np.float32),
        np.zeros((slots, MATERIALS), MATERIAL_DTYPE),
        np.zeros((slots, MAX_PEOPLE), PERSON_DTYPE),
        np.zeros((slots, LIGHT_CELLS, LIGHT_CELLS), np.uint8),
        np.zeros((slots, cells, cells), np.uint8),
        np.zeros((slots, cells, cells), np.uint16),
    )


@portable
def scene_at(scenes: Scenes, slot: int) -> Scenes:
    return Scenes(
        scenes.info[slot : slot + 1],
        scenes.boxes[slot],
        scenes.groups[slot],
        scenes.materials[slot],
        scenes.people[slot],
        scenes.light[slot],
        scenes.clearance_cm[slot],
        scenes.distance_cm[slot],
    )


@portable
def set_box(
    box: Record,
    place: tuple[float, float, float],
    half: tuple[float, float],
    heights: tuple[float, float],
    material: int,
    shape: int,
) -> None:
    """`place` is x, y and yaw; `heights` are bottom and top."""
    box["x"], box["y"], box["cos"], box["sin"] = place[0], place[1], math.cos(place[2]), math.sin(place[2])
    box["half_x"], box["half_y"] = half
    box["bottom"], box["top"] = heights
    box["material"], box["shape"] = material, shape


@jitable
def add_box(
    scene: Scenes,
    place: tuple[float, float, float],
    half: tuple[float, float],
    heights: tuple[float, float],
    material: int,
    shape: int,
) -> None:
    if scene.info[0]["boxes"] == len(scene.boxes):
        raise ValueError("a scene has more boxes than its preset allows")
    set_box(scene.boxes[scene.info[0]["boxes"]], place, half, heights, material, shape)
    scene.info[0]["boxes"] += 1


@portable
def offset(place: tuple[float, float, float], forward_m: float, left_m: float) -> tuple[float, float, float]:
    x, y, yaw = place
    cos, sin = math.cos(yaw), math.sin(yaw)
    return x + forward_m * cos - left_m * sin, y + forward_m * sin + left_m * cos, yaw


@portable
def to_local(box: Record, dx: float, dy: float) -> tuple[float, float]:
    """A vector in the box's own axes."""
    return dx * box["cos"] + dy * box["sin"], dy * box["cos"] - dx * box["sin"]


@portable
def gap_m(box: Record, x: float, y: float) -> float:
    """The distance from a point to the box's footprint."""
    local_x, local_y = to_local(box, x - box["x"], y - box["y"])
    beyond_x, beyond_y = max(abs(local_x) - box["half_x"], 0.0), max(abs(local_y) - box["half_y"], 0.0)
    return math.sqrt(beyond_x * beyond_x + beyond_y * beyond_y)


@portable
def radius_m(box: Record) -> float:
    return math.sqrt(box["half_x"] * box["half_x"] + box["half_y"] * box["half_y"])


@portable
def cell_at(scene: Scenes, x: float, y: float) -> tuple[int, int]:
    """The nearest cell of the grids."""
    last = scene.clearance_cm.shape[0] - 1
    i, j = int((x - scene.info[0]["origin_x"]) / GRID_M), int((y - scene.info[0]["origin_y"]) / GRID_M)
    return min(max(i, 0), last), min(max(j, 0), last)


@portable
def cell_centre(scene: Scenes, i: int, j: int) -> tuple[float, float]:
    return scene.info[0]["origin_x"] + (i + 0.5) * GRID_M, scene.info[0]["origin_y"] + (j + 0.5) * GRID_M


@jitable
def bound_groups(scene: Scenes) -> None:
    for first in range(0, scene.info[0]["boxes"], GROUP):
        boxes = scene.boxes[first : min(first + GROUP, scene.info[0]["boxes"])]
        x = y = radius = 0.0
        for box in boxes:
            x, y = x + box["x"] / len(boxes), y + box["y"] / len(boxes)
        for box in boxes:
            radius = max(radius, math.sqrt((box["x"] - x) ** 2 + (box["y"] - y) ** 2) + radius_m(box))
        circle = scene.groups[first // GROUP]
        circle[0], circle[1], circle[2] = x, y, radius + 0.001
