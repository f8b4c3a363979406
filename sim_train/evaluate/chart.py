"""The frontier explorer's map, in the odometry frame, and the searches that it runs on it.

Obstacles are kept on a fine grid. Plans are made on a window of a grid half as fine.
"""

import heapq
import math
from typing import NamedTuple

import cv2
import numpy as np

from policy import guard_rules as rules
from sim_train.kernels import SIM_SOURCES, compiled, jitable

kernel = compiled((*SIM_SOURCES, "sim_train/evaluate/chart.py"), error_model="numpy")

FINE_M, CELL_M = 0.05, 0.1
CELLS = 800  # the robot starts in the middle
HALF_M = CELLS * CELL_M / 2
SIGHT_M = 5.5  # farther off, the target is too small to be noticed
BLIND_M = 0.75
LOW_M = 0.12  # a ray that ends this low would have met the target on its way
DROP, RIM = 255, 2  # a step down in `obstacle_cm`, and the fine cells added round it
MARGIN = 12  # unseen cells kept round the window
RAYS = 32
FAN = 3  # rays to each side of the middle one, in one view
VIEW_CELLS = 35
# A thing where the floor was plainly empty is someone walking by, and is forgotten. A low one could have been
# overlooked from afar, so it is kept for longer.
EMPTY_PASSES, TALL_M = 6, 0.15
TALL_LIFE, LOW_LIFE, LASTING = 6, 25, 255


class Chart(NamedTuple):
    obstacle_cm: np.ndarray  # fine: 0, DROP, or one more than the height at which something was seen
    passes: np.ndarray  # fine: how many rays have gone through, up to EMPTY_PASSES
    life: np.ndarray  # fine: for how many more plans an obstacle is believed, or LASTING
    wanted: np.ndarray  # 1 until seen, then 0; it fades where looking does not help
    doubt: np.ndarray  # from 1 for floor that may hold anything, to 0 for floor seen to be free
    trouble: np.ndarray  # an extra cost where the robot was refused
    bounds: np.ndarray  # of all that was seen: the least i and j, then the greatest


def blank_chart() -> Chart:
    wanted, middle = np.ones((CELLS, CELLS), np.float32), CELLS // 2
    wanted[middle - 3 : middle + 3, middle - 3 : middle + 3] = 0
    obstacle_cm, passes, life = (np.zeros((2 * CELLS, 2 * CELLS), np.uint8) for _ in range(3))
    return Chart(obstacle_cm, passes, life, wanted, wanted.copy(), np.zeros_like(wanted), np.full(4, middle))


@jitable
def cell_of(x: float, y: float, size_m: float = CELL_M) -> tuple[int, int]:
    edge_m = HALF_M - (MARGIN + 1) * CELL_M
    return int((min(max(x, -edge_m), edge_m) + HALF_M) / size_m), int((min(max(y, -edge_m), edge_m) + HALF_M) / size_m)


@jitable
def mark(chart: Chart, x: float, y: float, height_m: float) -> None:
    cell = cell_of(x, y, FINE_M)
    life = LASTING if chart.passes[cell] < EMPTY_PASSES else TALL_LIFE if height_m > TALL_M else LOW_LIFE
    chart.life[cell] = max(life, chart.life[cell] if chart.obstacle_cm[cell] else 0)
    chart.obstacle_cm[cell] = max(chart.obstacle_cm[cell], 1 + int(100 * max(height_m, 0.0)))


