"""Splits a rectangle into rooms, joins them with doorways, and raises the walls."""

import math

import numpy as np

from sim_train.kernels import Record, jitable
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world.chance import below, chance, either_sign, uniform, whole_in

MAX_ROOMS = 16
MIN_ROOM_M = 1.9
MIN_DOOR_M = 0.75
HALF_WALL_M = 0.05
JAMB_M = 0.15  # from a doorway to the middle of the wall across its end
DOOR_HEIGHT_M = 2.05
NOT_FLOOR = -1

# A room is [axis, (low, high)]. A wall, or a doorway in it, is a line: the axis that it cuts, where, from, to.


@jitable
def cut(rooms: np.ndarray, count: int, room: int, axis: int, at: float, walls: np.ndarray) -> None:
    """Cuts `room` in two. Its upper part becomes room number `count`."""
    rooms[count] = rooms[room]
    rooms[room, axis, 1] = rooms[count, axis, 0] = at
    wall = walls[count - 1]
    wall[0], wall[1], wall[2], wall[3] = axis, at, rooms[room, 1 - axis, 0], rooms[room, 1 - axis, 1]


@jitable
def split(size: tuple[float, float], wanted: int, corridors: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rooms, which of them are corridors, and the inner walls."""
    rooms, is_corridor, walls = np.zeros((MAX_ROOMS, 2, 2)), np.zeros(MAX_ROOMS, np.bool_), np.zeros((MAX_ROOMS, 4))
    rooms[0, 0, 1], rooms[0, 1, 1] = size
    count = 1
    for _ in range(400):
        if wanted == 1:
            break
        room = below(count)
        size_x, size_y = rooms[room, 0, 1] - rooms[room, 0, 0], rooms[room, 1, 1] - rooms[room, 1, 0]
        axis = 0 if chance(size_x**3 / (size_x**3 + size_y**3)) else 1
        width_m = uniform(1.3, 2.2) if corridors else 0.0
        low, high = rooms[room, axis, 0] + MIN_ROOM_M, rooms[room, axis, 1] - MIN_ROOM_M - width_m
        if is_corridor[room] or high < low or not chance(size_x * size_y / (size[0] * size[1]) * 2):
            continue
        at = uniform(low, high)
        cut(rooms, count, room, axis, at, walls)
        if corridors:
            is_corridor[count] = True
            cut(rooms, count + 1, count, axis, at + width_m, walls)
            count, corridors = count + 1, corridors - 1
        count, wanted = count + 1, wanted - 1
    return rooms[:count], is_corridor[:count], walls[: count - 1]


@jitable
def doorways(rooms: np.ndarray, is_corridor: np.ndarray) -> np.ndarray:
    """Enough doorways to join all the rooms, those on corridors first, and a few more."""
    count = len(rooms)
    doors, made, joined = np.zeros((count * count, 4)), 0, np.arange(count)
    pairs = np.random.permutation(count * count * 2)
    for turn in range(2 * len(pairs)):
        pair = pairs[turn % len(pairs)]
        axis, first, second = pair % 2, pair // 2 % count, pair // 2 // count
        on_corridor = is_corridor[first] or is_corridor[second]
        if rooms[first, axis, 1] != rooms[second, axis, 0] or on_corridor != (turn < len(pairs)):
            continue
        low = max(rooms[first, 1 - axis, 0], rooms[second, 1 - axis, 0])
        high = min(rooms[first, 1 - axis, 1], rooms[second, 1 - axis, 1])
        widest_m = high - low - 2 * JAMB_M
        if widest_m < MIN_DOOR_M or (joined[first] == joined[second] and not chance(0.35)):
            continue
        if chance(0.2) or (is_corridor[first] and is_corridor[second]):  # the whole wall
            low, high = low + HALF_WALL_M, high - HALF_WALL_M
        else:
            width_m = min(uniform(MIN_DOOR_M, 1.0) if chance(0.65) else uniform(1.0, 2.0), widest_m)
            low += JAMB_M + uniform(0, widest_m - width_m)
            high = low + width_m
        door = doors[made]
        door[0], door[1], door[2], door[3] = axis, rooms[first, axis, 1], low, high
        made += 1
        absorbed = joined[second]
        for room in range(count):
            if joined[room] == absorbed:
                joined[room] = joined[first]
    return doors[:made]


@jitable
def along(line: np.ndarray, at: float) -> tuple[float, float, float]:
    """The place on a line, facing along it."""
    return (line[1], at, math.pi / 2) if line[0] == 0 else (at, line[1], 0.0)


@jitable
def add_panel(scene: sc.Scenes, place: tuple[float, float, float], half_m: float, top_m: float, material: int) -> None:
    """Glass or a black board, which gives no depth, on a plinth and between posts, which do."""
    plinth_m = uniform(0.08, 0.16)
    sc.add_box(scene, place, (half_m, 0.03), (0.0, plinth_m), palette.METAL, sc.BOX)
    sc.add_box(scene, place, (half_m - 0.04, 0.01), (plinth_m, top_m), material, sc.BOX)
    for end in (-1, 1):
        post = sc.offset(place, end * (half_m - 0.02), 0.0)
        sc.add_box(scene, post, (0.02, 0.03), (plinth_m, top_m), palette.METAL, sc.BOX)


@jitable
def add_wall(
    scene: sc.Scenes, place: tuple[float, float, float], half_m: float, skirting_m: float, ragged: bool, material: int
) -> None:
    pieces = max(1, int(2 * half_m / uniform(0.5, 1.5))) if ragged else 1
    heights = (0.0, scene.info[0]["ceiling_m"])
    bulge_m = 0.0
    for piece in range(pieces):
        next_bulge_m = uniform(-0.12, 0.12) if piece < pieces - 1 else 0.0
        x, y, yaw = sc.offset(place, half_m * ((2 * piece + 1) / pieces - 1), (bulge_m + next_bulge_m) / 2)
        yaw += math.atan2(next_bulge_m - bulge_m, 2 * half_m / pieces)
        length_m = math.hypot(half_m / pieces, (next_bulge_m - bulge_m) / 2) + (0.02 if pieces > 1 else 0.0)
        sc.add_box(scene, (x, y, yaw), (length_m, HALF_WALL_M), heights, material, sc.WALL)
        if skirting_m > 0:
            sc.add_box(scene, (x, y, yaw), (length_m, HALF_WALL_M + 0.012), (0.0, skirting_m), palette.SKIRTING, sc.BOX)
        bulge_m = next_bulge_m


@jitable
def dress_doorway(scene: sc.Scenes, door: np.ndarray, material: int, keep_clear: np.ndarray) -> None:
    """A lintel, perhaps an open door, and floor on both sides that furniture leaves free."""
    middle, half_m = along(door, (door[2] + door[3]) / 2), (door[3] - door[2]) / 2
    for across in range(-14, 15):
        for step in range(-8, 9):
            x, y, _ = sc.offset(middle, step * 0.05, across * 0.05)
            keep_clear[sc.cell_at(scene, x, y)] = True
    if half_m > 0.6:
        return
    sc.add_box(scene, middle, (half_m, HALF_WALL_M), (DOOR_HEIGHT_M, scene.info[0]["ceiling_m"]), material, sc.BOX)
    if chance(0.4):
        end, side = either_sign(), either_sign()
        x, y, yaw = sc.offset(middle, end * (half_m + 0.025), side * (HALF_WALL_M + 0.025))
        opened = uniform(0.15, math.pi / 2)  # from lying against the wall
        leaf = sc.offset((x, y, yaw + math.atan2(side * math.sin(opened), end * math.cos(opened))), half_m, 0.0)
        if 0.5 < leaf[0] < scene.info[0]["size_x"] - 0.5 and 0.5 < leaf[1] < scene.info[0]["size_y"] - 0.5:
            sc.add_box(scene, leaf, (half_m, 0.02), (0.01, DOOR_HEIGHT_M), palette.DOOR, sc.BOX)


@jitable
def build_rooms(scene: sc.Scenes, rules: Record, glazed: bool, room_at: np.ndarray, keep_clear: np.ndarray) -> None:
    """Fills in the walls, the grid `room_at` of room numbers, and the grid `keep_clear`."""
    info, ragged = scene.info[0], rules["ragged"] > 0
    size = uniform(rules["side_m"][0], rules["side_m"][1]), uniform(rules["side_m"][0], rules["side_m"][1])
    info["origin_x"] = info["origin_y"] = 0.0
    info["size_x"], info["size_y"] = size
    rooms, is_corridor, inner = split(size, whole_in(rules["rooms"]), whole_in(rules["corridors"]))
    info["rooms"] = len(rooms) - is_corridor.sum()
    for room in range(len(rooms)):
        low_i, low_j = sc.cell_at(scene, rooms[room, 0, 0], rooms[room, 1, 0])
        high_i, high_j = sc.cell_at(scene, rooms[room, 0, 1], rooms[room, 1, 1])
        room_at[low_i:high_i, low_j:high_j] = room
    doors = doorways(rooms, is_corridor)
    skirting_m = uniform(0.05, 0.14) if chance(0.3 if ragged else 0.7) else 0.0
    for number in range(len(inner) + 4):
        axis, far = number % 2, number // 2 % 2
        wall = inner[number - 4] if number >= 4 else np.array((float(axis), far * size[axis], 0.0, size[1 - axis]))
        material, start = palette.WALLS + below(palette.FAMILY), wall[2]
        while start < wall[3]:
            end, found = wall[3], -1  # at the next doorway in this wall
            for door in range(len(doors)):
                if doors[door, 0] == wall[0] and doors[door, 1] == wall[1] and start <= doors[door, 2] < end:
                    end, found = doors[door, 2], door
            middle, half_m = along(wall, (start + end) / 2), (end - start) / 2
            if glazed and number >= 4 and half_m > 0.4 and chance(0.4):
                add_panel(scene, middle, half_m, info["ceiling_m"], palette.GLASS)
            else:
                add_wall(scene, middle, half_m, skirting_m, ragged, material)
            if found < 0:
                break
            dress_doorway(scene, doors[found], material, keep_clear)
            start = doors[found, 3]
    for _ in range(int(size[0] * size[1] * uniform(0, 0.2)) if ragged else 0):
        place = uniform(0.3, size[0] - 0.3), uniform(0.3, size[1] - 0.3), uniform(0, math.pi)
        half = uniform(0.03, 0.8 if chance(0.3) else 0.15), uniform(0.03, 0.15)
        if not keep_clear[sc.cell_at(scene, place[0], place[1])]:
            sc.add_box(scene, place, half, (0.0, info["ceiling_m"]), palette.WALLS + below(palette.FAMILY), sc.WALL)
