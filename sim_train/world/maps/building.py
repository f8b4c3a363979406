"""Turns a map's free cells into a building: its floor, walls, rooms and passages."""

from typing import NamedTuple

import cv2
import numpy as np

from policy.errors import InputError
from sim_train.world.episode import PYRAMID_CLEAR_CM, START_CLEAR_CM
from sim_train.world.maps.reading import Raster
from sim_train.world.maps.walls import trace_walls
from sim_train.world.rooms import NOT_FLOOR
from sim_train.world.scene import GRID_M

MAX_SIDE_M = 250
FINEST_M = 0.025  # finer cells are merged
MAX_CELLS = 5000 * 5000
SLIVER_M = 0.125  # half the width of the laser's stray rays, which are walled off. The robot is wider
ISLAND_SHARE = 0.1  # floor that is cut off from the largest part is kept if it has this share of that part's area
# Clearances along the middle of a passage.
TIGHT_M = (0.15, 0.42)  # walls are traced with more care
LANE_M = (0.25, 1.3)  # furniture leaves a lane
HALF_LANE_M = 0.35
ROOM_M = 0.6  # a passage with less divides two rooms
LEG_M = 0.35  # an island this small divides none
ROOM_REACH_M = 3.0  # floor farther than this from any room is room 0


class Building(NamedTuple):
    """Metres count from the picture's bottom left corner. The grids are [x, y] in cells of GRID_M, from `corner_m`."""

    walls: np.ndarray  # boxes, whose `material` is the number of the room that they face
    room_at: np.ndarray
    keep_clear: np.ndarray
    spots: np.ndarray  # (n, 2): the cells with room for the target
    corner_m: tuple[float, float]


def raise_building(raster: Raster) -> Building:
    floor, cell_m, corner_m = _floor(raster)
    clearance_m = _clearance_m(floor, cell_m)
    if clearance_m.max() < START_CLEAR_CM / 100:
        raise InputError("none of its free space is wide enough for the robot to start in; check `resolution`")
    middles = cv2.dilate(clearance_m, np.ones((3, 3))) - clearance_m < cell_m / 2  # no step from here gains much room

    def passages(bounds_m: tuple[float, float]) -> np.ndarray:
        return middles & (clearance_m >= bounds_m[0]) & (clearance_m <= bounds_m[1])

    def on_grid(cells: np.ndarray) -> np.ndarray:
        y, x = (((np.arange(int(side * cell_m / GRID_M)) + 0.5) * GRID_M / cell_m).astype(int) for side in cells.shape)
        return np.ascontiguousarray(cells[np.ix_(y, x)].T)

    walls = trace_walls(floor, _widen(passages(TIGHT_M), TIGHT_M[1] + 2 * cell_m, cell_m), cell_m)
    room_at = _rooms(on_grid(_open_spaces(floor, cell_m)), on_grid(clearance_m) > GRID_M / 2)
    room_at[~on_grid(floor)] = NOT_FLOOR
    faced = walls["x"] - 0.15 * walls["sin"], walls["y"] + 0.15 * walls["cos"]
    i, j = ((at / GRID_M).astype(int).clip(0, side - 1) for at, side in zip(faced, room_at.shape, strict=True))
    walls["material"] = cv2.dilate(room_at, np.ones((3, 3)))[i, j].clip(0)
    walls["x"] += corner_m[0]
    walls["y"] += corner_m[1]
    spots = np.argwhere(on_grid(clearance_m) >= PYRAMID_CLEAR_CM / 100)
    keep_clear = on_grid(_widen(_lanes(passages(LANE_M), clearance_m), HALF_LANE_M, cell_m))
    return Building(walls, room_at, keep_clear, spots, corner_m)


def _disc(radius_m: float, cell_m: float) -> np.ndarray:
    reach = int(radius_m / cell_m + 1e-6)
    return (np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach + 0.25).view(np.uint8)


def _widen(cells: np.ndarray, reach_m: float, cell_m: float) -> np.ndarray:
    return cv2.dilate(cells.view(np.uint8), _disc(reach_m, cell_m)).view(bool)


def _lanes(passages: np.ndarray, clearance_m: np.ndarray) -> np.ndarray:
    """Carries each passage on, always towards more room, until it reaches open floor or meets another."""
    lanes, room_m = passages.flatten(), clearance_m.ravel()
    neighbours = (np.arange(-1, 2)[:, None] * passages.shape[1] + np.arange(-1, 2)).ravel()
    ends = np.flatnonzero(lanes)
    while len(ends):
        ends = np.unique(ends + neighbours[room_m[ends[:, None] + neighbours].argmax(1)])
        ends = ends[~lanes[ends] & (room_m[ends] < LANE_M[1])]
        lanes[ends] = True
    return lanes.reshape(passages.shape)


def _clearance_m(floor: np.ndarray, cell_m: float) -> np.ndarray:
    return (cv2.distanceTransform(floor.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) - 0.5) * cell_m


def _floor(raster: Raster) -> tuple[np.ndarray, float, tuple[float, float]]:
    """The floor [y, x], cropped with a solid border; the side of its cells; and where its corner lies."""
    left, bottom, width, height = cv2.boundingRect(raster.free.astype(np.uint8))
    if not width:
        raise InputError("it has no free space; check `negate`, `mode` and `free_thresh`")
    if max(width, height) * raster.cell_m > MAX_SIDE_M:
        size = f"{width * raster.cell_m:.0f} x {height * raster.cell_m:.0f} m"
        raise InputError(f"its free space spans {size}, and the limit is {MAX_SIDE_M} m; check `resolution` or crop it")
    free: np.ndarray = raster.free[bottom : bottom + height, left : left + width].astype(np.uint8)
    merged = int(np.ceil(max(FINEST_M / raster.cell_m, np.sqrt(free.size / MAX_CELLS)) - 1e-6))
    free = cv2.erode(free, np.ones((merged, merged)), anchor=(0, 0), borderValue=0)[::merged, ::merged]
    cell_m = merged * raster.cell_m
    border = int(GRID_M / cell_m) + 1
    free = cv2.morphologyEx(np.pad(free, border), cv2.MORPH_OPEN, _disc(SLIVER_M, cell_m), borderValue=0)
    _, part_at, stats, _ = cv2.connectedComponentsWithStats(free, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0  # all that is not free
    corner_m = left * raster.cell_m - border * cell_m, bottom * raster.cell_m - border * cell_m
    return (areas > ISLAND_SHARE * areas.max())[part_at], cell_m, corner_m


def _open_spaces(floor: np.ndarray, cell_m: float) -> np.ndarray:
    _, part_at, stats, _ = cv2.connectedComponentsWithStats((~floor).view(np.uint8))
    is_leg = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) * cell_m < LEG_M
    return _clearance_m(floor | is_leg[part_at], cell_m) >= ROOM_M


def _rooms(open_spaces: np.ndarray, off_walls: np.ndarray) -> np.ndarray:
    """Numbers the open spaces, and spreads each number over the floor until it meets another at a doorway."""
    step = _disc(GRID_M, GRID_M)
    room_at = cv2.connectedComponents(_widen(open_spaces, GRID_M, GRID_M).view(np.uint8))[1].astype(np.int16)
    for _ in range(round(ROOM_REACH_M / GRID_M)):
        np.copyto(room_at, cv2.dilate(room_at, step), where=off_walls & (room_at == 0))
    return room_at