@jitable
def sweep(
    chart: Chart,
    start: tuple[float, float],
    along: tuple[float, float],
    seen_m: float,
    free_m: float,
    near_doubt: float,
) -> None:
    """Takes in one column's ray: what it has seen, and where it found nothing."""
    forward_m = 0.1
    while forward_m < seen_m:
        i, j = cell_of(start[0] + forward_m * along[0], start[1] + forward_m * along[1], FINE_M)
        chart.wanted[i // 2, j // 2] = 0
        if forward_m < free_m:
            doubt = near_doubt if forward_m < BLIND_M else 0.0
            chart.doubt[i // 2, j // 2] = min(chart.doubt[i // 2, j // 2], doubt)
        # An obstacle is forgotten only from where it would have shown: not too near, nor too far for its height.
        if BLIND_M + 0.1 < forward_m < free_m and chart.obstacle_cm[i, j] != DROP:
            chart.passes[i, j] = min(chart.passes[i, j] + 1, EMPTY_PASSES)
            chart.obstacle_cm[i, j] *= forward_m > max(1.3, min((chart.obstacle_cm[i, j] - 4) / 3.5, 3.0))
        forward_m += 0.04 if forward_m < 3 else 0.08
    i, j = cell_of(start[0] + forward_m * along[0], start[1] + forward_m * along[1])
    chart.bounds[0], chart.bounds[1] = min(chart.bounds[0], i), min(chart.bounds[1], j)
    chart.bounds[2], chart.bounds[3] = max(chart.bounds[2], i), max(chart.bounds[3], j)


@kernel
def add_frame(
    chart: Chart, depth_mm: np.ndarray, pose: tuple[float, float, float], mount: tuple[float, float, float, float]
) -> None:
    """`mount` is the camera's height, tilt and half width, and the robot's height."""
    (rows, columns), (x, y, cos, sin) = depth_mm.shape, rules.camera_at(*pose)
    camera_m, tilt_rad, half_width, robot_m = mount
    slopes = half_width * (1 - (2 * np.arange(columns) + 1) / columns)
    along_x, along_y = cos - slopes * sin, sin + slopes * cos
    nearest_m, heights_m, seen_m = np.full(columns, 99.0), np.zeros(columns), np.zeros(columns)
    for row in range(rows):
        ahead, up = rules.row_ray(row, rows, columns / 2 / half_width, tilt_rad)
        for column in range(columns):
            depth_m = depth_mm[row, column] * 1e-3
            obstacle_m, height_m, _ = rules.sight(depth_m, ahead, up, camera_m, robot_m)
            if rules.rank(obstacle_m, height_m) < rules.rank(nearest_m[column], heights_m[column]):
                nearest_m[column], heights_m[column] = obstacle_m, height_m
            if height_m < LOW_M:
                seen_m[column] = max(seen_m[column], min(depth_m * ahead, SIGHT_M))
            if height_m < 0 and obstacle_m < 2.5:
                # Only a drop's deep middle reads as one, so all of that is marked, and a rim round it.
                i, j = cell_of(x + obstacle_m * along_x[column], y + obstacle_m * along_y[column], FINE_M)
                chart.obstacle_cm[i - RIM : i + RIM + 1, j - RIM : j + RIM + 1] = DROP
                chart.life[i - RIM : i + RIM + 1, j - RIM : j + RIM + 1] = LASTING
    free_m, spread = np.minimum(nearest_m, seen_m), columns // 40
    for column in range(columns):
        # A frame's bearing is a little uncertain, so a ray that grazes a corner must not wipe it.
        sure_m = free_m[max(column - spread, 0) : column + spread + 1].min() - FINE_M
        # Something in the blind zone shows only as a column of holes, unless it is too low to show at all.
        near_doubt = 1.0 if (depth_mm[rows // 2 :, column] == 0).mean() > 0.3 else 0.25
        sweep(chart, (x, y), (along_x[column], along_y[column]), seen_m[column], sure_m, near_doubt)
    for column, forward_m in enumerate(nearest_m):
        if forward_m < SIGHT_M:
            mark(chart, x + forward_m * along_x[column], y + forward_m * along_y[column], heights_m[column])


class Window:
    """The part of the chart that has been seen, with each cell's clearance. Making one ages what is fleeting."""

    def __init__(self, chart: Chart) -> None:
        (i, j), (end_i, end_j) = chart.bounds[:2] - MARGIN, chart.bounds[2:] + MARGIN
        self.corner = float(i * CELL_M - HALF_M), float(j * CELL_M - HALF_M)
        self.wanted, self.trouble = chart.wanted[i:end_i, j:end_j], chart.trouble[i:end_i, j:end_j]
        obstacle_cm, life = (grid[2 * i : 2 * end_i, 2 * j : 2 * end_j] for grid in (chart.obstacle_cm, chart.life))
        life -= (life > 0) & (life < LASTING)
        obstacle_cm *= life > 0
        clear = (obstacle_cm == 0).view(np.uint8)
        self.fine_m = cv2.distanceTransform(clear, cv2.DIST_L2, 5).clip(max=20) * np.float32(FINE_M)
        self.clearance_m = cv2.resize(self.fine_m, self.wanted.shape[::-1], interpolation=cv2.INTER_AREA)
        self.doubt = cv2.blur(chart.doubt[i:end_i, j:end_j], (5, 5))  # over the robot's footprint

    def cell(self, x: float, y: float) -> tuple[int, int]:
        i, j = int((x - self.corner[0]) / CELL_M), int((y - self.corner[1]) / CELL_M)
        return min(max(i, 1), len(self.wanted) - 2), min(max(j, 1), self.wanted.shape[1] - 2)

    def point(self, cells: np.ndarray) -> np.ndarray:
        return (cells + 0.5) * CELL_M + self.corner


@kernel
def ways_from(start: tuple[int, int], costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dijkstra's search. Returns each cell's cost in metres, and the flat index of the cell before it."""
    rows, columns = costs.shape
    totals, before = np.full(costs.shape, np.inf), np.full(costs.shape, -1)
    totals[start], heap = 0.0, [(0.0, start[0] * columns + start[1])]
    while heap:
        total, index = heapq.heappop(heap)
        i, j = divmod(index, columns)
        if total > totals[i, j] or not (0 < i < rows - 1 and 0 < j < columns - 1):
            continue
        for to_i in range(i - 1, i + 2):
            for to_j in range(j - 1, j + 2):
                further = total + costs[to_i, to_j] * (CELL_M if to_i == i or to_j == j else CELL_M * 2**0.5)
                if further < totals[to_i, to_j]:
                    totals[to_i, to_j], before[to_i, to_j] = further, index
                    heapq.heappush(heap, (further, to_i * columns + to_j))
    return totals, before


@kernel
def way_to(goal: tuple[int, int], before: np.ndarray) -> np.ndarray:
    cells = [goal]
    while before[cells[-1]] >= 0:
        cells.append(divmod(before[cells[-1]], before.shape[1]))
    return np.array(cells[::-1])


@kernel
def unseen_along(cell: tuple[int, int], ray: int, wanted: np.ndarray, clearance_m: np.ndarray, fade: float) -> float:
    """The square metres that could hide the target in one ray's wedge. Multiplies what is wanted there by `fade`."""
    cos, sin, area, chance = math.cos(2 * math.pi * ray / RAYS), math.sin(2 * math.pi * ray / RAYS), 0.0, 1.0
    for step in range(1, VIEW_CELLS):
        i, j = int(cell[0] + 0.5 + step * cos), int(cell[1] + 0.5 + step * sin)
        if not (0 <= i < wanted.shape[0] and 0 <= j < wanted.shape[1]) or clearance_m[i, j] < 0.08:
            break
        if wanted[i, j]:
            area += chance * wanted[i, j] * min(step, 20) * (clearance_m[i, j] > 0.17 and step > 4)
            chance *= 0.9  # any unseen cell may hold a wall
            wanted[i, j] *= fade
    return area * CELL_M**2 * 2 * math.pi / RAYS


@kernel
def views_from(cells: np.ndarray, wanted: np.ndarray, clearance_m: np.ndarray) -> np.ndarray:
    """(cells, RAYS): the unseen area that looking each way from each cell should show."""
    areas = np.zeros((len(cells), RAYS))
    for number in range(len(cells)):
        for ray in range(RAYS):
            area = unseen_along((cells[number, 0], cells[number, 1]), ray, wanted, clearance_m, 1.0)
            for side in range(-FAN, FAN + 1):
                areas[number, (ray + side) % RAYS] += area * (1 - 0.1 * abs(side))
    return areas


@kernel
def least_clearance_m(
    fine_m: np.ndarray, start: tuple[float, float], angle: float, near_m: float, far_m: float
) -> float:
    """Along a part of a ray. `start` is measured from the window's corner."""
    least_m, cos, sin = 1.0, math.cos(angle), math.sin(angle)
    for along_m in np.arange(near_m, far_m + 1e-6, FINE_M / 2):
        u = min(max((start[0] + along_m * cos) / FINE_M - 0.5, 0), fine_m.shape[0] - 2)
        v = min(max((start[1] + along_m * sin) / FINE_M - 0.5, 0), fine_m.shape[1] - 2)
        i, j = int(u), int(v)
        low = fine_m[i, j] + (v - j) * (fine_m[i, j + 1] - fine_m[i, j])
        high = fine_m[i + 1, j] + (v - j) * (fine_m[i + 1, j + 1] - fine_m[i + 1, j])
        least_m = min(least_m, low + (u - i) * (high - low))
    return least_m
